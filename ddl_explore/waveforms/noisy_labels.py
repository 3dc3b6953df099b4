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


def _slip_rates(members: np.ndarray, label: int, classes: int) -> np.ndarray:
    """How often one class's `members` are given each other label, from their given labels.

    Slips of the pen turn up all over a class. A hard-to-tell rare class turns up in a few places,
    and is no slip. So the members are cut into parts, and the rate is the median part's.
    """
    if len(members) < 2 * _PARTS:
        return np.zeros(classes)
    shares = [
        np.bincount(part, minlength=classes) / len(part) for part in np.array_split(members, _PARTS)
    ]
    typical = np.median(shares, axis=0)
    wrong, counts = 1 - typical[label], np.bincount(members, minlength=classes)
    # In a small class a slip may miss most parts, though slips of some kind reach them all.
    slips = np.where(counts < 2 * _PARTS, np.minimum(counts / len(members), wrong / 2), typical)
    slips[(slips < _RAREST_SLIP) | (np.arange(classes) == label)] = 0
    return slips * min(1.0, wrong / max(slips.sum(), 1e-12))


def noise_rates(looks: np.ndarray, given: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Estimate P(given label | true label), as (true, given).

    Parameters
    ----------
    looks : (n, classes)
        What each segment's looks say, without its own label.
    order
        The rows, with look-alike segments together.
    """
    classes = looks.shape[1]
    rates, rows = np.zeros((classes, classes)), order[given[order] >= 0]
    likely, sureness, labels = looks[rows].argmax(axis=1), looks[rows].max(axis=1), given[rows]
    for label in np.unique(likely):
        inside = likely == label
        members, expected = labels[inside], np.mean(labels == label)
        # Where looks do not predict a label beyond chance, they have no right to correct it.
        chance = np.sqrt(expected * (1 - expected) * (1 - inside.mean()) / len(members))
        if np.mean(members == label) <= expected + 3 * chance:
            continue
        slips = _slip_rates(members, label, classes)
        # Slips are as common among a class's plainest members as among the rest. Disagreements
        # that are not come from classes that overlap.
        plain = members[sureness[inside] >= np.quantile(sureness[inside], 0.6)]
        overlap = np.mean(plain != label) < 0.5 * slips.sum()
        rates[label] = _slip_rates(plain, label, classes) if overlap else slips
    return rates + np.diag(1 - rates.sum(axis=1))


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
        rates = noise_rates(looks, given, order)
        evidence = np.where(given[:, None] < 0, 1.0, rates.T[given])
        return normalised(((1 - _DOUBT) * looks + _DOUBT / classes) * evidence)

    # The first opinion is a vote of the neighbours' neighbours, sharpened to favour its winner.
    # A segment is its neighbours' neighbour, and must not vote for itself.
    votes = one_hot(given, classes)
    for _ in range(2):
        votes = reduce(np.add, (votes[column] for column in neighbours.T))
    own = np.arange(len(given))[:, None]
    own_votes = sum((neighbours[column] == own).sum(axis=1) for column in neighbours.T)
    votes -= np.asarray(own_votes)[:, None] * one_hot(given, classes)
    belief = posterior(normalised(normalised(votes) ** 4))
    for part in ((0, 0.4), (0.4, 1)):
        steps = round(900 * (part[1] - part[0]))
        favour = learner.fit(belief * (given >= 0)[:, None], 0.5, steps, progress.part(*part))
        belief = posterior(normalised(learner.probabilities() / favour))
    return belief
