"""Tables that the user gave, kept as they were read."""

import hashlib

import pandas as pd

from ddl_explore.core.storage import load_value, save_value
from ddl_explore.core.tables import Table
from ddl_explore.workspace.store import Manifest, Workspace


def digest(*parts: object) -> str:
    """An id that is the same whenever the parts are."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def table_hash(table: Table) -> str:
    rows = pd.util.hash_pandas_object(table.cells).to_numpy()
    return digest(list(table.cells.columns), hashlib.sha256(rows.tobytes()).hexdigest())


def add_table(
    workspace: Workspace, dataset: str, table: Table, source: str = "", *, synthetic: bool = False
) -> str:
    """Keep a labels table with its dataset. Returns its id."""
    content = table_hash(table)
    manifest = Manifest(
        id=digest(dataset, table.name, content),
        kind="table",
        name=table.name,
        dataset=dataset,
        source=source or table.name,
        data_hash=content,
        synthetic=synthetic,
    )
    if not workspace.has(manifest.id):
        with workspace.add(manifest) as folder:
            save_value(table, folder / "table")
    return manifest.id


def load_table(workspace: Workspace, item_id: str) -> Table:
    """A labels table, or the table that a dataset of visits was read from."""
    return load_value(Table, workspace.folder(item_id) / "table")
