"""Gradient-boosted trees on yes/no questions, for a yes/no outcome.

scikit-learn's need dense numbers, so cannot afford rare codes, and can be saved only by pickle.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from ddl_explore.core.progress import SILENT, Progress

MOST_TREES, DEPTH = 250, 7
_PATIENCE, _PENALTY, _LEAST_GAIN, _LEAST_CURVATURE = 20, 10.0, 4.0, 1.5
_ROW_SHARE, _QUESTION_SHARE = 0.8, 0.5


@dataclass(frozen=True)
class Forest:
    """Full binary trees. `asked` has each node's question, or -1, and `values` each leaf's."""

    asked: np.ndarray
    values: np.ndarray

    def logits(self, answers: np.ndarray) -> np.ndarray:
        """What the trees add to the log odds, for (rows, questions) answers."""
        trees = np.arange(len(self.asked))
        node = np.zeros((len(answers), len(trees)), np.intp)
        for _ in range(DEPTH):
            asked = self.asked[trees, node]
            node = 2 * node + 1 + (np.take_along_axis(answers, asked, axis=1) & (asked >= 0))
        return self.values[trees, node - self.asked.shape[1]].sum(axis=1)


@dataclass(frozen=True)
class Outcome:
    """Each row's 1, 0 or NaN, and the log odds that the trees start from."""

    truth: np.ndarray
    start: np.ndarray

    def loss(self, added: np.ndarray) -> float:
        logits = (self.start + added).astype(float)
        return float(np.nansum(np.logaddexp(0, logits) - self.truth * logits))


class Grower:
    """Grows forests on (rows, questions) `answers`, and stops each by the rows of `checks`.

    It is quick where most answers are no.
    """

    def __init__(
        self, answers: np.ndarray, checks: np.ndarray, rng: np.random.Generator, rate: float = 0.1
    ) -> None:
        self._checks, self._rng, self._rate = checks, rng, rate
        self._yeses = sparse.csr_array(answers).astype(float)
        self._by_question = np.ascontiguousarray(answers.T)

    def grow(self, training: Outcome, checked: Outcome, progress: Progress = SILENT) -> Forest:
        logits, added = training.start.astype(float), np.zeros(len(self._checks))
        trees, losses = [], []
        for _ in progress.over(range(MOST_TREES)):
            chance = special.expit(logits)
            drawn = (self._rng.random(len(logits)) < _ROW_SHARE) & ~np.isnan(training.truth)
            slopes = np.where(drawn, [training.truth - chance, chance * (1 - chance)], 0)
            asked, values, leaf = self._tree(slopes)
            trees.append((asked, values))
            logits += values[leaf]
            added += Forest(asked[None], values[None]).logits(self._checks)
            losses.append(checked.loss(added))
            if len(trees) > np.argmin(losses) + _PATIENCE:
                break
        return Forest(*map(np.array, zip(*trees[: np.argmin(losses) + 1], strict=True)))

    def _tree(self, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """From the residuals and curvatures: the questions, the values, and each row's leaf."""
        count, width = self._yeses.shape
        rows, node, asked = np.arange(count), np.zeros(count, np.intp), []
        with_yes = (slopes @ self._yeses)[:, None]

        def totals(nodes: int) -> np.ndarray:
            return np.array([np.bincount(node, each, nodes) for each in slopes])

        def fit(sums: np.ndarray) -> np.ndarray:
            return sums[0] ** 2 / (sums[1] + _PENALTY)

        for level in range(DEPTH):
            whole = totals(nodes := 2**level)[:, :, None]
            with_no = whole - with_yes
            allowed = np.minimum(with_yes[1], with_no[1]) >= _LEAST_CURVATURE
            allowed &= self._rng.random(allowed.shape) < _QUESTION_SHARE
            gain = (fit(with_yes) + fit(with_no) - fit(whole)) * allowed
            # A small study has too little evidence for any split to clear the full bar.
            enough = gain.max(axis=1) > _LEAST_GAIN * min(1, count / 5000)
            asked.append(np.where(enough, gain.argmax(axis=1), -1))
            yes = self._by_question[asked[-1][node], rows] & enough[node]
            if level < DEPTH - 1:
                # Few rows say yes, and the sums of the others are what is left of their parent's.
                moved = np.flatnonzero(yes & (slopes[1] > 0))
                own = self._yeses[moved]
                counts = np.diff(own.indptr)
                cell = np.repeat(node[moved] * width, counts) + own.indices
                sums = np.reshape(
                    [
                        np.bincount(cell, each[moved].repeat(counts), nodes * width)
                        for each in slopes
                    ],
                    (2, nodes, width),
                )
                with_yes = np.stack([with_yes - sums, sums], axis=2).reshape(2, -1, width)
            node = 2 * node + yes
        residual, curvature = totals(2**DEPTH)
        values = self._rate * residual / (curvature + _PENALTY)
        return np.concatenate(asked), values.astype(np.float32), node
