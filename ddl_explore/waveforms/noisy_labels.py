"""Repairing labels that describe each segment but are sometimes wrong."""

from functools import reduce

import numpy as np

from ddl_explore.core.progress import Progress
from ddl_explore.waveforms.learner import Learner

# However sure the classifier is, a segment may be an exception that it has never met.
_DOUBT = 0.003
_PARTS = 7
# A label that turns up less often than this is taken for a rare class, never for a slip.
_RAREST_SLIP = 0.001


def normalised(weights: np.ndarray) -> np.ndarray:
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)


def one_hot(labels: np.ndarray, classes: int) -> np.ndarray:
    """(n, classes), with a row of zeros for the label -1."""
    return (labels[:, None] == np.arange(classes)).astype(np.float64)


def noise_rates(
    likely: np.ndarray, given: np.ndarray, order: np.ndarray, classes: int
) -> np.ndarray:
    """Estimate P(given label | true label), as (true, given), from each segment's likely label.

    Slips of the pen turn up all over a class. A hard-to-tell rare class turns up in a few places,
    and is no slip. So each class is cut into parts along `order`, which keeps look-alike segments
    together, and the rate is the median part's. For the same reason one stray label counts for
    nothing: clean labels give rates of zero, and are then never changed.
    """
    rates = np.eye(classes)
    labelled = order[given[order] >= 0]
    for label in range(classes):
        members = given[labelled[likely[labelled] == label]]
        if len(members) < 2 * _PARTS:
            continue
        parts = np.array_split(members, _PARTS)
        wrong = np.median([np.mean(part != label) for part in parts])
        seen = np.bincount(members, minlength=classes) / len(members)
        typical = np.median([np.bincount(part, minlength=classes) / len(part) for part in parts], 0)
        # In a small class a slip may miss most parts, though slips of some kind reach them all.
        slips = np.where(seen * len(members) < 2 * _PARTS, np.minimum(seen, wrong / 2), typical)
        slips[label] = 0
        slips[slips < _RAREST_SLIP] = 0
        rates[label] = slips * min(1.0, wrong / max(slips.sum(), 1e-12))
        rates[label, label] = 1 - rates[label].sum()
    return rates


def repair(
    learner: Learner,
    given: np.ndarray,
    classes: int,
    neighbours: np.ndarray,
    order: np.ndarray,
    progress: Progress,
) -> np.ndarray:
    """Each segment's (n, classes) probabilities, by Bayes' rule on its looks and its label."""

    def posterior(looks: np.ndarray) -> np.ndarray:
        rates = noise_rates(looks.argmax(axis=1), given, order, classes)
        evidence = np.where(given[:, None] < 0, 1.0, rates.T[given])
        return normalised(((1 - _DOUBT) * looks + _DOUBT / classes) * evidence)

    # The first opinion is a vote of the neighbours' neighbours, sharpened to favour its winner.
    votes = one_hot(given, classes)
    for _ in range(2):
        votes = reduce(np.add, (votes[column] for column in neighbours.T))
    belief = posterior(normalised(normalised(votes) ** 4))
    for part in ((0, 0.4), (0.4, 1)):
        steps = round(900 * (part[1] - part[0]))
        favour = learner.fit(belief * (given >= 0)[:, None], 0.5, steps, progress.part(*part))
        belief = posterior(normalised(learner.probabilities() / favour))
    return belief
