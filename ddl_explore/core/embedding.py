"""Codes of segments or of patients, laid out in two dimensions."""

import logging
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch

from ddl_explore.core.device import limited_threads
from ddl_explore.core.maps import Embedding, MapSettings
from ddl_explore.core.neighbours import nearest_neighbours
from ddl_explore.core.progress import SILENT, Progress

_KEPT_NEIGHBOURS = 10
_LARGE = 10_000


def embed(
    codes: np.ndarray, settings: MapSettings | None = None, *, progress: Progress = SILENT
) -> Embedding:
    """Lay out (n, d) codes on a map. Identical codes share one point."""
    settings = settings or MapSettings()
    # On a small map, threads spend longer waiting for each other than working.
    threads = torch.get_num_threads() if len(codes) > _LARGE else 1
    # Rounding joins rows that differ only by the order in which a batch was summed.
    rounded = np.round(codes / (np.abs(codes).max() or 1), 5).astype(np.float32) + 0.0
    as_bytes = np.ascontiguousarray(rounded).view(f"V{rounded[0].nbytes}")[:, 0]
    _, firsts, copy_of = np.unique(as_bytes, return_index=True, return_inverse=True)
    # Back in the order of time, neighbours lie close in memory, which speeds every later step.
    order = np.argsort(firsts)
    firsts, copy_of = firsts[order], np.argsort(order)[copy_of]
    distinct = rounded[firsts]
    if len(distinct) < 5:
        points = np.column_stack([np.arange(len(distinct)) * 10.0, np.zeros(len(distinct))])
        return Embedding(points[copy_of].astype(np.float32), firsts[copy_of][:, None], threads)
    count = min(_reach(distinct) * settings.perplexity, len(distinct) - 1)
    rows, distances = nearest_neighbours(distinct, count, settings.seed)
    lay_out = _tsne if settings.map_method == "tsne" else _umap
    points = lay_out(distinct, rows, distances, settings, threads, progress.part(0.2, 1))
    neighbours = firsts[rows[:, :_KEPT_NEIGHBOURS]].astype(np.int32)
    return Embedding(np.array(points, np.float32)[copy_of], neighbours[copy_of], threads)


def _reach(codes: np.ndarray) -> int:
    """Neighbours per unit of perplexity. On a large map the usual 3 is slower, and no better."""
    return 2 if len(codes) > _LARGE else 3


def _gradient(
    points: np.ndarray, joint: Any, dof: float, fft_params: dict[str, Any], n_jobs: int, **_: Any
) -> tuple[float, np.ndarray]:
    """openTSNE's two forces at once, since its repulsion leaves all threads but one idle."""
    from openTSNE import _tsne as forces

    attraction, repulsion = np.zeros((2, *points.shape))
    graph = (joint.indices, joint.indptr, joint.data)
    with ThreadPoolExecutor(1) as pool:
        attracted = pool.submit(
            forces.estimate_positive_gradient_nn,
            *(*graph, points, points, attraction, dof),
            num_threads=max(1, n_jobs - 1),
        )
        forces.estimate_negative_gradient_fft_2d(points, repulsion, **fft_params, dof=dof)
        attracted.result()
    return 0.0, attraction + repulsion


def _tsne(
    codes: np.ndarray,
    rows: np.ndarray,
    distances: np.ndarray,
    settings: MapSettings,
    threads: int,
    progress: Progress,
) -> np.ndarray:
    from openTSNE import TSNE, affinity, initialization

    logging.getLogger("openTSNE").setLevel(logging.ERROR)
    early = min(250, settings.iterations // 5)
    every = 10 if len(codes) > _LARGE else 25
    done = iter(range(every, 2 * settings.iterations, every))

    def report(*_: object) -> None:
        progress(next(done) / settings.iterations)

    perplexity = min(settings.perplexity, rows.shape[1] / _reach(codes))
    joint = affinity.joint_probabilities_nn(
        rows, distances.astype(np.float64), [perplexity], n_jobs=threads
    )
    affinities = affinity.PrecomputedAffinities(joint, normalize=False)
    tsne = TSNE(
        early_exaggeration_iter=early,
        n_iter=settings.iterations - early,
        negative_gradient_method=_gradient if len(codes) > _LARGE else "bh",
        ints_in_interval=2,
        n_jobs=threads,
        random_state=settings.seed,
        callbacks=report,
        callbacks_every_iters=every,
    )
    start = initialization.pca(codes.astype(np.float64), random_state=settings.seed)
    return tsne.fit(affinities=affinities, initialization=start)


def _umap(
    codes: np.ndarray,
    rows: np.ndarray,
    distances: np.ndarray,
    settings: MapSettings,
    threads: int,
    progress: Progress,
) -> np.ndarray:
    # UMAP counts each point as its own first neighbour.
    kept = min(settings.perplexity, rows.shape[1])
    with_self = np.column_stack([np.arange(len(codes)), rows[:, :kept]]).astype(np.int32)
    with_zero = np.pad(distances[:, :kept], ((0, 0), (1, 0))).astype(np.float32)
    # Numba changes OpenMP's number of threads, and with it the last digits of all later work.
    with warnings.catch_warnings(action="ignore", category=UserWarning), limited_threads():
        from umap import UMAP

        return UMAP(
            n_neighbors=kept + 1,
            n_epochs=settings.iterations,
            precomputed_knn=(with_self, with_zero),
            init="pca",
            random_state=settings.seed,
            compatibility_layout=False,
        ).fit_transform(codes)
