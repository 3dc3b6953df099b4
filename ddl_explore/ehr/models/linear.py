"""Penalised logistic regression: a baseline, DDL's direct path, and the head of other models."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from ddl_explore.core.convex import minimise
from ddl_explore.core.progress import Progress
from ddl_explore.core.splits import fold_groups
from ddl_explore.ehr.histories import Histories
from ddl_explore.ehr.models.base import Learned, Predictor, Problem, Shape, outcome_loss
from ddl_explore.ehr.settings import TrainSettings
from ddl_explore.ehr.targets import Targets, probabilities

Matrix: TypeAlias = sparse.csr_array | np.ndarray
# The prior variance of a weight: scikit-learn's C.
VARIANCES = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0)
VIEWS = 3
_FEW_TO_CHOOSE = 30
_FOLDS = 5
_MARGIN = 0.5
_TOLERANCE = 2e-5
_CELLS_AT_ONCE = 500_000


def history_features(histories: Histories, rows: np.ndarray) -> sparse.csr_array:
    """For each token: whether the latest visit has it; its log count so far; its rate per visit."""
    parts = []
    for batch in histories.chunks(rows):
        counts, per_visit = batch.counts(histories.tokens), (1 / batch.lengths).astype(np.float32)
        views = [
            batch.counts(histories.tokens, latest=True),
            counts.log1p(),
            sparse.diags_array(per_visit).tocsr() @ counts,
        ]
        parts.append(sparse.hstack(views, format="csr"))
    return sparse.vstack(parts, format="csr")


class Regression:
    """Minimises Eq. 6 + ‖W‖² / 2C + ‖A‖² / 2, for the weights W + `directions` A, by L-BFGS.

    Each solve starts from the last, so a path of values of C costs little more than one.
    """

    def __init__(
        self, inputs: Matrix, targets: Targets, directions: np.ndarray | None = None
    ) -> None:
        count, width = inputs.shape
        self._kind = targets.kind
        self._directions = (
            torch.zeros(width, 0) if directions is None else torch.from_numpy(directions)
        )
        at_once = max(4096, _CELLS_AT_ONCE // len(targets.names))
        pieces = [slice(first, first + at_once) for first in range(0, count, at_once)]
        self._pieces = [(inputs[piece], torch.from_numpy(targets.dense(piece))) for piece in pieces]
        start = targets.base_logits(np.arange(count))
        self._mean = torch.from_numpy(np.asarray(inputs.mean(axis=0), np.float32))
        # Rows: W, then A, then the logits at the mean input.
        self._values = torch.zeros(width + self._directions.shape[1] + 1, len(start))
        self._values[-1] = torch.from_numpy(start)
        rate = probabilities(targets.kind, start[None])[0]
        spreads = [
            (inputs * inputs).sum(axis=0) - count * self._mean.numpy() ** 2,
            count * (inputs @ self._directions.numpy()).var(axis=0),
            [count],
        ]
        self._curvature = torch.from_numpy(
            np.outer(np.concatenate(spreads).clip(0), rate * (1 - rate))
        ).float()

    def _weights(self, values: Tensor) -> tuple[Tensor, Tensor]:
        width = len(self._directions)
        weight = torch.addmm(values[:width], self._directions, values[width:-1])
        return weight, values[-1] - self._mean @ weight

    def _loss_and_gradient(self, values: Tensor) -> tuple[float, Tensor]:
        weight, bias = self._weights(values)
        loss, by_weight, by_bias = 0.0, torch.zeros_like(weight), torch.zeros_like(bias)
        for inputs, truth in self._pieces:
            logits = torch.from_numpy(inputs @ weight.numpy()).add_(bias)
            loss += float(outcome_loss(self._kind, logits, truth))
            chance = logits.softmax(1) if self._kind == "classes" else logits.sigmoid_()
            error = chance.sub_(truth).nan_to_num_()
            by_weight += torch.from_numpy(inputs.T @ error.numpy())
            by_bias += error.sum(0)
        by_weight.addr_(self._mean, by_bias, alpha=-1)
        return loss, torch.cat([by_weight, self._directions.T @ by_weight, by_bias[None]])

    def solve(
        self, variance: float, tolerance: float = _TOLERANCE
    ) -> tuple[np.ndarray, np.ndarray]:
        """The weights, (inputs, outputs), and the bias."""
        penalty = torch.ones(len(self._values), 1)
        penalty[: len(self._directions)], penalty[-1] = 1 / variance, 0
        # In units of each weight's own curvature, a few steps are enough.
        unit = (self._curvature + penalty).rsqrt()

        def evaluate(scaled: Tensor) -> tuple[float, Tensor]:
            loss, gradient = self._loss_and_gradient(values := scaled * unit)
            pull = penalty * values
            return loss + 0.5 * float(pull.flatten() @ values.flatten()), (gradient + pull) * unit

        size = self._curvature[-1].sum().item()
        self._values = minimise(evaluate, self._values / unit, tolerance * size) * unit
        weight, bias = self._weights(self._values)
        return weight.numpy(), bias.numpy()


@dataclass(frozen=True)
class _Fold:
    regression: Regression
    rows: np.ndarray
    inputs: Matrix


class LinearHead(nn.Module):
    """A `Regression`'s result, saved with the model that owns it."""

    weight: Tensor
    bias: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.zeros(inputs, outputs))
        self.register_buffer("bias", torch.zeros(outputs))

    def logits(self, inputs: Matrix) -> np.ndarray:
        return inputs @ self.weight.cpu().numpy() + self.bias.cpu().numpy()

    def learn(
        self,
        inputs_of: Callable[[np.ndarray], Matrix],
        problem: Problem,
        progress: Progress,
        directions: np.ndarray | None = None,
    ) -> np.ndarray:
        """Choose the penalty on validation, and give the logits of `problem.held_out`.

        Where validation has too few events to choose by, it joins the training examples in a
        cross-validation.
        """
        targets, held_out, rows = problem.targets, problem.held_out, problem.labelled
        scarce = targets.events(held_out) < _FEW_TO_CHOOSE
        rows = np.union1d(rows, held_out) if scarce else rows
        inputs = inputs_of(rows)
        whole = Regression(inputs, targets.take(rows), directions)
        if scarce:
            _, first, patient = np.unique(
                problem.histories.patient[rows], return_index=True, return_inverse=True
            )
            fold = fold_groups(
                targets.take(rows[first]).strata(), _FOLDS, int(problem.rng.integers(2**31))
            )[patient]
            folds = [
                _Fold(
                    Regression(inputs[fold != each], targets.take(rows[fold != each]), directions),
                    rows[fold == each],
                    inputs[fold == each],
                )
                for each in np.unique(fold)
            ]
        else:
            folds = [_Fold(whole, held_out, inputs_of(held_out))]
        scored = np.concatenate([each.rows for each in folds])
        truth, lowest = torch.from_numpy(targets.dense(scored)), np.inf
        # With few labels the directions are the safer guess. Only clear evidence overrules them.
        margin = _MARGIN if scarce and directions is not None else 0.0
        # With many outputs, the last steps are slow and change no prediction.
        tolerance = _TOLERANCE * min(len(targets.names), 100)
        for variance in progress.over(VARIANCES):
            fits = [each.regression.solve(variance, tolerance) for each in folds]
            logits = np.concatenate(
                [
                    each.inputs @ weight + bias
                    for each, (weight, bias) in zip(folds, fits, strict=True)
                ]
            )
            if (
                loss := float(outcome_loss(targets.kind, torch.from_numpy(logits), truth))
            ) >= lowest - margin:
                break
            lowest, chosen, best_fit, best_logits = loss, variance, fits[0], logits
        weight, bias = whole.solve(chosen, tolerance) if scarce else best_fit
        self.weight.copy_(torch.from_numpy(weight))
        self.bias.copy_(torch.from_numpy(bias))
        order = np.argsort(scored)
        return best_logits[order[np.isin(scored[order], held_out)]]


class Logistic(Predictor):
    def __init__(self, shape: Shape, settings: TrainSettings) -> None:
        super().__init__(shape, settings)
        self.head = LinearHead(VIEWS * shape.tokens, shape.outputs)

    def learn(self, problem: Problem, progress: Progress) -> Learned:
        return Learned(
            self.head.learn(
                lambda rows: history_features(problem.histories, rows), problem, progress
            )
        )

    def logits(self, histories: Histories, rows: np.ndarray) -> np.ndarray:
        return self.head.logits(history_features(histories, rows))
