"""Users' names and notes for prototypes. The log only grows, and the last entry counts."""

from datetime import UTC, datetime

from ddl_explore.reports.parts import PrototypeNote
from ddl_explore.workspace.decision_log import connection
from ddl_explore.workspace.store import Workspace

_SCHEMA = """
CREATE TABLE IF NOT EXISTS prototype_notes (
    run TEXT NOT NULL,
    prototype INTEGER NOT NULL,
    name TEXT NOT NULL,
    note TEXT NOT NULL,
    at TEXT NOT NULL
)
"""


def name_prototype(
    workspace: Workspace, run: str, prototype: int, name: str, note: str = ""
) -> None:
    entry = (
        run,
        int(prototype),
        name.strip(),
        note.strip(),
        datetime.now(UTC).isoformat(timespec="seconds"),
    )
    with connection(workspace.decisions) as database:
        database.execute(_SCHEMA)
        database.execute("INSERT INTO prototype_notes VALUES (?, ?, ?, ?, ?)", entry)


def prototype_notes(workspace: Workspace, run: str) -> dict[int, PrototypeNote]:
    if not workspace.decisions.exists():
        return {}
    with connection(workspace.decisions) as database:
        if not database.execute(
            "SELECT 1 FROM sqlite_master WHERE name = 'prototype_notes'"
        ).fetchone():
            return {}
        rows = database.execute(
            "SELECT prototype, name, note FROM prototype_notes WHERE run = ? ORDER BY rowid", (run,)
        )
        return {prototype: PrototypeNote(name=name, note=note) for prototype, name, note in rows}
