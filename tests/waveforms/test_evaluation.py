import numpy as np
import pandas as pd
import pytest

import ddl_explore as ddl
from ddl_explore.waveforms.comparison import ALL_LABELS


@pytest.fixture(scope="module")
def repaired():
    """Every V was given as N. The reviewer has put that right."""
    ecg = ddl.synthetic_ecg(records=16, seconds=50)
    given = ddl.noisy_beat_labels(ecg, 0).replace({"label": {"V": "N"}})
    review = ddl.Review(
        ddl.relabel(ecg, given, ddl.RelabelSettings(training_steps=30, iterations=50))
    )
    review.label(review.select(np.flatnonzero(review.result.segments.index["symbol"] == "V")), "V")
    return review, ddl.reference_labels(ecg, review.result)


def test_better_labels_show_against_the_reference_but_not_in_self_agreement(repaired):
    comparison = ddl.compare_labels(*repaired, ddl.ComparisonSettings(epochs=5))
    tested, accuracy = comparison.tested, comparison.scores[ALL_LABELS]
    assert accuracy["final"].value == pytest.approx(
        (tested["from_final"] == tested["reference"]).mean()
    )
    assert (
        comparison.scores["V"]["original"].value == 0 < 0.8 < comparison.scores["V"]["final"].value
    )
    assert comparison.verdict().startswith("Relabelling helped")
    assert comparison.self_agreement["original"].value > accuracy["original"].value + 0.03
    assert comparison.confusion("final").sum(axis=None) == len(tested)
    whole = repaired[0].result.subjects.value_counts()
    assert all(
        count == whole[subject] for subject, count in tested["subject"].value_counts().items()
    )


def test_amounts_are_compared_as_the_finding_not_by_their_own_names(ecg):
    stays = pd.DataFrame(
        {"record": [record.name for record in ecg], "label": ["no", "no", "no", "always"] * 2}
    )
    settings = ddl.RelabelSettings(
        amounts={"no": "none", "always": "all"}, finding="L", training_steps=30, iterations=50
    )
    result = ddl.relabel(ecg, stays, settings)
    comparison = ddl.compare_labels(
        ddl.Review(result), ddl.reference_labels(ecg, result), ddl.ComparisonSettings(epochs=1)
    )
    assert set(comparison.tested[["original", "reference", "from_original"]].stack()) <= {
        "L",
        "no L",
    }
    assert comparison.scores[ALL_LABELS]["difference"].value == 0


def test_without_a_reference_no_claim_is_made(repaired):
    comparison = ddl.compare_labels(repaired[0], None, ddl.ComparisonSettings(epochs=1))
    assert (comparison.scores, set(comparison.self_agreement)) == ({}, {"original", "final"})
    assert "no claim can be made" in comparison.verdict()
