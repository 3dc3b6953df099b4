"""Scores with their intervals."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

RESAMPLES = 1000
# A figure as a function of how much each example weighs.
Measure = Callable[[np.ndarray], float]
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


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


def binomial_interval(hits: int, trials: int) -> Estimate:
    """Clopper and Pearson's exact interval."""
    from scipy import special

    low = special.betaincinv(hits, trials - hits + 1, 0.025) if hits else 0.0
    high = special.betaincinv(hits + 1, trials - hits, 0.975) if hits < trials else 1.0
    return Estimate(value=hits / trials, low=low, high=high)


def resampled_counts(groups: int, seed: int) -> Iterator[np.ndarray]:
    """Yield, for each bootstrap resample, how often each group was drawn."""
    rng = np.random.default_rng(seed)
    for _ in range(RESAMPLES):
        yield np.bincount(rng.integers(groups, size=groups), minlength=groups)


def auroc(labels: np.ndarray, scores: np.ndarray, folds: np.ndarray | None = None) -> Measure:
    """The chance that a case scores above a control. NaN labels are passed over.

    With `folds`, only pairs from one fold count, since different models scored the others.
    """
    folds = np.zeros(len(labels), int) if folds is None else folds
    cases, controls = np.flatnonzero(labels == 1), np.flatnonzero(labels == 0)
    rank = np.unique(scores, return_inverse=True)[1]
    keys = folds * (len(labels) + 1) + rank
    controls = controls[np.argsort(keys[controls], kind="stable")]
    below, through = (np.searchsorted(keys[controls], keys[cases], side) for side in _SIDES)
    first, last = (np.searchsorted(folds[controls], folds[cases], side) for side in _SIDES)

    def measure(weights: np.ndarray) -> float:
        total, own = np.r_[0, weights[controls].cumsum()], weights[cases]
        pairs = own @ (total[last] - total[first])
        won = own @ ((total[below] + total[through]) / 2 - total[first])
        return float(won / pairs) if pairs else np.nan

    return measure


def average_precision(labels: np.ndarray, scores: np.ndarray) -> Measure:
    rank = np.unique(-scores, return_inverse=True)[1]

    def measure(weights: np.ndarray) -> float:
        found, called = np.bincount(rank, weights * labels), np.bincount(rank, weights).cumsum()
        precision = found.cumsum() / np.maximum(called, 1e-12)
        return float(found @ precision / found.sum()) if found.any() else np.nan

    return measure


def mean_of(values: np.ndarray) -> Measure:
    """NaN values are passed over."""
    known, filled = (~np.isnan(values)).astype(float), np.nan_to_num(values).astype(float)
    return lambda weights: float(weights @ filled / total) if (total := weights @ known) else np.nan


def bootstrap(measures: Sequence[Measure], groups: np.ndarray, seed: int) -> np.ndarray:
    """Each measure on all examples (row 0), and on the same resamples of groups (the other rows).

    A patient's examples are drawn together because they are not independent.
    """
    members, group = np.unique(groups, return_inverse=True)
    draws = chain([np.ones(len(members))], resampled_counts(len(members), seed))
    weighted = (counts.astype(float)[group] for counts in draws)
    return np.array([[measure(weights) for measure in measures] for weights in weighted])


def estimate(column: np.ndarray) -> Estimate | None:
    """From one column of `bootstrap`. None where the measure is undefined."""
    return None if np.isnan(column[0]) else Estimate.from_resamples(column[0], column[1:])
