"""What the readers of known layouts share: finding tables, and tying events to visits."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from ddl_explore.core.errors import InputError, counted, listed
from ddl_explore.core.table_files import TABLE_FILE, read_columns
from ddl_explore.core.tables import Table, as_categories, is_blank, per_value
from ddl_explore.ehr.codes import code_keys, system_named
from ddl_explore.ehr.cohort import DAY
from ddl_explore.ehr.readers.assembly import Coded, Extract
from ddl_explore.ehr.source_settings import CodeSystem, ColumnMapping, Kind
from ddl_explore.ehr.times import parse_dates


def table_name(file: Path) -> str:
    """'ADMISSIONS.csv.gz' is the table 'admissions'. Other files keep their suffix."""
    return re.sub(TABLE_FILE, "", file.name).lower()


@dataclass(frozen=True)
class Columns:
    """Some columns of one table, by their lower-case names."""

    table: Table
    mapping: ColumnMapping

    def has(self, name: str) -> bool:
        return self.table.find(name) is not None

    def __getitem__(self, name: str) -> pd.Series:
        """Text. A blank, however it is written, is empty. So is a column that is absent."""
        column = self.table.find(name)
        cells = (
            self.table.cells[column]
            if column
            else pd.Series("", self.table.cells.index, "category")
        )
        return per_value(cells, lambda texts: texts.mask(is_blank(texts), ""))

    def ids(self, name: str) -> pd.Series:
        return per_value(self.table.identifiers(self.table.require(name)), _plain_ids)

    def numbers(self, name: str) -> np.ndarray:
        return self.table.numbers(self.table.require(name)).to_numpy()

    def dates(self, *names: str) -> np.ndarray:
        """From the first of these columns that has one."""
        self.table.require(*names)
        found = np.full(len(self.table.cells), np.nan)
        for column in filter(None, map(self.table.find, names)):
            if np.isnan(found).any():
                times = parse_dates(self.table, column, self.mapping.date_order)
                found = np.where(np.isnan(found), times, found)
        return found


def _plain_ids(texts: pd.Series) -> pd.Series:
    """Ids with gaps are often saved as decimals, in one table and not in another."""
    return texts.str.replace(r"^(-?\d{5,})\.0$", r"\1", regex=True).mask(is_blank(texts), "")


@dataclass(frozen=True)
class Folder:
    """A source's files. A table is opened only when it is asked for."""

    files: list[Path]
    mapping: ColumnMapping
    notes: list[str] = field(default_factory=list)

    def has(self, name: str) -> bool:
        return any(table_name(file) == name for file in self.files)

    def wants(self, kind: Kind, name: str) -> bool:
        """Whether this kind of code is switched on. Its table must then be there."""
        if kind in self.mapping.include and not self.has(name):
            raise InputError(f"The table '{name}', which holds the {kind}, is missing.")
        return kind in self.mapping.include

    def read(self, name: str, columns: str) -> Columns:
        found = [file for file in self.files if table_name(file) == name]
        if not found:
            raise InputError(f"The table '{name}' is missing.")
        if len({file.parent for file in found}) > 1:
            places = listed(f"{file.parent.name}/{file.name}" for file in found)
            raise InputError(f"There are several tables '{name}': {places}. Choose one's folder.")
        if len(found) > 1:
            self.notes.append(
                f"{listed(file.name for file in found)} have one name: the first is read."
            )
        table = read_columns(found[0], columns.split())
        self.notes.extend(table.notes)
        return Columns(table, self.mapping)


def usable_visits(visits: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Leave out, and count, the visits that have no patient or start, or repeat another."""
    visits = visits.astype({"patient_id": str, "visit_id": str})
    faults = {
        "[has|have] no patient, id or start": (visits[["patient_id", "visit_id"]] == "").any(axis=1)
        | visits["start"].isna(),
        "repeat[s|] another's id": visits.duplicated("visit_id") & (visits["visit_id"] != ""),
    }
    notes += [
        counted(bad.sum(), f"visit[s] {fault}, and [is|are] left out.")
        for fault, bad in faults.items()
        if bad.any()
    ]
    return visits[~np.logical_or(*faults.values())].reset_index(names="row")


def places_in(known: pd.Series, ids: pd.Series) -> np.ndarray:
    """Each id's place among the distinct `known` ones, or -1."""
    values = as_categories(ids).array
    return pd.Index(known.astype(str)).get_indexer(values.categories)[values.codes]


def add_events(
    extract: Extract,
    kind: Kind,
    visit_id: pd.Series,
    code: pd.Series,
    *,
    time: np.ndarray | None = None,
    at_discharge: bool = False,
    patient_id: pd.Series | None = None,
    system: pd.Series | CodeSystem = "other",
    name: pd.Series | None = None,
) -> None:
    """Add one table's codes, each at the time when it could first be known.

    That is the visit's end for a code that has no time, or is assigned `at_discharge`, and the
    day's end for one that has a date alone. Where `patient_id` is given, dated codes without a
    visit make one visit for each day.
    """
    time = np.full(len(code), np.nan) if time is None else time
    coded, visit = (code != "").to_numpy(), places_in(extract.visits["visit_id"], visit_id)
    if patient_id is not None:
        loose = coded & (visit < 0) & ~np.isnan(time) & (patient_id != "").to_numpy()
        visit[loose] = _day_visits(extract, patient_id[loose], time[loose], kind)
    for fault, bad in (
        ("[has|have] no code", ~coded),
        ("belong[s|] to no visit", coded & (visit < 0)),
    ):
        if bad.any():
            extract.notes.append(
                counted(bad.sum(), f"row[s] of {kind} {fault}, and [is|are] left out.")
            )
    kept = coded & (visit >= 0)
    visit, time = visit[kept], time[kept]
    start = extract.visits["start"].to_numpy()[visit]
    end = np.fmax(start, extract.visits["end"].to_numpy()[visit])
    if extract.time_kind == "date":
        day_end = time + (DAY - 1) * (time % DAY == 0)
        time = np.where(time <= end, np.minimum(day_end, end), day_end)
    time = np.fmax(time, np.where(at_discharge | np.isnan(time), end, start))
    systems = system if isinstance(system, str) else system[kept]
    extract.coded.append(
        Coded(kind, visit, time, code[kept], systems, None if name is None else name[kept])
    )


def _day_visits(
    extract: Extract, patient_id: pd.Series, time: np.ndarray, kind: Kind
) -> np.ndarray:
    if not len(time):
        return np.zeros(0, int)
    days = pd.DataFrame(
        {"patient_id": patient_id.astype(str).to_numpy(), "start": time // DAY * DAY}
    )
    days["visit_id"] = days["patient_id"] + " day " + (time // DAY).astype(int).astype(str)
    new = days[~days["visit_id"].isin(extract.visits["visit_id"])].drop_duplicates()
    new = new.assign(end=new["start"] + DAY - 1, admission=False)
    extract.visits = pd.concat([extract.visits, new], ignore_index=True)
    extract.notes.append(
        counted(
            len(time),
            f"row[s] of {kind} name[s|] no visit. Each patient's day of such rows is one.",
        )
    )
    return places_in(extract.visits["visit_id"], days["visit_id"])


def dictionary(
    kind: Kind, code: pd.Series, system: pd.Series, description: pd.Series
) -> pd.DataFrame:
    """An entry of `Extract.names`."""
    systems = per_value(system.astype("category"), system_named).astype(str)
    key = code_keys(code.astype(str), systems, kind)
    return pd.DataFrame(
        {"kind": kind, "system": systems, "key": key, "description": description.astype(str)}
    )
