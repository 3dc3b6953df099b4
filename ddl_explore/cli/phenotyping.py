"""Training DDL, and scoring patients with it."""

from pathlib import Path
from typing import Annotated, Literal

import ddl_explore as ddl
from ddl_explore.cli.common import check_output, flags, print_notes, with_lists_split
from ddl_explore.ehr.settings import ColumnMapping, OutcomeSettings, TrainSettings


def _mapping(given: ColumnMapping | None) -> ColumnMapping:
    return with_lists_split(given, ColumnMapping, "code_columns", "flag_columns")


def train(
    source: str,
    /,
    *,
    out: Path,
    labels: str | None = None,
    model: Literal["ddl"] = "ddl",
    outcome: Annotated[OutcomeSettings | None, flags("Outcome")] = None,
    settings: Annotated[TrainSettings | None, flags("Training")] = None,
    mapping: Annotated[ColumnMapping | None, flags("Columns")] = None,
) -> None:
    """Train on coded visits, and write the model, its prototypes and its test scores.

    Parameters
    ----------
    source
        A table such as patient_id,visit_id,time,code.
    out
        The folder to write.
    labels
        A table patient_id,label and, optionally, prediction_time.
    model
        The kind of model.
    """
    from ddl_explore.reports.study_files import check_destination

    check_destination(out)
    outcome = with_lists_split(outcome, OutcomeSettings, "next_visit", "positive")
    examples = ddl.read_examples(source, labels, _mapping(mapping), outcome)
    print_notes(examples.cohort.notes)
    with ddl.progress_bar() as progress:
        study = ddl.train(examples, settings, progress=progress)
    ddl.save_study(study, out)
    print_notes(study.notes)
    print(f"Outcome: {study.model.outcome}.")
    if scores := study.evaluation:
        print(
            f"Test AUROC (95% interval): {model.upper()} {scores.ddl}, logistic regression "
            f"{scores.logistic}."
        )
        print(scores.verdict())
    print(f"Wrote {len(study.groups)} prototypes to {out / 'prototypes.csv'}.")


def predict(
    folder: str,
    source: str,
    /,
    *,
    out: Path,
    at: str | None = None,
    mapping: Annotated[ColumnMapping | None, flags("Columns")] = None,
) -> None:
    """Give each patient's probability of the outcome.

    Parameters
    ----------
    folder
        What train wrote.
    source
        A table of coded visits.
    out
        The CSV file to write.
    at
        A table patient_id,prediction_time. Only earlier codes are used.
    """
    check_output(out, source, at)
    columns = _mapping(mapping)
    trained, cohort = ddl.load_study(folder).model, ddl.read_cohort(source, columns)
    scores = ddl.predict(trained, cohort, at, date_order=columns.date_order)
    ddl.write_csv(scores.table, out)
    print_notes((*cohort.notes, *scores.notes))
    print(f"Wrote {len(scores.table):,} scores to {out}.")
