import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score

import ddl_explore as ddl
from ddl_explore.core.metrics import binomial_interval
from ddl_explore.reports.relabelled import final_labels
from ddl_explore.waveforms.audit import allocate, kappa, stratified_interval

SIZES = np.array([75_000, 8000, 7000, 7000, 300])


@pytest.mark.parametrize("sample", [50, 200, 1000])
@pytest.mark.parametrize(
    "rates",
    [
        [0.002, 0, 0, 0.02, 0.5],
        [0.02, 0, 0, 0, 0],
        [0, 0.3, 0.3, 0.3, 0.3],
        [0.1] * 5,
        [0.6, 0.1, 0.9, 0.5, 0],
    ],
)
def test_the_interval_covers_the_true_rate_at_least_95_times_in_100(sample, rates):
    rng, checked = np.random.default_rng(0), allocate(SIZES, sample)
    wrong = np.rint(SIZES * rates).astype(int)
    found = [
        stratified_interval(rng.hypergeometric(wrong, SIZES - wrong, checked), checked, SIZES)
        for _ in range(1000)
    ]
    true = wrong.sum() / SIZES.sum()
    assert np.mean([each.low <= true <= each.high for each in found]) >= 0.95
    assert np.mean([each.value for each in found]) == pytest.approx(true, rel=0.1)
    assert (
        np.mean([each.high - each.low for each in found])
        < 3 * np.sqrt(4 * true / sample) + 6 / sample
    )


@pytest.mark.parametrize("errors", [0, 3, 20])
def test_a_class_has_clopper_and_pearsons_interval(errors):
    found = binomial_interval(errors, 20)
    assert (found.low, found.high) == pytest.approx(tuple(binomtest(errors, 20).proportion_ci()))


def test_kappa_matches_scikit_learn():
    first, second = pd.Series(list("NNNVVLNVNL")), pd.Series(list("NNVVVLNNNN"))
    assert kappa(first, second).value == pytest.approx(cohen_kappa_score(first, second))


def test_an_audit_weighs_classes_by_size_and_changes_no_label(relabelling):
    review = ddl.Review(relabelling)
    before = final_labels(review)
    ddl.draw_audit(review, 30, seed=0)
    while (row := (audit := ddl.latest_audit(review)).next_row("a")) is not None:
        assert audit.error_rate("a") is None
        ddl.answer_audit(review, audit, row, before[row].replace("V", "unsure"), reviewer="a")
    assert (audit.sample == "V").mean() > 1.5 * (before == "V").mean()
    assert audit.error_rate("a").value == pytest.approx((before == "V").mean())
    assert final_labels(review).equals(before)
    assert audit.next_row("b") == audit.sample.index[0]

    ddl.answer_audit(review, audit, int(audit.sample.index[4]), None, reviewer="a")
    assert ddl.latest_audit(review).next_row("a") == audit.sample.index[4]
    review.accept(review.cluster(0))
    assert ddl.latest_audit(review).current
    review.label(review.cluster(0), "other")
    assert not ddl.latest_audit(review).current
