"""The model against the paper's equations, each worked out another way."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import Lasso
from sklearn.metrics import log_loss

import ddl_explore as ddl
from ddl_explore.core.training import seeded
from ddl_explore.ehr.histories import Histories
from ddl_explore.ehr.models.base import Shape
from ddl_explore.ehr.models.ddl import DDL, DECODER_GAIN, reconstruction_loss
from ddl_explore.ehr.models.recurrent import RETAIN
from ddl_explore.ehr.models.steps import Step
from ddl_explore.ehr.models.visits import Visits
from ddl_explore.ehr.sparse_coding import proximal_descent, sparse_code

SETTINGS = ddl.TrainSettings(
    atoms=5,
    hidden_units=12,
    lambda1=0.05,
    lambda2=0.02,
    eta_d=2,
    eta_r=3,
    eta_c=5,
    direct_path=False,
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


def step(visits, labels):
    return Step(visits, torch.tensor(labels).double()[:, None], 1.0, None)


@pytest.fixture
def network():
    visits, _ = ddl.synthetic_visits(9)
    histories = Histories.of(ddl.read_examples(visits, design=ddl.Design(features=("none",))))
    batch = histories.batch(np.arange(9))
    with seeded(0):
        model = DDL(Shape(histories.tokens, histories.codes, 1, "binary"), SETTINGS).double().eval()
        torch.nn.init.normal_(model.predictor.weight)
    multi_hot = np.zeros((batch.lengths.sum(), histories.codes))
    multi_hot[batch.visit, batch.token] = 1
    return (
        model,
        Visits.of(batch, histories.codes, torch.device("cpu")),
        np.split(multi_hot, batch.lengths.cumsum()[:-1]),
    )


@torch.no_grad()
def test_eq_1_packing_equals_reading_each_patients_multi_hot_visits(network):
    model, visits, patients = network
    assert len({len(patient) for patient in patients}) > 2
    alone = [
        model.encoder.lstm(torch.tensor(each) @ model.encoder.vectors.tokens.weight)[0][-1]
        for each in patients
    ]
    torch.testing.assert_close(model.encoder(visits), torch.stack(alone))


@torch.no_grad()
def test_eq_2_to_8_match_numpy(network):
    model, visits, patients = network
    labels = np.array([1.0, 0, 0, 1])
    g, d = model.embed(model.encoder(visits)).numpy(), model.dictionary.numpy()
    r = lasso(g, d, SETTINGS.lambda1)
    projection = np.mean(0.5 * ((g - r @ d.T) ** 2).sum(1) + 0.05 * r.sum(1)) + 0.02 * (d**2).sum()
    q = 1 / (
        1
        + np.exp(
            -(DECODER_GAIN * r @ d.T @ model.decoder.weight.numpy().T + model.decoder.bias.numpy())
        )
    )
    rates = np.stack([patient.mean(axis=0) for patient in patients])
    reconstruction = -(rates * np.log(q) + (1 - rates) * np.log(1 - q)).sum(1).mean()
    odds = model.predict(torch.tensor(r[:4]))[:, 0]
    prediction = log_loss(labels, torch.stack([0 * odds, odds], dim=1).softmax(1).numpy())

    found = {name: loss.item() for name, loss in model.losses(step(visits, labels)).items()}
    unsupervised = 2 * projection + 3 * reconstruction
    expected = {
        "projection": projection,
        "reconstruction": reconstruction,
        "prediction": prediction,
    }
    assert found == pytest.approx(expected | {"training": unsupervised + 5 * prediction}, rel=1e-5)
    assert model.losses(step(visits, []))["training"].item() == pytest.approx(
        unsupervised, rel=1e-5
    )


def test_the_outcome_reaches_the_encoder_and_dictionary_through_the_sparse_code(network):
    model, visits, _ = network

    def loss():
        return model.losses(step(visits, [1, 0, 0, 1]))["prediction"]

    loss().backward()
    for parameter in (model.directions, model.scale_logits, model.encoder.vectors.tokens.weight):
        before = loss().item()
        parameter.data += 1e-6 * parameter.grad / parameter.grad.norm()
        assert (loss().item() - before) / 1e-6 == pytest.approx(
            parameter.grad.norm().item(), rel=5e-3
        )


@torch.no_grad()
def test_retain_equals_both_attentions_worked_out_patient_by_patient(network):
    other, visits, patients = network
    model = RETAIN(other.shape, SETTINGS).double().eval()

    def alone(multi_hot):
        vectors = torch.tensor(multi_hot).flip(0) @ model.vectors.tokens.weight
        alpha = model.alpha(model.alpha_reader(vectors)[0]).softmax(0)
        beta = model.beta(model.beta_reader(vectors)[0]).tanh()
        return model.output((alpha * beta * vectors).sum(0))

    torch.testing.assert_close(model(visits), torch.stack([alone(each) for each in patients]))


def test_eq_4s_gradient_matches_finite_differences(network):
    model, visits, _ = network
    logits = torch.randn(
        len(visits),
        model.shape.codes,
        dtype=torch.float64,
        generator=torch.Generator().manual_seed(0),
    )
    assert torch.autograd.gradcheck(
        lambda each: reconstruction_loss(each, visits), logits.requires_grad_(), fast_mode=True
    )
