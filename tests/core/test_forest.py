import numpy as np
import pytest
from scipy.special import expit

from ddl_explore.core.forest import Grower, Outcome


def test_a_forest_learns_the_true_chances_of_a_rule_and_passes_over_unknown_outcomes():
    rng = np.random.default_rng(0)
    answers = rng.random((30_000, 12)) < 0.3
    chance = np.where(answers[:, 3] & ~answers[:, 7], 0.8, np.where(answers[:, 11], 0.4, 0.1))
    truth = np.where(answers[:, 0] & answers[:, 1], np.nan, rng.random(len(chance)) < chance)
    parts = slice(25_000), slice(25_000, None)
    forest = Grower(*(answers[part] for part in parts), rng).grow(
        *(Outcome(truth[part], np.zeros(len(truth[part]))) for part in parts)
    )
    found = expit(forest.logits(answers))
    for level in (0.1, 0.4, 0.8):
        assert found[chance == level].mean() == pytest.approx(level, abs=0.015)
    assert np.abs(found - chance).mean() < 0.015
