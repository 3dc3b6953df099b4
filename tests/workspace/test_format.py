"""What format 1 stored must open, whole, in every later version. Never remake the fixture."""

import io
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import ddl_explore as ddl
from ddl_explore.core.storage import load_value
from ddl_explore.waveforms.comparison import Comparison
from ddl_explore.workspace.phenotyping import Protocol


@pytest.fixture
def stored(tmp_path):
    """A synthetic workspace, beside the exports that it gave when it was stored."""
    with zipfile.ZipFile(Path(__file__).with_name("format1.zip")) as archive:
        archive.extractall(tmp_path / "stored")
    return tmp_path / "stored"


def same(table, path):
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(table.to_csv(index=False))), pd.read_csv(path), atol=1e-4
    )


def test_a_study_its_names_and_an_experiment_open_and_its_model_scores_as_before(stored):
    workspace = ddl.Workspace(stored / "workspace")
    (run,), (experiment,) = workspace.find("study"), workspace.find("experiment")
    study, step = ddl.open_study(workspace, run.id), ddl.TrainStep(**run.settings)
    same(
        ddl.predict(study.model, ddl.load_cohort(workspace, run.dataset)).table,
        stored / "scores.csv",
    )
    same(ddl.prototype_table(study), stored / "prototypes.csv")
    assert (
        step.examples(workspace).flow == study.flow
        and Protocol.last(workspace, run.dataset) == step.protocol
    )
    assert "Prototype 1: Stored name" in ddl.study_report(
        study, ddl.prototype_notes(workspace, run.id)
    )
    assert ddl.open_experiment(workspace, experiment.id).runs["model"].tolist() == ["logistic"] * 2


def test_a_review_its_audit_and_a_comparison_open_and_export_as_before(stored):
    workspace = ddl.Workspace(stored / "workspace")
    (run,), (comparison,) = workspace.find("relabelling"), workspace.find("comparison")
    review = ddl.open_review(workspace, run.id)
    same(ddl.relabelled_table(review), stored / "relabelled.csv")
    assert ddl.latest_audit(review).answers.count().sum() == 1
    assert ddl.RelabelStep(**run.settings).settings.iterations == 50
    assert (
        len(ddl.load_recordings(workspace, run.dataset)["synthetic_1"].channels[0].samples[:])
        == 5000
    )
    assert "final" in load_value(Comparison, workspace.folder(comparison.id)).self_agreement
