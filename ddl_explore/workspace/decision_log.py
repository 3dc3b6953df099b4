"""Reviewers' decisions in SQLite: the only data that cannot be made again."""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from ddl_explore.core.errors import DDLError
from ddl_explore.waveforms.decisions import Decision

_SCHEMA = """
CREATE TABLE IF NOT EXISTS decisions (
    review TEXT NOT NULL,
    place INTEGER NOT NULL,
    action_id TEXT NOT NULL,
    action TEXT NOT NULL,
    reviewer TEXT NOT NULL,
    at TEXT NOT NULL,
    label TEXT NOT NULL,
    text TEXT NOT NULL,
    shown_names TEXT NOT NULL,
    shown BLOB NOT NULL,
    segments BLOB NOT NULL,
    PRIMARY KEY (review, place),
    UNIQUE (review, action_id)
)
"""
_APPEND = """
INSERT INTO decisions
SELECT ?1, COALESCE(MAX(place) + 1, 0), ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10
FROM decisions WHERE review = ?1
ON CONFLICT (review, action_id) DO NOTHING
"""
_AFTER = """
SELECT action_id, action, reviewer, at, label, text, shown_names, shown, segments
FROM decisions WHERE review = ? AND place >= ? ORDER BY place
"""


def _pack(values: np.ndarray, kind: str) -> bytes:
    return zlib.compress(values.astype(kind).tobytes(), 1)


def _unpack(packed: bytes, kind: str) -> np.ndarray:
    return np.frombuffer(zlib.decompress(packed), kind)


@contextmanager
def connection(path: Path) -> Iterator[sqlite3.Connection]:
    """One transaction, which is on disk when the block ends."""
    try:
        with closing(sqlite3.connect(path, timeout=30)) as database, database:
            yield database
    except sqlite3.Error as error:
        raise DDLError(f"The decisions in {path} cannot be read or saved: {error}.") from error


class DecisionLog:
    """One review's append-only log. An entry is on disk when `append` returns."""

    def __init__(self, path: Path, review: str) -> None:
        self._path, self._review = path, review
        with connection(self._path) as database:
            database.execute(_SCHEMA)

    def append(self, decision: Decision) -> None:
        texts = (decision.action, decision.reviewer, decision.at, decision.label, decision.text)
        arrays = (_pack(decision.shown, "<i2"), _pack(decision.segments, "<i8"))
        names = json.dumps(decision.shown_names)
        with connection(self._path) as database:
            database.execute(_APPEND, (self._review, decision.action_id, *texts, names, *arrays))

    def after(self, count: int) -> list[Decision]:
        with connection(self._path) as database:
            rows = database.execute(_AFTER, (self._review, count)).fetchall()
        return [
            Decision(
                action,
                reviewer,
                _unpack(segments, "<i8").reshape(-1, 3),
                tuple(json.loads(names)),
                _unpack(shown, "<i2"),
                label,
                text,
                action_id,
                at,
            )
            for action_id, action, reviewer, at, label, text, names, shown, segments in rows
        ]
