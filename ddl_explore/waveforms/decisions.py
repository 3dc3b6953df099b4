"""What a reviewer did. Entries are only ever added, so undoing is an entry too."""

import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, Protocol

import numpy as np

Action = Literal[
    "label", "accept", "skip", "split", "merge", "note", "undo", "redo", "draw audit", "audit"
]
ARTEFACT, UNSURE = "artefact", "unsure"


@dataclass(frozen=True)
class Decision:
    """One action.

    Attributes
    ----------
    segments : (n, 3)
        The identities of the segments that it concerns, so that it outlives a new clustering.
    shown_names, shown : (n,)
        The label that each had on screen, as a place in `shown_names` or -1.
    label
        The label given by "label" or "audit", or by a "merge" that settles differing labels.
    text
        A note; or for the audit's actions, JSON that says which audit.
    action_id
        An entry with an id that the log already has is ignored.
    """

    action: Action
    reviewer: str
    segments: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.int64))
    shown_names: tuple[str, ...] = ()
    shown: np.ndarray = field(default_factory=lambda: np.empty(0, np.int16))
    label: str = ""
    text: str = ""
    action_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    at: str = field(default_factory=lambda: datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"))


class Log(Protocol):
    def append(self, decision: Decision) -> None: ...

    def after(self, count: int) -> list[Decision]:
        """Every entry but the first `count`, in order."""
        ...


class MemoryLog:
    """A log that lasts as long as the Python session."""

    def __init__(self) -> None:
        self._entries: dict[str, Decision] = {}

    def append(self, decision: Decision) -> None:
        self._entries.setdefault(decision.action_id, decision)

    def after(self, count: int) -> list[Decision]:
        return list(self._entries.values())[count:]
