"""Turning one label over many segments (a bag) into one label for each.

Training on the bags' labels teaches a classifier that whole patients are abnormal. So each rule
first finds anchors, the few segments whose label is almost certain. The classifier learns from
those, labels the rest within what each bag's label allows, and learns again.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ddl_explore.core.neighbours import closest
from ddl_explore.core.progress import Progress
from ddl_explore.waveforms.learner import Learner
from ddl_explore.waveforms.noisy_labels import normalised, one_hot

_ROUNDS = (300, 150, 150, 200)
_SURE = 0.9
_SAMPLE = 8000
# The odds in favour of a label that says "most of it", for a segment that looks like nothing.
_MOST_ODDS = 9.0


def self_train(
    learner: Learner,
    anchors: np.ndarray,
    classes: int,
    constrain: Callable[[np.ndarray], np.ndarray],
    labelled: np.ndarray,
    progress: Progress,
) -> np.ndarray:
    """Alternate learning and `constrain`. Returns (n, classes) probabilities."""
    belief = one_hot(anchors, classes)
    edges = np.cumsum([0, *_ROUNDS]) / sum(_ROUNDS)
    for number, steps in enumerate(_ROUNDS):
        start, stop = edges[number : number + 2]
        # Learning from its own doubtful answers would let a rare class swallow a whole patient.
        teaches = labelled & (belief.max(axis=1) > _SURE)
        favour = learner.fit(belief * teaches[:, None], 0.75, steps, progress.part(start, stop))
        # Anchors undercount the rare classes. So these keep their favour at first, and half of it
        # in the end.
        favour **= 0.5 if number >= 2 else 0
        belief = constrain(normalised(learner.probabilities() / favour) + 1e-9)
    return belief


def worst_anchors(
    features: np.ndarray,
    least: np.ndarray,
    most: np.ndarray,
    bags: np.ndarray,
    records: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Anchors when each segment's severity lies in `least..most` and a bag reaches its `most`.

    Where the two bounds meet the label is certain. In any other bag the witness, the segment that
    earned the label, is taken to be the one least like anything in milder bags. Being like other
    records' segments under the same label counts for it, since an artefact is like nothing.
    """

    def distance(rows: np.ndarray, among: np.ndarray) -> np.ndarray:
        return closest(features[rows], features[among], min(5, len(among)))[1].mean(axis=1) + 1e-9

    anchors = np.where(least == most, most, -1)
    open_rows = (bags >= 0) & (least < most)
    for label in np.unique(most[open_rows]):
        rows = np.flatnonzero(open_rows & (most == label))
        milder, alike = (
            rng.permutation(np.flatnonzero((bags >= 0) & chosen))[:_SAMPLE]
            for chosen in (most < label, most == label)
        )
        oddness = distance(rows, milder)
        support = oddness.copy()
        for record, own in pd.Series(rows).groupby(records[rows]).indices.items():
            if len(others := alike[records[alike] != record]):
                support[own] = np.minimum(oddness[own], distance(rows[own], others))
        score = oddness / support**0.7
        by_bag = pd.Series(score).groupby(bags[rows])
        rank = by_bag.rank(method="first", ascending=False)
        # A long bag may hold many witnesses, or just one. More are taken only if they convince.
        convincing = (rank <= by_bag.transform("size") // 50) & (
            score > np.median(score[rank == 1])
        )
        anchors[rows[(rank == 1) | convincing]] = label
    return anchors


def given_worst(
    looks: np.ndarray, least: np.ndarray, most: np.ndarray, bags: np.ndarray
) -> np.ndarray:
    """The exact posterior of independent segments, given the bounds and one witness per bag."""
    severity = np.arange(looks.shape[1])
    belief = normalised(looks * ((least[:, None] <= severity) & (severity <= most[:, None])))
    rows = np.flatnonzero(bags >= 0)
    is_top = severity == most[rows, None]
    log_not_top = np.log(np.maximum((belief[rows] * ~is_top).sum(axis=1), 1e-30))
    others = np.bincount(bags[rows], log_not_top)[bags[rows]] - log_not_top
    another_witness = -np.expm1(np.minimum(others, 0))
    belief[rows] = normalised(belief[rows] * np.where(is_top, 1.0, another_witness[:, None]))
    return belief


def with_witnesses(belief: np.ndarray, most: np.ndarray, bags: np.ndarray) -> np.ndarray:
    """Each segment's likeliest label, except that every bag's likeliest witness keeps its own.

    Where no segment stands out, each alone is unlikely to be the witness, though one must be.
    """
    labels, rows = belief.argmax(axis=1), np.flatnonzero(bags >= 0)
    witnesses = pd.Series(belief[rows, most[rows]], rows).groupby(bags[rows]).idxmax().to_numpy()
    labels[witnesses] = most[witnesses]
    return labels


def most_anchors(features: np.ndarray, given: np.ndarray, bags: np.ndarray) -> np.ndarray:
    """Anchors when a label describes most of its bag: the segments nearest the bag's median."""
    middle = pd.DataFrame(features).groupby(bags).transform("median").to_numpy()
    by_bag = pd.Series(np.linalg.norm(features - middle, axis=1)).groupby(bags)
    typical = by_bag.rank(method="first") <= np.ceil(0.4 * by_bag.transform("size"))
    return np.where(typical, given, -1)


def given_most(looks: np.ndarray, given: np.ndarray, bags: np.ndarray) -> np.ndarray:
    """Lean each bag towards its label, and further until at least half of it has that label."""
    belief = normalised(looks)
    rows = np.flatnonzero(bags >= 0)
    own = np.clip(belief[rows, given[rows]], 1e-12, 1 - 1e-12)
    against = pd.Series((1 - own) / own).groupby(bags[rows])
    odds = np.maximum(_MOST_ODDS, 2 * against.transform("median"))
    belief[rows, given[rows]] *= odds.to_numpy()
    return normalised(belief)
