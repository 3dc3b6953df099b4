import json
import tempfile
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import ddl_explore as ddl
from ddl_explore.reports.relabelled import final_labels
from ddl_explore.workspace.recordings import (
    add_recordings,
    import_recordings,
    joined,
    load_recordings,
)
from ddl_explore.workspace.relabelling import RelabelStep, demo_step
from ddl_explore.workspace.store import Manifest

QUICK = {"training_steps": 30, "iterations": 50}


@pytest.fixture
def workspace():
    return ddl.Workspace()


def run(workspace, dataset, **settings):
    return RelabelStep(dataset=dataset, settings=ddl.RelabelSettings(**QUICK | settings)).run(
        workspace
    )


def test_stored_recordings_come_back_the_same_and_a_second_import_is_the_first(workspace, ecg):
    dataset = add_recordings(workspace, ecg, "ecg")
    assert add_recordings(workspace, ecg, "again") == dataset
    for stored, original in zip(load_recordings(ddl.Workspace(), dataset), ecg, strict=True):
        np.testing.assert_array_equal(stored.channels[0].samples[:], original.channels[0].samples)
        assert stored.annotations.to_numpy().tolist() == original.annotations.to_numpy().tolist()


def test_a_change_reruns_only_the_stages_after_it(workspace, ecg):
    dataset = add_recordings(workspace, ddl.Recordings(ecg.records[:2]), "ecg")
    first = workspace.manifest(run(workspace, dataset)).parents
    for change, rerun in (
        ({"perplexity": 5}, {"Embedding", "Clustering"}),
        ({"concentration": 5}, {"Clustering"}),
        ({"labels_from": "none"}, {"GivenLabels"}),
    ):
        stages = workspace.manifest(run(workspace, dataset, **change)).parents
        assert {name for name in stages if stages[name] != first[name]} == rerun | {
            "Suggestions",
            "Atlas",
        }


def test_decisions_carry_over_to_a_new_clustering_and_to_added_and_renamed_records(workspace, ecg):
    two = ddl.Recordings(ecg.records[1:3])
    dataset = add_recordings(workspace, two, "two")
    review = ddl.open_review(workspace, run(workspace, dataset))
    review.label(review.cluster(1), "mine")
    decided = set(ddl.relabelled_table(review).query("source == 'reviewer'")["segment_id"])

    renamed = ddl.Recordings(tuple(replace(record, name=record.name + "x") for record in two))
    larger = add_recordings(workspace, joined(ddl.Recordings(ecg.records[:1]), renamed), "three")
    for later in (run(workspace, dataset, seed=1), run(workspace, larger)):
        table = ddl.relabelled_table(ddl.open_review(workspace, later)).query(
            "source == 'reviewer'"
        )
        assert (set(table["segment_id"]), set(table["final_label"])) == (decided, {"mine"})
    assert ddl.open_review(workspace, run(workspace, dataset, window=2)).left_behind() == len(
        decided
    )

    workspace.delete_dataset(dataset)
    assert {item.dataset or item.id for item in workspace.find()} == {larger}
    assert (final_labels(ddl.open_review(workspace, later)) == "mine").sum() >= len(decided)


def test_the_demos_python_gives_the_stored_result(workspace):
    step = demo_step(workspace).model_copy(update={"settings": ddl.RelabelSettings(**QUICK)})
    stored = ddl.relabelled_table(ddl.open_review(workspace, step.run(workspace)))
    exec(step.recipe(workspace)[1], names := {})
    assert names["table"].equals(stored)


def test_an_item_that_fails_half_way_leaves_nothing(workspace):
    with pytest.raises(OSError, match="full"), workspace.add(Manifest(kind="table")) as folder:
        (folder / "part").write_text("x")
        raise OSError("full")
    assert not list((workspace.root / "items").iterdir())


def test_a_newer_format_is_refused(workspace):
    (workspace.root / "workspace.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(ddl.DDLError, match="newer DDL Explore"):
        ddl.Workspace()


def test_a_damaged_study_is_explained(study, tmp_path):
    ddl.save_study(study, tmp_path)
    (tmp_path / "study" / "model" / "weights.safetensors").write_bytes(b"oops")
    with pytest.raises(ddl.DDLError, match="damaged or incomplete"):
        ddl.load_study(tmp_path)


def test_importing_a_zip_leaves_no_unpacked_copy(tmp_path, monkeypatch):
    (scratch := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    with zipfile.ZipFile(tmp_path / "ward.zip", "w") as archive:
        archive.writestr("bed.csv", "II\n" + "0.1\n0.2\n" * 500)
    workspace = ddl.Workspace()
    dataset = import_recordings(workspace, tmp_path / "ward.zip", ddl.ReadSettings(rate=100))
    assert workspace.manifest(dataset).name == "ward.zip"
    assert len(ddl.load_recordings(workspace, dataset)["bed"].channels[0].samples[:]) == 1000
    assert not list(scratch.iterdir())


def test_a_zip_without_recordings_is_named_in_the_error(tmp_path):
    with zipfile.ZipFile(tmp_path / "ward.zip", "w") as archive:
        archive.writestr("notes.txt", "x")
    with pytest.raises(ddl.InputError, match=r"^ward\.zip holds no recordings"):
        import_recordings(ddl.Workspace(), tmp_path / "ward.zip", ddl.ReadSettings())
