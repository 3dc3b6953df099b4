"""One contract for every model, and the linear solver against scikit-learn."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from torch.utils._python_dispatch import TorchDispatchMode

import ddl_explore as ddl
from ddl_explore.ehr.fitting import Trial, fit, results_of
from ddl_explore.ehr.measures import measured, scores_of
from ddl_explore.ehr.models.catalogue import MODELS
from ddl_explore.ehr.models.linear import Regression
from ddl_explore.ehr.models.steps import plan_batches, step_stream
from ddl_explore.ehr.settings import SavedModel
from ddl_explore.ehr.splitting import split_examples
from ddl_explore.ehr.targets import Targets, probabilities

QUICK = ddl.TrainSettings(
    atoms=8,
    hidden_units=24,
    batch_size=64,
    epochs=4,
    learning_rate=0.01,
    baselines=("none",),
    check_stability=False,
)
NETWORKS = ("ddl", "ddl-no-decoder", "lstm", "retain", "daps")


@pytest.fixture(scope="module")
def cohort():
    return ddl.read_cohort(ddl.synthetic_visits(600)[0])


@pytest.fixture(scope="module")
def outcomes(cohort):
    """Each kind of outcome, all readable from the codes."""
    visits = ddl.synthetic_visits(600)[0]
    has = pd.crosstab(visits["patient_id"], visits["code"]) > 0
    heart, lung = has[["428", "425", "427"]].any(axis=1), has[["491", "496", "486"]].any(axis=1)
    table = pd.DataFrame(
        {
            "label": heart | lung,
            "heart": heart,
            "lung": lung.mask(has["401"]),
            "which": np.select([heart, lung], ["h", "l"], "n"),
        }
    )
    designs = {
        "binary": ddl.Design(),
        "labels": ddl.Design(outcome_columns=("heart", "lung")),
        "classes": ddl.Design(outcome_columns=("which",), label_type="classes"),
    }
    found = {
        kind: ddl.make_examples(cohort, design, table.reset_index().head(500))
        for kind, design in designs.items()
    }
    return found | {"codes": ddl.make_examples(cohort, ddl.Design(task="next-codes"))}


def trial_of(examples, model, **changes):
    return Trial(model, QUICK.but(**changes), *vars(split_examples(examples, 0)).values())


@pytest.mark.parametrize("kind", ["binary", "classes", "labels", "codes"])
@pytest.mark.parametrize("model", MODELS)
def test_every_model_learns_every_kind_of_outcome_and_scores_one_as_in_a_batch(
    outcomes, model, kind
):
    examples = outcomes[kind]
    trial = trial_of(examples, model, learning_rate=0.03)
    fitted = fit(examples, trial)
    score = next(
        iter(
            measured(
                examples.targets, trial.scored, results_of(examples, trial, fitted)["scores"]
            ).values()
        )
    )
    # The ten commonest codes hold a fifth of the next visit's.
    assert score > (0.3 if kind == "codes" else 0.75)
    together, alone = (
        fitted.predictor.logits(fitted.problem.histories, rows)
        for rows in (trial.scored, trial.scored[5:6])
    )
    np.testing.assert_allclose(alone[0], together[5], atol=1e-3)


@pytest.mark.parametrize("model", MODELS)
def test_no_model_is_touched_by_the_test_patients(outcomes, model):
    examples = outcomes["binary"]
    trial = trial_of(examples, model, epochs=1, pretrain_epochs=1)
    label = examples.targets.dense()[:, 0]
    label[trial.scored] = 1 - label[trial.scored]
    flipped = replace(examples, targets=Targets.binary(label))
    first, second = (
        results_of(each, trial, fit(each, trial))["scores"] for each in (examples, flipped)
    )
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("model", get_args(SavedModel))
def test_a_saved_model_gives_its_reported_scores(outcomes, cohort, model, tmp_path):
    study = ddl.train(outcomes["binary"], QUICK.but(model=model, epochs=1, pretrain_epochs=1))
    ddl.save_study(study, tmp_path)
    scores = ddl.predict(ddl.load_study(tmp_path).model, cohort).table.merge(
        study.test_scores, on="patient_id"
    )
    assert len(scores) == 100
    np.testing.assert_allclose(scores["probability"], scores[model], atol=1e-4)
    assert (tmp_path / "prototypes.csv").exists() == (model in ("ddl", "dictlearn", "nmf"))


@pytest.mark.parametrize("classes", [2, 3])
def test_the_regression_matches_scikit_learn(classes):
    rng = np.random.default_rng(0)
    inputs = sparse.random_array((400, 12), density=0.3, rng=rng, dtype=np.float32).tocsr()
    label = (inputs @ rng.normal(size=(12, classes)) + rng.gumbel(size=(400, classes))).argmax(
        axis=1
    )
    targets = (
        Targets.binary(label)
        if classes == 2
        else Targets.from_dense("classes", tuple("abc"), np.eye(3)[label])
    )
    weight, bias = Regression(inputs, targets).solve(0.5, 1e-9)
    expected = (
        LogisticRegression(C=0.5, tol=1e-9).fit(inputs.astype(float), label).predict_proba(inputs)
    )
    np.testing.assert_allclose(
        probabilities(targets.kind, inputs @ weight + bias), expected[:, classes == 2 :], atol=2e-3
    )


def test_eq_11_counts_every_true_code():
    truth = np.zeros((1, 60))
    truth[0, [0, 9, 10, 55]] = 1
    targets = Targets.from_dense("codes", tuple(map(str, range(60))), truth)
    assert scores_of(targets, np.array([0]), -np.arange(60.0)[None]).tolist() == [[0.5, 0.75, 0.75]]


def test_one_very_long_history_gets_a_batch_of_its_own():
    lengths = np.r_[np.tile([1, 2, 3], 100), 5000]
    batches = plan_batches(np.arange(301), lengths, 64, np.random.default_rng(0))
    assert batches[-1].tolist() == [300]
    assert sorted(np.concatenate(batches)) == list(range(301))


class Operations(TorchDispatchMode):
    """Records each operation with the devices of its arrays."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        leaves = torch.utils._pytree.tree_leaves((arguments, options))
        self.seen.append(
            (
                str(operation),
                {each.device.type for each in leaves if torch.is_tensor(each) and each.ndim},
            )
        )
        return operation(*arguments, **options or {})


@pytest.mark.parametrize("model", NETWORKS)
def test_a_step_mixes_no_devices_and_reads_nothing_back(outcomes, model):
    """The meta device stands in for a GPU: it holds no values, so reading one back would raise."""
    examples = outcomes["labels"]
    fitted = fit(examples, trial_of(examples, model, epochs=1, pretrain_epochs=0))
    network, problem = fitted.predictor.to("meta").train(), fitted.problem
    unlabelled = problem.unlabelled[: 10 * model.startswith("ddl")]
    step = next(
        step_stream(
            network,
            problem,
            problem.labelled,
            unlabelled,
            np.zeros((len(examples), 8), np.float32),
        )
    )
    with Operations() as recorded:
        network.losses(step)["training"].backward()
    assert len(recorded.seen) > 20
    # A packed sequence keeps its batch sizes on the host, and reads the first of them there.
    assert {name for name, devices in recorded.seen if "cpu" in devices} <= {"aten.select.int"}


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="Needs a CUDA device.")
@pytest.mark.parametrize("model", NETWORKS)
def test_a_gpu_learns_as_the_cpu_does_and_its_model_opens_on_a_cpu(outcomes, cohort, model):
    on_cpu, on_gpu = (
        ddl.train(outcomes["binary"], QUICK.but(model=model, epochs=20, device=device))
        for device in ("cpu", "cuda")
    )
    assert on_gpu.evaluation.score().value == pytest.approx(
        on_cpu.evaluation.score().value, abs=0.06
    )
    scores = ddl.predict(on_gpu.model, cohort).table.merge(on_gpu.test_scores, on="patient_id")
    np.testing.assert_allclose(scores["probability"], scores[model], atol=5e-3)


@pytest.fixture(scope="module")
def combined():
    """An outcome that needs two features together, and that neither tells alone."""
    rng, count = np.random.default_rng(0), 5000
    visits = pd.DataFrame(
        {"patient_id": range(count), "time": 1, "code": rng.choice([*"xyz"], count)}
    )
    visits["dose"], visits["ward"] = rng.normal(size=count), rng.choice([*"ab"], count)
    visits["rare drug"] = np.where(np.arange(count) < 50, "Yes", "No")
    label = (visits["dose"] > 0) ^ (visits["ward"] == "a") ^ (rng.random(count) < 0.1)
    labels = pd.DataFrame({"patient_id": range(count), "label": label})
    cohort = ddl.read_cohort(visits)
    return cohort, ddl.make_examples(cohort, ddl.Design(features=("all",)), labels)


def test_trees_learn_a_combination_of_features_and_are_saved_and_explained(combined, tmp_path):
    cohort, examples = combined
    slow = QUICK.but(atoms=2, lambda1=0, epochs=1, learning_rate=1e-4, baselines=("logistic",))
    ddl.save_study(ddl.train(examples, slow), tmp_path)
    study = ddl.load_study(tmp_path)
    assert study.evaluation.score("logistic").value < 0.56 and study.evaluation.score().value > 0.85
    assert "gradient-boosted trees" in ddl.study_report(study)
    scores = ddl.predict(study.model, cohort).table.merge(study.test_scores, on="patient_id")
    np.testing.assert_allclose(scores["probability"], scores["ddl"], atol=1e-4)
    terms = (
        ddl.Explainer(study.model).explain(examples.cohort, scores["patient_id"][0]).contributions
    )
    assert "Values that nearly every visit has" in set(terms["term"])
    assert "rare drug=No" not in set(terms["term"])
    assert expit(terms["log_odds"].sum()) == pytest.approx(scores["probability"][0], abs=1e-4)


def test_no_trees_are_kept_for_an_outcome_that_is_noise(combined):
    _, examples = combined
    noise = replace(examples, targets=Targets.binary(np.random.default_rng(1).random(5000) < 0.5))
    model = fit(noise, trial_of(noise, "ddl", atoms=2, epochs=1, pretrain_epochs=0)).predictor
    assert not model.trees.values.any()
