"""A table whose cells are all text, and the ways to read a column of it."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from ddl_explore.core.errors import InputError, listed

Source: TypeAlias = str | Path | pd.DataFrame

# How exports spell an empty cell. "None" is left out: it is a real answer in clinical tables.
BLANK_WORDS = ("", "na", "n/a", "#n/a", "nan", "null", "\\n", "?", "-", ".")
# Text that a spreadsheet would run, after any apostrophes that already guard it.
FORMULA_START = r"'*[=+\-@\t\r]"
_RUINED = r"\d(\.\d+)?[eE]\+\d+|#(DIV/0!|REF!|VALUE!|NAME\?|NUM!|#+)"
_ANSWERS = dict.fromkeys(("yes", "y", "true", "t", "positive", "case"), 1)
_ANSWERS |= dict.fromkeys(("no", "n", "false", "f", "negative", "control"), 0)


def name_key(name: str) -> str:
    """Reduce a name to its letters and digits, so that 'Patient ID' matches 'patient_id'."""
    return re.sub(r"[\W_]", "", name.casefold())


def per_value(cells: pd.Series, convert: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """Convert a column. A categorical one is converted once per value, and its text stays so."""
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        return convert(cells)
    converted, codes = convert(pd.Series(cells.cat.categories, dtype=str)), cells.array.codes
    if converted.dtype.kind in "biuf":
        return pd.Series(converted.to_numpy()[codes], cells.index, name=cells.name, copy=False)
    place, distinct = pd.factorize(converted)
    values = pd.Categorical.from_codes(place.astype(codes.dtype)[codes], distinct, validate=False)
    return pd.Series(values, cells.index, name=cells.name, copy=False)


def as_categories(cells: pd.Series) -> pd.Series:
    """A categorical column whose categories are sorted, and all in use."""
    values = cells.astype("category").array
    used = np.zeros(len(values.categories), bool)
    used[values.codes] = True
    kept = values.categories[used].astype(str).sort_values()
    codes = kept.get_indexer(values.categories.astype(str)).astype(values.codes.dtype)[values.codes]
    values = pd.Categorical.from_codes(codes, kept, validate=False)
    return pd.Series(values, cells.index, name=cells.name, copy=False)


def is_blank(cells: pd.Series) -> pd.Series:
    return per_value(cells, lambda texts: texts.str.lower().isin(BLANK_WORDS))


def to_numbers(cells: pd.Series) -> pd.Series:
    """Read text as numbers, with a decimal point or comma. Anything else becomes NaN."""

    def convert(texts: pd.Series) -> pd.Series:
        # Arrow is many times faster, but takes only a column that holds nothing else.
        with suppress(ValueError):
            return texts.astype("float64[pyarrow]").astype(float)
        plain = _narrowed(texts).str.replace(",", ".").str.replace("\u2212", "-")
        return pd.to_numeric(plain, errors="coerce").astype(float)

    return per_value(cells, convert)


def as_answers(cells: pd.Series) -> pd.Series:
    """Yes and no, however they are spelt, as 1 and 0. Anything else becomes NaN."""
    answers = cells.str.lower().map(_ANSWERS).astype(float).fillna(to_numbers(cells))
    return answers.where(answers.isin([0, 1]))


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
        cells = per_value(self.cells[column], _narrowed)
        ruined = per_value(cells, lambda texts: texts.str.fullmatch(_RUINED))
        self.refuse(column, ruined, "was changed by a spreadsheet. Export the column as text")
        # 428.0 is a real code, but a whole column of such is 428 saved as a decimal number.
        distinct = pd.Series(cells.unique(), dtype=str)
        decimal = distinct.str.fullmatch(r"-?\d+\.0")
        if (decimal | is_blank(distinct)).all() and decimal.sum() >= 10:
            return per_value(cells, lambda texts: texts.str.removesuffix(".0"))
        return cells

    def yes_or_no(self, column: str, advice: str = "") -> pd.Series:
        """A column as 1 and 0, with NaN for blanks. Other text is an error."""
        cells = self.cells[column]
        answers = per_value(cells, as_answers)
        wrong = answers.isna() & ~is_blank(cells)
        self.refuse(column, wrong, "is not 1 or 0, yes or no, true or false" + advice)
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
