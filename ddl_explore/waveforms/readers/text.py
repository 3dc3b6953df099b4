"""Recordings in CSV: one column per channel, or one row per segment."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ddl_explore.core.errors import InputError, counted, listed
from ddl_explore.core.table_files import read_grid, table_from_grid
from ddl_explore.core.tables import Table, is_blank, name_key, to_numbers
from ddl_explore.waveforms.readers import arrays
from ddl_explore.waveforms.readers.common import NotARecordingError
from ddl_explore.waveforms.recordings import Recording
from ddl_explore.waveforms.settings import ReadSettings

_TIME_NAMES = ("time", "elapsed time", "timestamp", "time_s", "time_ms", "t", "seconds", "ms")
_COUNTER_NAMES = ("sample", "samples", "sample number", "index")
_RECORD_NAMES = ("record", "record_id", "record_name", "patient_id", "subject", "file", "filename")
_SECONDS_IN = {"ms": 1e-3, "msec": 1e-3, "milliseconds": 1e-3, "us": 1e-6, "min": 60, "h": 3600}
_SECONDS_IN |= {"minutes": 60, "hours": 3600, "s": 1, "sec": 1, "seconds": 1}
_NAME_AND_UNIT = re.compile(r"(.+?)\s*[\[(](.*)[\])]")


def read(path: Path, settings: ReadSettings, notes: list[str]) -> Recording:
    table, units = _with_header(path)
    notes.extend(table.notes)
    wide = table.cells.shape[1] > arrays.MAX_CHANNEL_COLUMNS and not table.find(*_TIME_NAMES)
    if settings.layout == "rows" or (settings.layout == "auto" and wide):
        return _read_rows(path, table, settings, notes)
    if table.find(*_RECORD_NAMES):
        raise NotARecordingError(f"{path.name} lists records or patients; it is not a signal.")
    return _read_columns(path, table, units, settings, notes)


def _with_header(path: Path) -> tuple[Table, dict[str, str]]:
    """Name the columns, whether the file has a header, a header and a units row, or neither."""
    grid = read_grid(path)
    head = grid.head(60).stack()
    numbers = to_numbers(head).notna().unstack()
    words = ~numbers & ~is_blank(head).unstack()
    is_data = numbers.sum(axis=1) >= max(1, numbers.sum(axis=1).median() / 2)
    # Columns of samples are often headed 0, 1, 2, ..., which only looks like data.
    counting = to_numbers(head).unstack().diff(axis=1).eq(1).sum(axis=1) > max(8, grid.shape[1] - 5)
    is_data &= ~counting
    if not is_data.any():
        raise NotARecordingError(f"{path.name} holds no columns of numbers.")
    first = is_data.idxmax()
    is_header = (words.sum(axis=1) > grid.shape[1] / 2 - 0.5) & words.any(axis=1) | counting
    headers = is_header.loc[: first - 1].loc[lambda rows: rows].index
    if headers.empty:
        names = [f"channel {place + 1}" for place in range(grid.shape[1])]
        above = int((grid.index < first).sum())
        note = f"{path.name}: skipped {counted(above, 'row[s]')} above the numbers."
        skipped = (note,) if above else ()
        return Table(path.name, grid.loc[first:].set_axis(names, axis=1), skipped), {}
    unit_row = grid.loc[headers[-1]].str.strip("'()[]")
    has_units = len(headers) > 1 and unit_row.str.lower().isin([*_SECONDS_IN, "mv", "uv"]).any()
    table = table_from_grid(path.name, grid.drop(headers[-1]) if has_units else grid, _TIME_NAMES)
    units = dict(zip(table.cells.columns, unit_row, strict=False)) if has_units else {}
    renamed: dict[str, str] = {}
    for column in table.cells.columns:
        if (named := _NAME_AND_UNIT.fullmatch(column)) and named[1] not in renamed.values():
            renamed[column], units[named[1]] = named[1], named[2]
    return replace(table, cells=table.cells.rename(columns=renamed)), units


def _read_columns(
    path: Path, table: Table, units: dict[str, str], settings: ReadSettings, notes: list[str]
) -> Recording:
    time, stated = table.find(*_TIME_NAMES), table.find(*arrays.RATE_NAMES)
    counters = [table.find(name) for name in (*_COUNTER_NAMES, "column 1")]
    label = table.find(*arrays.LABEL_NAMES[:-1])
    candidates = [name for name in table.cells if name not in (time, stated, label, *counters)]
    names = [name for name in candidates if to_numbers(table.cells[name]).notna().any()]
    if not names:
        raise NotARecordingError(f"{path.name} holds no columns of numbers.")
    if unused := [
        name for name in table.cells if name == label or name in {*candidates} - {*names}
    ]:
        notes.append(f"{path.name}: {listed(unused)} is not a signal, and was not used.")
    values = np.stack([table.numbers(name).to_numpy(np.float32) for name in names])
    rate = float(table.numbers(stated).max()) if stated else None
    if time:
        unit = units.get(time) or ("ms" if name_key(time).endswith("ms") else "")
        rate, places = _places_by_time(table, time, unit, rate, settings.rate)
    else:
        places = _places_by_row(table, notes)
    if missing := places[-1] + 1 - len(places):
        notes.append(
            f"{path.name}: "
            + counted(missing, "sample[s] [is|are] absent, and count[s|] as a gap.")
        )
    spaced = np.full((len(names), places[-1] + 1), np.nan, np.float32)
    spaced[:, places] = values
    channel_units = [units.get(name, "") for name in names]
    return arrays.continuous_recording(path, spaced, rate or settings.rate, names, channel_units)


def _places_by_row(table: Table, notes: list[str]) -> np.ndarray:
    """Each row's sample number. In a lone column, a blank line is how a missing sample looks."""
    steps = np.diff(table.cells.index)
    # Some programs put a blank line after every row.
    steps = np.ceil(steps / (steps.min() if len(steps) else 1)).astype(np.int64)
    if table.cells.shape[1] == 1:
        return np.r_[0, steps.cumsum()]
    if empty := (steps - 1).sum():
        notes.append(f"{table.name}: skipped {counted(empty, 'empty row[s]')} among the samples.")
    return np.arange(len(table.cells))


def _seconds(table: Table, column: str, unit: str) -> np.ndarray:
    cells = table.cells[column].str.strip("'[]")
    if not cells.str.contains(":").any():
        seconds = table.numbers(column) * _SECONDS_IN.get(unit.lower(), 1)
    elif cells.str.fullmatch(r"[\d:.,]+").all():
        clock = cells.str.replace(",", ".")
        clock = clock.where(clock.str.count(":") == 2, "0:" + clock)
        seconds = pd.to_timedelta(clock, errors="coerce").dt.total_seconds()
    else:
        stamps = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
        seconds = (stamps - stamps.min()).dt.total_seconds()
    table.refuse(column, seconds.isna(), "is not a time (use seconds, or 2024-01-31 10:00:00.004)")
    table.refuse(column, seconds.diff() < 0, "is earlier than the row above it")
    return seconds.to_numpy() - seconds.iloc[0]


def _places_by_time(
    table: Table, column: str, unit: str, stated: float | None, given: float | None
) -> tuple[float, np.ndarray]:
    """The sampling rate, and each row's sample number."""
    seconds = _seconds(table, column, unit)
    steps = np.diff(seconds)
    if not (steps > 0).any():
        raise InputError(f"{table.name}: the time in '{column}' never advances.")
    # Times are often rounded, so only a step far longer than the usual one is a gap.
    gaps = steps > (1.5 if _is_even(steps) else 2.6) * np.median(steps[steps > 0])
    step = steps[~gaps].mean()
    rate = float(f"{1 / step:.6g}")
    # A whole number of hertz is meant if the times, as they were rounded, allow it.
    rounding = steps[~gaps].max()
    rate = (
        float(round(rate))
        if rate >= 1 and abs(rate / round(rate) - 1) * seconds[-1] <= rounding
        else rate
    )
    places = np.r_[0, np.cumsum(np.where(gaps, np.rint(steps / step), 1))].astype(np.int64)
    if places[-1] > 20 * len(places) + 1_000_000:
        raise InputError(f"{table.name}: the times in '{column}' are not evenly spaced.")
    if (
        not unit
        and (seconds == np.rint(seconds)).all()
        and not table.cells[column].str.contains(":").any()
    ):
        if not (stated or given):
            raise InputError(
                f"{table.name}: '{column}' could count seconds, milliseconds or samples. Name "
                "the column 'time (s)' or 'time (ms)', or give the sampling rate."
            )
        return float(stated or given or 0), places
    if stated and abs(stated / rate - 1) > 0.01:
        raise InputError(f"{table.name} states {stated:g} Hz, but its times give {rate:g} Hz.")
    return stated or rate, places


def _is_even(steps: np.ndarray) -> bool:
    return bool(np.isclose(steps, np.median(steps), rtol=0.01).mean() > 0.98)


def _read_rows(path: Path, table: Table, settings: ReadSettings, notes: list[str]) -> Recording:
    label = _label_column(table, settings)
    others = [table.find(name) for name in ("column 1", "id", "index", *_RECORD_NAMES)]
    if unused := [name for name in others if name and name != label]:
        notes.append(f"{path.name}: {listed(unused)} is not a signal, and was not used.")
    names = [name for name in table.cells if name not in (label, *others)]
    rows = np.stack([table.numbers(name).to_numpy(np.float32) for name in names], axis=1)
    labels = None if label is None else table.cells[label].tolist()
    if label is not None:
        place = table.cells.columns.get_loc(label) + 1
        notes.append(f"{path.name}: one segment per row, with its label in column {place}.")
    return arrays.row_recording(path, rows[:, None], settings.rate, labels, notes)


def _label_column(table: Table, settings: ReadSettings) -> str | None:
    ends = {"first": table.cells.columns[0], "last": table.cells.columns[-1]}
    if settings.row_label != "auto":
        return ends.get(settings.row_label)
    if named := table.find(*arrays.LABEL_NAMES):
        return named

    def is_categorical(column: str) -> bool:
        cells = table.cells[column]
        whole = (to_numbers(cells).fillna(0) % 1 == 0).all()
        return bool(whole) and 1 < cells.nunique() <= max(2, min(50, len(cells) // 5))

    found = [column for column in ends.values() if is_categorical(column)]
    if len(found) > 1:
        raise InputError(
            f"{table.name}: the first or the last column could hold the labels. Say which "
            "(--row-label on the command line)."
        )
    return found[0] if found else None
