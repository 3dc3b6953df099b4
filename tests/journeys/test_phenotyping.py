import shlex

import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.metrics import roc_auc_score

import ddl_explore as ddl
from ddl_explore.cli import main


def test_uci_from_a_path_to_prototypes_through_a_server_crash(app, data):
    app.open("visits")
    app.fill("Or give the path", data / "ehr" / "uci_diabetes130")
    app.click("Load these visits")
    app.sees("71,518")
    app.click("Next: train")
    app.pick("Codes", "428")
    app.sees("30,248")
    app.click("Train")
    app.sees("left")
    app.server.kill_and_restart()
    app.page.reload()
    app.sees("Prototype 10", 300)

    scores = pd.read_csv(app.download("Download the test scores (CSV)"))
    ours, logistic = (roc_auc_score(scores["label"], scores[name]) for name in ("ddl", "logistic"))
    assert logistic > 0.78 and ours > logistic - 0.01
    expect(app.page.get_by_test_id("stMetricValue").first).to_have_text(f"{ours:.3f}")
    prototypes = pd.read_csv(app.download("Download the prototypes (CSV)"), dtype={"code": str})
    assert len(prototypes) == 10 * 915
    likeliest = prototypes.loc[prototypes.groupby("prototype")["probability"].idxmax()]
    assert {"Heart failure", "Other forms of chronic ischemic heart disease"} <= set(
        likeliest["description"]
    )


def test_an_upload_with_odd_columns_is_mapped_trained_and_reproduced(app, tmp_path, monkeypatch):
    visits, labels = ddl.synthetic_visits(400, 300)
    visits["code"] = visits["code"].replace("428", "<b>![x](http://127.0.0.1:9/a.png)")
    visits.rename(columns={"patient_id": "who"}).to_csv(
        tmp_path / "visits.csv", sep=";", index=False
    )
    labels.to_csv(tmp_path / "labels.csv", index=False)
    app.open("visits")
    app.upload(tmp_path / "visits.csv")
    expect(app.page.get_by_role("button", name="Load these visits")).to_be_disabled()
    app.pick("Patient", "who")
    app.click("Load these visits")
    app.click("Next: train")
    app.tick("A labels table")
    app.upload(tmp_path / "labels.csv")
    expect(app.page.get_by_role("button", name="Train", exact=True)).to_be_disabled()
    app.tick("The whole history")
    app.page.get_by_role("slider").first.press("ArrowLeft")
    app.settle()
    app.click("Train")
    app.click("Cancel")
    app.sees("The run was cancelled")
    app.click("Train")
    app.sees("Using the last run's labels")
    app.click("Train")
    app.sees("Prototype 9", 200)
    app.sees("<b>![x](http://127.0.0.1:9/a.png)")
    shown = pd.read_csv(app.download("Download the prototypes (CSV)"))
    assert shown["prototype"].max() == 9
    for view in ("Heatmap", "Training and test"):
        app.page.get_by_role("tab", name=view).click()
        app.sees("100%" if view == "Heatmap" else "Sensitivity")

    app.page.get_by_text("Reproduce this result").click()
    command, python = app.page.locator("pre code").all_text_contents()
    monkeypatch.chdir(tmp_path)
    assert main(shlex.split(command)[1:]) == 0
    pd.testing.assert_frame_equal(pd.read_csv("results/prototypes.csv"), shown)
    exec(python, names := {})
    assert names["study"].prototypes["probability"].tolist() == pytest.approx(
        shown["probability"].tolist()
    )


def test_the_demo_takes_one_click(app):
    app.open()
    app.click("Try a synthetic cohort")
    app.sees("Prototype 8", 200)
    app.sees("Heart failure")
    app.sees("This cohort is synthetic")
