"""Reading a table as people save it, with every cell as text."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import charset_normalizer
import clevercsv
import numpy as np
import pandas as pd

from ddl_explore.core.errors import InputError, listed

Source: TypeAlias = str | Path | pd.DataFrame

EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
# How exports spell an empty cell. "None" is left out: it is a real answer in clinical tables.
BLANK_WORDS = ("", "na", "n/a", "#n/a", "nan", "null", "\\n", "?", "-", ".")
# Text that a spreadsheet would run, after any apostrophes that already guard it.
FORMULA_START = r"'*[=+\-@\t\r]"
_ANSWERS = dict.fromkeys(("yes", "y", "true", "t", "positive", "case"), 1)
_ANSWERS |= dict.fromkeys(("no", "n", "false", "f", "negative", "control"), 0)
_HEAD_ROWS = 60


def local_path(source: str | Path) -> Path:
    """Resolve a path that the user typed or pasted. Addresses are refused."""
    text = str(source).strip().strip("\"'")
    if "://" in text:
        raise InputError("Give a file or folder on this machine, not a web address.")
    path = Path(text).expanduser()
    if not text or not path.exists():
        raise InputError(f"There is no file or folder at '{text}'.")
    return path.resolve()


def name_key(name: str) -> str:
    """Reduce a name to its letters and digits, so that 'Patient ID' matches 'patient_id'."""
    return re.sub(r"[\W_]", "", name.casefold())


def is_blank(cells: pd.Series) -> pd.Series:
    return cells.str.lower().isin(BLANK_WORDS)


def to_numbers(cells: pd.Series) -> pd.Series:
    """Read text as numbers, with a decimal point or comma. Anything else becomes NaN."""
    plain = _narrowed(cells).str.replace(",", ".").str.replace("\u2212", "-")
    return pd.to_numeric(plain, errors="coerce")


def _narrowed(cells: pd.Series) -> pd.Series:
    """Full-width digits and letters, as East Asian keyboards type them, become plain ones."""
    return cells if cells.str.isascii().all() else cells.str.normalize("NFKC")


@dataclass(frozen=True)
class Table:
    """Text cells under named columns. The index is the row number that a spreadsheet shows."""

    name: str
    cells: pd.DataFrame
    notes: tuple[str, ...] = ()

    def find(self, *names: str) -> str | None:
        """The column that has the first of these names, however it is capitalised or spaced."""
        columns = {name_key(column): column for column in reversed(self.cells.columns)}
        for name in names:
            if name in self.cells.columns:
                return name
            if name_key(name) in columns:
                return columns[name_key(name)]
        return None

    def require(self, *names: str) -> str:
        """As `find`, but a missing column is an error."""
        if (column := self.find(*names)) is None:
            raise InputError(
                f"{self.name} has no column '{names[0]}'. "
                f"Its columns are {listed(self.cells.columns, 12)}."
            )
        return column

    def refuse(self, column: str, wrong: pd.Series, problem: str) -> None:
        """Raise an error that points at the first wrong cell, if there is one."""
        if wrong.any():
            row = wrong.idxmax()
            more = f" ({wrong.sum():,} rows are like this.)" if wrong.sum() > 1 else ""
            raise InputError(
                f"{self.name}, column '{column}', row {row}: "
                f"'{self.cells.at[row, column]}' {problem}.{more}"
            )

    def identifiers(self, column: str) -> pd.Series:
        """A column of ids or codes. Those that a spreadsheet has ruined are an error."""
        cells = _narrowed(self.cells[column])
        ruined = cells.str.fullmatch(r"\d(\.\d+)?[eE]\+\d+|#(DIV/0!|REF!|VALUE!|NAME\?|NUM!|#+)")
        self.refuse(column, ruined, "was changed by a spreadsheet. Export the column as text")
        # 428.0 is a real code, but a whole column of such is 428 saved as a decimal number.
        decimal = cells.str.fullmatch(r"-?\d+\.0")
        if (decimal | is_blank(cells)).all() and cells[decimal].nunique() >= 10:
            return cells.str.removesuffix(".0")
        return cells

    def yes_or_no(self, column: str) -> pd.Series:
        """A column as 1 and 0, with NaN for blanks. Other text is an error."""
        cells = self.cells[column]
        spellings = pd.Series(cells.unique(), dtype=str)
        meanings = spellings.str.lower().map(_ANSWERS).astype(float).fillna(to_numbers(spellings))
        answers = cells.map(meanings.set_axis(spellings))
        self.refuse(
            column,
            ~answers.isin([0, 1]) & ~is_blank(cells),
            "is not 1 or 0, yes or no, true or false",
        )
        return answers

    def numbers(self, column: str) -> pd.Series:
        """A column as floats, with NaN for blanks. Other text is an error."""
        cells = self.cells[column]
        values = to_numbers(cells).astype(float)
        self.refuse(column, ~np.isfinite(values) & ~is_blank(cells), "is not a number")
        if cells.str.contains(",", regex=False).any():
            commas = cells[cells.str.contains(",", regex=False)]
            unclear = commas.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}")
            if unclear.all():
                self.refuse(column, unclear, "could hold thousands or decimals: remove the comma")
        return values


def read_table(source: Source, *, known_names: Iterable[str] = ()) -> Table:
    """Read CSV (any common separator, gzipped or not), Excel, Parquet or a DataFrame.

    `known_names` are column names to expect. They help to tell the header from a title.
    """
    if isinstance(source, pd.DataFrame):
        return _from_frame("The table", source)
    path = local_path(source)
    if path.suffix.lower() == ".parquet":
        try:
            return _from_frame(path.name, pd.read_parquet(path, dtype_backend="pyarrow"))
        except ValueError as error:
            raise InputError(f"{path.name} is not a readable Parquet file: {error}") from error
    return table_from_grid(path.name, read_grid(path), known_names)


def read_grid(path: Path) -> pd.DataFrame:
    """Read every non-empty row of a text or Excel file, with no row taken as a header."""
    if path.is_dir():
        raise InputError(f"{path.name} is a folder. Choose a table in it.")
    grid = _read_excel(path) if path.suffix.lower() in EXCEL_SUFFIXES else _read_text(path)
    grid = grid.fillna("").apply(lambda cells: cells.str.strip())
    grid.index += 1
    filled = grid != ""
    if not filled.any(axis=None):
        raise InputError(f"{path.name} is empty.")
    return grid.loc[filled.any(axis=1), filled.any(axis=0)]


def table_from_grid(name: str, grid: pd.DataFrame, known_names: Iterable[str] = ()) -> Table:
    """Find the header row, and keep what is under it."""
    head = grid.head(_HEAD_ROWS)
    known = {name_key(known_name) for known_name in known_names}
    recognised = head.map(lambda cell: name_key(cell) in known).sum(axis=1)
    filled = (head != "").sum(axis=1)
    row = (recognised if recognised.max() > 1 else filled > 0.7 * filled.max()).idxmax()
    header, body = grid.loc[row], grid.loc[row + 1 :]
    notes = []
    if above := int((grid.index < row).sum()):
        notes.append(f"{name}: skipped {above} rows above the header.")
    if (repeats := (body == header).all(axis=1)).any():
        notes.append(f"{name}: skipped {repeats.sum():,} repeats of the header.")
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


def _as_text(column: pd.Series) -> pd.Series:
    texts = column.astype("string").fillna("").astype(str).str.strip()
    # A gap turns a column of whole numbers into floats, and 7 into 7.0.
    whole = column.dtype.kind == "f" and (texts.str.endswith(".0") | (texts == "")).all()
    return texts.str.removesuffix(".0") if whole else texts


def _from_frame(name: str, frame: pd.DataFrame) -> Table:
    if frame.empty:
        raise InputError(f"{name} has no rows.")
    cells = frame.apply(_as_text)
    cells.columns = _distinct(name, [str(column) for column in frame.columns])
    return Table(name, cells.set_axis(pd.RangeIndex(1, len(cells) + 1)))


def _read_excel(path: Path) -> pd.DataFrame:
    from python_calamine import CalamineError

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


def _read_text(path: Path) -> pd.DataFrame:
    data = path.read_bytes()
    if path.suffix.lower() == ".gz":
        try:
            data = gzip.decompress(data)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{path.name} is not a whole gzip file: {error}") from error
    decoded = charset_normalizer.from_bytes(
        data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0
    ).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise InputError(f"{path.name} is not a text table. Save it as CSV (UTF-8).")
    head = list(islice(io.StringIO(text[:1_000_000], newline=None), _HEAD_ROWS))
    if not "".join(head).strip():
        raise InputError(f"{path.name} is empty.")
    dialect = clevercsv.Sniffer().sniff("".join(head), delimiters=[",", ";", "\t", "|"])
    separator = (dialect and dialect.delimiter) or ","
    try:
        width = max(len(row) for row in csv.reader(head, delimiter=separator))
        return pd.read_csv(
            io.BytesIO(text.encode()),
            sep=separator,
            names=range(width),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (pd.errors.ParserError, csv.Error) as error:
        detail = str(error).split("C error: ")[-1].strip()
        raise InputError(f"{path.name} is not a regular table: {detail}.") from error
