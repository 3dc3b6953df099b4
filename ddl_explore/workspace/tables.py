"""Tables that the user gave, kept as they were read."""

import numpy as np
import pandas as pd

from ddl_explore.core.hashing import digest
from ddl_explore.core.storage import load_value, save_value
from ddl_explore.core.table_files import read_table
from ddl_explore.core.tables import Source, Table
from ddl_explore.workspace.store import Manifest, Workspace


def frame_hash(frame: pd.DataFrame) -> str:
    rows = pd.util.hash_pandas_object(frame).to_numpy() if frame.size else np.zeros(0)
    return digest(list(frame.columns), rows)


def add_table(
    workspace: Workspace,
    dataset: str,
    table: Table | Source,
    source: str = "",
    *,
    synthetic: bool = False,
) -> str:
    """Keep a labels table or a code map with its dataset. Returns its id."""
    if not isinstance(table, Table):
        source, table = (
            source or ("" if isinstance(table, pd.DataFrame) else str(table)),
            read_table(table),
        )
    content = frame_hash(table.cells)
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
    return load_value(Table, workspace.folder(item_id) / "table")
