import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from ddl_explore.core.metrics import compare_auroc
from ddl_explore.core.splits import split_groups


@pytest.fixture
def scored():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=300)
    return labels, np.round(labels + rng.normal(size=300), 1), rng.random(300)


def test_auroc_matches_scikit_learn_with_ties(scored):
    labels, good, poor = scored
    first, second, difference = compare_auroc(labels, good, poor, np.arange(300), 0)
    assert first.value == pytest.approx(roc_auc_score(labels, good))
    assert second.value == pytest.approx(roc_auc_score(labels, poor))
    assert 0 < difference.low < first.value - second.value < difference.high


def test_repeating_a_patient_does_not_narrow_the_interval(scored):
    once = compare_auroc(*scored, np.arange(300), 0)[0]
    repeated = compare_auroc(*(np.tile(each, 5) for each in (*scored, np.arange(300))), 0)[0]
    assert (repeated.low, repeated.high) == pytest.approx((once.low, once.high))


def test_every_stratum_is_split_in_the_shares_and_reaches_every_part():
    strata = np.repeat([0, 1], [100, 3])
    parts = split_groups(strata, (0.7, 0.1, 0.2), 0)
    assert np.bincount(parts[strata == 0]).tolist() == [70, 10, 20]
    assert np.bincount(parts[strata == 1]).tolist() == [1, 1, 1]
