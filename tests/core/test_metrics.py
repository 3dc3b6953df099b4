import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from ddl_explore.core.metrics import auroc, average_precision, bootstrap, estimate
from ddl_explore.core.splits import fold_groups, split_groups


@pytest.fixture
def scored():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=300)
    return labels, np.round(labels + rng.normal(size=300), 1), rng.random(300)


def test_every_stratum_is_split_in_the_shares_and_reaches_every_part():
    strata = np.repeat([0, 1], [100, 3])
    parts = split_groups(strata, (0.7, 0.1, 0.2), 0)
    assert np.bincount(parts[strata == 0]).tolist() == [70, 10, 20]
    assert np.bincount(parts[strata == 1]).tolist() == [1, 1, 1]


def test_measures_match_scikit_learn_with_ties_and_weights(scored):
    labels, scores, weights = scored
    assert auroc(labels, scores)(weights) == pytest.approx(
        roc_auc_score(labels, scores, sample_weight=weights)
    )
    assert average_precision(labels, scores)(weights) == pytest.approx(
        average_precision_score(labels, scores, sample_weight=weights)
    )


def test_scores_of_different_folds_are_never_compared(scored):
    labels, scores, weights = scored
    folds = np.repeat([0, 1], 300)
    shifted = auroc(np.tile(labels, 2), np.r_[scores, scores + 1], folds)(np.tile(weights, 2))
    assert shifted == pytest.approx(auroc(labels, scores)(weights))


def test_repeating_a_patient_does_not_narrow_the_interval(scored):
    def interval(times):
        labels, scores, groups = (np.tile(each, times) for each in (*scored[:2], np.arange(300)))
        return estimate(bootstrap([auroc(labels, scores)], groups, 0)[:, 0])

    once, repeated = interval(1), interval(5)
    assert once.low < once.value < once.high
    assert (repeated.low, repeated.high) == pytest.approx((once.low, once.high))


def test_folds_share_out_each_stratum():
    strata = np.repeat([0, 1], [43, 5])
    assert np.bincount(fold_groups(strata, 5, 0)[strata == 1]).tolist() == [1] * 5
