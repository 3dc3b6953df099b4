import io
import zipfile

import numpy as np
import pandas as pd
import pytest
import wfdb

import ddl_explore as ddl
from ddl_explore.reports import relabelled
from ddl_explore.reports.spreadsheet import csv_bytes
from ddl_explore.waveforms.labels import assign_labels
from ddl_explore.waveforms.values import label_texts

ODD_LABELS = [
    "=1+1",
    "'=x",
    "-",
    "@home",
    "+",
    'fusión, "early"',
    "artefact",
    "?",
    "NA",
    "n",
    "Wide",
    "wide",
    "1.0",
    "-5",
]


@pytest.fixture
def review(relabelling):
    review = ddl.Review(relabelling, reviewer="=me")
    for row, label in enumerate(ODD_LABELS):
        review.label(review.select(np.array([row])), label)
    return review


def test_the_export_has_the_fixed_columns_and_true_times(review, ecg):
    table = ddl.relabelled_table(review)
    assert ",".join(table.columns) == (
        "segment_id,record,subject,sample,start_s,end_s,original_label,suggested_label,"
        "final_label,confidence,source,reviewer,reviewed_at,cluster,x,y"
    )
    assert (
        table[["record", "sample", "original_label"]].to_numpy().tolist()
        == ddl.noisy_beat_labels(ecg).to_numpy().tolist()
    )
    np.testing.assert_allclose(
        table[["start_s", "end_s"]], table[["sample"]].to_numpy() / 250 + [-0.3, 0.3]
    )
    rest = table.iloc[len(ODD_LABELS) :]
    assert (rest["final_label"] == rest["suggested_label"]).all()
    assert set(rest["source"] + rest["reviewer"] + rest["reviewed_at"]) == {"suggestion"}


def test_no_cell_can_run_as_a_formula_and_numbers_stay_numbers():
    table = pd.DataFrame({"=h": ["=1+1", "@a", "+1", "-2+3", "\t=x", "-12", None], "x": -1.5})
    assert csv_bytes(table).decode().split(",-1.5\n") == [
        "'=h,x\n'=1+1",
        "'@a",
        "'+1",
        "'-2+3",
        "'\t=x",
        "-12",
        "",
        "",
    ]


@pytest.mark.parametrize("with_samples", [False, True])
def test_an_export_loads_again_as_labels_unchanged(review, ecg, tmp_path, with_samples):
    table = ddl.relabelled_table(review)
    (tmp_path / "out.csv").write_bytes(
        relabelled.csv_with_samples(review) if with_samples else csv_bytes(table)
    )
    again = assign_labels(ecg, review.result.segments, tmp_path / "out.csv")
    assert label_texts(again.labels, again.names).tolist() == table["final_label"].tolist()


def test_exported_samples_are_the_recordings_own(review, ecg):
    row = pd.read_csv(io.BytesIO(relabelled.csv_with_samples(review))).iloc[500]
    expected = ecg[row["record"]].channels[0].samples[row["sample"] - 75 : row["sample"] + 75]
    np.testing.assert_allclose(row.filter(like="II_").astype(float), expected, atol=2e-5)


def test_wfdb_reads_the_annotations_back_custom_labels_included(review, tmp_path):
    zipfile.ZipFile(io.BytesIO(relabelled.wfdb_annotations(review))).extractall(tmp_path)
    for record, rows in ddl.relabelled_table(review).groupby("record"):
        marks = wfdb.read_annotations(tmp_path / f"{record}.ddl")
        assert marks.sample_indices.tolist() == rows["sample"].tolist()
        texts = [
            note.encode().decode("unicode_escape") or symbol
            for symbol, note in zip(marks.symbols, marks.notes, strict=True)
        ]
        assert texts == rows["final_label"].tolist()


def test_episodes_and_burden_count_overlapping_windows_once(ecg):
    labels = pd.DataFrame(
        {
            "record": "synthetic_1",
            "subject": "p",
            "start": [0, 30, 40],
            "end": [30, 40, 120],
            "label": list("aba"),
        }
    )
    settings = ddl.RelabelSettings(window=4, stride=2, training_steps=30, iterations=50)
    review = ddl.Review(ddl.relabel(ddl.Recordings(ecg.records[:1]), labels, settings))
    for place, name in enumerate(review.result.given.names):
        review.label(review.select(np.flatnonzero(review.labels().original == place)), name)
    found = ddl.episode_table(review)[["subject", "start_s", "end_s", "label"]].to_numpy().tolist()
    assert found == [["p", 0, 29, "a"], ["p", 29, 39, "b"], ["p", 39, 120, "a"]]
    assert ddl.episode_table(review, 11)["label"].tolist() == ["a", "a"]
    burden = ddl.burden_table(review)
    assert burden[["segments", "seconds"]].to_numpy().tolist() == [[54, 110], [5, 10]]
    assert burden["share_of_time"].tolist() == pytest.approx([11 / 12, 1 / 12], abs=1e-6)


def test_the_decision_log_keeps_what_was_undone(review):
    review.undo()
    log = relabelled.decision_table(review)
    assert log["label"].tolist() == [*ODD_LABELS, ""]
    assert log["undone"].tolist() == [False] * (len(ODD_LABELS) - 1) + [True, False]


def test_saving_a_study_replaces_a_study_but_not_other_files(study, tmp_path):
    (tmp_path / "prototypes.csv").write_text("mine")
    with pytest.raises(ddl.InputError, match="already has its own"):
        ddl.save_study(study, tmp_path)
    for _ in range(2):
        ddl.save_study(study, tmp_path / "out")
    assert (tmp_path / "prototypes.csv").read_text() == "mine"
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "patients.csv",
        "prototypes.csv",
        "report.html",
        "study",
        "summary.json",
        "test_scores.csv",
    ]
