"""Nearest neighbours among codes."""

import numpy as np
import pandas as pd
import torch
from sklearn.cluster import KMeans

_EXACT_BELOW = 10_000
_CELL_SIZE = 300
_CELLS_JOINED = 10


def closest(queries: np.ndarray, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows of, and distances to, the `count` points closest to each query. Exact."""
    # Distances come from a matrix product, which is precise only near the origin.
    centre = queries.mean(axis=0)
    among = torch.from_numpy(points - centre)
    # Filled in place: small results, kept between large temporaries, can pin gigabytes of heap.
    rows = np.empty((len(queries), count), np.int64)
    distances = np.empty(rows.shape, among.numpy().dtype)
    at_once = max(1, 2_000_000 // len(points))
    for first in range(0, len(queries), at_once):
        part = slice(first, first + at_once)
        found = torch.cdist(torch.from_numpy(queries[part] - centre), among).topk(
            count, largest=False
        )
        distances[part], rows[part] = found.values.numpy(), found.indices.numpy()
    return rows, distances


def nearest_neighbours(points: np.ndarray, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows of, and distances to, each point's `count` nearest others.

    A large set is split into k-means cells, and each point is sought only among the points that
    lie near its cell. That finds over 99% of the true neighbours, the same ones on every run.
    """
    rows, distances = (
        np.empty((len(points), count + 1), np.int64),
        np.empty((len(points), count + 1)),
    )
    everyone = np.arange(len(points))
    searches = [(everyone, everyone)] if len(points) < _EXACT_BELOW else _cells(points, seed)
    for members, nearby in searches:
        among = nearby if len(nearby) > count else everyone
        found, distances[members] = closest(points[members], points[among], count + 1)
        rows[members] = among[found]
    others = np.argsort(rows == everyone[:, None], axis=1, kind="stable")[:, :count]
    return np.take_along_axis(rows, others, axis=1), np.take_along_axis(distances, others, axis=1)


def _cells(points: np.ndarray, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each cell's members, and the points that count it among their nearest cells."""
    cells = len(points) // _CELL_SIZE
    sample = np.random.default_rng(seed).choice(len(points), 60 * cells, replace=False)
    means = KMeans(cells, init="random", n_init=1, max_iter=8, random_state=seed)
    near, _ = closest(points, means.fit(points[sample]).cluster_centers_, _CELLS_JOINED)
    members = pd.Series(near[:, 0]).groupby(near[:, 0]).indices
    nearby = pd.Series(near.ravel()).groupby(near.ravel()).indices
    return [(rows, nearby[cell] // _CELLS_JOINED) for cell, rows in members.items()]
