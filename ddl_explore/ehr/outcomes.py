"""Ways to say what is predicted, and from when. An unknown outcome is never a negative."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ddl_explore.core.errors import InputError, listed
from ddl_explore.core.tables import Source, Table, is_blank, read_table
from ddl_explore.ehr.cohort import Cohort, code_key
from ddl_explore.ehr.examples import Examples, visits_before
from ddl_explore.ehr.readers.mapping import (
    PATIENT_NAMES,
    complete_mapping,
    read_visit_table,
)
from ddl_explore.ehr.readers.table import cohort_from_table, number_visits, timed_rows
from ddl_explore.ehr.settings import Anchor, ColumnMapping, DateOrder, OutcomeSettings, Timing
from ddl_explore.ehr.times import parse_times

LABEL_NAMES = ("label", "outcome", "target", "y")
TIME_NAMES = ("prediction_time", "prediction_date", "index_date", "index_time", "time", "date")
_ANCHOR_WORDS = {
    "whole-history": "from the whole history, which the label describes or follows",
    "before-last-visit": "from the visits before the last one",
}


def read_examples(
    source: Source,
    labels: Source | None = None,
    mapping: ColumnMapping | None = None,
    outcome: OutcomeSettings | None = None,
) -> Examples:
    """Read a table of visits, and take outcomes from `labels` or as `outcome` says."""
    table = read_visit_table(source)
    mapping = complete_mapping(table, mapping or ColumnMapping())
    cohort = cohort_from_table(table, mapping)
    return choose_outcome(cohort, table, mapping, labels, outcome or OutcomeSettings())


def choose_outcome(
    cohort: Cohort,
    table: Table | None,
    mapping: ColumnMapping,
    labels: Source | Table | None,
    outcome: OutcomeSettings,
) -> Examples:
    """Apply the one way of defining the outcome that was given. `table` holds the visits."""
    if (labels is not None) + bool(outcome.next_visit) + bool(outcome.outcome_column) > 1:
        raise InputError("Give one outcome: a labels table, a column, or codes at the next visit.")
    if labels is not None:
        return table_outcome(cohort, labels, anchor=outcome.anchor, date_order=mapping.date_order)
    if outcome.next_visit:
        return next_visit_outcome(cohort, outcome.next_visit)
    if not (outcome.outcome_column and table):
        return no_outcome(cohort)
    if outcome.timing is None:
        raise InputError(
            "Say when the outcome happens: after-visit, during-visit or patient (--timing)."
        )
    column, positive = outcome.outcome_column, outcome.positive
    return column_outcome(cohort, table, mapping, column, timing=outcome.timing, positive=positive)


def no_outcome(cohort: Cohort) -> Examples:
    """Every patient's whole history, unlabelled."""
    count = len(cohort.patients)
    unknown = np.full(count, np.nan)
    return Examples(cohort, np.arange(count), np.full(count, np.inf), unknown, "No outcome")


def next_visit_outcome(cohort: Cohort, codes: str | Sequence[str]) -> Examples:
    """Predict, before each return visit, whether it will have one of these codes.

    Each patient's whole history, whose next visit is unknown, is an unlabelled example.
    """
    wanted = pd.Series([codes] if isinstance(codes, str) else list(codes), dtype=str)
    places = pd.Index(code_key(cohort.codes["code"])).get_indexer(code_key(wanted))
    if wanted.empty or (places < 0).any():
        raise InputError(f"The cohort does not have the code {listed(wanted[places < 0])}.")
    has_code = np.zeros(len(cohort.visits))
    has_code[cohort.events.loc[cohort.events["code"].isin(places), "visit"]] = 1
    moments = cohort.visits.assign(label=has_code).groupby(["patient", "start"])["label"].max()
    returns = moments.reset_index().rename(columns={"start": "time"})
    returns = returns[returns["patient"].duplicated()]
    whole = pd.DataFrame({"patient": np.arange(len(cohort.patients)), "time": np.inf})
    names = cohort.codes.iloc[places]
    words = " or ".join(f"{name} ({code})" if name else code for code, name in names.to_numpy())
    outcome = f"{words} at the next visit, whether or not it was coded before"
    return _examples(cohort, pd.concat([returns, whole]), outcome, [])


def read_labels_table(source: Source) -> Table:
    return read_table(source, known_names=(*PATIENT_NAMES, *LABEL_NAMES, *TIME_NAMES))


def table_outcome(
    cohort: Cohort,
    labels: Source | Table,
    *,
    anchor: Anchor = "whole-history",
    date_order: DateOrder | None = None,
) -> Examples:
    """Take outcomes from a table `patient_id, label[, prediction_time]`.

    Without prediction times, `anchor` says where every patient's inputs end. Patients who are
    absent or have an empty label are unlabelled.
    """
    table = labels if isinstance(labels, Table) else read_labels_table(labels)
    column = table.require(*LABEL_NAMES)
    rows = locate_rows(cohort, table, date_order).assign(label=table.yes_or_no(column))
    notes = list(table.notes)
    if (strangers := rows["patient"] < 0).any():
        ids = table.cells.loc[strangers, table.require(*PATIENT_NAMES, "id")]
        problem = f"{len(ids):,} rows of {table.name} match no patient: {listed(ids, 3)}."
        if strangers.all():
            known = listed(cohort.patients["patient_id"].head(3))
            raise InputError(f"{problem} The cohort's ids look like {known}.")
        notes.append(f"{problem} They are left out.")
        rows = rows[~strangers]
    words = "from what was known before each prediction time"
    if time_column := table.find(*TIME_NAMES):
        untimed = np.isinf(rows["time"]) & rows["label"].notna()
        if untimed.sum() == rows["label"].notna().sum():
            time_column = None
        else:
            table.refuse(time_column, untimed, "is empty, but other labels have a time")
    absent = np.setdiff1d(np.arange(len(cohort.patients)), rows["patient"])
    rows = _merged(rows, table, column, notes)
    rows = pd.concat([rows, pd.DataFrame({"patient": absent, "time": np.inf})])
    if not time_column:
        words = _ANCHOR_WORDS[anchor]
        rows["time"] = _anchor_times(cohort, anchor)[rows["patient"]]
    return _examples(cohort, rows, f"'{column}' in {table.name}, {words}", notes)


def column_outcome(
    cohort: Cohort,
    table: Table,
    mapping: ColumnMapping,
    column: str,
    *,
    timing: Timing,
    positive: Sequence[str] = (),
) -> Examples:
    """Take outcomes from a column of the table that the cohort was read from.

    Parameters
    ----------
    timing
        When the outcome happens: after the visit in its row, which is then an input (as with
        readmission); during that visit, which is then not (as with death); or at no visit, because
        it describes the patient.
    positive
        The values that mean yes. By default the column must hold yes/no or 1/0.
    """
    column = table.require(column)
    inputs = [value for name, value in mapping if name.endswith("_column")]
    if column in (*inputs, *mapping.code_columns, *mapping.flag_columns):
        raise InputError(f"'{column}' is one of the inputs, so it would give the outcome away.")
    kept, _, _ = timed_rows(table, mapping)
    visits = cohort.visits.iloc[number_visits(kept)[2]].set_axis(kept.index)
    time, words = {
        "after-visit": (np.nextafter(visits["end"], np.inf), "from each visit and those before it"),
        "during-visit": (visits["start"], "from the visits before the one in which it happens"),
        "patient": (np.inf, _ANCHOR_WORDS["whole-history"]),
    }[timing]
    label = _is_one_of(table.cells[column], positive) if positive else table.yes_or_no(column)
    rows = pd.DataFrame({"patient": visits["patient"], "time": time, "label": label[kept.index]})
    what = f"'{column}' is {' or '.join(positive)}" if positive else f"'{column}'"
    return _examples(cohort, _merged(rows, table, column, []), f"{what}, {words}", [])


def locate_rows(cohort: Cohort, table: Table, date_order: DateOrder | None) -> pd.DataFrame:
    """Each row's `patient` (-1 if unknown) and prediction `time` (infinite if it has none)."""
    ids = table.identifiers(table.require(*PATIENT_NAMES, "id"))
    patient = pd.Index(cohort.patients["patient_id"]).get_indexer(ids)
    rows = pd.DataFrame({"patient": patient, "time": np.inf}, index=ids.index)
    if (column := table.find(*TIME_NAMES)) and not is_blank(table.cells[column]).all():
        times, kind = parse_times(table, column, date_order)
        if kind != cohort.time_kind:
            words = {"date": "dates", "order": "plain numbers"}
            raise InputError(
                f"{table.name}, column '{column}' holds {words[kind]}, but the visits are ordered "
                f"by {words[cohort.time_kind]}."
            )
        rows["time"] = np.where(np.isnan(times), np.inf, times)
    elif timelike := [name for name in table.cells if name != column and _is_timelike(name)]:
        raise InputError(
            f"{table.name} has the column {listed(timelike)}. If inputs must end at that time, "
            "name it 'prediction_time'. If not, remove it."
        )
    return rows


def _is_timelike(name: str) -> bool:
    return any(word in name.lower() for word in ("time", "date", "cutoff"))


def _anchor_times(cohort: Cohort, anchor: Anchor) -> np.ndarray:
    last_start = cohort.visits["start"].to_numpy()[cohort.visit_offsets()[1:] - 1]
    return last_start if anchor == "before-last-visit" else np.full_like(last_start, np.inf)


def _is_one_of(cells: pd.Series, positive: Sequence[str]) -> pd.Series:
    answers, chosen = cells.str.lower(), [value.lower() for value in positive]
    if absent := [value for value in chosen if not (answers == value).any()]:
        raise InputError(f"The column '{cells.name}' never holds {listed(absent)}.")
    return answers.isin(chosen).astype(float).mask(is_blank(cells) & ~answers.isin(chosen))


def _merged(rows: pd.DataFrame, table: Table, column: str, notes: list[str]) -> pd.DataFrame:
    """One row for each patient and time. Rows that disagree are an error."""
    labels = rows.groupby(["patient", "time"])["label"]
    differs = (rows["label"] != labels.transform("first")) & rows["label"].notna()
    table.refuse(column, differs, "contradicts an earlier row for the same patient and time")
    merged = labels.first().reset_index()
    if repeats := len(rows) - len(merged):
        notes.append(f"{repeats:,} rows of {table.name} repeat another, and count once.")
    return merged


def _examples(cohort: Cohort, rows: pd.DataFrame, outcome: str, notes: list[str]) -> Examples:
    rows = rows.sort_values(["patient", "time"])
    patient, time = rows["patient"].to_numpy(np.int64), rows["time"].to_numpy(float)
    label = rows["label"].to_numpy(float)
    kept = visits_before(cohort, patient, time) > 0
    if not kept.all():
        notes.append(
            f"{(~kept).sum():,} examples ({(~np.isnan(label[~kept])).sum():,} labelled) have no "
            "visit before their prediction time, and are left out."
        )
    if np.isnan(label[kept]).all():
        raise InputError(" ".join(["No patient has both a history and a known outcome.", *notes]))
    return Examples(cohort, patient[kept], time[kept], label[kept], outcome, tuple(notes))
