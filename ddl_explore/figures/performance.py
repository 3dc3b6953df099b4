"""Discrimination, calibration and net benefit. A curve holds a summary, not each score."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ddl_explore.core.metrics import binomial_interval
from ddl_explore.ehr.results import Study
from ddl_explore.ehr.settings import TITLES
from ddl_explore.figures.style import BELOW, GREY, PALETTE, axis, figure, line

_POINTS = 120


def model_colour(model: str) -> str:
    order = ["ddl", "logistic", "boosting", *TITLES]
    return PALETTE[list(dict.fromkeys(order)).index(model)]


def scores_for(study: Study, outcome: str | None = None) -> pd.DataFrame:
    """One row per tested example, for one output, with its `weight` in the population."""
    scores = study.test_scores
    if "outcome" in scores:
        scores = scores[scores["outcome"] == (outcome or study.model.outputs[0])]
    if "repeat" in scores:
        scores = scores[scores["repeat"] == 1]
    return scores.assign(weight=scores.get("weight", 1.0)).dropna(subset="label")


def called_positive(
    scores: pd.DataFrame, model: str, thresholds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The shares of the population that are true and false positives at each threshold."""
    ranked = scores.sort_values(model, ascending=False)
    called = np.searchsorted(-ranked[model].to_numpy(), -thresholds, "right")
    weight = ranked["weight"] / ranked["weight"].sum()
    true, false = (
        np.r_[0, (weight * (ranked["label"] == answer)).cumsum()][called] for answer in (1, 0)
    )
    return true, false


def _curves(
    scores: pd.DataFrame,
    points: Callable[[np.ndarray, np.ndarray], Any],
    thresholds: np.ndarray | None = None,
) -> list[dict[str, Any]]:
    traces = []
    for place, model in enumerate(name for name in scores if name in TITLES):
        cuts = (
            np.quantile(scores[model], 1 - np.linspace(0.02, 1, _POINTS) ** 2)
            if thresholds is None
            else thresholds
        )
        x, y = points(*called_positive(scores, model, cuts))
        traces.append(
            line(
                np.round(x, 4).tolist(),
                np.round(y, 4).tolist(),
                model_colour(model),
                TITLES[model],
                1.5 if place else 2.5,
            )
        )
    return traces


def _framed(
    traces: list[dict[str, Any]], xaxis: dict[str, Any], yaxis: dict[str, Any]
) -> go.Figure:
    return figure(traces, height=420, xaxis=xaxis, yaxis=yaxis, legend=BELOW)


def _guide(x: list[float], y: list[float], name: str = "") -> dict[str, Any]:
    return line(x, y, GREY, name, 1, dash="dot", hoverinfo="skip")


def roc_curves(scores: pd.DataFrame) -> go.Figure:
    traces = _curves(
        scores, lambda true, false: (np.r_[0, false / false[-1]], np.r_[0, true / true[-1]])
    )
    return _framed(
        [_guide([0, 1], [0, 1]), *traces],
        axis("1 − specificity", range=[0, 1]),
        axis("Sensitivity", range=[0, 1.01]),
    )


def precision_recall(scores: pd.DataFrame) -> go.Figure:
    share = float(np.average(scores["label"], weights=scores["weight"]))
    traces = _curves(scores, lambda true, false: (true / true[-1], true / (true + false)))
    return _framed(
        [_guide([0, 1], [share, share]), *traces],
        axis("Recall (sensitivity)", range=[0, 1]),
        axis("Precision (positive predictive value)", range=[0, 1.01]),
    )


def decision_curves(scores: pd.DataFrame) -> go.Figure:
    """Vickers and Elkin's net benefit of acting on everyone whose risk reaches a threshold."""
    share = float(np.average(scores["label"], weights=scores["weight"]))
    cuts = np.linspace(0.005, min(0.95, 3 * share + 0.05), 60)
    odds = cuts / (1 - cuts)
    everyone = line(
        cuts.tolist(), (share - (1 - share) * odds).tolist(), GREY, "Treat all", 1.5, dash="dash"
    )
    traces = _curves(scores, lambda true, false: (cuts, true - false * odds), cuts)
    return _framed(
        [*traces, everyone, _guide([0, cuts[-1]], [0, 0], "Treat none")],
        axis("Risk at which one would act", tickformat=".0%"),
        axis("Net benefit (true positives per patient)", range=[-0.15 * share, 1.05 * share]),
    )


def calibration_table(scores: pd.DataFrame, model: str) -> pd.DataFrame:
    """Predicted and observed risk, in up to ten groups of equal size."""
    groups = pd.qcut(
        scores[model].rank(method="first"), int(np.clip(len(scores) // 20, 2, 10)), labels=False
    )
    cases, controls = (scores["weight"][scores["label"] == answer].iloc[0] for answer in (1, 0))
    rows = []
    for _, own in scores.groupby(groups):
        seen = np.array(
            list(binomial_interval(int(own["label"].sum()), len(own)).model_dump().values())
        )
        observed = seen * cases / (seen * cases + (1 - seen) * controls)
        rows.append((len(own), np.average(own[model], weights=own["weight"]), *observed))
    return pd.DataFrame(rows, columns=["examples", "predicted", "observed", "low", "high"])


def calibration(scores: pd.DataFrame) -> go.Figure:
    model = next(name for name in scores if name in TITLES)
    before, after = (calibration_table(scores, name) for name in ("before_recalibration", model))
    whiskers = {
        "array": (after["high"] - after["observed"]).tolist(),
        "arrayminus": (after["observed"] - after["low"]).tolist(),
        "thickness": 1,
    }
    top = min(
        1.0, 1.1 * max(after["high"].max(), after["predicted"].max(), before["predicted"].max())
    )
    traces = [
        _guide([0, 1], [0, 1]),
        line(
            before["predicted"].tolist(),
            before["observed"].tolist(),
            GREY,
            "Before recalibration",
            1.5,
            mode="lines+markers",
        ),
        line(
            after["predicted"].tolist(),
            after["observed"].tolist(),
            model_colour(model),
            f"{TITLES[model]}, with 95% intervals",
            mode="lines+markers",
            error_y=whiskers,
        ),
    ]
    percent = {"range": [0, top], "tickformat": ".0%", "hoverformat": ".1%"}
    return _framed(traces, axis("Predicted risk", **percent), axis("Observed risk", **percent))


CURVES = {
    "ROC": roc_curves,
    "Precision and recall": precision_recall,
    "Calibration": calibration,
    "Decision curve": decision_curves,
}
