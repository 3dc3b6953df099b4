from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import ddl_explore as ddl
from ddl_explore.ehr.study import split_examples
from ddl_explore.ehr.synthetic import PHENOTYPES

QUICK = {
    "atoms": 4,
    "hidden_units": 16,
    "pretrain_epochs": 1,
    "epochs": 2,
    "batch_size": 32,
    "device": "cpu",
}


def test_planted_phenotypes_come_back_as_prototypes(study):
    by_lift = study.prototypes.sort_values("lift", ascending=False).groupby("prototype").head(8)
    found = {frozenset(codes) for _, codes in by_lift.groupby("prototype")["code"]}
    assert found == {frozenset(codes.split()) for _, codes in PHENOTYPES.values()}


def test_decoded_probabilities_match_what_the_patients_have(study):
    top = study.top_codes()
    assert (top["probability"] - top["observed"]).abs().mean() < 0.05
    assert study.groups["patients"].is_monotonic_decreasing


def test_lift_is_over_the_cohorts_rate_per_visit(study):
    visits, _ = ddl.synthetic_visits(1500, 900)
    has_code = (visits["code"] == "428").groupby([visits["patient_id"], visits["visit_id"]]).any()
    rows = study.prototypes[study.prototypes["code"] == "428"]
    np.testing.assert_allclose(
        rows["probability"] / rows["lift"], has_code.groupby("patient_id").mean().mean()
    )


def test_the_reported_auroc_is_that_of_the_saved_models_scores(study, examples, tmp_path):
    ddl.save_study(study, tmp_path / "out")
    scores = ddl.predict(ddl.load_study(tmp_path / "out").model, examples.cohort).table
    tested = study.test_scores.merge(scores, on="patient_id")
    np.testing.assert_allclose(tested["probability"], tested["ddl"], atol=1e-5)
    assert study.evaluation.ddl.value == pytest.approx(
        roc_auc_score(tested["label"], tested["ddl"])
    )
    assert study.evaluation.ddl.low > 0.6


def test_no_patient_is_on_both_sides_of_the_split(examples):
    several = ddl.next_visit_outcome(examples.cohort, "428")
    parts = pd.Series(split_examples(several, 0)).groupby(several.patient)
    assert parts.size().max() > 1 == parts.nunique().max()
    assert parts.first().value_counts(normalize=True).sort_index().tolist() == pytest.approx(
        [0.7, 0.1, 0.2], abs=0.01
    )


@pytest.fixture(scope="module")
def small():
    return ddl.read_examples(*ddl.synthetic_visits(200, 120))


def fitted(examples, **changes):
    return ddl.train(examples, ddl.TrainSettings(**QUICK | changes))


@pytest.fixture(scope="module")
def baseline(small):
    return fitted(small)


def test_the_same_seed_gives_the_same_study(small, baseline):
    pd.testing.assert_frame_equal(fitted(small).prototypes, baseline.prototypes, check_exact=True)


CHANGES = {
    **{
        "atoms": 5,
        "lambda1": 0.2,
        "lambda2": 0.1,
        "eta_d": 1,
        "eta_r": 3,
        "eta_c": 3,
        "hidden_units": 24,
    },
    **{"dropout": 0, "pretrain_epochs": 0, "epochs": 1, "batch_size": 16, "learning_rate": 0.01},
    **{"max_visits": 2, "use_unlabelled": False, "seed": 1},
}


@pytest.mark.parametrize("name", CHANGES)
def test_each_setting_changes_the_fit(small, baseline, name):
    changed = fitted(small, **{name: CHANGES[name]})
    assert np.abs(changed.test_scores["ddl"] - baseline.test_scores["ddl"]).max() > 1e-4


def test_patience_decides_when_training_stops(small):
    assert set(ddl.TrainSettings.model_fields) == {*CHANGES, "patience", "device"}
    lengths = [len(fitted(small, epochs=60, patience=patience).history) for patience in (1, 3)]
    assert lengths[0] + 2 <= lengths[1] < 60


def test_more_sparsity_means_fewer_active_prototypes_and_more_penalty_shorter_atoms(
    small, baseline
):
    assert fitted(small, lambda1=0.02).median_active > fitted(small, lambda1=0.6).median_active
    scales = [
        each.model.weights["scale_logits"].mean() for each in (fitted(small, lambda2=0.1), baseline)
    ]
    assert scales[0] < scales[1]


def test_nothing_after_the_prediction_time_changes_a_score():
    visits, labels = ddl.synthetic_visits(200, 200)
    labels = labels.assign(prediction_time="2020-09-01")
    later = visits["time"] >= "2020-09-01"
    leaked = visits.assign(
        code=visits["code"].mask(
            later,
            "NEW" + visits["patient_id"].map(labels.set_index("patient_id")["label"].astype(str)),
        )
    )
    first, second = (fitted(ddl.read_examples(table, labels)) for table in (visits, leaked))
    pd.testing.assert_frame_equal(first.test_scores, second.test_scores, check_exact=True)
    assert not second.prototypes["code"].str.startswith("NEW").any()


def test_shuffled_labels_are_reported_as_nothing_learned(examples):
    shuffled = replace(examples, label=np.random.default_rng(0).permutation(examples.label))
    assert "nothing was learned" in fitted(shuffled).evaluation.verdict()


def test_an_outcome_that_lies_in_the_order_of_visits_is_learned():
    rng = np.random.default_rng(0)
    label = rng.integers(2, size=800)
    rows = [
        (patient, time, code)
        for patient, first in enumerate(label)
        for time, marker in enumerate("AB" if first else "BA")
        for code in (marker, f"other{rng.integers(20)}")
    ] + [(patient, 2, "last") for patient in range(800)]
    visits = pd.DataFrame(rows, columns=["patient_id", "time", "code"])
    scores = ddl.train(
        ddl.read_examples(visits, pd.DataFrame({"patient_id": range(800), "label": label}))
    ).evaluation
    assert scores.ddl.value > 0.95
    assert scores.logistic.value < 0.65


def test_one_patient_scores_as_in_a_batch_and_unscorable_rows_are_counted(study, examples):
    visits, _ = ddl.synthetic_visits(1500, 900)
    own = pd.concat(
        [visits[visits["patient_id"] == "P00002"], visits.tail(1).assign(code="unknown")]
    )
    at = pd.DataFrame(
        {
            "patient_id": ["nobody", "P00002", "P00002"],
            "prediction_time": ["2030-01-01", "2030-01-01", "1999-01-01"],
        }
    )
    alone = ddl.predict(study.model, ddl.read_cohort(own), at)
    together = ddl.predict(study.model, examples.cohort).table.set_index("patient_id")[
        "probability"
    ]
    np.testing.assert_allclose(
        alone.table["probability"], [np.nan, together["P00002"], np.nan], atol=1e-5
    )
    assert len(alone.notes) == 3


def test_without_an_outcome_there_are_prototypes_but_no_scores(small):
    study = fitted(small.cohort)
    assert (study.evaluation, study.prototypes["prototype"].nunique()) == (None, 4)
    with pytest.raises(ddl.InputError, match="without an outcome"):
        ddl.predict(study.model, small.cohort)


def test_a_one_class_outcome_is_refused(small):
    with pytest.raises(ddl.InputError, match="yes in 0 examples"):
        fitted(replace(small, label=small.label * 0))
