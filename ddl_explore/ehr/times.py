"""Dates and order numbers, as people write them."""

import re
import warnings

import numpy as np
import pandas as pd

from ddl_explore.core.errors import InputError
from ddl_explore.core.tables import Table, as_categories, is_blank
from ddl_explore.ehr.cohort import TimeKind
from ddl_explore.ehr.source_settings import DateOrder

_DAY_AND_MONTH = re.compile(r"^(\d{1,2})[/.\- ]+(\d{1,2})[/.\- ]+(\d{4}|\d{2})(?!\d)")
_HAS_DAY_AND_YEAR = re.compile(r"\d{4}-\d\d|\d+\D+\d+\D+\d\d|(?=.*[a-zA-Z]{3}).*\d+\D+\d\d")
_EPOCH = pd.Timestamp(0, tz="UTC", unit="s")


def parse_times(
    table: Table, column: str, date_order: DateOrder | None = None
) -> tuple[np.ndarray, TimeKind]:
    """Read a column as dates or as order numbers. Blank cells give NaN."""
    cells = table.cells[column]
    values = as_categories(cells).array
    texts = pd.Series(values.categories, dtype=str)
    filled = ~is_blank(texts).to_numpy()
    place = np.where(filled, filled.cumsum() - 1, -1).astype(np.int32)[values.codes]
    texts = texts[filled].reset_index(drop=True)
    kind: TimeKind = "date"
    if len(texts) and texts.str.fullmatch(r"-?\d+([.,]\d+)?([eE]\+?\d+)?").mean() > 0.5:
        compact = texts.str.removesuffix(".0")
        compact = compact.where(compact.str.fullmatch(r"(1[89]|2[0-2])\d{6}"))
        stamps = pd.to_datetime(compact, format="%Y%m%d", errors="coerce", utc=True)
        if stamps.notna().mean() < 0.9:
            numbers = table.numbers(column)
            table.refuse(column, numbers.abs() > 2**53, "is too large to serve as an order number")
            return numbers.to_numpy(), "order"
    else:
        stamps = _parse_dates(texts, date_order, f"{table.name}, column '{column}'")
    seconds = np.append((stamps - _EPOCH).dt.total_seconds(), np.nan)[place]
    table.refuse(column, pd.Series(np.isnan(seconds) & (place >= 0), cells.index), "is not a date")
    return seconds, kind


def parse_dates(table: Table, column: str, date_order: DateOrder | None = None) -> np.ndarray:
    """As `parse_times`, for a column that must hold dates."""
    times, kind = parse_times(table, column, date_order)
    if kind != "date":
        table.refuse(column, pd.Series(~np.isnan(times), table.cells.index), "is not a date")
    return times


def _parse_dates(texts: pd.Series, date_order: DateOrder | None, where: str) -> pd.Series:
    if texts.str.match(r"\d{4}-\d\d-\d\d").all():
        stamps = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
        if stamps.notna().all():
            return stamps.dt.as_unit("us")
    parts = texts.str.extract(_DAY_AND_MONTH).astype(float)
    if (short := parts[0].notna()).any():
        day_first, month_first = (parts[0] > 12).any(), (parts[1] > 12).any()
        if day_first and month_first:
            raise InputError(
                f"{where} mixes day-first dates, such as '{texts[parts[0] > 12].iloc[0]}', with "
                f"month-first ones, such as '{texts[parts[1] > 12].iloc[0]}'."
            )
        unclear = short & (parts[0] != parts[1])
        if not (day_first or month_first or date_order) and unclear.any():
            raise InputError(
                f"{where}: '{texts[unclear].iloc[0]}' could be day-first or month-first. Choose "
                "the date order (--date-order on the command line)."
            )
        if not (day_first or month_first):
            day_first = date_order == "day-first"

        def as_iso(found: re.Match[str]) -> str:
            day, month = (found[1], found[2]) if day_first else (found[2], found[1])
            year = int(found[3])
            year += 0 if year > 99 else 2000 if year < 69 else 1900
            return f"{year}-{month:0>2}-{day:0>2}"

        texts = texts.str.replace(_DAY_AND_MONTH, as_iso, regex=True)
    # A parser would fill in whatever a fragment such as "March" or "10:30" leaves out.
    texts = texts.where(texts.map(lambda text: bool(_HAS_DAY_AND_YEAR.match(text))))
    texts = texts.mask(texts.str.fullmatch(r"[\d:.]+:[\d.]+"))
    stamps = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
    with warnings.catch_warnings(action="ignore"):
        spelt = pd.to_datetime(texts[stamps.isna()], format="mixed", errors="coerce", utc=True)
    return stamps.fillna(spelt.dt.as_unit("us"))


def format_times(times: np.ndarray, kind: TimeKind) -> pd.Series:
    """Write times as ISO dates or plain numbers. The end of the history is an empty cell."""
    known = pd.Series(np.where(np.isfinite(times), times, np.nan))
    if kind != "date":
        return known.map(
            lambda time: "" if np.isnan(time) else np.format_float_positional(time, 6, trim="-")
        )
    stamps = pd.to_datetime((known * 1e6).round(), unit="us")
    layout = "%Y-%m-%d" + (" %H:%M:%S" if (known % 86_400 > 0).any() else "")
    return stamps.dt.strftime(layout + (".%f" if (known % 1 > 0).any() else "")).fillna("")
