"""Learning from the reviewer's answers, and choosing what to ask next.

Both work on the atlas's cells. A cell is answered when most of it has one label from a reviewer,
so overriding a single segment marks an exception and does not spread.
"""

from dataclasses import dataclass

import numpy as np

from ddl_explore.waveforms.values import Atlas, Suggestions

# Distances are in units of the median distance between cells.
# Cells this close are shown and decided together.
REACH = 0.3
# A correction overrules the first suggestion of cells this close.
_SPREAD = 0.4
_FAR = 1e3


@dataclass(frozen=True)
class Outlook:
    """Per cell: its suggestion, and what stands behind it.

    Attributes
    ----------
    learned
        Whether `label` comes from the reviewer's answers rather than from the first suggestion.
    nearest
        The distance to the nearest answered cell.
    contest
        Near 1 where answers with different labels are about as close.
    """

    label: np.ndarray
    confidence: np.ndarray
    learned: np.ndarray
    nearest: np.ndarray
    contest: np.ndarray


def _doubt(distance: np.ndarray, scale: np.ndarray | float = 1.0) -> np.ndarray:
    """How little an answer says about a cell at this distance, from 0 to 1."""
    return -np.expm1(-np.square(np.minimum(distance, _FAR) / scale, dtype=np.float32))


class Queue:
    """`first` gives each segment's first suggestion as a place in the review's names."""

    def __init__(self, atlas: Atlas, first: np.ndarray, suggestions: Suggestions) -> None:
        self.atlas = atlas
        self._distances = np.asarray(atlas.distances)
        self._size = np.bincount(atlas.cells)
        self._first = first[atlas.middles]
        self._sureness = np.bincount(atlas.cells, suggestions.confidence) / self._size
        self._scale = np.where(self._first < 0, 1.0, _SPREAD).astype(np.float32)
        self._doubt_after = _doubt(self._distances, self._scale)

    def _nearest(self, cells: np.ndarray) -> np.ndarray:
        return self._distances[cells].min(axis=0, initial=_FAR)

    def learn(self, decided: np.ndarray, classes: int, unsure: int) -> Outlook:
        """Give each cell the label of the nearest answer, where that is near enough to matter."""
        slots = self.atlas.cells * np.int64(classes + 1) + decided + 1
        votes = np.bincount(slots, minlength=len(self._size) * (classes + 1)).reshape(
            -1, classes + 1
        )
        answer = np.where(2 * votes.max(axis=1) > self._size, votes.argmax(axis=1) - 1, -1)
        by_label = np.full((classes + 2, len(answer)), _FAR, np.float32)
        for label in np.setdiff1d(answer, [-1, unsure]):
            by_label[label] = self._nearest(answer == label)
        label, (nearest, second) = by_label.argmin(axis=0), np.sort(by_label, axis=0)[:2]
        contest = np.where(second < _FAR, ((nearest + 1e-6) / (second + 1e-6)) ** 4, 0)
        learned = np.where(
            self._first < 0, nearest < _FAR, (nearest < _SPREAD) & (label != self._first)
        )
        confidence = (1 - _doubt(nearest) / 2) / (1 + contest)
        return Outlook(np.where(learned, label, self._first), confidence, learned, nearest, contest)

    def next_cell(self, outlook: Outlook, waiting: np.ndarray, passed: np.ndarray) -> int | None:
        """The cell whose answer should fix the most labels.

        Parameters
        ----------
        waiting, passed : (segments,)
            Those that may still be asked about, and those skipped or marked unsure.
        """
        count = np.bincount(self.atlas.cells, waiting, len(self._size))
        if not count.any():
            return None
        set_aside = 2 * np.bincount(self.atlas.cells, passed, len(self._size)) > self._size
        doubt = _doubt(np.minimum(outlook.nearest, self._nearest(set_aside)), self._scale)
        # Where the reviewer corrected a look-alike, the first suggestion is no longer trusted.
        risk = np.where((self._first < 0) | outlook.learned, 1.0, 1.001 - self._sureness)
        # Mistakes lie on the borders between labels, and a rare label's mistakes weigh more.
        share = np.bincount(outlook.label + 1, self._size)[outlook.label + 1] / self._size.sum()
        weight = (count * risk * (1 + 10 * outlook.contest) * share**-0.25).astype(np.float32)
        gain = np.zeros(len(count))
        for start in range(0, len(count), 64):
            rows = slice(start, start + 64)
            gain[rows] = np.maximum(doubt - self._doubt_after[rows], 0) @ weight
        return int(np.where(count > 0, gain + 1e-9 * count, -1).argmax())
