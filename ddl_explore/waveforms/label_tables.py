"""Reading the labels that the user brings, from a table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ddl_explore.core.errors import InputError, counted, listed
from ddl_explore.core.table_files import read_table
from ddl_explore.core.tables import FORMULA_START, Source, Table
from ddl_explore.waveforms.recordings import Recordings

RECORD_NAMES = ("record", "record_name", "record_id", "recording", "file", "filename")
_LABEL_NAMES = ("final_label", "label", "class", "outcome", "symbol", "rhythm", "diagnosis")
_SUBJECT_NAMES = ("subject", "subject_id", "patient", "patient_id")
_START_NAMES = ("start", "start_s", "onset", "start_time")
_END_NAMES = ("end", "end_s", "stop", "end_time")
_SAMPLE_NAMES = ("sample", "sample_index", "sample_number")
_DURATION_NAMES = ("duration", "duration_s")
_FILE_ENDING = r"(?i)\.(hea|dat|mat|atr|edf|bdf|csv|tsv|npy|npz)(\.gz)?$"


@dataclass(frozen=True)
class LabelRows:
    """Labels as given, before they meet any segment.

    `rows` has `record`, `label`, and either `start_s` and `end_s` or `sample`. Its index is the
    row number in the file. `subjects` gives the subject of the records that state one.
    """

    name: str
    rows: pd.DataFrame
    subjects: dict[str, str]
    notes: tuple[str, ...] = ()
    is_export: bool = False


def read_label_table(source: Source | Table) -> Table:
    if isinstance(source, Table):
        return source
    known = (*RECORD_NAMES, *_LABEL_NAMES, *_SUBJECT_NAMES, *_START_NAMES, *_END_NAMES)
    return read_table(source, known_names=(*known, *_SAMPLE_NAMES))


def label_column_of(table: Table) -> str | None:
    return table.find(*_LABEL_NAMES)


def labels_from_table(table: Table, recordings: Recordings, column: str | None) -> LabelRows:
    """Read `record,label`, `record,start,end,label`, `record,sample,label`, or an export."""
    notes = list(table.notes)
    is_export = table.find("final_label") is not None

    def text(name: str) -> pd.Series:
        cells = table.cells[name]
        return cells.str.replace(f"^'({FORMULA_START})", r"\1", regex=True) if is_export else cells

    subject_column = table.find(*_SUBJECT_NAMES)
    column = table.require(column) if column else label_column_of(table)
    if column is None and not (subject_column and table.cells.shape[1] == 2):
        raise InputError(
            f"{table.name} has no column 'label'. Choose one of {listed(table.cells.columns)} "
            "(--label-column on the command line)."
        )
    records = _match_records(text(table.require(*RECORD_NAMES)), recordings, table.name, notes)
    rows = _positions(table).assign(record=records, label=text(column) if column else "")
    subjects = {}
    if subject_column:
        stated = text(subject_column).where(lambda cells: (cells != "") & records.notna()).dropna()
        by_record = stated.groupby(records)
        second = stated != by_record.transform("first")
        table.refuse(subject_column, second, "is a second subject for the same record")
        subjects = by_record.first().to_dict()
    return LabelRows(table.name, rows[records.notna()], subjects, tuple(notes), is_export)


def _match_records(
    given: pd.Series, recordings: Recordings, table_name: str, notes: list[str]
) -> pd.Series:
    """Each row's record. A name may differ in case, or carry a folder, an ending or '.0'."""

    def loose(names: pd.Series) -> pd.Series:
        bare = names.str.replace(r".*[/\\]", "", regex=True).str.replace(
            _FILE_ENDING, "", regex=True
        )
        return bare.str.lower().str.replace(r"^0*(\d+)(\.0)?$", r"\1", regex=True)

    names = pd.Series([record.name for record in recordings], dtype=str)
    by_loose_name = names.set_axis(loose(names))[~loose(names).duplicated(keep=False).to_numpy()]
    distinct = pd.Series(given.unique(), dtype=str)
    found = distinct.where(distinct.isin(names), loose(distinct).map(by_loose_name))
    records = given.map(found.set_axis(distinct))
    if (strangers := records.isna()).any():
        problem = (
            f"{table_name}: {counted(strangers.sum(), 'row[s] match[es|]')} no record: "
            f"{listed(given[strangers].unique(), 3)}."
        )
        if strangers.all():
            raise InputError(f"{problem} The records are {listed(names, 5)}.")
        notes.append(f"{problem} Such rows are left out.")
    return records


def _positions(table: Table) -> pd.DataFrame:
    if sample := table.find(*_SAMPLE_NAMES):
        samples = table.numbers(sample)
        table.refuse(sample, ~(samples >= 0) | (samples % 1 != 0), "is not a sample number")
        return pd.DataFrame({"sample": samples.astype(np.int64)})
    duration = table.find(*_DURATION_NAMES)
    if not (table.find(*_START_NAMES) or table.find(*_END_NAMES)):
        timelike = [
            name
            for name in table.cells
            if any(word in name.lower() for word in ("start", "onset", "begin", "sample"))
        ]
        if timelike := timelike or list(filter(None, [table.find("time", "time_s", "seconds")])):
            raise InputError(
                f"{table.name} has the column {listed(timelike)}. Name the columns 'start' and "
                "'end', in seconds, or 'sample'. If each label is for a whole record, remove it."
            )
        return pd.DataFrame({"start_s": 0.0, "end_s": np.inf}, index=table.cells.index)
    start_column = table.require(*_START_NAMES)
    end_column = table.find(*_END_NAMES) or duration or table.require(*_END_NAMES)
    start, end = table.numbers(start_column), table.numbers(end_column)
    table.refuse(start_column, start.isna() & end.notna(), "is empty, but the row has an end")
    table.refuse(end_column, end.isna() & start.notna(), "is empty, but the row has a start")
    end = start + end if end_column == duration else end
    table.refuse(end_column, end < start, "is before the start")
    return pd.DataFrame({"start_s": start.fillna(0), "end_s": end.fillna(np.inf)})
