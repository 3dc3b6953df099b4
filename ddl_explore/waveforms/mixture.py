"""A Dirichlet-process Gaussian mixture on the map, by variational Bayes (section 3.3).

The model and its updates are those of Bishop (2006, section 10.2), with stick-breaking weights.
In two dimensions a point enters both steps only through (1, x, y, x², xy, y²), so each step is
one matrix product. On a large map the points in a grid cell share their responsibilities, and
the cell carries the exact sums of those six terms.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import digamma
from sklearn.cluster import KMeans

from ddl_explore.core.progress import SILENT, Progress
from ddl_explore.waveforms.settings import MixtureSettings
from ddl_explore.waveforms.values import Clustering

_MAX_ITERATIONS = 100
_MAX_CELLS = 12_000
_CHUNK_VALUES = 200_000
_XX = np.array([[3, 4], [4, 5]])


@dataclass(frozen=True)
class Prior:
    """The mean's prior is centred on the origin. `covariance` is the inverse Wishart scale."""

    concentration: float
    mean_precision: float
    covariance: np.ndarray
    degrees_of_freedom: float = 2.0


@dataclass(frozen=True)
class Posterior:
    """`coefficients` (6, k) turn a point's terms into unnormalised log responsibilities."""

    means: np.ndarray
    covariances: np.ndarray
    coefficients: np.ndarray


def terms(points: np.ndarray) -> np.ndarray:
    x, y = points.T
    return np.column_stack([np.ones(len(points)), x, y, x * x, x * y, y * y])


def update_posterior(sums: np.ndarray, prior: Prior) -> Posterior:
    """The M-step, from each component's responsibility-weighted sums of terms, (k, 6)."""
    counts = sums[:, 0]
    precision, freedom = prior.mean_precision + counts, prior.degrees_of_freedom + counts
    means = sums[:, 1:3] / precision[:, None]
    outer = means[:, :, None] * means[:, None, :]
    scatter = prior.covariance + sums[:, _XX] - precision[:, None, None] * outer
    covariances = scatter / freedom[:, None, None]

    taken, left = 1 + counts, prior.concentration + counts.sum() - counts.cumsum()
    whole = digamma(taken + left)
    log_weights = digamma(taken) - whole + np.r_[0, np.cumsum(digamma(left) - whole)[:-1]]
    log_det = digamma(freedom / 2) + digamma((freedom - 1) / 2) - np.linalg.slogdet(scatter)[1]
    inverse = np.linalg.inv(covariances)
    linear = np.einsum("kij,kj->ki", inverse, means)
    constant = log_weights + log_det / 2 - 1 / precision - (linear * means).sum(axis=1) / 2
    quadratic = [-inverse[:, 0, 0] / 2, -inverse[:, 0, 1], -inverse[:, 1, 1] / 2]
    return Posterior(means, covariances, np.vstack([constant, *linear.T, *quadratic]))


def _chunks(rows: int, components: int) -> list[slice]:
    """Slices small enough that their responsibilities stay in the processor's cache."""
    size = max(1, _CHUNK_VALUES // components)
    return [slice(start, start + size) for start in range(0, rows, size)]


def expected_sums(cells: np.ndarray, posterior: Posterior) -> np.ndarray:
    """The E-step: share each cell's sums of terms, (cells, 6), among the components."""
    sums = np.zeros((len(posterior.means), 6))
    for rows in _chunks(len(cells), len(sums)):
        logs = (cells[rows] / cells[rows, :1]) @ posterior.coefficients
        highest = logs.max(axis=1)
        # Most shares are far too small to matter, so only the others are worked out.
        matter = np.flatnonzero(logs > highest[:, None] - 30)
        cell, component = np.divmod(matter, len(sums))
        shares = np.exp(logs.ravel()[matter] - highest[cell])
        shares /= np.bincount(cell, shares)[cell]
        sums += sparse.coo_array((shares, (component, cell)), shape=logs.T.shape) @ cells[rows]
    return sums


def _sum_by(groups: np.ndarray, values: np.ndarray, count: int = 0) -> np.ndarray:
    return np.column_stack([np.bincount(groups, column, count) for column in values.T])


def _grid_cells(points: np.ndarray) -> np.ndarray:
    """Each point's cell, on the finest grid that has few enough cells in use."""
    width = np.ptp(points, axis=0).max() / (1e6 if len(points) <= _MAX_CELLS else 1000) or 1.0
    while True:
        column, row = ((points - points.min(axis=0)) / width).astype(np.int64).T
        used, cell = np.unique(column * (row.max() + 1) + row, return_inverse=True)
        if len(used) <= _MAX_CELLS:
            return cell
        width *= max(1.1, math.sqrt(len(used) / _MAX_CELLS))


def cluster(
    points: np.ndarray, settings: MixtureSettings | None = None, *, progress: Progress = SILENT
) -> Clustering:
    """Fit the mixture to (n, 2) points, and give each point its most responsible component."""
    settings = settings or MixtureSettings()
    centre = points.mean(axis=0, dtype=np.float64)
    centred = points - centre
    point_terms = terms(centred)
    cells = _sum_by(_grid_cells(centred), point_terms)
    components = min(settings.max_clusters or math.isqrt(len(points)), len(cells))
    # The usual prior, the whole map's covariance, would merge most components. This one has the
    # size of a component's share of the map.
    spread = centred.var(axis=0).mean() or 1.0
    prior = Prior(settings.concentration, 1e-3, np.eye(2) * spread / (3 * components))

    start = KMeans(components, n_init=1, max_iter=10, random_state=settings.seed)
    groups = start.fit_predict(cells[:, 1:3] / cells[:, :1], sample_weight=cells[:, 0])
    sums = _sum_by(groups, cells, components)
    for iteration in range(_MAX_ITERATIONS):
        # Stick-breaking expects the large components first.
        sums = sums[np.argsort(-sums[:, 0], kind="stable")]
        previous, sums = sums, expected_sums(cells, update_posterior(sums, prior))
        progress(iteration / _MAX_ITERATIONS)
        if np.abs(sums[:, 0] - previous[:, 0]).sum() < 1e-3 * len(points):
            break

    posterior = update_posterior(sums, prior)
    best = np.concatenate(
        [
            (point_terms[rows] @ posterior.coefficients).argmax(axis=1)
            for rows in _chunks(len(points), components)
        ]
    )
    sizes = np.bincount(best, minlength=components)
    order = np.argsort(-sizes, kind="stable")
    used = order[: np.count_nonzero(sizes)]
    clusters = np.argsort(order)[best].astype(np.int32)
    return Clustering(clusters, posterior.means[used] + centre, posterior.covariances[used])
