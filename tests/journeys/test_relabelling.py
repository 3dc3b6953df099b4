import json
import shlex
import zipfile

import numpy as np
import pandas as pd
import wfdb
from playwright.sync_api import expect

import ddl_explore as ddl
from benchmarks.common import SEVERITY, true_beats
from ddl_explore.cli import main
from ddl_explore.reports.relabelled import final_labels
from ddl_explore.waveforms.synthetic import with_noise
from tests.browser import App


def export(app):
    app.go("Export")
    return pd.read_csv(
        app.download("Download the labels (CSV)"), dtype={"record": str}, keep_default_na=False
    )


def open_review(app):
    workspace = ddl.Workspace(app.server.home / "workspace")
    return ddl.open_review(workspace, workspace.find("relabelling")[0].id)


def test_all_of_mitdb_is_reviewed_by_keyboard_and_lasso_and_exported(app, data, browser, tmp_path):
    folder = data / "waveforms" / "mitdb"
    truth = true_beats(ddl.read_recordings(folder))
    truth.assign(label=with_noise(truth["label"], 0.2, 11)).to_csv(
        tmp_path / "noisy.csv", index=False
    )
    app.open("recordings")
    app.fill("Or give the path", folder)
    app.click("Load these recordings")
    app.sees("24.1 h")
    app.click("Next: build the map")
    app.pick("Beat types", *(f"{symbol} (" for symbol in SEVERITY))
    app.tick("A labels table")
    app.upload(tmp_path / "noisy.csv")
    app.sees("104,544 labels")
    app.click("Build the map")
    app.sees("The map is ready", 400)
    app.sees("Reconstructed")
    before = export(app)
    right = before.merge(truth, on=["record", "sample"]).eval("final_label == label")
    assert len(right) == len(before) == 104_513
    assert right.mean() > 0.996

    # The same review, opened from Python, says which segments each screen must hold.
    review, expected = open_review(app), pd.Series("", before.index)
    app.go("Review")
    screen = review.next()
    with app.new_screen():
        assert f"{len(screen):,}" in app.part("heading")
        for _ in range(3):
            app.page.keyboard.press("a")
    expected[screen.rows] = before["final_label"][screen.rows]
    assert review.labels().version == 1
    expected[review.next().rows] = "artefact"
    app.press("x")
    app.press("u")
    app.press("z")
    app.press("s")
    with app.new_screen():
        app.pick("Cluster", "Cluster 7 (")
    app.press("2")
    expected[before["cluster"] == 7] = review.labels().names[1]

    whole = app.map_view()
    app.page.mouse.move(*app.on_map(0, 0))
    app.page.mouse.wheel(0, -300)
    app.page.wait_for_timeout(1500)
    left, right, bottom, top = zoomed = app.map_view()
    assert right - left < 0.95 * (whole[1] - whole[0])
    app.page.locator("[data-figure=map]").evaluate(
        "plot => plot.on('plotly_selected', e => window.drawn ??= e?.lassoPoints)"
    )
    corners = np.array([(-0.4, -0.5), (0.5, -0.4), (0.0, 0.5)]) * top
    with app.new_screen():
        app.drag(corners)
        app.page.mouse.up()
    drawn = pd.DataFrame(app.page.evaluate("window.drawn")).drop_duplicates().to_numpy()
    np.testing.assert_allclose(drawn, corners, atol=(top - bottom) / 150)
    points, edges = review.result.embedding.points, np.roll(drawn, -1, axis=0) - drawn
    offsets = points[:, None].astype(float) - drawn
    inside = (edges[:, 0] * offsets[..., 1] - edges[:, 1] * offsets[..., 0] > 0).all(axis=1)
    assert before["final_label"][inside].nunique() > 1
    with app.new_screen():
        app.page.keyboard.press("w")
        app.fill("For the", "=wide")
    expected[inside] = "'=wide"
    assert f"{inside.sum():,} segments" in app.part("heading")
    assert app.map_view() == zoomed

    with app.new_screen():
        app.page.mouse.click(*app.on_map(0.6 * top, 0.3 * top))
    app.press("o")
    app.press("u")
    (single,) = review.state.locate(review.log.after(0)[-1].segments)
    assert np.abs(points[single] - np.array([0.6, 0.3]) * top).max() < 0.1 * top
    assert f"Record {before['record'][single]} at" in app.part("segment")
    expected[single] = "unsure"

    app.server.kill_and_restart()
    second_tab = App(browser, app.server)
    second_tab.open()
    after = export(second_tab)
    assert (
        after["final_label"].where(after["source"] == "reviewer", "").tolist() == expected.tolist()
    )
    undecided = after[expected == ""]
    assert undecided["final_label"].equals(undecided["suggested_label"])
    fixed = ["segment_id", "record", "sample", "original_label", "cluster", "x", "y"]
    assert after[fixed].equals(before[fixed])


def test_the_demo_is_split_merged_audited_compared_and_exported(app):
    app.open()
    app.click("Try a synthetic ECG")
    app.ready()
    review = open_review(app)
    for colouring in ("original label", "suggestion", "cluster", "record", "reviewed"):
        picture = app.page.locator("[data-figure=map] image")
        earlier = picture.evaluate("image => image.href.baseVal")
        app.pick("Colour by", colouring)
        app.page.wait_for_function(
            "was => document.querySelector('[data-figure=map] image').href.baseVal !== was",
            arg=earlier,
        )
    with app.new_screen():
        app.pick("Cluster", "Cluster 0 (")
    app.press("p")
    assert f"Cluster {len(review.result.clustering)} " in app.part("heading")
    app.press("x")
    with app.new_screen():
        app.page.keyboard.press("m")
        app.sees("These clusters have different labels")
        app.page.get_by_role("dialog").get_by_role("button", name="Merge").click()
    with app.new_screen():
        app.page.keyboard.press("t")
        app.fill("For the", "<i>**odd**</i>")
    assert "<i>**odd**</i>" in app.part("cautions")
    for _ in range(4):
        app.press("z")
    app.press("y")
    app.press("q")
    with app.new_screen():
        app.page.keyboard.press("g")
        app.page.get_by_role("button", name="Accept them all").click()
    app.sees("100% covered")
    assert [
        review.state.entries[entry].action for entry in review.labels() and review.state.done
    ] == ["split", "accept"]

    app.go("Audit")
    app.fill("Segments to check", 10)
    app.click("Draw the sample")
    truth = final_labels(review)
    for reviewer in ("first", "second"):
        app.fill("Reviewer", reviewer)
        app.page.evaluate("document.activeElement.blur()")
        app.sees("0 of 10 checked")
        keys = [
            str(review.labels().names.index(truth[row]) + 1)
            for row in ddl.latest_audit(review).sample.index
        ]
        assert app.page.locator(".bench .annotation").count() == 0
        for key in keys[:-1]:
            app.press(key)
        app.page.keyboard.press(keys[-1] if reviewer == "first" else "u")
        app.sees("Error rate of the final labels")
    app.sees("agree on 9 of 10")

    app.open("prototypes")
    for page in ("Review", "Timeline"):
        app.go(page)
        expect(app.page.get_by_role("textbox", name="Reviewer")).to_have_value("second")
    app.sees("synthetic_1 · final")
    app.go("Did it help?")
    app.tick("The recordings' annotations")
    app.click("Train both classifiers")
    app.sees("Against the reference labels", 200)
    app.sees("too few to say")
    assert (export(app)["source"] == "reviewer").all()
    provenance = json.loads(app.download("Provenance (JSON)").read_text())
    assert (
        provenance["audited_error_rate"]["first"]["value"]
        == 0
        < provenance["audited_error_rate"]["second"]["value"]
    )
    assert len(zipfile.ZipFile(app.download("As WFDB annotations (zip)")).namelist()) == 8
    assert pd.read_csv(app.download("Episodes (CSV)"))["segments"].sum() == len(truth)


def test_uploaded_records_with_one_label_each_are_asked_about_and_reproduced(
    app, ecg, tmp_path, monkeypatch
):
    (tmp_path / "FILES").mkdir()
    for record in ecg.records[:3]:
        signal = record.channels[0].samples[:, None].astype(float)
        wfdb.write_signals(
            tmp_path / "FILES" / record.name,
            signal,
            fs=250,
            kind="physical",
            formats="16",
            channel_names=["II"],
            units=["mV"],
        )
    (tmp_path / "stays.csv").write_text(
        'record,label\nsynthetic_1,well\nsynthetic_2,"ill, very"\nsynthetic_3,well\n'
    )
    app.open("recordings")
    app.upload(*(tmp_path / "FILES").iterdir())
    app.click("Load these recordings")
    app.click("Next: build the map")
    app.tick("Windows")
    app.fill("Window length", 200)
    app.tick("A labels table")
    app.upload(tmp_path / "stays.csv")
    expect(app.page.get_by_role("button", name="Build the map")).to_be_disabled()
    app.tick("The worst thing in it")
    app.pick("Severity order", "well", "ill")
    app.click("Build the map")
    app.sees("The last run failed. The recordings give 0 windows")
    app.fill("Window length", 2)
    app.click("Build the map")
    app.sees("The map is ready: 180 windows", 200)
    table = export(app)
    assert table.groupby("record")["final_label"].agg(
        lambda own: "ill, very" in set(own)
    ).tolist() == [False, True, False]

    app.page.get_by_text("Reproduce this result").click()
    monkeypatch.chdir(tmp_path)
    assert main(shlex.split(app.page.locator("pre code").first.text_content())[1:]) == 0
    assert pd.read_csv("relabelled.csv", keep_default_na=False).equals(table)


def test_every_empty_page_opens_by_a_deep_link_and_says_what_to_do(app):
    for page in (
        "review",
        "map",
        "timeline",
        "audit",
        "compare",
        "export",
        "cohort",
        "train",
        "prototypes",
        "performance",
        "patients",
        "experiments",
    ):
        app.open(page)
        app.sees("first, or try a demo on the home page")
        app.sees("Phenotyping")
    app.click("Load visits")
    app.fill("Or give the path", "/no/such/file.csv")
    app.sees("There is no file or folder at '/no/such/file.csv'")
