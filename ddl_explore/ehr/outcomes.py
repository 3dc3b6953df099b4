"""Outcomes that the user supplies, in a labels table or a column of the visits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ddl_explore.core.errors import InputError, counted, listed
from ddl_explore.core.table_files import read_table
from ddl_explore.core.tables import Source, Table, is_blank
from ddl_explore.ehr.cohort import Cohort
from ddl_explore.ehr.design import OutcomeSettings
from ddl_explore.ehr.features import find_columns
from ddl_explore.ehr.readers.mapping import PATIENT_NAMES
from ddl_explore.ehr.selection import Candidates
from ddl_explore.ehr.targets import TargetKind, Targets
from ddl_explore.ehr.tasks import just_after
from ddl_explore.ehr.times import parse_times

LABEL_NAMES = ("label", "outcome", "target", "y", "boolean_value")
TIME_NAMES = ("prediction_time", "prediction_date", "index_date", "index_time", "time", "date")
MAX_OUTPUTS = 50
_ANCHOR_WORDS = {
    "whole-history": "from the whole history, which the label describes or follows",
    "before-last-visit": "from the visits before the last one",
}


def read_labels_table(source: Source) -> Table:
    return read_table(source, known_names=(*PATIENT_NAMES, *LABEL_NAMES, *TIME_NAMES))


def has_times(table: Table) -> bool:
    return (column := table.find(*TIME_NAMES)) is not None and not is_blank(
        table.cells[column]
    ).all()


def table_outcome(cohort: Cohort, labels: Source | Table, settings: OutcomeSettings) -> Candidates:
    """Take outcomes from a table `patient_id, label[, prediction_time]`.

    Without prediction times, the anchor says where every patient's inputs end. Patients who are
    absent or have an empty label are unlabelled.
    """
    table = labels if isinstance(labels, Table) else read_labels_table(labels)
    columns = [table.require(name) for name in settings.outcome_columns] or [
        table.require(*LABEL_NAMES)
    ]
    rows, notes = locate_rows(cohort, table, columns), list(table.notes)
    kind, values = _values(table, columns, settings)
    if (strangers := rows["patient"] < 0).any():
        ids = table.cells.loc[strangers, id_column := table.require(*PATIENT_NAMES, "id")]
        # A note reaches the report, so it quotes no id.
        problem = (
            f"{table.name}, column '{id_column}': {counted(len(ids), 'row[s] match[es|]')} no "
            "patient (the first "
            f"is row {ids.index[0]})."
        )
        if strangers.all():
            known = listed(cohort.patients["patient_id"].head(3))
            raise InputError(
                f"{problem} It has '{ids.iloc[0]}', and the cohort's ids look like {known}."
            )
        notes.append(f"{problem} Such rows are left out.")
        rows, values = rows[~strangers], values[~strangers]
    labelled = values.notna().any(axis=1)
    timed = np.isfinite(rows["time"][labelled]).any()
    if timed:
        untimed = np.isinf(rows["time"]) & labelled
        table.refuse(table.require(*TIME_NAMES), untimed, "is empty, but other labels have a time")
    else:
        rows["time"] = np.inf
    merged = _merged(rows, values, table, columns[0])
    if repeats := len(rows) - len(merged):
        notes.append(
            f"{table.name}: " + counted(repeats, "row[s] repeat[s|] another, and count[s|] once.")
        )
    absent = np.setdiff1d(np.arange(len(cohort.patients)), rows["patient"])
    merged = merged.reindex(merged.index.append(pd.MultiIndex.from_product([absent, [np.inf]])))
    words = (
        "from what was known before each prediction time"
        if timed
        else _ANCHOR_WORDS[settings.anchor]
    )
    outcome = f"{_named(columns, settings)} in {table.name}, {words}"
    found = _candidates("Prediction times" if timed else "Histories", outcome, kind, merged)
    if not timed and settings.anchor == "before-last-visit":
        last_start = cohort.visits["start"].to_numpy()[cohort.visit_offsets()[1:] - 1]
        found = replace(found, time=last_start[found.patient])
    return replace(found, notes=tuple(notes))


def column_outcome(cohort: Cohort, settings: OutcomeSettings) -> Candidates:
    """Take outcomes from columns of the visits.

    The timing says when the outcome happens: after the visit in its row, which is then an input
    (as with readmission); during that visit, which is then not (as with death); or at no visit,
    because it describes the patient.
    """
    columns, visits = find_columns(list(cohort.details), settings.outcome_columns), cohort.visits
    if settings.timing is None:
        raise InputError(
            "Say when the outcome happens: after-visit, during-visit or patient (--timing)."
        )
    time, words = {
        "after-visit": (just_after(cohort, visits["end"]), "from each visit and those before it"),
        "during-visit": (
            visits["start"].to_numpy(),
            "from the visits before the one in which it happens",
        ),
        "patient": (np.inf, _ANCHOR_WORDS["whole-history"]),
    }[settings.timing]
    table = Table("The visits", cohort.details[columns].astype(str).set_axis(visits["row"]))
    kind, values = _values(table, columns, settings)
    rows = pd.DataFrame({"patient": visits["patient"].to_numpy(), "time": time}, values.index)
    each = "Histories" if settings.timing == "patient" else "Visits"
    return _candidates(
        each,
        f"{_named(columns, settings)}, {words}",
        kind,
        _merged(rows, values, table, columns[0]),
    )


def locate_rows(cohort: Cohort, table: Table, outcomes: Sequence[str] = ()) -> pd.DataFrame:
    """Each row's `patient` (-1 if unknown) and prediction `time` (infinite if it has none)."""
    ids = table.identifiers(table.require(*PATIENT_NAMES, "id"))
    patient = pd.Index(cohort.patients["patient_id"]).get_indexer(ids)
    rows = pd.DataFrame({"patient": patient, "time": np.inf}, index=ids.index)
    column = table.find(*TIME_NAMES)
    if column and has_times(table):
        times, kind = parse_times(table, column, cohort.mapping.date_order)
        if (kind == "date") != (cohort.time_kind == "date"):
            own, theirs = ("dates", "plain numbers")[:: 1 if kind == "date" else -1]
            raise InputError(
                f"{table.name}, column '{column}' holds {own}, but the visits are ordered by "
                f"{theirs}."
            )
        rows["time"] = np.where(np.isnan(times), np.inf, times)
    elif timelike := [
        name for name in table.cells if name not in (column, *outcomes) and _is_timelike(name)
    ]:
        raise InputError(
            f"{table.name} has the column {listed(timelike)}. If inputs must end at that time, "
            "name it 'prediction_time'. If not, remove it."
        )
    return rows


def _is_timelike(name: str) -> bool:
    return any(word in name.lower() for word in ("time", "date", "cutoff"))


def _named(columns: list[str], settings: OutcomeSettings) -> str:
    return listed(columns) + (f" is {' or '.join(settings.positive)}" if settings.positive else "")


def _values(
    table: Table, columns: list[str], settings: OutcomeSettings
) -> tuple[TargetKind, pd.DataFrame]:
    """One column of 1, 0 and NaN for each output."""
    if len(columns) > 1:
        return "labels", pd.DataFrame(
            {name: _yes_or_no(table, name, settings.positive) for name in columns}
        )
    if settings.label_type == "binary":
        return "binary", _yes_or_no(table, columns[0], settings.positive).to_frame("yes")
    cells = table.cells[columns[0]].astype(str)
    words = cells[~is_blank(cells)]
    if settings.label_type == "labels":
        words = words.str.split(r"\s*[;|]\s*", regex=True).explode().astype(str)
        words = words[~words.str.lower().isin(["", "none"])]
    words = words.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    words = words.groupby(words.str.casefold().to_numpy()).transform("first")
    if not 2 <= words.nunique() <= MAX_OUTPUTS:
        raise InputError(
            f"{table.name}, column '{columns[0]}' holds {words.nunique():,} different "
            f"{settings.label_type}. There must be 2 to {MAX_OUTPUTS}."
        )
    values = (
        pd.get_dummies(words, dtype=float).groupby(level=0).max().reindex(cells.index, fill_value=0)
    )
    return settings.label_type, values.mask(is_blank(cells), axis=0)


def _yes_or_no(table: Table, column: str, positive: Sequence[str]) -> pd.Series:
    if not positive:
        advice = ". Name the values that mean yes (--positive), or read classes (--label-type)"
        return table.yes_or_no(column, advice)
    answers, chosen = (
        table.cells[column].astype(str).str.lower(),
        [value.lower() for value in positive],
    )
    if absent := [value for value in chosen if not (answers == value).any()]:
        raise InputError(f"{table.name}, column '{column}' never holds {listed(absent)}.")
    return answers.isin(chosen).astype(float).mask(is_blank(answers) & ~answers.isin(chosen))


def _merged(rows: pd.DataFrame, values: pd.DataFrame, table: Table, column: str) -> pd.DataFrame:
    """The values by patient and time. Rows that disagree are an error."""
    grouped = values.groupby([rows["patient"], rows["time"]])
    differs = ((values != grouped.transform("first")) & values.notna()).any(axis=1)
    table.refuse(column, differs, "contradicts another row for the same patient and time")
    return grouped.first()


def _candidates(each: str, outcome: str, kind: TargetKind, merged: pd.DataFrame) -> Candidates:
    patient, time = (merged.index.get_level_values(level).to_numpy() for level in (0, 1))
    targets = Targets.from_dense(kind, tuple(merged.columns), merged.to_numpy(float))
    return Candidates(each, outcome, patient.astype(np.int64), time.astype(float), targets)
