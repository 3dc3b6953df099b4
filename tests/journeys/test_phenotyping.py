import re
import shlex

import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.metrics import roc_auc_score

import ddl_explore as ddl
from ddl_explore.cli import main

HOSTILE = "=<b>![x](http://127.0.0.1:9/a.png)<img src=//127.0.0.1:9/b>'\""


def open_report(app, tmp_path):
    """The downloaded report, in a tab whose requests are recorded with the app's."""
    path = tmp_path / "report.html"
    path.write_bytes(app.download("Download the report (HTML)").read_bytes())
    page = app.context.new_page()
    page.set_content(path.read_text(encoding="utf-8"))
    expect(page.locator(".js-plotly-plot .main-svg").first).to_be_visible()
    assert page.locator(".js-plotly-plot").count() == 5
    assert page.locator("img, a[href], [data-title*=Share]").count() == 0
    text = page.locator("body").inner_text()
    page.close()
    return text, path.read_text(encoding="utf-8").rpartition("</head>")[2]


def test_uci_from_a_download_to_a_report_through_a_server_crash(mirror, app, tmp_path):
    app.open("visits")
    app.click("Get UCI Diabetes")
    app.sees("297,905")
    app.click("Next: define the study")
    app.pick("What is predicted?", "A code at the next visit")
    app.pick("Codes", "Heart failure")
    app.sees("No later visit: 71,518 examples")
    app.click("Next: train")
    app.expand("Comparisons and checks")
    app.pick("Compare with", "Logistic regression")
    app.click("Train")
    app.sees("left")
    app.server.kill_and_restart()
    app.page.reload()
    app.sees("Prototype 10", 300)
    prototypes = pd.read_csv(app.download("Download the prototypes (CSV)"), dtype={"code": str})
    assert len(prototypes) == 10 * 915
    likeliest = prototypes.loc[prototypes.groupby("prototype")["probability"].idxmax()]
    assert {"Heart failure", "Cardiac dysrhythmias"} <= set(likeliest["description"])
    patients = pd.read_csv(app.download("Download each patient's (CSV)"), dtype={"patient_id": str})

    app.click("Next: results and report")
    scores = pd.read_csv(app.download("Download the test scores (CSV)"))
    ours, logistic = (roc_auc_score(scores["label"], scores[name]) for name in ("ddl", "logistic"))
    assert logistic > 0.78 and ours > logistic - 0.005
    expect(app.page.get_by_test_id("stMetricValue").first).to_have_text(f"{ours:.3f}")
    text, markup = open_report(app, tmp_path)
    assert (
        f"AUROC {ours:.3f}" in text
        and "16,773 patients" in text
        and "For the author to add" in text
    )
    assert not set(re.findall(r"(?<![\d.])\d{7,}", markup)) & set(patients["patient_id"])

    app.go("Patients")
    app.sees("these terms sum exactly")
    app.tab("Map")
    app.sees("4,000 of 71,518")
    box = app.page.locator(".nsewdrag").bounding_box()
    app.page.mouse.move(box["x"] + 2, box["y"] + 2)
    app.page.mouse.down()
    for across, down in ((0.5, 0.01), (0.5, 0.99), (0.01, 0.99)):
        app.page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])
    app.page.mouse.up()
    app.sees("The share that has had each code")
    chosen = pd.read_csv(app.download("Download these patients"))
    assert 500 < len(chosen) < 3500 and chosen["x"].max() < -0.25 * chosen["x"].min()


def test_an_upload_with_odd_text_is_mapped_trained_named_scored_and_reproduced(
    app, tmp_path, monkeypatch
):
    visits, labels = ddl.synthetic_visits(500, 400)
    visits["code"] = visits["code"].replace("428", HOSTILE)
    name = "=a *b* <i>'c'.csv"
    visits.rename(columns={"patient_id": "who"}).to_csv(tmp_path / name, sep=";", index=False)
    labels.to_csv(tmp_path / "labels.csv", index=False)
    app.open("visits")
    app.upload(tmp_path / name)
    expect(app.page.get_by_role("button", name="Load these visits")).to_be_disabled()
    app.pick("Patient", "who")
    app.click("Load these visits")
    app.sees(f"{name} is loaded")
    app.click("Next: define the study")
    app.pick("What is predicted?", "My own labels table")
    app.upload(tmp_path / "labels.csv")
    expect(app.page.get_by_role("button", name="Next: train")).to_have_count(0)
    app.tick("The whole history")
    app.expand("Who is included?")
    app.fill("Youngest age", 40)
    app.sees("Younger than 40")
    app.page.reload()
    app.sees("Using labels.csv, from before")
    app.click("Next: train")
    app.page.get_by_role("slider").first.press("ArrowLeft")
    app.settle()
    app.click("Train")
    app.click("Cancel")
    app.sees("The run was cancelled")
    app.click("Train")
    app.sees("unlabelled examples")
    app.click("Train")
    app.sees("Prototype 9", 200)
    app.sees(HOSTILE)
    shown = pd.read_csv(app.download("Download the prototypes (CSV)"))
    assert shown["prototype"].max() == 9 and f"'{HOSTILE}" in set(shown["code"])

    app.tab("Name and inspect")
    app.page.get_by_role("textbox", name="Your name for it").fill(HOSTILE)
    app.page.get_by_role("textbox", name="Note").fill(f"Seen. {HOSTILE}")
    app.click("Save the name")
    app.tab("Mixer")
    risk = app.page.get_by_test_id("stMetricValue")
    before = risk.inner_text()
    app.page.get_by_role("slider").nth(1).press("End")
    expect(risk).not_to_have_text(before)
    app.tab("Heatmap")
    app.sees("100%")
    app.page.reload()
    app.sees(f"Prototype 1: {HOSTILE}")

    app.expand("Reproduce this result")
    command, python = app.page.locator("pre code").all_text_contents()
    monkeypatch.chdir(tmp_path)
    assert main(shlex.split(command)[1:]) == 0
    pd.testing.assert_frame_equal(pd.read_csv("results/prototypes.csv"), shown)
    exec(python, names := {})
    assert names["study"].prototypes["probability"].tolist() == pytest.approx(
        shown["probability"].tolist()
    )

    app.go("Results")
    tested = pd.read_csv(app.download("Download the test scores (CSV)"))
    assert f"Seen. {HOSTILE}" in open_report(app, tmp_path)[0]
    app.go("Patients")
    app.fill("Patient id", "P00007")
    app.tab("Score a new file")
    app.fill("Or give the path of a file", tmp_path / name)
    scores = pd.read_csv(app.download("Download the scores (CSV)")).merge(tested, on="patient_id")
    assert scores["probability"].tolist() == pytest.approx(scores["ddl"].tolist(), abs=1e-5)
    assert "P000" not in (tmp_path / "server.log").read_text() + " ".join(
        [app.page.url, *app.requests]
    )


def test_the_demo_takes_one_click_and_an_experiment_one_more(app):
    app.open()
    app.click("Try a synthetic cohort")
    app.sees("Prototype 8", 200)
    app.sees("Heart failure")
    app.sees("This cohort is synthetic")
    app.go("Experiments")
    app.expand("Settings")
    app.pick("Models", "Logistic regression", "NMF")
    app.click("Every model (Tables 1 to 3)")
    app.sees("The chart has 95% intervals", 200)
    runs = pd.read_csv(app.download("Download every fit"))
    assert runs.groupby("model")["seed"].nunique().to_dict() == {"logistic": 5, "nmf": 5}
    app.tab("Compare my runs")
    assert "Mean stability" in app.download("Download this table").read_text()
