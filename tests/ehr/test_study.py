from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from scipy.stats import binomtest
from sklearn.metrics import brier_score_loss, roc_auc_score

import ddl_explore as ddl
from ddl_explore.ehr.fitting import Trial, fit, results_of
from ddl_explore.ehr.prototypes import replication
from ddl_explore.ehr.settings import PRESETS, READS
from ddl_explore.ehr.splitting import cross_validation, split_examples
from ddl_explore.ehr.synthetic import PHENOTYPES, visit_order_cohort
from ddl_explore.ehr.targets import Targets
from ddl_explore.figures.performance import called_positive, scores_for

QUICK = ddl.TrainSettings(
    atoms=4,
    hidden_units=16,
    pretrain_epochs=1,
    epochs=2,
    batch_size=32,
    device="cpu",
    baselines=("none",),
    check_stability=False,
)


def test_planted_phenotypes_come_back_as_stable_prototypes(study):
    by_lift = study.prototypes.sort_values("lift", ascending=False).groupby("prototype").head(8)
    found = {frozenset(codes) for _, codes in by_lift.groupby("prototype")["code"]}
    assert found == {frozenset(codes.split()) for _, codes in PHENOTYPES.values()}
    assert study.groups["stability"].min() > 0.95 and set(study.groups["warning"]) == {""}
    assert study.groups["gap"].max() < 0.06 and study.groups["patients"].is_monotonic_decreasing


def test_too_many_prototypes_are_marked(examples):
    groups = ddl.train(examples, QUICK.but(atoms=20, hidden_units=32, check_stability=True)).groups
    assert (groups["warning"] != "").sum() >= 8 and (groups["warning"] == "dead").any()
    halved = ddl.train(
        examples, QUICK.but(model="dictlearn", atoms=24, check_stability=True)
    ).groups
    assert (
        halved["warning"].str.contains("unstable").tolist()
        == ((halved["stability"] < 0.8) & (halved["patients"] > 0)).tolist()
    )
    assert halved["warning"].str.contains("unstable").any()
    assert halved["warning"].str.contains("duplicate of").any()


def test_a_prototype_that_one_half_lacks_does_not_replicate():
    whole = np.eye(4)[:3]
    assert replication(whole, whole[::-1], np.eye(4)[[1, 0, 3]]).tolist() == [1, 1, 0]


def test_lift_is_over_the_cohorts_rate_per_visit(study):
    visits, _ = ddl.synthetic_visits(1500, 900)
    has_code = (visits["code"] == "428").groupby([visits["patient_id"], visits["visit_id"]]).any()
    rows = study.prototypes[study.prototypes["code"] == "428"]
    np.testing.assert_allclose(
        rows["probability"] / rows["lift"], has_code.groupby("patient_id").mean().mean(), rtol=1e-5
    )


def test_outcome_rates_are_those_of_the_held_out_patients(study):
    tested = study.patients.merge(study.test_scores, on="patient_id")
    assert set(tested["part"]) == {"test"}
    for row in study.outcomes.itertuples():
        own = tested.loc[tested["prototype"] == row.prototype, "label"]
        exact = binomtest(int(own.sum()), len(own)).proportion_ci()
        assert (row.rate, row.low, row.high) == pytest.approx((own.mean(), *exact))
    riskiest = study.outcomes.set_index("prototype")["odds_ratio"].idxmax()
    assert study.top_codes(1).set_index("prototype").at[riskiest, "code"] in (
        "428",
        "425",
        "585",
        "403",
    )
    assert (study.typical_patients(riskiest)["prototype"] == riskiest).all()


def test_the_figures_are_those_of_the_test_scores(study):
    scores, found = study.test_scores, study.evaluation.scores
    for model in ("ddl", "logistic", "prototypes"):
        assert found[model]["AUROC"].value == pytest.approx(
            roc_auc_score(scores["label"], scores[model])
        )
        assert found[model]["Brier score"].value == pytest.approx(
            brier_score_loss(scores["label"], scores[model])
        )
    assert study.evaluation.score().low > 0.6
    true, false = called_positive(scores_for(study), "ddl", np.array([0.3]))
    assert [*true, *false] == pytest.approx(
        [((scores["ddl"] >= 0.3) & (scores["label"] == answer)).mean() for answer in (1, 0)]
    )
    women = scores.merge(study.patients).query("sex == 'Female'")
    assert (
        study.subgroups.set_index("Group")
        .at["Female", "AUROC"]
        .startswith(f"{roc_auc_score(women['label'], women['ddl']):.3f}")
    )


def test_contributions_sum_to_the_logit_and_each_visits_risk_is_its_own_score(study, examples):
    visits = ddl.synthetic_visits(1500, 900)[0].query("patient_id == 'P00002'")
    found = ddl.Explainer(study.model).explain(examples.cohort, "P00002")
    at = pd.DataFrame(
        {"patient_id": "P00002", "prediction_time": [*visits["time"].unique()[1:], "2030-01-01"]}
    )
    alone = ddl.predict(study.model, ddl.read_like(study.model, visits), at).table["probability"]
    np.testing.assert_allclose(found.visits["risk"], alone, atol=1e-5)
    assert found.contributions["log_odds"].sum() == pytest.approx(logit(alone.iloc[-1]), abs=1e-4)
    assert set(found.contributions["kind"]) == {"start", "prototypes", "sequence", "tokens"}


def test_the_mixer_at_a_typical_weight_gives_that_prototype(study):
    explainer, weights = ddl.Explainer(study.model), np.zeros(8)
    _, (none,) = explainer.mix(weights)
    weights[2] = study.groups["typical_weight"][2]
    codes, (risk,) = explainer.mix(weights)
    both = codes.merge(study.prototypes.query("prototype == 3"), on="code")
    np.testing.assert_allclose(both["probability_x"], both["probability_y"], atol=0.04)
    assert np.exp(logit(risk) - logit(none)) == pytest.approx(
        study.outcomes["odds_ratio"][2], rel=1e-4
    )


def test_no_patient_is_on_two_sides_of_any_split():
    several = ddl.read_examples(
        ddl.synthetic_visits(1500)[0], design=ddl.Design(task="next-visit", codes=("428",))
    )
    folds = cross_validation(several, 0)
    for split in (split_examples(several, 0), *folds):
        training, validation, test = (set(several.patient[rows]) for rows in vars(split).values())
        assert not (training & validation or training & test or validation & test)
        assert len(training) / len(several.latest()) == pytest.approx(0.7, abs=0.01)
    assert (
        sorted(np.concatenate([fold.test for fold in folds[:5]]))
        == np.flatnonzero(several.labelled).tolist()
    )


@pytest.fixture(scope="module")
def small():
    return ddl.read_examples(*ddl.synthetic_visits(400, 300))


def scores_with(examples, **changes):
    trial = Trial("ddl", QUICK.but(**changes), *vars(split_examples(examples, 0)).values())
    fitted = fit(examples, trial)
    return results_of(examples, replace(trial, profiles=True), fitted) | {"fit": fitted}


@pytest.fixture(scope="module")
def baseline(small):
    return scores_with(small)


CHANGES = {
    **{
        "atoms": 5,
        "lambda1": 0.3,
        "lambda2": 0.1,
        "eta_d": 20,
        "eta_r": 0.5,
        "eta_c": 3,
        "eta_a": 0,
    },
    **{"hidden_units": 24, "dropout": 0, "pretrain_epochs": 0, "epochs": 1, "batch_size": 16},
    **{
        "learning_rate": 0.02,
        "max_visits": 2,
        "use_unlabelled": False,
        "seed": 1,
        "direct_path": False,
    },
}


@pytest.mark.parametrize("name", CHANGES)
def test_each_setting_changes_the_fit(small, baseline, name):
    assert (
        np.abs(scores_with(small, **{name: CHANGES[name]})["scores"] - baseline["scores"]).max()
        > 1e-5
    )


def test_patience_decides_when_training_stops(small):
    assert READS["ddl"] <= {*CHANGES, "patience", "device"}
    lengths = [
        len(scores_with(small, epochs=60, patience=patience)["fit"].history) for patience in (1, 15)
    ]
    assert lengths[0] + 2 <= lengths[1] < 60


def test_more_sparsity_means_fewer_active_prototypes_and_more_penalty_shorter_atoms(
    small, baseline
):
    assert scores_with(small, lambda1=0.01)["active"] > scores_with(small, lambda1=0.5)["active"]
    scales = [
        each["fit"].predictor.scale_logits.mean()
        for each in (scores_with(small, lambda2=0.1), baseline)
    ]
    assert scales[0] < scales[1]


@pytest.mark.parametrize("preset", PRESETS)
def test_the_papers_presets_learn_through_the_prototypes_alone(examples, preset):
    settings = ddl.TrainSettings(
        preset=preset, epochs=8, pretrain_epochs=1, baselines=("none",), check_stability=False
    )
    assert settings.changed().keys() == {
        "preset",
        "epochs",
        "pretrain_epochs",
        "baselines",
        "check_stability",
    }
    study = ddl.train(examples, settings)
    assert study.evaluation.score().low > 0.55 and "direct.weight" not in study.model.weights


def test_nothing_after_the_prediction_time_changes_a_score():
    visits, labels = ddl.synthetic_visits(400, 400)
    labels = labels.assign(prediction_time="2020-09-01")
    later, outcome = (
        visits["time"] >= "2020-09-01",
        visits["patient_id"].map(labels.set_index("patient_id")["label"]),
    )
    leaked = visits.assign(
        code=visits["code"].mask(later, "NEW" + outcome.astype(str)),
        age=visits["age"].mask(later, 99 * outcome),
    )
    mapping = ddl.ColumnMapping(code_system="icd9")
    first, second = (
        ddl.train(ddl.read_examples(table, labels, mapping), QUICK) for table in (visits, leaked)
    )
    pd.testing.assert_frame_equal(first.test_scores, second.test_scores, check_exact=True)
    assert not second.prototypes["code"].str.startswith("NEW").any()


def test_shuffled_labels_are_reported_as_nothing_learned(examples):
    shuffled = Targets.binary(np.random.default_rng(0).permutation(examples.targets.dense()[:, 0]))
    study = ddl.train(
        replace(examples, targets=shuffled), QUICK.but(baselines=("logistic", "ddl-labelled-only"))
    )
    assert "nothing was learned" in study.evaluation.verdict()
    assert "did not clearly help" in study.evaluation.unlabelled_verdict()


def test_an_outcome_that_lies_in_the_order_of_visits_is_learned():
    tested = ddl.train(
        ddl.read_examples(*visit_order_cohort(1000)), ddl.TrainSettings(check_stability=False)
    ).evaluation
    assert tested.score().value > 0.9 and tested.score(tested.best_baseline).value < 0.65
    assert tested.verdict().startswith("DDL beat the best baseline")


def test_a_small_study_is_cross_validated_and_trains_on_everyone():
    examples = ddl.read_examples(*ddl.synthetic_visits(150, 100))
    study = ddl.train(examples, QUICK.but(model="nmf", atoms=8, baselines=("logistic",)))
    scores = study.test_scores
    assert study.cross_validated and study.splits.at["test", "patients"] == 0
    assert (
        scores.groupby("repeat")["patient_id"].nunique().tolist() == [examples.labelled.sum()] * 2
    )
    folds = scores.groupby(["repeat", "fold"])
    each = folds.apply(lambda own: roc_auc_score(own["label"], own["nmf"]))
    pairs = folds["label"].agg(lambda own: own.sum() * (1 - own).sum())
    assert study.evaluation.score().value == pytest.approx(np.average(each, weights=pairs))


def test_enriched_labels_give_true_risks_once_the_prevalence_is_known():
    visits, labels = ddl.synthetic_visits(3000, 3000)
    cases, controls = (labels[labels["label"] == answer] for answer in (1, 0))
    examples = ddl.read_examples(visits, pd.concat([cases, controls.head(400)]))
    true = labels["label"].mean()
    for prevalence, expected in ((None, len(cases) / (len(cases) + 400)), (true, true)):
        study = ddl.train(examples, QUICK.but(model="logistic", prevalence=prevalence))
        assert np.average(
            study.test_scores["logistic"], weights=scores_for(study)["weight"]
        ) == pytest.approx(expected, abs=0.04)
    assert ddl.predict(study.model, examples.cohort).table["probability"].mean() == pytest.approx(
        true, abs=0.04
    )


def test_unscorable_rows_and_unseen_codes_are_counted(study):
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
    scores = ddl.predict(study.model, ddl.read_cohort(own), at)
    assert scores.table["probability"].notna().tolist() == [False, True, False]
    assert [note[:8] for note in scores.notes] == ["1 event ", "1 row na", "1 row ha"]
    np.testing.assert_allclose(
        scores.mixtures.filter(like="weight").iloc[1], study.mixtures[1], atol=1e-5
    )


def test_without_an_outcome_there_are_prototypes_but_no_risks():
    study = ddl.train(ddl.read_cohort(ddl.synthetic_visits(200)[0]), QUICK)
    assert (study.evaluation, study.prototypes["prototype"].nunique()) == (None, 4)
    assert (
        "probability"
        not in ddl.predict(study.model, ddl.read_cohort(ddl.synthetic_visits(50)[0])).table
    )


def test_a_one_class_outcome_is_refused(small):
    with pytest.raises(ddl.InputError, match="yes in 0 patients"):
        ddl.train(replace(small, targets=Targets.binary(np.zeros(len(small)))), QUICK)
