"""A blind audit: the error rate of the final labels, from a random sample."""

import hashlib
import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from ddl_explore.core.errors import InputError
from ddl_explore.core.metrics import Estimate, resampled_counts
from ddl_explore.waveforms.decisions import UNSURE
from ddl_explore.waveforms.review import Labels, Review, Screen
from ddl_explore.waveforms.values import label_texts


def allocate(sizes: np.ndarray, total: int) -> np.ndarray:
    """Share a sample among classes: half by size, for the overall rate, and half evenly."""
    shares = (sizes / sizes.sum() + 1 / len(sizes)) / 2
    counts = np.ones(len(sizes), np.int64)
    while counts.sum() < min(total, sizes.sum()):
        counts[np.where(counts < sizes, shares / counts, 0).argmax()] += 1
    return counts


def stratified_interval(errors: np.ndarray, checked: np.ndarray, sizes: np.ndarray) -> Estimate:
    """The error rate with classes weighted by size, in Fay and Feuer's gamma interval.

    A normal interval would have no width when a large class shows no error. This one allows for
    one more error in the class whose errors weigh most.
    """
    weights = sizes / sizes.sum() / checked
    rate, variance, heaviest = errors @ weights, errors @ weights**2, weights.max()

    def quantile(mean: float, spread: float, level: float) -> float:
        return float(special.gammaincinv(mean**2 / spread, level) * spread / mean) if mean else 0.0

    high = quantile(rate + heaviest, variance + heaviest**2, 0.975)
    return Estimate(value=rate, low=quantile(rate, variance, 0.025), high=min(1.0, high))


def kappa(first: pd.Series, second: pd.Series) -> Estimate | None:
    """Cohen's κ, with a bootstrap interval. None if only one label was ever used."""
    place, names = pd.factorize(pd.concat([first, second]))
    one, other = np.split(place, 2)
    if len(names) < 2:
        return None

    def measure(counts: np.ndarray) -> float:
        shares = [np.bincount(side, counts, len(names)) / counts.sum() for side in (one, other)]
        chance, agreed = shares[0] @ shares[1], counts @ (one == other) / counts.sum()
        return (agreed - chance) / (1 - chance) if chance < 1 else np.nan

    resampled = np.array([measure(counts) for counts in resampled_counts(len(one), 0)])
    return Estimate.from_resamples(measure(np.ones(len(one))), resampled)


@dataclass(frozen=True)
class Audit:
    """A drawn sample, and the answers so far.

    Attributes
    ----------
    sample
        By segment row, in the random order of asking: the final label when it was drawn.
    sizes
        How many segments had each final label then.
    answers
        By segment row, one column per reviewer. NaN where not yet answered.
    current
        False if the final labels have changed since, so that the rate is not the export's.
    """

    audit_id: str
    sample: pd.Series
    sizes: pd.Series
    answers: pd.DataFrame
    current: bool

    def answers_of(self, reviewer: str) -> pd.Series:
        return self.answers[reviewer].dropna() if reviewer in self.answers else self.sample[:0]

    def next_row(self, reviewer: str) -> int | None:
        waiting = self.sample.index.difference(self.answers_of(reviewer).index, sort=False)
        return int(waiting[0]) if len(waiting) else None

    def by_class(self, reviewer: str) -> pd.DataFrame:
        """Per final label: its `segments`, and the sample's `checked`, `wrong` and `unsure`.

        A label that the reviewer cannot confirm counts as wrong. Leaving it out would flatter the
        rate, since the hard segments are the likeliest to be mislabelled.
        """
        answers = self.answers_of(reviewer)
        drawn = self.sample[answers.index]
        wrong = answers != drawn
        marks = pd.DataFrame({"checked": 1, "wrong": wrong, "unsure": wrong & (answers == UNSURE)})
        counts = marks.groupby(drawn).sum().reindex(self.sizes.index, fill_value=0).astype(int)
        return counts.assign(segments=self.sizes)

    def error_rate(self, reviewer: str) -> Estimate | None:
        """None until the sample is finished: stopping when it looks good would bias the rate."""
        if self.next_row(reviewer) is not None:
            return None
        counts = self.by_class(reviewer)
        return stratified_interval(*counts[["wrong", "checked", "segments"]].to_numpy().T)

    def error_rates(self) -> dict[str, Estimate]:
        """The rate by each reviewer who has finished."""
        return {name: rate for name in self.answers if (rate := self.error_rate(name))}


def _fingerprint(review: Review, labels: Labels) -> str:
    in_use = sorted(labels.names[place] for place in np.unique(labels.final) if place >= 0)
    ranks = np.array([in_use.index(name) if name in in_use else -1 for name in (*labels.names, "")])
    content = repr(in_use).encode() + review.identities.tobytes() + ranks[labels.final].tobytes()
    return hashlib.sha256(content).hexdigest()


def draw_audit(
    review: Review, size: int = 200, *, seed: int | None = None, reviewer: str = ""
) -> None:
    """Draw a sample of the labelled segments, stratified by final label. It replaces the last."""
    labels, rng = review.labels(), np.random.default_rng(seed)
    places, sizes = np.unique(labels.final[labels.final >= 0], return_counts=True)
    if not len(places):
        raise InputError("No segment has a label yet, so there is nothing to audit.")
    rows = np.concatenate(
        [
            rng.choice(np.flatnonzero(labels.final == place), count, replace=False)
            for place, count in zip(places, allocate(sizes, size), strict=True)
        ]
    )
    design = {
        "sizes": {
            labels.names[place]: int(count) for place, count in zip(places, sizes, strict=True)
        },
        "order": rng.permutation(len(rows)).tolist(),
        "labels": _fingerprint(review, labels),
    }
    screen = Screen(rows, labels.names, labels.final[rows])
    review.record("draw audit", screen, text=json.dumps(design), reviewer=reviewer)


def answer_audit(
    review: Review, audit: Audit, row: int, label: str | None, *, reviewer: str = ""
) -> None:
    """Store a blind answer. It measures the labels, and so never changes one. None withdraws it."""
    hidden = Screen(np.array([row]), (), np.array([-1]))
    text = json.dumps({"audit": audit.audit_id})
    review.record("audit", hidden, label=label or "", text=text, reviewer=reviewer)


def latest_audit(review: Review) -> Audit | None:
    """The last sample drawn from segments that this run has."""
    labels, locate = review.labels(), review.state.locate
    draws = [entry for entry in review.state.entries if entry.action == "draw audit"]
    draw = next((each for each in reversed(draws) if (locate(each.segments) >= 0).all()), None)
    if draw is None:
        return None
    design = json.loads(draw.text)
    sample = label_texts(draw.shown, draw.shown_names).set_axis(locate(draw.segments))
    answers: dict[str, dict[int, str]] = {}
    for entry in review.state.entries:
        if entry.action == "audit" and json.loads(entry.text)["audit"] == draw.action_id:
            answers.setdefault(entry.reviewer, {})[int(locate(entry.segments)[0])] = entry.label
    return Audit(
        draw.action_id,
        sample.iloc[design["order"]],
        pd.Series(design["sizes"]),
        pd.DataFrame(answers, sample.index, dtype=str).iloc[design["order"]].replace("", np.nan),
        design["labels"] == _fingerprint(review, labels),
    )
