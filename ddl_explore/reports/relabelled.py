"""The exports of a review."""

import io
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ddl_explore.core.errors import InputError
from ddl_explore.reports.spreadsheet import guarded
from ddl_explore.waveforms.audit import latest_audit
from ddl_explore.waveforms.decisions import ARTEFACT
from ddl_explore.waveforms.episodes import burden, episodes
from ddl_explore.waveforms.recordings import BEAT_SYMBOLS
from ddl_explore.waveforms.review import Review
from ddl_explore.waveforms.values import label_texts

ANNOTATOR = "ddl"


def final_labels(review: Review) -> pd.Series:
    labels = review.labels()
    return label_texts(labels.final, labels.names)


def relabelled_table(review: Review) -> pd.DataFrame:
    """One row per segment, with its original, suggested and final label, and who gave that."""
    result, labels, state = review.result, review.labels(), review.state
    index = result.segments.index
    seconds = index[["start", "end"]].div(index["rate_hz"].where(index["timed"]), axis=0).round(6)
    return pd.DataFrame(
        {
            "segment_id": result.segments.ids(),
            "record": index["record"],
            "subject": result.subjects,
            "sample": index["sample"],
            "start_s": seconds["start"],
            "end_s": seconds["end"],
            "original_label": label_texts(labels.original, labels.names),
            "suggested_label": label_texts(labels.suggested, labels.names),
            "final_label": label_texts(labels.final, labels.names),
            "confidence": np.round(labels.confidence.astype(float), 4),
            "source": label_texts(labels.decided >= 0, ["suggestion", "reviewer"]),
            "reviewer": label_texts(
                labels.labelled_by, [entry.reviewer for entry in state.entries]
            ),
            "reviewed_at": label_texts(labels.labelled_by, [entry.at for entry in state.entries]),
            "cluster": labels.clusters,
            "x": np.round(result.embedding.points[:, 0].astype(float), 3),
            "y": np.round(result.embedding.points[:, 1].astype(float), 3),
        }
    )


def csv_with_samples(review: Review) -> bytes:
    """The relabelled table, then each channel's samples in its own unit, at the common rate."""
    segments, table = review.result.segments, guarded(relabelled_table(review))
    steps = range(segments.values.shape[2])
    names = [f"{channel.name}_{step}" for channel in segments.channels for step in steps]
    values = segments.physical(np.arange(len(segments))).reshape(len(segments), -1)
    samples = guarded(pd.DataFrame(values.round(5), columns=names))
    output = io.BytesIO()
    # Arrow writes numbers some ten times faster than pandas.
    whole = pa.Table.from_pandas(pd.concat([table, samples], axis=1), preserve_index=False)
    pyarrow.csv.write_csv(whole, output)
    return output.getvalue()


def episode_table(review: Review, min_seconds: float = 0.0) -> pd.DataFrame:
    """Runs of one final label that last at least `min_seconds`."""
    segments = review.result.segments
    if not segments.index["timed"].all():
        raise InputError("These segments have no times, so they form no episodes.")
    table = episodes(segments, final_labels(review))
    table.insert(1, "subject", table["record"].map(review.result.given.subjects))
    table.insert(4, "duration_s", table["end_s"] - table["start_s"])
    table = table.round(6)
    return table[(table["label"] != "") & (table["duration_s"] >= min_seconds)]


def burden_table(review: Review, per: str = "subject") -> pd.DataFrame:
    """Each final label's share of each "subject" or "record"."""
    segments = review.result.segments
    owners = review.result.subjects if per == "subject" else segments.index["record"]
    return burden(segments, final_labels(review), owners.rename(per)).round(6)


def wfdb_annotations(review: Review) -> bytes:
    """A zip with one `.ddl` annotation file per record, and the label in each mark's note.

    A beat keeps its label as its symbol if that is a WFDB beat symbol, and is otherwise 'Q'.
    A window is a rhythm mark at its first sample.
    """
    import wfdb

    segments, labels = review.result.segments, final_labels(review)
    # The format holds plain bytes, so other characters are written as escapes such as \xe9.
    notes = labels.str.encode("ascii", "backslashreplace").str.decode("ascii")
    notes = notes.str.replace(r"[\x00-\x1f]", " ", regex=True).str[:250]
    if segments.kind == "beats":
        symbols = labels.where(labels.isin(BEAT_SYMBOLS), "Q").mask(labels == ARTEFACT, "|")
        notes = notes.mask(symbols == labels, "")
    else:
        symbols, notes = pd.Series("+", labels.index), "(" + notes
    output = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(output, "w") as archive:
        for record, rows in segments.index.groupby("record", sort=False):
            wfdb.wrann(
                "record",
                ANNOTATOR,
                rows["sample"].to_numpy(),
                symbol=symbols[rows.index].tolist(),
                aux_note=notes[rows.index].tolist(),
                fs=float(rows["rate_hz"].iloc[0]) if rows["timed"].all() else None,
                write_dir=folder,
            )
            archive.write(Path(folder, f"record.{ANNOTATOR}"), f"{record}.{ANNOTATOR}")
    return output.getvalue()


def decision_table(review: Review) -> pd.DataFrame:
    """Every entry of the log, undone ones too."""
    review.labels()
    state = review.state
    in_force = set(state.done)
    columns = ["entry", "at", "reviewer", "action", "label", "segments", "shown", "note", "undone"]
    rows = [
        (
            number + 1,
            entry.at,
            entry.reviewer,
            entry.action,
            entry.label,
            len(entry.segments),
            " | ".join(entry.shown_names[place] for place in np.unique(entry.shown) if place >= 0),
            entry.text if entry.action == "note" else "",
            number not in in_force and entry.action not in ("undo", "redo", "draw audit", "audit"),
        )
        for number, entry in enumerate(state.entries)
    ]
    return pd.DataFrame(rows, columns=columns)


def review_summary(review: Review) -> dict[str, Any]:
    """Counts, cautions and the audit's result, for a provenance file."""
    labels, audit = review.labels(), latest_audit(review)
    rates = audit.error_rates() if audit and audit.current else {}
    return {
        "segments": len(labels.final),
        "decided_by_a_reviewer": int((labels.decided >= 0).sum()),
        "final_labels": final_labels(review).value_counts().to_dict(),
        "given_labels": review.result.given.origin,
        "label_meaning": review.result.suggestions.meaning,
        "log_entries": labels.version,
        "audited_error_rate": {name: rate.model_dump() for name, rate in rates.items()},
        "notes": list(review.result.notes),
    }
