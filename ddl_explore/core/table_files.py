"""Reading a table as people save it."""

import csv
import gzip
import io
import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv
from pyarrow import parquet

from ddl_explore.core import limits
from ddl_explore.core.errors import InputError, counted, listed
from ddl_explore.core.paths import local_path, open_bytes, unzipped_size
from ddl_explore.core.tables import Source, Table, as_categories, name_key

EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_FILE = r"(?i)\.((csv|tsv)(\.gz)?|parquet|xlsx|xlsm|xls|ods)$"
_HEAD_ROWS = 60
_SAMPLE_BYTES = 32 * 2**20


def read_table(source: Source, *, known_names: Iterable[str] = (), compact: bool = False) -> Table:
    """Read CSV (any common separator, gzipped or not), Excel, Parquet or a DataFrame.

    `known_names` are column names to expect. They help to tell the header from a title.
    `compact` makes the columns categorical, which suits long tables of repeated values.
    """
    if isinstance(source, pd.DataFrame):
        return _from_frame("The table", source, compact)
    path = local_path(source)
    if path.suffix.lower() == ".parquet":
        with _reading(path):
            _check_rows(path, parquet.read_metadata(path).num_rows)
            return _from_frame(path.name, frame_of(parquet.read_table(path)), compact)
    table = table_from_grid(path.name, read_grid(path, compact=compact), known_names)
    return replace(table, cells=_by_column(table.cells, as_categories)) if compact else table


def read_columns(path: Path, names: Sequence[str]) -> Table:
    """Read just those of the named columns that a table has, as categories. It may have no rows."""
    if path.suffix.lower() in EXCEL_SUFFIXES:
        return read_table(path, known_names=names, compact=True)
    wanted, empty_rows = set(map(name_key, names)), list[int]()
    with _reading(path):
        if path.suffix.lower() == ".parquet":
            header, row = parquet.read_schema(path).names, 0
            found = parquet.read_table(
                path, columns=[name for name in header if name_key(name) in wanted]
            )
        else:
            found, row = _read_text_columns(path, wanted, empty_rows)
    if not found.num_columns:
        raise InputError(f"{path.name} has none of the columns {listed(names)}.")
    cells = _by_column(frame_of(found), lambda column: _as_text(column, ' "\t'))
    cells.index = pd.RangeIndex(row + 1, row + 1 + len(cells) + len(empty_rows)).difference(
        empty_rows
    )
    is_header = _by_column(cells, lambda column: column == column.name).all(axis=1)
    filled = (cells != "").any(axis=1) & ~is_header
    notes = (
        (f"{path.name}: skipped {counted(row - 1, 'row[s]')} above the header.",) if row > 1 else ()
    )
    return Table(path.name, cells if filled.all() else cells[filled], notes)


def _read_text_columns(path: Path, wanted: set[str], empty_rows: list[int]) -> tuple[pa.Table, int]:
    """The wanted columns, and the header's row. Ragged empty rows join `empty_rows`."""
    encoding, separator, head = _read_head(path)
    row = 1 + int(np.argmax([len(wanted & set(map(name_key, cells))) for cells in head]))
    header = [cell.strip(' "\ufeff') for cell in head[row - 1]]
    kept = _distinct(path.name, [name for name in header if name_key(name) in wanted])
    if not kept or (len(head) < _HEAD_ROWS and not any(map(any, head[row:]))):
        return pa.table({name: pa.array([], "string") for name in kept}), row

    def skip_if_empty(ragged: Any) -> str:
        empty_rows.append(ragged.number)
        return "error" if ragged.text.strip(f" \t{separator}") else "skip"

    # With threads, Arrow does not know the rows' numbers.
    reading = arrow_csv.ReadOptions(
        skip_rows=row, column_names=header, encoding=encoding, block_size=2**24, use_threads=False
    )
    parsing = arrow_csv.ParseOptions(
        delimiter=separator,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=skip_if_empty,
    )
    types = dict.fromkeys(kept, pa.dictionary(pa.int32(), pa.string()))
    with open_bytes(path) as stream:
        return arrow_csv.read_csv(
            stream,
            reading,
            parsing,
            arrow_csv.ConvertOptions(include_columns=kept, column_types=types),
        ), row


def frame_of(table: pa.Table) -> pd.DataFrame:
    """Whole numbers with gaps stay whole: a 64-bit id must never pass through a float."""
    return table.to_pandas(
        types_mapper=lambda kind: None if pa.types.is_dictionary(kind) else pd.ArrowDtype(kind),
        ignore_metadata=True,
    )


def read_grid(path: Path, *, compact: bool = False) -> pd.DataFrame:
    """Read every non-empty row of a text or Excel file, with no row taken as a header."""
    if path.is_dir():
        raise InputError(f"{path.name} is a folder. Choose a table in it.")
    is_excel = path.suffix.lower() in EXCEL_SUFFIXES
    grid = _read_excel(path) if is_excel else _read_text(path, "category" if compact else "str")
    grid = _by_column(grid, _as_text if compact else lambda cells: cells.fillna("").str.strip())
    grid.index += 1
    filled = grid != ""
    if not filled.any(axis=None):
        raise InputError(f"{path.name} is empty.")
    rows = filled.any(axis=1)
    return grid.loc[slice(None) if rows.all() else rows, filled.any(axis=0)]


def table_from_grid(name: str, grid: pd.DataFrame, known_names: Iterable[str] = ()) -> Table:
    """Find the header row, and keep what is under it."""
    head = grid.head(_HEAD_ROWS).astype(str)
    known = {name_key(known_name) for known_name in known_names}
    recognised = head.map(lambda cell: name_key(cell) in known).sum(axis=1)
    filled = (head != "").sum(axis=1)
    row = (recognised if recognised.max() > 1 else filled > 0.7 * filled.max()).idxmax()
    header, body = head.loc[row], grid.loc[row + 1 :]
    notes = []
    if above := int((grid.index < row).sum()):
        notes.append(f"{name}: skipped {counted(above, 'row[s]')} above the header.")
    if (repeats := _by_column(body, lambda cells: cells == header[cells.name]).all(axis=1)).any():
        notes.append(f"{name}: skipped {counted(repeats.sum(), 'repeat[s]')} of the header.")
        body = body[~repeats]
    if body.empty:
        raise InputError(f"{name} has a header but no rows.")
    last_named = header[header != ""].index[-1]
    if (overflow := (body.loc[:, last_named + 1 :] != "").any(axis=1)).any():
        raise InputError(
            f"{name}, row {overflow.idxmax()}: there are more cells than column names. "
            "A value may hold an unquoted separator."
        )
    header, body = header.loc[:last_named], body.loc[:, :last_named]
    names = [text.strip("'") or f"column {place + 1}" for place, text in header.items()]
    return Table(name, body.set_axis(_distinct(name, names), axis=1), tuple(notes))


def _distinct(table_name: str, names: Sequence[str]) -> Sequence[str]:
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"{table_name} has more than one column called {listed(repeated)}.")
    return names


def _by_column(frame: pd.DataFrame, convert: Any) -> pd.DataFrame:
    return pd.DataFrame({name: convert(cells) for name, cells in frame.items()}, copy=False)


def _as_text(column: pd.Series, padding: str | None = None) -> pd.Series:
    """A column of any type, as categories of text."""
    try:
        place, distinct = pd.factorize(column)
    except (TypeError, pa.ArrowNotImplementedError):
        place, distinct = pd.factorize(column.map(str, na_action="ignore"))
    values = pd.Series(distinct)
    texts = values.astype("string").fillna("").astype(str).str.strip(padding)
    # A gap turns a column of whole numbers into floats, and 7 into 7.0.
    if values.dtype.kind == "f" and texts.str.endswith(".0").all():
        texts = texts.str.removesuffix(".0")
    merged, texts = pd.factorize(pd.concat([texts, pd.Series([""], dtype=str)]))
    cells = pd.Categorical.from_codes(merged.astype(np.int32)[place], texts, validate=False)
    return as_categories(pd.Series(cells, column.index, name=column.name))


def _from_frame(name: str, frame: pd.DataFrame, compact: bool) -> Table:
    if frame.empty:
        raise InputError(f"{name} has no rows.")
    frame = frame.set_axis(_distinct(name, [str(column) for column in frame.columns]), axis=1)
    cells = _by_column(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), _as_text)
    return Table(name, cells if compact else cells.astype(str))


def _read_excel(path: Path) -> pd.DataFrame:
    from python_calamine import CalamineError

    if zipfile.is_zipfile(path) and unzipped_size(path) > limits.MAX_SPREADSHEET_BYTES:
        raise InputError(
            f"{path.name} unpacks to over {limits.MAX_SPREADSHEET_BYTES // 2**30} GB. Save it "
            "as CSV."
        )
    try:
        sheets = pd.read_excel(
            path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="calamine"
        )
    except CalamineError as error:
        raise InputError(f"{path.name} is not a readable spreadsheet: {error}") from error
    filled = {name: sheet for name, sheet in sheets.items() if not sheet.empty}
    if len(filled) != 1:
        raise InputError(
            f"{path.name} must have one sheet with data, but has {listed(filled)}. "
            "Save the table in a file of its own."
        )
    return next(iter(filled.values()))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Name the file, whichever library finds the fault."""
    if path.stat().st_size > limits.MAX_TABLE_BYTES:
        raise InputError(f"{path.name} is over {limits.MAX_TABLE_BYTES // 2**30} GB. Split it.")
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path.name} is not a whole gzip file: {error}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path.name} mixes text encodings. Save it as CSV (UTF-8).") from error
    except (pd.errors.ParserError, csv.Error, pa.ArrowInvalid) as error:
        detail = str(error).split("C error: ")[-1].strip().rstrip(".")
        raise InputError(f"{path.name} is not a regular table: {detail}.") from error


def _read_head(path: Path) -> tuple[str, str, list[list[str]]]:
    """A text table's encoding, separator and first rows."""
    with open_bytes(path) as stream:
        sample = stream.read(_SAMPLE_BYTES)
        sample += (rest := stream.readline(limits.MAX_LINE_BYTES))
        if len(rest) == limits.MAX_LINE_BYTES and b"\r" not in rest:
            raise InputError(f"{path.name} has a line of over {len(rest) // 2**20} MB.")
        # A line of UTF-16 ends one byte after its line feed.
        sample += stream.read(len(sample) % 2 if sample.startswith(b"\xff\xfe") else 0)
        # The start's rows, for the bytes that they take on disk, foretell the whole file's.
        share_read = os.lseek(stream.fileno(), 0, os.SEEK_CUR) / max(path.stat().st_size, 1)
        if (rows := sample.count(b"\n")) > share_read * limits.MAX_ROWS:
            _check_rows(path, rows)
            while piece := stream.read(2**24):
                _check_rows(path, rows := rows + piece.count(b"\n"))
    decoded = charset_normalizer.from_bytes(
        sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0
    ).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise InputError(f"{path.name} is not a text table. Save it as CSV (UTF-8).")
    head = list(islice(io.StringIO(text[:1_000_000], newline=None), _HEAD_ROWS))
    if not "".join(head).strip():
        raise InputError(f"{path.name} is empty.")
    dialect = clevercsv.Sniffer().sniff("".join(head), delimiters=[",", ";", "\t", "|"])
    separator = (dialect and dialect.delimiter) or ","
    return (
        decoded.encoding.replace("_", "-"),
        separator,
        list(csv.reader(head, delimiter=separator)),
    )


def _read_text(path: Path, kind: str) -> pd.DataFrame:
    with _reading(path), open_bytes(path) as stream:
        encoding, separator, head = _read_head(path)
        grid = pd.read_csv(
            stream,
            encoding=encoding,
            sep=separator,
            names=range(max(map(len, head))),
            dtype=kind,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            nrows=limits.MAX_ROWS + 1,
        )
    _check_rows(path, len(grid))
    return grid


def _check_rows(path: Path, rows: int) -> None:
    if rows > limits.MAX_ROWS:
        raise InputError(f"{path.name} has over {limits.MAX_ROWS:,} rows. Split it.")
