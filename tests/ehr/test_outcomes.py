import numpy as np
import pandas as pd
import pytest

import ddl_explore as ddl
from ddl_explore.ehr.examples import Histories

VISITS = pd.DataFrame(
    [
        ("a", 1, 10, "x", "no"),
        ("a", 2, 20, "y", "yes"),
        ("a", 2, 25, "hf", "yes"),
        ("a", 3, 30, "x", ""),
        ("b", 4, 10, "hf", "no"),
    ],
    columns=["patient_id", "visit_id", "time", "code", "event"],
)


def seen(labels=None, **outcome):
    """Each example as (patient, its input codes, label)."""
    examples = ddl.read_examples(VISITS, labels, outcome=ddl.OutcomeSettings(**outcome))
    histories, cohort = Histories(examples, 100), examples.cohort
    return [
        (
            cohort.patients["patient_id"][examples.patient[row]],
            " ".join(cohort.codes["code"].iloc[histories.batch(np.array([row])).code]),
            None if np.isnan(label) else label,
        )
        for row, label in enumerate(examples.label)
    ]


def labels(*rows):
    return pd.DataFrame(rows, columns=["patient_id", "label", "prediction_time"][: len(rows[0])])


def test_the_next_visit_is_never_an_input_and_an_unknown_one_is_unlabelled():
    assert seen(next_visit=("HF",)) == [
        ("a", "x", 1),
        ("a", "x hf y", 0),
        ("a", "x hf y x", None),
        ("b", "hf", None),
    ]


def test_inputs_are_strictly_earlier_also_inside_a_visit():
    given = labels(("a", 1, 20), ("a", 0, 25), ("b", 1, 10))
    assert seen(given) == [("a", "x", 1), ("a", "x y", 0)]
    assert (
        "1 examples (1 labelled) have no visit before" in ddl.read_examples(VISITS, given).notes[0]
    )


@pytest.mark.parametrize("yes", ["1", "1.0", "1e+00", "\uff11", "Yes", "TRUE"])
def test_absent_patients_are_unlabelled(yes):
    assert seen(labels(("a", yes))) == [("a", "x hf y x", 1), ("b", "hf", None)]


def test_an_anchor_applies_to_unlabelled_patients_too():
    assert seen(labels(("a", 1)), anchor="before-last-visit") == [("a", "x hf y", 1)]


def test_a_columns_timing_decides_whether_its_own_visit_is_an_input():
    after = seen(outcome_column="event", timing="after-visit")
    assert after == [("a", "x", 0), ("a", "x hf y", 1), ("a", "x hf y x", None), ("b", "hf", 0)]
    during = seen(outcome_column="event", timing="during-visit", positive=("no",))
    assert during == [("a", "x", 0), ("a", "x hf y", None)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": labels(("a", "maybe"))}, "row 1: 'maybe' is not 1 or 0"),
        ({"labels": labels(("a", 1), ("a", 0))}, "row 2: '0' contradicts"),
        ({"labels": labels(("z", 1))}, "match no patient"),
        ({"labels": labels(("a", 1, "2020-01-01"))}, "holds dates, but"),
        ({"labels": labels(("a", 1, 20), ("b", 0, None))}, "other labels have a time"),
        ({"labels": labels(("a", 1)).assign(cutoff_day=20)}, "name it 'prediction_time'"),
        ({"outcome_column": "event", "timing": "patient"}, "contradicts"),
        ({"outcome_column": "event"}, "Say when"),
        ({"outcome_column": "code", "timing": "patient"}, "give the outcome away"),
        ({"next_visit": ("zz",)}, "does not have the code 'zz'"),
    ],
)
def test_an_unusable_outcome_is_explained(arguments, message):
    with pytest.raises(ddl.InputError, match=message):
        seen(**arguments)
