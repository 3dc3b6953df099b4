"""CSV in which text stays text."""

from pathlib import Path

import pandas as pd

from ddl_explore.core.storage import replace_file
from ddl_explore.core.tables import FORMULA_START


def guard(cells: pd.Series) -> pd.Series:
    """Put an apostrophe before what a spreadsheet would run. A negative number is left alone."""
    cells = cells.astype(str)
    risky = cells.str.match(FORMULA_START) & ~cells.str.fullmatch(r"-\d+(\.\d+)?")
    return cells.mask(risky, "'" + cells)


def guarded(table: pd.DataFrame) -> pd.DataFrame:
    texts = [name for name, cells in table.items() if cells.dtype.kind not in "biuf"]
    table = table.copy()
    for name in texts:
        table[name] = guard(table[name])
    return table.set_axis(guard(table.columns.to_series()), axis=1)


def csv_bytes(table: pd.DataFrame) -> bytes:
    return guarded(table).to_csv(index=False, lineterminator="\n").encode()


def write_csv(table: pd.DataFrame, path: str | Path) -> None:
    """Write a table as UTF-8 CSV whose cells cannot run as spreadsheet formulas."""
    replace_file(Path(path), csv_bytes(table))
