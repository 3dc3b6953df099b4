"""Scores with their intervals."""

from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel, ConfigDict

RESAMPLES = 1000


class Estimate(BaseModel):
    """A figure with its 95% interval."""

    model_config = ConfigDict(frozen=True)

    value: float
    low: float
    high: float

    @classmethod
    def from_resamples(cls, value: float, resampled: np.ndarray) -> "Estimate":
        low, high = np.nanpercentile(resampled, [2.5, 97.5])
        return cls(value=float(value), low=float(low), high=float(high))

    def __format__(self, spec: str) -> str:
        spec = spec or ".3f"
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"

    def __str__(self) -> str:
        return format(self)


def resampled_counts(groups: int, seed: int) -> Iterator[np.ndarray]:
    """Yield, for each bootstrap resample, how often each group was drawn."""
    rng = np.random.default_rng(seed)
    for _ in range(RESAMPLES):
        yield np.bincount(rng.integers(groups, size=groups), minlength=groups)


def _weighted_auroc(ranks: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    cases = np.bincount(ranks, weights * labels)
    controls = np.bincount(ranks, weights * (1 - labels))
    pairs = cases.sum() * controls.sum()
    return float((cases * (controls.cumsum() - controls / 2)).sum() / pairs) if pairs else np.nan


def compare_auroc(
    labels: np.ndarray, first: np.ndarray, second: np.ndarray, groups: np.ndarray, seed: int
) -> tuple[Estimate, Estimate, Estimate]:
    """AUROC of two models' scores, and first minus second, by a paired bootstrap of groups.

    All arrays have one entry per example. A patient's examples are drawn together because they
    are not independent.
    """
    members, group = np.unique(groups, return_inverse=True)
    ranks = [np.unique(scores, return_inverse=True)[1] for scores in (first, second)]

    def measure(counts: np.ndarray) -> tuple[float, float, float]:
        one, other = (_weighted_auroc(rank, labels, counts[group]) for rank in ranks)
        return one, other, one - other

    values = measure(np.ones(len(members)))
    resampled = np.array([measure(counts) for counts in resampled_counts(len(members), seed)])
    one, other, difference = map(Estimate.from_resamples, values, resampled.T)
    return one, other, difference
