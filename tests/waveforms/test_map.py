"""The autoencoder, the map and the mixture."""

import numpy as np
import pytest
import torch
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import BayesianGaussianMixture
from sklearn.neighbors import NearestNeighbors

import ddl_explore as ddl
from ddl_explore.core.embedding import embed
from ddl_explore.core.neighbours import nearest_neighbours
from ddl_explore.core.training import seeded
from ddl_explore.waveforms import mixture
from ddl_explore.waveforms.autoencoder import Autoencoder, corrupt, squared_error
from ddl_explore.waveforms.settings import AutoencoderSettings, MapSettings, MixtureSettings


def blobs(count, size=2, groups=5, spread=1.0):
    rng = np.random.default_rng(1)
    group = rng.integers(groups, size=count)
    return (rng.normal(0, 15, (groups, size))[group] + rng.normal(0, spread, (count, size))).astype(
        np.float32
    ), group


def test_section_5_noise_goes_on_30_percent_of_values_with_variance_one_tenth():
    with seeded(0):
        added = corrupt(torch.zeros(100_000), AutoencoderSettings())
        masked = corrupt(torch.ones(100_000), AutoencoderSettings(noise="masking"))
    assert (added != 0).float().mean().item() == pytest.approx(0.3, abs=0.01)
    assert added[added != 0].var().item() == pytest.approx(0.1, abs=0.005)
    assert masked.unique().tolist() == [0, 1]
    assert masked.mean().item() == pytest.approx(0.7, abs=0.01)


def test_the_papers_latent_is_216_by_30_and_eq_1_is_half_the_squared_error():
    paper = ddl.RelabelSettings(preset="paper")
    assert Autoencoder(1, paper.samples_per_step, paper.hidden_units).encode(
        torch.zeros(2, 1, 216)
    ).shape == (2, 216, 30)
    assert (
        squared_error(torch.tensor([1.0, 5.0]), torch.tensor([0.0, 2.0])).item() == (1 + 9) / 2 / 2
    )


def test_the_autoencoder_removes_most_of_the_noise(relabelling):
    clean, noisy, rebuilt = relabelling.encoding.examples.swapaxes(0, 1)
    assert np.square(rebuilt - clean).mean() < 0.3 * np.square(noisy - clean).mean()


def test_the_cell_search_finds_nearly_all_true_neighbours():
    points, _ = blobs(12_000, size=8, groups=30, spread=3)
    rows, distances = nearest_neighbours(points, 10, 0)
    exact = NearestNeighbors(n_neighbors=10).fit(points).kneighbors(return_distance=False)
    assert (rows[:, :, None] == exact[:, None, :]).any(axis=2).mean() > 0.99
    np.testing.assert_allclose(
        distances, np.linalg.norm(points[rows] - points[:, None], axis=2), rtol=1e-3
    )


@pytest.mark.parametrize("method", ["tsne", "umap"])
def test_a_map_keeps_groups_apart_and_puts_identical_segments_together(method):
    (codes, group), threads = blobs(300, size=10), torch.get_num_threads()
    points = embed(
        np.concatenate([codes, codes[:1].repeat(3000, axis=0)]), MapSettings(map_method=method)
    ).points
    nearest = (
        NearestNeighbors(n_neighbors=1).fit(points[:300]).kneighbors(return_distance=False)[:, 0]
    )
    assert (group[nearest] == group).all()
    assert (points[300:] == points[0]).all()
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize("distinct", [1, 3, 6, 20])
def test_relabelling_works_on_20_segments_however_many_are_identical(tmp_path, distinct):
    shapes = np.random.default_rng(0).normal(size=(distinct, 64))
    np.savez(
        tmp_path / "rows.npz", x=shapes[np.arange(20) % distinct], y=np.arange(20) % distinct % 2
    )
    result = ddl.relabel(
        ddl.read_recordings(tmp_path / "rows.npz"), None, ddl.RelabelSettings(training_steps=30)
    )
    review = ddl.Review(result)
    table = ddl.relabelled_table(review)
    assert len(table[["x", "y"]].dropna().drop_duplicates()) == distinct
    assert (table["final_label"] == table["original_label"]).all()
    assert table["start_s"].isna().all()
    assert len(review.next())


def test_the_mixtures_updates_have_scikit_learns_fixed_point():
    points = blobs(600, spread=5)[0].astype(float)
    prior = mixture.Prior(0.7, 0.01, np.array([[3.0, 0.5], [0.5, 2.0]]), 2.5)
    reference = BayesianGaussianMixture(
        n_components=8,
        weight_concentration_prior=0.7,
        mean_precision_prior=0.01,
        mean_prior=[0, 0],
        covariance_prior=prior.covariance,
        degrees_of_freedom_prior=2.5,
        reg_covar=0,
        tol=1e-12,
        max_iter=5000,
        random_state=0,
    ).fit(points)
    terms = mixture.terms(points)
    sums = reference.predict_proba(points).T @ terms
    posterior = mixture.update_posterior(sums, prior)
    np.testing.assert_allclose(posterior.means, reference.means_, atol=1e-4)
    np.testing.assert_allclose(posterior.covariances, reference.covariances_, atol=1e-3)
    np.testing.assert_allclose(mixture.expected_sums(terms, posterior), sums, rtol=1e-4, atol=1e-3)


def test_binned_clusters_agree_with_scikit_learns():
    points, _ = blobs(15_000)
    ours = mixture.cluster(points, MixtureSettings(max_clusters=5))
    reference = BayesianGaussianMixture(
        n_components=5, covariance_prior=np.eye(2), mean_precision_prior=1e-3, random_state=0
    )
    assert adjusted_rand_score(ours.clusters, reference.fit_predict(points)) > 0.99
    np.testing.assert_allclose(
        np.sort(ours.means, axis=0), np.sort(reference.means_, axis=0), atol=0.05
    )


def test_the_mixture_leaves_spare_components_unused():
    points, group = blobs(400)
    found = mixture.cluster(points, MixtureSettings(max_clusters=40))
    assert len(found) < 10
    assert adjusted_rand_score(found.clusters, group) > 0.9
