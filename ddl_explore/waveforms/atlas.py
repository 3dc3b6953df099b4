"""A coarse picture of the data, small enough to re-plan the review after every decision."""

import warnings

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from ddl_explore.core.settings import Seeded
from ddl_explore.waveforms.values import Atlas, Clustering, Suggestions

_CELLS = 1800
_MOST_PARTS = 2000
_LINKS = 15
_UNSURE_BELOW = 0.9


def build_atlas(
    features: np.ndarray, clustering: Clustering, suggestions: Suggestions, settings: Seeded
) -> Atlas:
    """Divide the clusters into tight cells, and measure the distances between cells."""
    # Segments are compared only with others that have the same suggestion, about as surely.
    kind = 2 * suggestions.labels.astype(np.int64) + (suggestions.confidence < _UNSURE_BELOW)
    cells = _cells(features, _parts(clustering.clusters, kind), settings.seed)
    centres = pd.DataFrame(features).groupby(cells).mean().to_numpy()
    off_centre = pd.Series(np.linalg.norm(features - centres[cells], axis=1))
    middles = off_centre.groupby(cells).idxmin().to_numpy()
    distances = _path_distances(centres)
    distances[kind[middles, None] != kind[middles]] = np.inf
    return Atlas(cells.astype(np.int32), middles, distances)


def _parts(clusters: np.ndarray, kind: np.ndarray) -> list[np.ndarray]:
    """The rows of each cluster and kind. If they are too many, the smallest pool by kind."""
    part = pd.Series(kind).groupby([clusters, kind]).ngroup().to_numpy()
    small = np.argsort(np.argsort(-np.bincount(part), kind="stable"))[part] >= _MOST_PARTS
    return list(pd.Series(kind).groupby([np.where(small, -1, clusters), kind]).indices.values())


def _cells(features: np.ndarray, parts: list[np.ndarray], seed: int) -> np.ndarray:
    """k-means within each part. Large and varied parts get more cells."""
    need = np.array([np.sqrt(len(rows) * features[rows].var(axis=0).sum()) for rows in parts])
    shares = need / (need.sum() or 1) * min(_CELLS, len(features) / 8)
    cells, used = np.zeros(len(features), np.int64), 0
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        for rows, share in zip(parts, shares, strict=True):
            count = max(1, min(int(share), len(rows)))
            means = KMeans(count, n_init=1, max_iter=10, random_state=seed)
            cells[rows] = used + (means.fit_predict(features[rows]) if count > 1 else 0)
            used += count
    return pd.factorize(cells)[0]


def _path_distances(centres: np.ndarray) -> np.ndarray:
    """Distances by many short hops, so that a gradual change counts for less than a jump.

    They are in units of the median distance.
    """
    squared = cdist(centres, centres, "sqeuclidean")
    links = min(_LINKS + 1, len(centres))
    near = np.argpartition(squared, links - 1, axis=1)[:, :links]
    lengths = np.take_along_axis(squared, near, axis=1).ravel() + 1e-12
    graph = sparse.csr_array(
        (lengths, near.ravel(), np.arange(0, near.size + 1, links)), squared.shape
    )
    distances = np.sqrt(np.minimum(shortest_path(graph.maximum(graph.T), method="D"), squared))
    return (distances / (np.median(distances) or 1)).astype(np.float32)
