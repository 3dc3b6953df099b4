"""Boosted trees on yes/no facts of a history, for what features mean in combination.

scikit-learn's need dense inputs, so cannot afford the rare codes, and can be saved only by pickle.
"""

from collections.abc import Callable

import numpy as np
import torch
from scipy import sparse, special
from torch import Tensor, nn

from ddl_explore.core.progress import Progress
from ddl_explore.ehr.histories import Batch, Histories
from ddl_explore.ehr.models.base import Problem

_TREES, _DEPTH, _PATIENCE = 250, 7, 20
_RATE, _PENALTY, _LEAST_GAIN, _LEAST_CURVATURE = 0.1, 10.0, 4.0, 1.5
_ROW_SHARE, _FACT_SHARE = 0.8, 0.5
_ROWS, _FACTS, _RAREST = 100_000, 2000, 20
_EARLIER, _VISITS = (1, 2, 4), (2, 3, 4, 5, 7, 10, 15, 25, 50)


def _facts(batch: Batch, tokens: int) -> sparse.csr_array:
    """Whether the latest visit has each token, how often earlier ones had it, and their number."""
    latest = batch.counts(tokens, latest=True)
    earlier = batch.counts(tokens) - latest
    visits = sparse.csr_array(batch.lengths[:, None] >= np.array(_VISITS))
    return sparse.hstack(
        [latest > 0, *(earlier >= times for times in _EARLIER), visits], format="csr"
    )


def _grow(
    facts: sparse.csr_array,
    by_fact: np.ndarray,
    slopes: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One tree: each node's fact, or -1; each leaf's value; and each row's leaf.

    `by_fact` is `facts`, dense and transposed. `slopes` holds each row's residual and curvature.
    """
    rows, width = np.arange(len(slopes)), facts.shape[1]
    node, asked = np.zeros(len(rows), np.intp), []
    with_fact = (facts.T @ slopes).T[:, None]

    def totals(nodes: int) -> np.ndarray:
        return np.array([np.bincount(node, each, nodes) for each in slopes.T])

    def fit(sums: np.ndarray) -> np.ndarray:
        return sums[0] ** 2 / (sums[1] + _PENALTY)

    for level in range(_DEPTH):
        whole = totals(nodes := 2**level)[:, :, None]
        without = whole - with_fact
        allowed = np.minimum(with_fact[1], without[1]) >= _LEAST_CURVATURE
        allowed &= rng.random(allowed.shape) < _FACT_SHARE
        gain = (fit(with_fact) + fit(without) - fit(whole)) * allowed
        asked.append(np.where(gain.max(axis=1) > _LEAST_GAIN, gain.argmax(axis=1), -1))
        yes = by_fact[asked[-1][node], rows] & (asked[-1] >= 0)[node]
        if level < _DEPTH - 1:
            # Few rows say yes, and the sums of the others are what is left of their parent's.
            moved = np.flatnonzero(yes & (slopes[:, 1] > 0))
            own = facts[moved]
            counts = np.diff(own.indptr)
            cell = np.repeat(node[moved] * width, counts) + own.indices
            sums = np.array(
                [np.bincount(cell, each.repeat(counts), nodes * width) for each in slopes[moved].T]
            ).reshape(2, nodes, width)
            with_fact = np.stack([with_fact - sums, sums], axis=2).reshape(2, -1, width)
        node = 2 * node + yes
    residual, curvature = totals(2**_DEPTH)
    return np.concatenate(asked), _RATE * residual / (curvature + _PENALTY), node


def _leaves(asked: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """The (rows, trees) leaves that (rows, facts) answers lead to. Fact -1 must be False."""
    node, trees = np.zeros((len(answers), len(asked)), np.intp), np.arange(len(asked))
    for _ in range(_DEPTH):
        node = 2 * node + 1 + np.take_along_axis(answers, asked[trees, node], axis=1)
    return node - asked.shape[1]


class Trees(nn.Module):
    """Adds to the log odds of a yes/no outcome. Until it has learned, it adds nothing.

    `facts` are the columns of `_facts` in use. A `flipped` one is negated, so most answers are no.
    """

    facts: Tensor
    flipped: Tensor
    asked: Tensor
    values: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("facts", torch.zeros(_FACTS, dtype=torch.int32))
        self.register_buffer("flipped", torch.zeros(_FACTS, dtype=torch.bool))
        self.register_buffer("asked", torch.zeros(_TREES, 2**_DEPTH - 1, dtype=torch.int16))
        self.register_buffer("values", torch.zeros(_TREES, 2**_DEPTH))

    def _answers(self, batch: Batch, tokens: int) -> np.ndarray:
        answers = _facts(batch, tokens)[:, self.facts.cpu().numpy()].toarray()
        return np.pad(answers ^ self.flipped.cpu().numpy(), ((0, 0), (0, 1)))

    def logits(self, histories: Histories, rows: np.ndarray) -> np.ndarray:
        """(rows, 1)."""
        grown = self.values.any(dim=1)
        asked, values = self.asked[grown].cpu().numpy(), self.values[grown].cpu().numpy()
        if not len(asked):
            return np.zeros((len(rows), 1), np.float32)
        parts = [
            values[np.arange(len(asked)), _leaves(asked, self._answers(batch, histories.tokens))]
            for batch in histories.chunks(rows, 5000)
        ]
        return np.concatenate(parts).sum(axis=1, keepdims=True)

    def learn(
        self,
        problem: Problem,
        start: Callable[[np.ndarray], np.ndarray],
        to_beat: float,
        progress: Progress,
    ) -> np.ndarray | None:
        """Boost from the logits `start` gives, for as long as validation gains.

        Gives the logits of `problem.held_out`. If their loss is not below `to_beat`, gives None
        and keeps no tree.
        """
        histories, held_out, rng = problem.histories, problem.held_out, problem.rng
        rows = np.sort(rng.permutation(problem.labelled)[:_ROWS])
        seen = np.sum(
            [_facts(batch, histories.tokens).sum(axis=0) for batch in histories.chunks(rows)],
            axis=0,
        )
        rarer = np.minimum(seen, len(rows) - seen)
        chosen = np.argsort(-rarer, kind="stable")[: np.clip((rarer >= _RAREST).sum(), 1, _FACTS)]
        self.facts[: len(chosen)] = torch.from_numpy(chosen)
        self.flipped[: len(chosen)] = torch.from_numpy(seen[chosen] > len(rows) / 2)
        answers, checks = (
            np.concatenate(
                [self._answers(batch, histories.tokens) for batch in histories.chunks(each)]
            )
            for each in (rows, held_out)
        )
        facts = sparse.csr_array(answers[:, : len(chosen)]).astype(np.float64)
        by_fact, truth = (
            np.ascontiguousarray(answers[:, : len(chosen)].T),
            problem.targets.dense(rows),
        )
        logits, checked = start(rows), start(held_out)
        trees, losses, best = [], [], checked
        for _ in progress.over(range(_TREES)):
            chance, drawn = special.expit(logits), rng.random((len(rows), 1)) < _ROW_SHARE
            slopes = drawn * np.c_[truth - chance, chance * (1 - chance)].astype(np.float64)
            asked, values, leaf = _grow(facts, by_fact, slopes, rng)
            trees.append((asked, values := values.astype(np.float32)))
            logits += values[leaf, None]
            checked = checked + values[_leaves(asked[None], checks)]
            losses.append(problem.held_out_loss(checked))
            if (kept := int(np.argmin(losses)) + 1) == len(trees):
                best = checked
            elif len(trees) >= kept + _PATIENCE:
                break
        if min(losses) >= to_beat:
            return None
        for buffer, grown in zip(
            (self.asked, self.values), zip(*trees[:kept], strict=True), strict=True
        ):
            buffer[:kept] = torch.from_numpy(np.array(grown))
        return best
