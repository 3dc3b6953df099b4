"""All of MIT-BIH from disk to suggestions, beside the same method built from stock parts."""

import resource
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from openTSNE import TSNE
from scipy.spatial import KDTree
from sklearn.mixture import BayesianGaussianMixture

import ddl_explore as ddl
from benchmarks.common import MITDB, SEVERITY, report, timed
from ddl_explore.core.embedding import embed
from ddl_explore.core.neighbours import closest
from ddl_explore.waveforms.autoencoder import encode_segments
from ddl_explore.waveforms.description import for_map
from ddl_explore.waveforms.mixture import cluster
from ddl_explore.waveforms.segmenting import cut_segments
from ddl_explore.waveforms.settings import AutoencoderSettings, MixtureSettings, SegmentSettings


def neighbours_kept(codes: np.ndarray, points: np.ndarray) -> float:
    """The share of each tenth beat's ten nearest neighbours that are so on the map too."""
    before, after = (
        closest(codes[::10], codes, 11)[0][:, 1:],
        KDTree(points).query(points[::10], 11)[1][:, 1:],
    )
    return float((before[:, :, None] == after[:, None, :]).any(axis=2).mean())


def stock_mixture_of(points: np.ndarray) -> tuple[np.ndarray, float]:
    """scikit-learn's clusters after 4 iterations, and its time for 100, from that of 1 and 4."""

    def fitted(iterations: int) -> tuple[np.ndarray, float]:
        mixture = BayesianGaussianMixture(
            n_components=1000, weight_concentration_prior=1, max_iter=iterations, random_state=0
        )
        with warnings.catch_warnings(action="ignore"):
            return timed(lambda: mixture.fit_predict(points.astype(float)))

    (_, one), (clusters, four) = fitted(1), fitted(4)
    return clusters, one + 99 * (four - one) / 3


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [
            "relabel",
            str(MITDB),
            "--symbols",
            ",".join(SEVERITY),
            "--out",
            str(Path(folder, "out.csv")),
        ]
        _, whole = timed(
            lambda: subprocess.run([sys.executable, "-m", "ddl_explore", *command], check=True)
        )
    gigabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6

    segments = cut_segments(ddl.read_recordings(MITDB), SegmentSettings(symbols=SEVERITY))
    encoding, autoencoder = timed(lambda: encode_segments(segments))
    codes = for_map(encoding.codes, segments)
    embedding, tsne = timed(lambda: embed(codes))
    clustering, mixture = timed(
        lambda: cluster(embedding.points, MixtureSettings(max_clusters=1000))
    )

    one_epoch = AutoencoderSettings(
        hidden_units=15, samples_per_step=1, training_steps=len(segments) // 64
    )
    _, stock_autoencoder = timed(lambda: encode_segments(segments, one_epoch))
    stock_map, stock_tsne = timed(
        lambda: TSNE(perplexity=50, n_jobs=embedding.threads, random_state=0).fit(codes)
    )
    stock_clusters, stock_mixture = stock_mixture_of(embedding.points)
    pairs = {
        "Autoencoder": (stock_autoencoder, autoencoder),
        "Map": (stock_tsne, tsne),
        "Mixture of 1,000": (stock_mixture, mixture),
        "The whole command": (stock_autoencoder + stock_tsne + stock_mixture, whole),
    }
    rows = [
        {"case": case, "stock": stock, "ours": ours, "times faster": stock / ours}
        for case, (stock, ours) in pairs.items()
    ]
    report("Seconds", rows)
    kept = [neighbours_kept(codes, np.array(points)) for points in (stock_map, embedding.points)]
    purity = [
        pd.crosstab(clusters, segments.index["symbol"]).max(axis=1).sum() / len(segments)
        for clusters in (stock_clusters, clustering.clusters)
    ]
    print(
        f"Peak memory {gigabytes:.2f} GB. Neighbours kept: stock {kept[0]:.3f}, ours "
        f"{kept[1]:.3f}. Purity: stock {purity[0]:.4f}, ours {purity[1]:.4f}."
    )


if __name__ == "__main__":
    main()
