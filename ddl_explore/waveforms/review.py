"""A review: a person's decisions on top of one run's suggestions. It has no GUI in it."""

import getpass
import threading
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ddl_explore.core.errors import InputError
from ddl_explore.waveforms.decisions import UNSURE, Action, Decision, Log, MemoryLog
from ddl_explore.waveforms.description import for_learning
from ddl_explore.waveforms.queue import REACH, Outlook, Queue
from ddl_explore.waveforms.review_state import ReviewState
from ddl_explore.waveforms.values import Relabelling

MAX_LABEL_LENGTH = 80


@dataclass(frozen=True)
class Labels:
    """Every segment's labels at one moment, as places in `names` or -1.

    `version` counts the log's entries. `learned` marks suggestions that follow from the reviewer's
    answers, and `covered` the segments that are decided or very like a decided one.
    """

    version: int
    names: tuple[str, ...]
    original: np.ndarray
    suggested: np.ndarray
    decided: np.ndarray
    final: np.ndarray
    confidence: np.ndarray
    learned: np.ndarray
    covered: np.ndarray
    clusters: np.ndarray
    labelled_by: np.ndarray


@dataclass(frozen=True)
class Screen:
    """Segments as a person saw them. A decision binds to this, not to what is current.

    `rows` run from the most typical to the least, and `shown` holds their final labels.
    """

    rows: np.ndarray
    names: tuple[str, ...]
    shown: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def centre(self) -> int:
        return int(self.rows[0])


class Review:
    """Decisions go to `log` first, and take effect when they are read back from it.

    So two reviews that share a log, in two tabs or two processes, always agree.
    """

    def __init__(self, result: Relabelling, log: Log | None = None, reviewer: str = "") -> None:
        self.result, self.reviewer = result, reviewer or getpass.getuser()
        self.log = MemoryLog() if log is None else log
        self.features = for_learning(result.encoding.codes, result.segments)
        self.identities = result.segments.identities
        self.record_numbers, records = pd.factorize(result.segments.index["record"])
        self.record_names = list(records)
        self.state = ReviewState(self.identities, result.clustering.clusters, [*result.given.names])
        places = [self.state.place_of(name) for name in result.suggestions.names]
        self._first = np.array([*places, -1], np.int32)[result.suggestions.labels]
        self._queue = Queue(result.atlas, self._first, result.suggestions)
        self._lock = threading.Lock()
        self._latest: tuple[Labels, Outlook] | None = None

    def __repr__(self) -> str:
        decided = np.count_nonzero(self.labels().decided >= 0)
        return f"Review({decided:,} of {len(self.identities):,} segments decided)"

    def labels(self) -> Labels:
        """Catch up with the log, and give every segment's labels."""
        return self._catch_up()[0]

    def _catch_up(self) -> tuple[Labels, Outlook]:
        # The app's tabs are threads that share one review.
        with self._lock:
            return self._read_log()

    def _read_log(self) -> tuple[Labels, Outlook]:
        state = self.state
        for decision in self.log.after(len(state.entries)):
            state.apply(decision)
        if self._latest is None or self._latest[0].version != len(state.entries):
            decided, cells = state.labels.copy(), self.result.atlas.cells
            outlook = self._queue.learn(decided, len(state.names), self._unsure())
            # A decided segment keeps its first suggestion, so that the export shows both.
            learned = outlook.learned[cells] & (decided < 0) & self.result.segments.usable
            suggested = np.where(learned, outlook.label[cells], self._first)
            labels = Labels(
                version=len(state.entries),
                names=tuple(state.names),
                original=self.result.given.labels,
                suggested=suggested,
                decided=decided,
                final=np.where(decided >= 0, decided, suggested),
                confidence=np.where(
                    learned, outlook.confidence[cells], self.result.suggestions.confidence
                ),
                learned=learned,
                covered=(decided >= 0) | (outlook.nearest <= REACH)[cells],
                clusters=state.clusters.copy(),
                labelled_by=state.labelled_by.copy(),
            )
            self._latest = labels, outlook
        return self._latest

    def _unsure(self) -> int:
        return self.state.names.index(UNSURE) if UNSURE in self.state.names else -2

    def select(self, rows: np.ndarray, centre: int | None = None) -> Screen:
        """Show these segments, around `centre` or else around their median."""
        labels, marked = self.labels(), np.zeros(len(self.features), bool)
        marked[rows] = True
        if not len(rows := np.flatnonzero(marked)):
            raise InputError("No segment is selected.")
        sample = self.features[rows[:: len(rows) // 2000 + 1]]
        middle = np.median(sample, axis=0) if centre is None else self.features[centre]
        # In pieces that stay in the processor's cache.
        offsets = (
            self.features[part] - middle for part in np.array_split(rows, len(rows) // 4096 + 1)
        )
        distance = np.concatenate([np.einsum("ij,ij->i", each, each) for each in offsets])
        distance[rows == centre] = -1
        rows = rows[np.argsort(distance)]
        return Screen(rows, labels.names, labels.final[rows])

    def cluster(self, number: int) -> Screen:
        return self.select(np.flatnonzero(self.labels().clusters == number))

    def next(self) -> Screen | None:
        """The undecided look-alikes, within one cluster, whose answer should fix the most labels.

        Skipped segments come last. None means that every segment is decided.
        """
        labels, outlook = self._catch_up()
        atlas, undecided, skipped = self.result.atlas, labels.decided < 0, self.state.skipped
        waiting = undecided & ~skipped if (undecided & ~skipped).any() else undecided
        passed = (skipped & ~waiting) | (labels.decided == self._unsure())
        cell = self._queue.next_cell(outlook, waiting, passed)
        if cell is None:
            return None
        centre = int(atlas.middles[cell])
        if not waiting[centre]:
            centre = self.select(np.flatnonzero(waiting & (atlas.cells == cell))).centre
        alike = (atlas.distances[cell] <= REACH) & (outlook.label == outlook.label[cell])
        chosen = waiting & alike[atlas.cells] & (labels.clusters == labels.clusters[centre])
        return self.select(np.flatnonzero(chosen), centre)

    def record(
        self, action: Action, screen: Screen | None = None, *, action_id: str = "", **details: str
    ) -> None:
        """Add an entry to the log. `details` are its `label`, `text` or `reviewer`."""
        decision = Decision(action, details.pop("reviewer", "") or self.reviewer)
        label = details.get("label", "").strip()
        if action == "label" and not 0 < len(label) <= MAX_LABEL_LENGTH:
            raise InputError(f"A label needs between 1 and {MAX_LABEL_LENGTH} characters.")
        decision = replace(
            decision,
            label=label,
            text=details.get("text", ""),
            action_id=action_id or decision.action_id,
        )
        if screen is not None:
            order = np.argsort(screen.rows)
            decision = replace(
                decision,
                segments=self.identities[screen.rows[order]],
                shown_names=screen.names,
                shown=screen.shown[order].astype(np.int16),
            )
        self.log.append(decision)

    def accept(self, screen: Screen) -> None:
        """Confirm each segment's suggestion as it was shown."""
        self.record("accept", screen)

    def label(self, screen: Screen, label: str) -> None:
        self.record("label", screen, label=label)

    def undo(self) -> None:
        self.record("undo")

    def redo(self) -> None:
        self.record("redo")

    def remaining(self) -> Screen | None:
        """Every undecided segment that has a suggestion."""
        labels = self.labels()
        rows = np.flatnonzero((labels.decided < 0) & (labels.suggested >= 0))
        return Screen(rows, labels.names, labels.final[rows]) if len(rows) else None

    def part_to_split(self, screen: Screen) -> Screen:
        """What Split makes a cluster of: a part of a cluster as it is, else its odder half."""
        clusters = self.labels().clusters
        if np.count_nonzero(clusters == clusters[screen.centre]) != len(screen) or np.ptp(
            clusters[screen.rows]
        ):
            return screen
        features = self.features[screen.rows]
        if not np.ptp(features, axis=0).any():
            raise InputError("These segments are all alike, so there is nothing to split.")
        # 2-means, from the most and the least typical member.
        means = features[[0, np.linalg.norm(features - features[0], axis=1).argmax()]]
        for _ in range(10):
            is_odd = (features - means.mean(axis=0)) @ (means[1] - means[0]) > 0
            means = np.stack([features[~is_odd].mean(axis=0), features[is_odd].mean(axis=0)])
        return self.select(screen.rows[is_odd])

    def to_merge(self, screen: Screen) -> Screen:
        """What Merge joins: the clusters on screen or, if it is one, that and its nearest."""
        clusters = self.labels().clusters
        numbers = np.unique(clusters[screen.rows])
        if len(numbers) == 1:
            centres = pd.DataFrame(self.result.embedding.points).groupby(clusters).mean()
            if len(centres) == 1:
                raise InputError("There is only one cluster.")
            distance = np.square(centres - centres.loc[numbers[0]]).sum(axis=1)
            numbers = np.append(numbers, distance.drop(numbers[0]).idxmin())
        return self.select(np.flatnonzero(np.isin(clusters, numbers)))

    def notes_on(self, screen: Screen) -> list[Decision]:
        entries = [self.state.entries[entry] for entry in self.state.done]
        notes = [entry for entry in entries if entry.action == "note"]
        return [
            note for note in notes if np.isin(self.state.locate(note.segments), screen.rows).any()
        ]

    def left_behind(self) -> int:
        """How many decided segments this run does not have, as when the window length changed."""
        self.labels()
        entries = [self.state.entries[entry] for entry in self.state.done]
        parts = [each.segments for each in entries if each.label or each.action == "accept"]
        identities = np.concatenate([self.identities[:0], *parts])
        return len(np.unique(identities[self.state.locate(identities) < 0], axis=0))
