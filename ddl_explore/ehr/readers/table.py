"""From a long or wide table to a `Cohort`."""

import numpy as np
import pandas as pd

from ddl_explore.core.errors import InputError, listed
from ddl_explore.core.tables import BLANK_WORDS, Table, is_blank
from ddl_explore.ehr.code_names import describe_codes
from ddl_explore.ehr.cohort import Cohort, TimeKind, code_key
from ddl_explore.ehr.settings import ColumnMapping
from ddl_explore.ehr.times import parse_times


def timed_rows(table: Table, mapping: ColumnMapping) -> tuple[pd.DataFrame, TimeKind, list[str]]:
    """The rows that have a patient and a time: their `patient_id`, `visit_id` and `time`."""
    patients = table.identifiers(str(mapping.patient_column))
    visit_ids = table.identifiers(mapping.visit_column) if mapping.visit_column else ""
    rows = pd.DataFrame({"patient_id": patients, "visit_id": visit_ids, "time": 0.0})
    rows["visit_id"] = rows["visit_id"].mask(is_blank(rows["visit_id"]), "")
    kind: TimeKind = "order"
    notes = []
    if mapping.time_column:
        rows["time"], kind = parse_times(table, mapping.time_column, mapping.date_order)
        if kind == "order":
            notes.append(f"Visits are ordered by the number in '{mapping.time_column}'.")
    else:
        several = rows.groupby("patient_id")["visit_id"].nunique().max() > 1
        if several or (not mapping.visit_column and patients.duplicated().any()):
            raise InputError(
                f"{table.name} has no column that gives the order of a patient's visits. Choose "
                "a date or an order number (--time-column on the command line). The columns are "
                f"{listed(table.cells.columns, 12)}."
            )
    if (undated := rows["time"].isna() & (rows["visit_id"] != "")).any():
        latest = rows.groupby(["patient_id", "visit_id"])["time"].transform("max")
        rows.loc[undated, "time"] = latest[undated]
        if filled := int(latest[undated].notna().sum()):
            notes.append(f"{filled:,} rows have no time, and take their visit's latest.")
    for lacking, what in ((is_blank(patients), "patient"), (rows["time"].isna(), "time")):
        if (lacking := lacking[rows.index]).any():
            notes.append(
                f"{lacking.sum():,} rows have no {what} and are left out "
                f"(the first is row {lacking.idxmax()})."
            )
            rows = rows[~lacking]
    if rows.empty:
        raise InputError(f"{table.name} has no row with both a patient and a time.")
    return rows, kind, notes


def number_visits(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
    """`Cohort.patients`, `Cohort.visits`, and the visit of each row."""
    patient, patient_ids = pd.factorize(rows["patient_id"], sort=True)
    visit_name, visit_ids = pd.factorize(rows["visit_id"], sort=True)
    # Rows without a visit id are one visit for each of their times.
    moment = rows["time"].where(rows["visit_id"] == "", 0.0).to_numpy()
    grouped = rows["time"].groupby([patient, visit_name, moment])
    visits = grouped.agg(start="min", end="max").rename_axis(["patient", "name", "moment"])
    visits = visits.reset_index().sort_values(["patient", "start", "name"], kind="stable")
    visit = np.argsort(visits.index.to_numpy())[grouped.ngroup().to_numpy()]
    visits["visit_id"] = visit_ids.take(visits["name"].to_numpy())
    columns = ["patient", "visit_id", "start", "end"]
    return pd.DataFrame({"patient_id": patient_ids}), visits[columns].reset_index(drop=True), visit


def cohort_from_table(table: Table, mapping: ColumnMapping) -> Cohort:
    """Build a cohort from a table whose mapping is complete."""
    rows, kind, notes = timed_rows(table, mapping)
    patients, visits, visit = number_visits(rows)
    if ties := int(visits.duplicated(["patient", "start"]).sum()):
        notes.append(f"{ties:,} visits start at the same time as another, and follow it by id.")

    places, spellings = _coded_cells(table, mapping, rows.index, notes)
    if not len(places):
        raise InputError(f"{table.name} holds no codes in the chosen columns.")
    spelling, spelt = pd.factorize(spellings, sort=True)
    by_use = pd.Series(spelt).iloc[np.argsort(-np.bincount(spelling), kind="stable")]
    codes = by_use.groupby(code_key(by_use)).first()
    code = codes.index.get_indexer(code_key(pd.Series(spelt)))[spelling]
    if respelt := len(spelt) - len(codes):
        notes.append(f"{respelt:,} codes are other spellings of a code, and count as that code.")

    descriptions = describe_codes(codes, mapping.code_system or "other").reset_index(drop=True)
    if mapping.name_column:
        own = table.cells.loc[rows.index, mapping.name_column].iloc[places]
        named = (own != "").to_numpy()
        descriptions.update(own[named].groupby(code[named]).first())

    times = rows["time"].to_numpy()[places]
    events = pd.Series(times).groupby(visit[places] * len(codes) + code).min()
    if repeats := len(places) - len(events):
        notes.append(f"{repeats:,} codes repeat within a visit, and count once.")
    event_visit, event_code = np.divmod(events.index.to_numpy(), len(codes))
    if empty := len(visits) - len(np.unique(event_visit)):
        notes.append(f"{empty:,} visits have no code. They are kept.")
    return Cohort(
        patients,
        visits,
        pd.DataFrame(
            {"visit": event_visit, "code": event_code.astype(np.int32), "time": events.to_numpy()}
        ),
        pd.DataFrame({"code": codes.array, "description": descriptions}),
        kind,
        (*table.notes, *notes),
    )


def _coded_cells(
    table: Table, mapping: ColumnMapping, kept: pd.Index, notes: list[str]
) -> tuple[np.ndarray, pd.Series]:
    """Every code in the kept rows, with the place of its row."""
    # In a long table NA is a code (sodium). In a wide one it is how R writes an unused slot.
    blanks = [word for word in BLANK_WORDS if word != "na" or len(mapping.code_columns) > 1]
    found, placeholders = [], []
    for column in mapping.code_columns:
        cells = table.identifiers(column)[kept].reset_index(drop=True)
        blank = cells.str.lower().isin(blanks)
        found.append(cells[~blank])
        placeholders.append(cells[blank & (cells != "")])
    if placeholders and len(words := pd.concat(placeholders)):
        notes.append(f"{len(words):,} cells hold {listed(words.unique())}, read as no code.")
    for column in mapping.flag_columns:
        present = np.flatnonzero(table.yes_or_no(column)[kept] == 1)
        found.append(pd.Series(column, present, dtype=str))
    cells = pd.concat(found)
    return cells.index.to_numpy(np.int64), cells
