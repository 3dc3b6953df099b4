"""What the log of decisions adds up to, for one run's segments."""

import numpy as np
import pandas as pd

from ddl_explore.waveforms.decisions import Decision

_LABEL, _ENTRY, _CLUSTER, _SKIPPED = range(4)


class Locator:
    """Finds the rows of segments from their (record key, start, end) identities."""

    def __init__(self, identities: np.ndarray) -> None:
        self._identities = identities
        self._records = pd.Index(np.unique(identities[:, 0]))
        keys = self._keys(identities)
        self._order = np.argsort(keys)
        self._sorted = keys[self._order]

    def _keys(self, identities: np.ndarray) -> np.ndarray:
        return (self._records.searchsorted(identities[:, 0]) << 40) + identities[:, 1]

    def __call__(self, identities: np.ndarray) -> np.ndarray:
        """Each segment's row, or -1 if this run does not have it."""
        place = np.searchsorted(self._sorted, self._keys(identities)).clip(max=len(self._order) - 1)
        rows = self._order[place]
        return np.where((self._identities[rows] == identities).all(axis=1), rows, -1)


class ReviewState:
    """Applies entries one at a time. Each remembers what it replaced, so undo needs no replay.

    Attributes
    ----------
    names
        Every label so far. Labels are places in this list.
    done, undone
        The entries in force, and those that Redo would bring back, as places in `entries`.
    """

    def __init__(self, identities: np.ndarray, clusters: np.ndarray, names: list[str]) -> None:
        self.locate = Locator(identities)
        self.names = list(names)
        self.entries: list[Decision] = []
        self.done: list[int] = []
        self.undone: list[int] = []
        self._replaced: list[tuple[np.ndarray, np.ndarray]] = []
        self._columns = np.full((4, len(clusters)), -1, np.int32)
        self._columns[_CLUSTER], self._columns[_SKIPPED] = clusters, 0
        self._next_cluster = int(clusters.max()) + 1

    @property
    def labels(self) -> np.ndarray:
        """The reviewer's label for each segment, or -1."""
        return self._columns[_LABEL]

    @property
    def labelled_by(self) -> np.ndarray:
        """The entry that gave each segment its label, or -1."""
        return self._columns[_ENTRY]

    @property
    def clusters(self) -> np.ndarray:
        """The mixture's clusters after splits and merges, each of which makes a fresh number."""
        return self._columns[_CLUSTER]

    @property
    def skipped(self) -> np.ndarray:
        return self._columns[_SKIPPED] > 0

    def place_of(self, name: str) -> int:
        if name not in self.names:
            self.names.append(name)
        return self.names.index(name)

    def apply(self, decision: Decision) -> None:
        self.entries.append(decision)
        if decision.action == "undo":
            if self.done:
                rows, values = self._replaced.pop()
                self._columns[:, rows] = values
                self.undone.append(self.done.pop())
        elif decision.action == "redo":
            if self.undone:
                self._do(self.undone.pop())
        elif decision.action not in ("draw audit", "audit"):
            self.undone.clear()
            self._do(len(self.entries) - 1)

    def _do(self, entry: int) -> None:
        decision = self.entries[entry]
        rows = self.locate(decision.segments)
        rows, shown = rows[rows >= 0], decision.shown[rows >= 0]
        self.done.append(entry)
        self._replaced.append((rows, self._columns[:, rows]))
        if decision.action in ("split", "merge"):
            self._columns[_CLUSTER, rows] = self._next_cluster
            self._next_cluster += 1
        elif decision.action == "skip":
            self._columns[_SKIPPED, rows] = 1
        if decision.label:
            self._columns[_LABEL, rows] = self.place_of(decision.label)
            self._columns[_ENTRY, rows] = entry
        elif decision.action == "accept":
            # Accepting a suggestion never overwrites what a person decided, even in another tab.
            is_open = (self.labels[rows] < 0) & (shown >= 0)
            places = np.array([self.place_of(name) for name in decision.shown_names], np.int32)
            self._columns[_LABEL, rows[is_open]] = places[shown[is_open]]
            self._columns[_ENTRY, rows[is_open]] = entry
