"""What unlabelled histories teach about prediction: which codes foretell the same things."""

import numpy as np
from scipy import linalg

from ddl_explore.core.ranges import expand_ranges
from ddl_explore.ehr.models.base import Problem
from ddl_explore.ehr.models.linear import history_features

_MOST_STEPS = 30_000
_INPUTS, _OUTPUTS, _DIRECTIONS = 900, 200, 30
_RIDGE = 200.0
# How much the log odds of an outcome are expected to vary along these directions, in all.
_VARIANCE = 0.2


def forecast_directions(problem: Problem) -> np.ndarray | None:
    """Weights on `history_features`, (features, directions), that forecast a next visit's codes.

    They are fitted, by ridge regression, on the earlier visits inside the training histories, so
    they use no outcome and nothing after a prediction time. Each is scaled by how well its code
    can be forecast. An outcome is then learned mostly as a mixture of these few directions.
    """
    histories, rows = problem.histories, problem.one_each(10**6)
    lengths, source = expand_ranges(np.ones(len(rows), int), histories.lengths[rows] - 1)
    chosen = problem.rng.permutation(len(source))[:_MOST_STEPS]
    if len(chosen) < 100:
        return None
    rows, lengths, steps = rows[source[chosen]], lengths[chosen], np.arange(len(chosen))
    before = history_features(histories.shortened(rows, lengths), steps)
    after = histories.shortened(rows, lengths + 1).counts(steps, latest=True)[:, : histories.codes]
    common = np.argsort(-(before > 0).sum(axis=0), kind="stable")[:_INPUTS]
    inputs = before[:, common].astype(float)
    outputs = after[:, np.argsort(-after.sum(axis=0), kind="stable")[:_OUTPUTS]].astype(float)
    mean = inputs.mean(axis=0)
    gram = (inputs.T @ inputs).toarray() - len(steps) * np.outer(mean, mean)
    cross = (inputs.T @ outputs).toarray() - len(steps) * np.outer(mean, outputs.mean(axis=0))
    weights = linalg.solve(gram + _RIDGE * np.eye(len(gram)), cross, assume_a="pos")
    explained = (weights * (gram @ weights)).sum(axis=0) / len(steps)
    best = np.argsort(-explained, kind="stable")[:_DIRECTIONS]
    if explained.max() < 1e-9:
        return None
    directions = np.zeros((before.shape[1], len(best)), np.float32)
    directions[common] = weights[:, best] * np.sqrt(
        _VARIANCE * explained[best].clip(0) / (explained[best] ** 2).sum()
    )
    return directions
