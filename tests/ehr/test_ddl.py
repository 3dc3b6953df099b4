"""The model against the paper's equations, each worked out another way."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import Lasso
from sklearn.metrics import log_loss

import ddl_explore as ddl
from ddl_explore.core.training import seeded
from ddl_explore.ehr.examples import Histories
from ddl_explore.ehr.models.ddl import DDL
from ddl_explore.ehr.models.encoder import Visits
from ddl_explore.ehr.sparse_coding import proximal_descent, sparse_code

SETTINGS = ddl.TrainSettings(
    atoms=5, hidden_units=12, lambda1=0.05, lambda2=0.02, eta_d=2, eta_r=3, eta_c=5
)


def problem(size, atoms):
    rng = np.random.default_rng(0)
    embedding, dictionary = rng.normal(size=(12, size)), rng.normal(size=(size, atoms))
    return embedding / np.linalg.norm(embedding, axis=1)[:, None], dictionary / np.linalg.norm(
        dictionary, axis=0
    )


def lasso(embedding, dictionary, lambda1):
    # scikit-learn divides the squared error by the number of rows.
    solver = Lasso(
        lambda1 / len(dictionary), fit_intercept=False, positive=True, tol=1e-12, max_iter=10**5
    )
    return solver.fit(dictionary, embedding.T).coef_


@pytest.mark.parametrize(("size", "atoms"), [(16, 6), (8, 20)])
@pytest.mark.parametrize("lambda1", [0.05, 0.35])
def test_eq_9_and_algorithm_2_match_scikit_learns_lasso(size, atoms, lambda1):
    embedding, dictionary = problem(size, atoms)
    expected = lasso(embedding, dictionary, lambda1)
    assert 0 < np.count_nonzero(expected) < expected.size
    g, d = torch.tensor(embedding), torch.tensor(dictionary)
    np.testing.assert_allclose(
        proximal_descent(d.T @ d, g @ d - lambda1, 3000), expected, atol=1e-5
    )
    np.testing.assert_allclose(sparse_code(g.float(), d.float(), lambda1, 300), expected, atol=1e-4)


def test_the_gradient_through_the_sparse_code_matches_finite_differences():
    inputs = [torch.tensor(each, requires_grad=True) for each in problem(10, 4)]
    assert torch.autograd.gradcheck(
        lambda g, d: sparse_code(g, d, 0.1, 300), inputs, rtol=2e-3, atol=5e-4
    )


@pytest.fixture
def network(examples):
    histories = Histories(examples, 100)
    batch = histories.batch(np.arange(9))
    with seeded(0):
        model = DDL(histories.codes, SETTINGS).double().eval()
        torch.nn.init.normal_(model.predictor.weight)
    multi_hot = np.zeros((batch.lengths.sum(), histories.codes))
    multi_hot[batch.visit, batch.code] = 1
    return (
        model,
        Visits.from_batch(batch, torch.device("cpu")),
        np.split(multi_hot, batch.lengths.cumsum()[:-1]),
    )


@torch.no_grad()
def test_eq_1_packing_equals_reading_each_patients_multi_hot_visits(network):
    model, visits, patients = network
    assert len({len(patient) for patient in patients}) > 2
    alone = [
        model.encoder.lstm(torch.tensor(each) @ model.encoder.codes.weight)[0][-1]
        for each in patients
    ]
    torch.testing.assert_close(model.encoder(visits), torch.stack(alone))


@torch.no_grad()
def test_eq_2_to_8_match_numpy(network):
    model, visits, patients = network
    labels = np.array([1.0, 0, 0, 1])
    g, d = model.embed(visits).numpy(), model.dictionary.numpy()
    r = lasso(g, d, SETTINGS.lambda1)
    projection = np.mean(0.5 * ((g - r @ d.T) ** 2).sum(1) + 0.05 * r.sum(1)) + 0.02 * (d**2).sum()
    q = 1 / (1 + np.exp(-(r @ d.T @ model.decoder.weight.numpy().T + model.decoder.bias.numpy())))
    rates = np.stack([patient.mean(axis=0) for patient in patients])
    reconstruction = -(rates * np.log(q) + (1 - rates) * np.log(1 - q)).sum(1).mean()
    odds = model.predict(torch.tensor(r[:4]))
    prediction = log_loss(labels, torch.stack([0 * odds, odds], dim=1).softmax(1).numpy())

    found = {name: loss.item() for name, loss in model.losses(visits, torch.tensor(labels)).items()}
    unsupervised = 2 * projection + 3 * reconstruction
    expected = {
        "projection": projection,
        "reconstruction": reconstruction,
        "prediction": prediction,
    }
    assert found == pytest.approx(expected | {"training": unsupervised + 5 * prediction}, rel=1e-5)
    assert model.losses(visits, torch.tensor([]))["training"].item() == pytest.approx(
        unsupervised, rel=1e-5
    )


def test_the_outcome_reaches_the_encoder_and_dictionary_through_the_sparse_code(network):
    model, visits, _ = network

    def loss():
        return model.losses(visits, torch.tensor([1.0, 0, 0, 1]).double())["prediction"]

    loss().backward()
    for parameter in (model.directions, model.scale_logits, model.encoder.codes.weight):
        step = 1e-6 * parameter.grad / parameter.grad.norm()
        before = loss().item()
        parameter.data += step
        assert (loss().item() - before) / 1e-6 == pytest.approx(
            parameter.grad.norm().item(), rel=5e-3
        )


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="Needs a CUDA device.")
def test_a_study_trained_on_a_gpu_matches_the_cpus_and_scores_on_it(examples, study):
    trained = ddl.train(examples, ddl.TrainSettings(atoms=8, device="cuda"))
    assert trained.evaluation.ddl.value == pytest.approx(study.evaluation.logistic.value, abs=0.05)
    scores = ddl.predict(trained.model, examples.cohort).table.merge(
        trained.test_scores, on="patient_id"
    )
    np.testing.assert_allclose(scores["probability"], scores["ddl"], atol=5e-3)
