"""Relabelling recordings, and testing whether that helped."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import ddl_explore as ddl
from ddl_explore.cli.common import check_output, flags, print_notes
from ddl_explore.core.errors import counted
from ddl_explore.waveforms.settings import ComparisonSettings, ReadSettings, RelabelSettings

if TYPE_CHECKING:
    from ddl_explore import Recordings, Review


def _suggest(
    recordings: "Recordings", labels: str | None, settings: RelabelSettings | None
) -> "Review":
    print_notes(recordings.notes)
    with ddl.progress_bar() as progress:
        result = ddl.relabel(recordings, labels, settings, progress=progress)
    print_notes(result.notes)
    return ddl.Review(result)


def relabel(
    source: str,
    /,
    *,
    out: Path,
    labels: str | None = None,
    settings: Annotated[RelabelSettings | None, flags("Relabelling")] = None,
    reading: Annotated[ReadSettings | None, flags("CSV and NumPy recordings")] = None,
) -> None:
    """Suggest a label for every beat or window, and write them as CSV.

    Parameters
    ----------
    source
        WFDB, EDF, CSV or NumPy recordings: a file, a folder or a zip.
    out
        The CSV file to write.
    labels
        A table record,label or record,start,end,label or record,sample,label. Without it, the
        labels are the annotations' own.
    """
    check_output(out, source, labels)
    table = ddl.relabelled_table(_suggest(ddl.read_recordings(source, reading), labels, settings))
    ddl.write_csv(table, out)
    changed = (table["final_label"] != table["original_label"]).sum()
    print(f"Wrote {len(table):,} segments to {out}. {counted(changed, '[has|have]')} a new label.")


def compare(
    source: str,
    /,
    *,
    labels: str | None = None,
    reference: str | None = None,
    split: Literal["subject", "segment"] | None = None,
    epochs: int | None = None,
    classifier_step: int | None = None,
    settings: Annotated[RelabelSettings | None, flags("Relabelling")] = None,
    reading: Annotated[ReadSettings | None, flags("CSV and NumPy recordings")] = None,
) -> None:
    """Relabel, then train a classifier on the original and on the new labels, and score both.

    Parameters
    ----------
    source
        The recordings.
    labels
        The given labels, as for relabel.
    reference
        Trusted labels to score against: a labels table, or the word annotations.
    split
        By default, by subject.
    epochs
        The classifier's epochs.
    classifier_step
        Samples that the classifier reads at each step.
    """
    own: dict[str, Any] = {"split": split, "epochs": epochs, "classifier_step": classifier_step}
    own |= settings.model_dump(include={"seed", "device"}) if settings else {}
    chosen = ComparisonSettings(**{name: value for name, value in own.items() if value is not None})
    recordings = ddl.read_recordings(source, reading)
    review, trusted = _suggest(recordings, labels, settings), None
    if reference:
        table = None if reference == "annotations" else reference
        trusted = ddl.reference_labels(recordings, review.result, table)
    with ddl.progress_bar() as progress:
        comparison = ddl.compare_labels(review, trusted, chosen, progress=progress)
    for label, scores in comparison.scores.items():
        print(f"{label}: " + ", ".join(f"{name} {score}" for name, score in scores.items()))
    agreement = ", ".join(f"{name} {score}" for name, score in comparison.self_agreement.items())
    print(f"Self-agreement: {agreement}\n{comparison.verdict()}")
