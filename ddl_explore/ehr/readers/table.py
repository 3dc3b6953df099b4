"""Any long or wide table of coded visits."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ddl_explore.core.errors import InputError, counted, listed
from ddl_explore.core.tables import (
    BLANK_WORDS,
    Table,
    as_categories,
    is_blank,
    name_key,
    per_value,
    to_numbers,
)
from ddl_explore.ehr.cohort import YEAR, TimeKind
from ddl_explore.ehr.readers.assembly import Coded, Extract, ages
from ddl_explore.ehr.readers.mapping import KIND_FIELDS, START_NAMES
from ddl_explore.ehr.source_settings import ColumnMapping
from ddl_explore.ehr.times import parse_dates, parse_times

_TWO_DIGIT_YEAR = r"\d{1,2}\W+[0-9A-Za-z]+\W+\d\d(\s|$)"


def read(table: Table, mapping: ColumnMapping) -> Extract:
    """Read a table whose mapping is complete."""
    notes = list(table.notes)
    table = _without(
        table, is_blank(table.cells[mapping.patient_column]).to_numpy(), "patient", notes
    )
    time, kind = _times(table, mapping, notes)
    visit = _number_visits(table, mapping, time)
    if (undated := np.isnan(time)).any():
        time = np.where(undated, _per_visit(np.fmax, time, visit)[visit], time)
        if filled := int((undated & ~np.isnan(time)).sum()):
            notes.append(
                counted(
                    filled, "row[s] [has|have] no time, and [takes its|take their] visit's latest."
                )
            )
        table, time = _without(table, np.isnan(time), "time", notes), time[~np.isnan(time)]
        visit = _number_visits(table, mapping, time)

    row = np.zeros(visit.max() + 1, np.int64)
    row[visit] = np.arange(len(visit))
    visits = pd.DataFrame(
        {
            "row": table.cells.index[row],
            "start": _per_visit(np.fmin, time, visit),
            "end": _per_visit(np.fmax, time, visit),
        }
    )
    visits["patient_id"] = table.identifiers(str(mapping.patient_column)).array[row]
    visits["visit_id"] = _visit_ids(table, mapping).array[row]
    if mapping.start_column:
        began, began_kind = parse_times(table, mapping.start_column, mapping.date_order)
        if began_kind != kind and not np.isnan(began).all():
            raise InputError(
                f"{table.name}: '{mapping.start_column}' and '{mapping.time_column}' must "
                "both hold dates."
            )
        visits["start"] = np.fmin(visits["start"], _per_visit(np.fmin, began, visit))
    extract = Extract(visits, time_kind=kind, notes=notes)
    _add_demographics(extract, table, mapping, visit)
    _add_details(extract, table, mapping, visit)
    _add_codes(extract, table, mapping, visit, time)
    return extract


def _without(table: Table, lacking: np.ndarray, what: str, notes: list[str]) -> Table:
    if not lacking.any():
        return table
    if lacking.all():
        raise InputError(f"{table.name} has no row with both a patient and a time.")
    first = table.cells.index[lacking.argmax()]
    notes.append(
        counted(
            lacking.sum(),
            f"row[s] [has|have] no {what} and [is|are] left out ([|the first is ]row {first}).",
        )
    )
    return replace(table, cells=table.cells[~lacking])


def _times(table: Table, mapping: ColumnMapping, notes: list[str]) -> tuple[np.ndarray, TimeKind]:
    if column := mapping.time_column:
        time, kind = parse_times(table, column, mapping.date_order)
        if kind == "order":
            notes.append(f"Visits are ordered by the number in '{column}'.")
        elif name_key(column) in map(name_key, START_NAMES):
            notes.append(
                f"Codes count as known on '{column}'. If they were assigned at discharge, choose "
                "the discharge date instead, or a prediction during a stay would see them."
            )
        return time, kind
    patients, time = table.cells[mapping.patient_column].nunique(), np.zeros(len(table.cells))
    visits = _number_visits(table, mapping, time).max() + 1 if mapping.visit_column else len(time)
    if visits > patients:
        raise InputError(
            f"{table.name} has no column that gives the order of a patient's visits. Choose "
            "a date or an order number (--time-column on the command line). The columns are "
            f"{listed(table.cells.columns, 12)}."
        )
    return time, "order"


def _visit_ids(table: Table, mapping: ColumnMapping) -> pd.Series:
    if not mapping.visit_column:
        return pd.Series(pd.Categorical.from_codes(np.zeros(len(table.cells), np.int8), [""]))
    return _emptied(table.identifiers(mapping.visit_column))


def _emptied(cells: pd.Series) -> pd.Series:
    """Every way of writing a blank becomes the empty text, which sorts first."""
    return as_categories(per_value(cells, lambda texts: texts.mask(is_blank(texts), "")))


def _number_visits(table: Table, mapping: ColumnMapping, time: np.ndarray) -> np.ndarray:
    """Each row's visit. Rows without a visit id are one visit for each of their times."""
    ids = _visit_ids(table, mapping)
    name, unnamed = ids.array.codes.astype(np.int64), (ids == "").to_numpy()
    name[unnamed] = len(ids.cat.categories) + 1 + pd.factorize(time[unnamed])[0]
    name += table.identifiers(str(mapping.patient_column)).array.codes * (name.max() + 1)
    return pd.factorize(name, size_hint=1024)[0].astype(np.int32)


def _per_visit(pick: np.ufunc, values: np.ndarray, visit: np.ndarray) -> np.ndarray:
    found = np.full(visit.max() + 1, np.nan)
    pick.at(found, visit, values)
    return found


def _add_demographics(
    extract: Extract, table: Table, mapping: ColumnMapping, visit: np.ndarray
) -> None:
    visits, own = extract.visits, {}
    if column := mapping.age_column:
        years = ages(table.cells[column])
        table.refuse(column, years.isna() & ~is_blank(table.cells[column]), "is not an age")
        if (years.notna() & to_numbers(table.cells[column]).isna()).any():
            extract.notes.append("An age band counts as its middle, and an age such as > 89 as 90.")
        visits["age"] = _per_visit(np.fmin, years.to_numpy(), visit)
    if column := mapping.died_column:
        visits["died"] = _per_visit(np.fmax, table.yes_or_no(column).to_numpy(), visit)
    for name, column in (("birth", mapping.birth_column), ("death", mapping.death_column)):
        if column and extract.time_kind == "date":
            own[name] = _per_visit(np.fmin, parse_dates(table, column, mapping.date_order), visit)
        elif column:
            extract.notes.append(
                f"'{column}' is not used, since the visits have numbers and not dates. If a "
                "spreadsheet made those numbers, format them as dates and save it again."
            )
    if "birth" in own:
        # A year such as 45 is read as 2045, but nobody is born after their visit.
        short = table.cells[mapping.birth_column].str.match(_TWO_DIGIT_YEAR).to_numpy(float)
        late = (_per_visit(np.fmax, short, visit) == 1) & (own["birth"] > visits["start"] + YEAR)
        own["birth"] = own["birth"] - 100 * YEAR * late.to_numpy()
    if column := mapping.sex_column:
        sexes = _emptied(table.cells[column])
        known = _per_visit(np.fmax, sexes.array.codes.astype(float), visit).astype(int)
        own["sex"] = pd.Series(sexes.cat.categories[known]).replace("", None)
    if own:
        by_time = visits[["patient_id", "start"]].assign(**own).sort_values("start", kind="stable")
        extract.patients = by_time.groupby("patient_id", as_index=False)[list(own)].first()


def _add_details(extract: Extract, table: Table, mapping: ColumnMapping, visit: np.ndarray) -> None:
    details, varying = {}, []
    for column in table.cells.columns.drop(mapping.columns()):
        cells = _emptied(table.cells[column]).array
        highest = np.zeros(len(extract.visits), cells.codes.dtype)
        np.maximum.at(highest, visit, cells.codes)
        if ((cells.codes != highest[visit]) & (cells != "")).any():
            varying.append(column)
        else:
            details[column] = pd.Categorical.from_codes(highest, cells.categories)
    if varying:
        extract.notes.append(
            f"The columns {listed(varying)} differ between the rows of one visit, so they cannot "
            "be features or outcomes."
        )
    extract.details = pd.DataFrame(details)


def _add_codes(
    extract: Extract, table: Table, mapping: ColumnMapping, visit: np.ndarray, time: np.ndarray
) -> None:
    # In a long table NA is a code (sodium). In a wide one it is how R writes an unused slot.
    blanks = [word for word in BLANK_WORDS if word != "na" or len(mapping.code_columns) > 1]
    system = mapping.code_system or "other"
    placeholders = []
    for kind, field in KIND_FIELDS.items():
        for column in getattr(mapping, field):
            cells = table.identifiers(column)
            blank = per_value(cells, lambda texts: texts.str.lower().isin(blanks)).to_numpy()
            placeholders += cells[blank & (cells != "")].tolist()
            kept = ~blank if blank.any() else slice(None)
            beside: dict[str, Any] = {
                name: table.cells[other][kept]
                for name, other in (
                    ("name", mapping.name_column),
                    ("system", mapping.system_column),
                )
                if other and (kind == "diagnoses" or (kind, name) == ("procedures", "system"))
            }
            if mapping.value_column and kind == "diagnoses":
                beside["value"] = table.numbers(mapping.value_column).to_numpy()[kept]
            # These hold the codes of another system, which ICD's procedures could be taken for.
            own = "other" if name_key(column).startswith(("hcpcs", "cpt")) else system
            extract.coded.append(
                Coded(
                    kind, visit[kept], time[kept], cells[kept], beside.pop("system", own), **beside
                )
            )
    if placeholders:
        words = listed(dict.fromkeys(placeholders))
        extract.notes.append(
            f"{counted(len(placeholders), 'cell[s] hold[s|]')} {words}, read as no code."
        )
    for column in mapping.flag_columns:
        present = np.flatnonzero(table.yes_or_no(column) == 1)
        code = pd.Series(column, present, dtype="category")
        extract.coded.append(Coded("diagnoses", visit[present], time[present], code, system))
