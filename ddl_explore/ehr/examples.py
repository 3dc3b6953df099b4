"""What a model sees: one patient's history before one prediction time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from ddl_explore.core.ranges import expand_ranges
from ddl_explore.ehr.cohort import Cohort, code_key


@dataclass(frozen=True)
class Examples:
    """Histories of a cohort's patients, each with an outcome if it is known.

    Attributes
    ----------
    patient : (n,)
        Rows of the cohort's patients. A patient may have several examples.
    time : (n,)
        Inputs are strictly earlier. Infinity stands for the whole history.
    label : (n,)
        1, 0, or NaN for unlabelled.
    outcome
        What is predicted, and from when, in words.
    """

    cohort: Cohort
    patient: np.ndarray
    time: np.ndarray
    label: np.ndarray
    outcome: str
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.patient)

    def __repr__(self) -> str:
        labelled, events = self.labelled.sum(), np.nansum(self.label)
        return (
            f"Examples({len(self):,}, {labelled:,} labelled, {events:,.0f} events: {self.outcome})"
        )

    @property
    def labelled(self) -> np.ndarray:
        return ~np.isnan(self.label)


def visits_before(cohort: Cohort, patient: np.ndarray, time: np.ndarray) -> np.ndarray:
    """How many of each patient's visits start strictly before the time beside it."""
    moments, rank = np.unique(np.r_[cohort.visits["start"], time], return_inverse=True)
    keys = np.r_[cohort.visits["patient"], patient] * len(moments) + rank
    visit_keys, wanted = np.split(keys, [len(cohort.visits)])
    return np.searchsorted(visit_keys, wanted) - cohort.visit_offsets()[patient]


@dataclass(frozen=True)
class Batch:
    """Some examples' visits laid end to end, with their events.

    `lengths` counts each example's visits. The other arrays have one entry per event: its
    example, its visit within the batch, and its code.
    """

    lengths: np.ndarray
    example: np.ndarray
    visit: np.ndarray
    code: np.ndarray

    def counts(self, codes: int, chosen: np.ndarray | slice = slice(None)) -> sparse.csr_array:
        """How many visits of each example have each code: (examples, codes)."""
        cells = (self.example[chosen], self.code[chosen])
        ones = np.ones(len(cells[0]), np.float32)
        return sparse.csr_array((ones, cells), shape=(len(self.lengths), codes))


class Histories:
    """Cuts examples' histories out of the cohort's shared arrays, a batch at a time.

    This is the only place that decides which events a model may see.

    Parameters
    ----------
    vocabulary
        The codes that the model knows, in its order. Other codes are passed over. By default,
        the cohort's own.
    """

    def __init__(
        self, examples: Examples, max_visits: int, vocabulary: pd.Series | None = None
    ) -> None:
        cohort = examples.cohort
        self.available = visits_before(cohort, examples.patient, examples.time)
        self.lengths = np.minimum(self.available, max_visits)
        self._first_visit = cohort.visit_offsets()[examples.patient] + self.available - self.lengths
        self._time = examples.time
        self._event_offsets = cohort.event_offsets()
        self._event_time = cohort.events["time"].to_numpy()
        known = cohort.codes["code"] if vocabulary is None else vocabulary
        place = pd.Index(code_key(known)).get_indexer(code_key(cohort.codes["code"]))
        self._event_code = place[cohort.events["code"].to_numpy()]
        self.codes = len(known)

    def batch(self, rows: np.ndarray) -> Batch:
        visits, visit_example = expand_ranges(self._first_visit[rows], self.lengths[rows])
        first_event = self._event_offsets[visits]
        events, visit = expand_ranges(first_event, self._event_offsets[visits + 1] - first_event)
        example, code = visit_example[visit], self._event_code[events]
        # A visit under way at the prediction time shows only what was known by then.
        seen = (self._event_time[events] < self._time[rows][example]) & (code >= 0)
        return Batch(self.lengths[rows], example[seen], visit[seen], code[seen])

    def in_chunks(self, rows: np.ndarray, visits: int = 20_000) -> list[np.ndarray]:
        """Split rows, in order, into runs of about this many visits."""
        chunk = np.cumsum(self.lengths[rows] + 1) // visits
        return np.split(rows, np.flatnonzero(np.diff(chunk)) + 1)

    def code_counts(self, rows: np.ndarray) -> np.ndarray:
        """How many visits of these examples have each code."""
        counts = np.zeros(self.codes, np.int64)
        for chunk in self.in_chunks(rows):
            counts += np.bincount(self.batch(chunk).code, minlength=self.codes)
        return counts
