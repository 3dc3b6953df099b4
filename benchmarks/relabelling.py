"""Repairing labels on MIT-BIH beside the paper's rule and cleanlab, and a simulated review."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neural_network import MLPClassifier

import ddl_explore as ddl
from benchmarks.common import (
    MITDB,
    SEEDS,
    SEVERITY,
    error_and_recall,
    report,
    true_beats,
    worst_per_strip,
)
from ddl_explore.core.neighbours import nearest_neighbours
from ddl_explore.core.settings import Settings
from ddl_explore.reports.relabelled import final_labels
from ddl_explore.waveforms.noisy_labels import one_hot
from ddl_explore.waveforms.suggestions import cluster_mode
from ddl_explore.waveforms.synthetic import with_noise
from ddl_explore.waveforms.values import Clustering, Embedding, Encoding, Segments


class SameMap:
    """Keeps the stages that no label informs, so that each case need not redo them."""

    def __init__(self) -> None:
        self._kept: dict[type, Any] = {}

    def __call__(
        self, kind: type, settings: Settings, after: Any, compute: Callable[[], Any]
    ) -> Any:
        if kind not in self._kept or kind not in (Segments, Encoding, Embedding, Clustering):
            self._kept[kind] = compute()
        return self._kept[kind]


def cleanlab_labels(features: np.ndarray, given: np.ndarray, seed: int) -> list[np.ndarray]:
    """cleanlab's repairs from 30 neighbours, and from a cross-validated neural network."""
    votes = one_hot(given, given.max() + 1)[nearest_neighbours(features, 30, seed)[0]].mean(axis=1)
    network = MLPClassifier(
        (96, 96), batch_size=512, learning_rate_init=0.003, max_iter=8, random_state=seed
    )
    with warnings.catch_warnings(action="ignore"):
        folds = KFold(3, shuffle=True, random_state=seed)
        learned = cross_val_predict(network, features, given, cv=folds, method="predict_proba")
    return [
        np.where(find_label_issues(given, chances, n_jobs=1), chances.argmax(axis=1), given)
        for chances in (votes, learned)
    ]


def score_repair(result: ddl.Relabelling, seed: int) -> dict[str, float]:
    """Scored on the beats that the cardiologists put in the five classes."""
    review, given = ddl.Review(result), result.given.labels.astype(int)
    truth, names = result.segments.index["symbol"], np.array([*result.given.names, ""])
    scored = truth.isin(SEVERITY).to_numpy()

    def score(labels: Any) -> tuple[float, float]:
        return error_and_recall(np.asarray(labels)[scored], truth[scored])

    mode = cluster_mode(given, result.clustering.clusters, len(names) - 1).argmax(axis=1)
    error, recall = score(final_labels(review))
    scores = {"given": score(names[given])[0], "mode": score(names[mode])[0]}
    if (given >= 0).all():
        # The peer gets whichever of its classifiers turns out better.
        scores["cleanlab"] = min(
            score(names[each])[0] for each in cleanlab_labels(review.features, given, seed)
        )
    return scores | {"DDL Explore": error, "lowest recall": recall}


def score_review(result: ddl.Relabelling, seed: int) -> list[dict[str, Any]]:
    """The simulated reviewer gives each screen the true label of its centre segment."""
    review, truth, rows = ddl.Review(result), result.segments.index["symbol"], []
    for answers in range(1, 201):
        screen = review.next()
        assert screen
        review.label(screen, truth[screen.centre])
        if answers % 100 == 0:
            means = KMeans(answers, n_init=1, random_state=seed).fit(review.features)
            medoids = pairwise_distances_argmin(means.cluster_centers_, review.features)
            error, recall = error_and_recall(final_labels(review), truth)
            rows.append(
                {
                    "case": f"{answers} answers",
                    "k-means medoids": error_and_recall(truth[medoids[means.labels_]], truth)[0],
                    "DDL Explore": error,
                    "lowest recall": recall,
                    "covered": review.labels().covered.mean(),
                }
            )
    return rows


def main() -> None:
    recordings = ddl.read_recordings(MITDB)
    beats, repairs, reviews = true_beats(recordings), [], []
    for seed in SEEDS:
        cases: dict[str, tuple[pd.DataFrame, tuple[str, ...]]] = {
            f"{share:.0%} replaced": (
                beats.assign(label=with_noise(beats["label"], share, seed)),
                (),
            )
            for share in (0, 0.2, 0.4)
        }
        for length in (12, 36, *((100, 10_000) if seed == SEEDS[0] else ())):
            cases[f"Worst of {length}"] = worst_per_strip(beats, length), SEVERITY
        keep = SameMap()
        for case, (labels, severity) in cases.items():
            settings = ddl.RelabelSettings(symbols=SEVERITY, severity=severity, seed=seed)
            repairs.append(
                {
                    "case": case,
                    **score_repair(ddl.relabel(recordings, labels, settings, keep=keep), seed),
                }
            )
        settings = ddl.RelabelSettings(symbols=SEVERITY, labels_from="none", seed=seed)
        reviews += score_review(ddl.relabel(recordings, None, settings, keep=keep), seed)
        keep = SameMap()
        for case in ("20% replaced", "Worst of 12") if seed == SEEDS[0] else ():
            labels, severity = cases[case]
            settings = ddl.RelabelSettings(beats="detect", severity=severity, seed=seed)
            result = ddl.relabel(recordings, labels, settings, keep=keep)
            repairs.append(
                {"case": f"{case}, detected beats of all types", **score_repair(result, seed)}
            )
    report("Beats with the wrong label, in percent", repairs)
    report("After a simulated review from no labels, in percent", reviews)


if __name__ == "__main__":
    main()
