"""Boosted trees on histories: the questions that they ask, and a forest saved in a model."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from ddl_explore.core.forest import DEPTH, MOST_TREES, Forest, Grower
from ddl_explore.ehr.histories import Batch, Histories
from ddl_explore.ehr.models.base import Problem

_ROWS, _QUESTIONS, _RAREST = 200_000, 2000, 20
_EARLIER, _VISITS = (1, 2, 4), (2, 3, 4, 5, 7, 10, 15, 25, 50)


def _facts(batch: Batch, tokens: int) -> sparse.csr_array:
    """Whether the latest visit has each token, how often earlier ones had it, and their number."""
    latest = batch.counts(tokens, latest=True)
    earlier = batch.counts(tokens) - latest
    visits = sparse.csr_array(batch.lengths[:, None] >= np.array(_VISITS))
    return sparse.hstack(
        [latest > 0, *(earlier >= times for times in _EARLIER), visits], format="csr"
    )


class Trees(nn.Module):
    """Until a forest is kept, it adds nothing to the log odds.

    `facts` are the columns of `_facts` that are asked, then -1. A `flipped` one is negated, so
    that most answers are no.
    """

    facts: Tensor
    flipped: Tensor
    asked: Tensor
    values: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("facts", torch.full((_QUESTIONS,), -1, dtype=torch.int32))
        self.register_buffer("flipped", torch.zeros(_QUESTIONS, dtype=torch.bool))
        self.register_buffer("asked", torch.zeros(MOST_TREES, 2**DEPTH - 1, dtype=torch.int16))
        self.register_buffer("values", torch.zeros(MOST_TREES, 2**DEPTH))

    def answers(self, histories: Histories, rows: np.ndarray) -> np.ndarray:
        """(rows, questions)."""
        facts, flipped = (
            each[self.facts >= 0].cpu().numpy() for each in (self.facts, self.flipped)
        )
        parts = [_facts(batch, histories.tokens)[:, facts] for batch in histories.chunks(rows)]
        return sparse.vstack(parts).toarray() ^ flipped

    def prepare(self, problem: Problem, rate: float = 0.1) -> tuple[Grower, np.ndarray]:
        """Choose the questions. Gives what grows the forests, and the rows that it learns from."""
        histories, rows = (
            problem.histories,
            np.sort(problem.rng.permutation(problem.labelled)[:_ROWS]),
        )
        counts = [_facts(batch, histories.tokens).sum(axis=0) for batch in histories.chunks(rows)]
        seen = np.sum(counts, axis=0)
        rarer = np.minimum(seen, len(rows) - seen)
        usable = (rarer >= np.clip(len(rows) // 50, 3, _RAREST)).sum()
        chosen = np.argsort(-rarer, kind="stable")[: np.clip(usable, 1, _QUESTIONS)]
        self.facts[: len(chosen)] = torch.from_numpy(chosen)
        self.flipped[: len(chosen)] = torch.from_numpy(seen[chosen] > len(rows) / 2)
        answers, checks = (self.answers(histories, each) for each in (rows, problem.held_out))
        return Grower(answers, checks, problem.rng, rate), rows

    def keep(self, forest: Forest) -> None:
        self.asked[: len(forest.asked)] = torch.from_numpy(forest.asked)
        self.values[: len(forest.values)] = torch.from_numpy(forest.values)

    def logits(self, histories: Histories, rows: np.ndarray) -> np.ndarray:
        """(rows, 1)."""
        if not (grown := self.values.any(dim=1)).any():
            return np.zeros((len(rows), 1), np.float32)
        forest = Forest(self.asked[grown].cpu().numpy(), self.values[grown].cpu().numpy())
        parts = np.array_split(rows, len(rows) // 5000 + 1)
        return np.concatenate([forest.logits(self.answers(histories, each)) for each in parts])[
            :, None
        ]
