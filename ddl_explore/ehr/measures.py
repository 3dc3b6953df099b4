"""How each kind of outcome is scored."""

import numpy as np

from ddl_explore.core.metrics import Measure, auroc, mean_of
from ddl_explore.ehr.targets import TargetKind, Targets, probabilities

TOP_K = (10, 30, 50)


def scores_of(targets: Targets, rows: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """Probabilities or, for the next visit's codes, each example's top-k recalls (Eq. 11)."""
    if targets.kind != "codes":
        return probabilities(targets.kind, logits.astype(float))
    truth = targets.dense(rows)
    hits = np.take_along_axis(
        truth, np.argsort(-logits, axis=1, kind="stable")[:, : max(TOP_K)], axis=1
    )
    return np.column_stack([hits[:, :k].sum(axis=1) / truth.sum(axis=1) for k in TOP_K]).astype(
        float
    )


def measure_names(kind: TargetKind) -> list[str]:
    """The first is the one that models are compared by."""
    if kind == "codes":
        return [f"Top-{k} recall" for k in TOP_K]
    return ["AUROC" if kind == "binary" else "Mean AUROC"]


def measures(
    targets: Targets, rows: np.ndarray, scores: np.ndarray, folds: np.ndarray | None = None
) -> list[Measure]:
    """One for each of `measure_names`. Several classes or labels get the mean of their AUROCs."""
    if targets.kind == "codes":
        return [mean_of(column) for column in scores.T]
    each = [
        auroc(truth, column, folds)
        for truth, column in zip(targets.dense(rows).T, scores.T, strict=True)
    ]
    return (
        each if len(each) == 1 else [lambda weights: float(np.mean([one(weights) for one in each]))]
    )


def measured(targets: Targets, rows: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    values = [measure(np.ones(len(rows))) for measure in measures(targets, rows, scores)]
    return dict(zip(measure_names(targets.kind), values, strict=True))
