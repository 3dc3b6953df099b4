"""What a model sees. This is the only place that decides which events that is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from ddl_explore.core.ranges import expand_ranges
from ddl_explore.ehr.examples import Examples, visits_before
from ddl_explore.ehr.vocabulary import code_count, tokens_of


@dataclass(frozen=True)
class Batch:
    """Some examples' visits laid end to end, with their events.

    `lengths` counts each example's visits. The other arrays have one entry per event: its
    example, its visit within the batch, its token, and its row in the cohort's events.
    """

    lengths: np.ndarray
    example: np.ndarray
    visit: np.ndarray
    token: np.ndarray
    event: np.ndarray

    def counts(self, tokens: int, *, latest: bool = False) -> sparse.csr_array:
        """How many visits of each example have each of the first `tokens` tokens."""
        chosen = self.token < tokens
        if latest:
            chosen &= self.visit == (self.lengths.cumsum() - 1)[self.example]
        cells = (self.example[chosen].astype(np.int32), self.token[chosen].astype(np.int32))
        ones = np.ones(len(cells[0]), np.float32)
        return sparse.csr_array((ones, cells), shape=(len(self.lengths), tokens))


@dataclass(frozen=True)
class Histories:
    """Cuts examples' histories out of the cohort's shared arrays, a batch at a time.

    Of the `tokens` that a model can read, the first `codes` are codes and the rest are features.
    `lengths` counts the visits that are read, of those `available`.
    """

    patient: np.ndarray
    time: np.ndarray
    first_visit: np.ndarray
    lengths: np.ndarray
    available: np.ndarray
    event_offsets: np.ndarray
    event_time: np.ndarray
    event_token: np.ndarray
    tokens: int
    codes: int

    @classmethod
    def of(
        cls, examples: Examples, max_visits: int = 2**31, vocabulary: pd.DataFrame | None = None
    ) -> "Histories":
        """Tokens are rows of `vocabulary`, by default the cohort's codes. Others are unread."""
        cohort = examples.cohort
        available = visits_before(cohort, examples.patient, examples.time)
        lengths = np.minimum(available, max_visits)
        known = cohort.codes if vocabulary is None else vocabulary
        return cls(
            examples.patient,
            examples.time,
            cohort.visit_offsets()[examples.patient] + available - lengths,
            lengths,
            available,
            cohort.event_offsets(),
            cohort.events["time"].to_numpy(),
            cohort.events["code"].to_numpy()
            if vocabulary is None
            else tokens_of(cohort, vocabulary),
            len(known),
            code_count(known),
        )

    def batch(self, rows: np.ndarray) -> Batch:
        visits, visit_example = expand_ranges(self.first_visit[rows], self.lengths[rows])
        first_event = self.event_offsets[visits]
        events, visit = expand_ranges(first_event, self.event_offsets[visits + 1] - first_event)
        example, token = visit_example[visit], self.event_token[events]
        # A visit under way at the prediction time shows only what was known by then.
        seen = (self.event_time[events] < self.time[rows][example]) & (token >= 0)
        return Batch(self.lengths[rows], example[seen], visit[seen], token[seen], events[seen])

    def chunks(self, rows: np.ndarray, visits: int = 20_000) -> Iterator[Batch]:
        """The rows, in order, as batches of about this many visits."""
        chunk = np.cumsum(self.lengths[rows] + 1) // visits
        return map(self.batch, np.split(rows, np.flatnonzero(np.diff(chunk)) + 1))

    def counts(self, rows: np.ndarray, *, latest: bool = False) -> sparse.csr_array:
        """How many visits of each example have each token: (rows, tokens)."""
        parts = [batch.counts(self.tokens, latest=latest) for batch in self.chunks(rows)]
        return sparse.vstack(parts, format="csr")

    def rates(self, rows: np.ndarray) -> sparse.csr_array:
        """Each code's rate per visit, the paper's X̄: (rows, codes)."""
        per_visit = sparse.diags_array((1 / self.lengths[rows]).astype(np.float32))
        return (per_visit @ self.counts(rows)[:, : self.codes]).tocsr()

    def seen_events(self, rows: np.ndarray) -> np.ndarray:
        """Marks the cohort's events that any of these examples sees."""
        seen = np.zeros(len(self.event_time), bool)
        for batch in self.chunks(rows):
            seen[batch.event] = True
        return seen

    def shortened(self, rows: np.ndarray, lengths: np.ndarray) -> "Histories":
        """These rows alone, each with only its first `lengths` visits."""
        own = {name: getattr(self, name)[rows] for name in ("patient", "time", "first_visit")}
        return replace(self, **own, lengths=lengths, available=lengths)
