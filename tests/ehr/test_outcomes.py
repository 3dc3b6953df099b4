import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ddl_explore as ddl
from ddl_explore.ehr.histories import Histories
from ddl_explore.ehr.times import format_times
from ddl_explore.ehr.vocabulary import fit_vocabulary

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
STAYS = pd.DataFrame(
    [
        ("a", "2020-01-01", "2020-01-05", "x", 70, ""),
        ("a", "2020-02-04", "2020-02-06", "hf", 70, ""),
        ("a", "2020-12-20", "2020-12-31", "y", 71, ""),
        ("b", "2020-01-01", "2020-01-05", "x", 40, "2020-02-09"),
        ("b", "2020-02-05", "2020-02-09", "z", 40, "2020-02-09"),
        ("c", "2020-01-01", "2020-01-02", "y", 17, "2020-01-20"),
        ("d", "2020-01-01", "2020-01-05", "x", 50, ""),
        ("d", "2020-01-05", "2020-01-09", "y", 50, ""),
    ],
    columns=["patient_id", "admission_date", "discharge_date", "code", "age", "death_date"],
)


def seen(labels=None, visits=VISITS, **design):
    """Each example as (patient, its input codes, label)."""
    examples = ddl.read_examples(
        visits, labels, design=ddl.Design(**{"features": ("none",)} | design)
    )
    histories, cohort = Histories.of(examples), examples.cohort
    return [
        (
            cohort.patients["patient_id"][examples.patient[row]],
            " ".join(cohort.codes["code"].iloc[histories.batch(np.array([row])).token]),
            None if np.isnan(label).all() else label[0] if len(label) == 1 else label.tolist(),
        )
        for row, label in enumerate(examples.targets.dense())
    ]


def labels(*rows):
    return pd.DataFrame(rows, columns=["patient_id", "label", "prediction_time"][: len(rows[0])])


def test_the_next_visit_is_never_an_input_and_an_unknown_one_is_unlabelled():
    assert seen(task="next-visit", codes=("HF",)) == [
        ("a", "x", 1),
        ("a", "x hf y", 0),
        ("a", "x hf y x", None),
        ("b", "hf", None),
    ]
    assert [label for *_, label in seen(task="next-codes")] == [[1, 0, 1], [0, 1, 0], None, None]


def test_readmission_counts_its_last_day_and_never_guesses():
    assert seen(visits=STAYS, task="readmission") == [
        ("a", "x", 1),
        ("a", "x hf", 0),
        ("a", "x hf y", None),
        ("b", "x", 0),
        ("c", "y", None),
        ("d", "x y", 0),
    ]
    flow = ddl.read_examples(STAYS, design=ddl.Design(task="readmission")).flow
    assert [(step.words, step.examples) for step in flow[1:]] == [
        ("Admissions", 8),
        ("Died in the visit", 1),
        ("Transferred, or still in another stay", 1),
        ("Included", 6),
        ("Died within 30 days", 1),
        ("Followed for under 30 days", 1),
        ("Labelled", 4),
    ]
    assert seen(visits=STAYS, task="readmission", follow_up="last-record")[-1] == ("d", "x y", None)


def test_onset_excludes_prevalent_cases_and_needs_follow_up_for_a_no():
    found = seen(visits=STAYS, task="onset", codes=("hf",), days=33)
    assert found[:3] == [("a", "x", 1), ("b", "x", 0), ("c", "y", None)]
    assert seen(visits=STAYS, task="onset", codes=("hf",), days=31)[0] == ("a", "x", 0)


def test_codes_given_at_discharge_are_unknown_when_death_is_predicted():
    assert seen(visits=STAYS, task="mortality") == [
        ("a", "x", 0),
        ("a", "x hf", 0),
        ("b", "x", 1),
        ("d", "", 0),
    ]
    after_two_days = seen(visits=STAYS, task="mortality", hours=48)
    assert after_two_days[:4] == [("a", "", 0), ("a", "x hf", 0), ("b", "", 0), ("b", "x", 1)]
    assert ("c", "y", 1) in seen(visits=STAYS, task="mortality", days=30)


@pytest.mark.parametrize(
    ("criteria", "kept"),
    [
        ({"min_age": 18, "max_age": 50}, ["b x", "d x y"]),
        ({"min_visits": 2}, ["a x hf", "a x hf y", "d x y"]),
        ({"require_codes": ("h*",)}, ["a x hf", "a x hf y"]),
        ({"exclude_codes": ("y", "hf")}, ["a x", "b x"]),
    ],
)
def test_criteria_are_judged_before_the_prediction_time_and_counted(criteria, kept):
    assert [
        f"{patient} {codes}"
        for patient, codes, _ in seen(visits=STAYS, task="readmission", **criteria)
    ] == kept
    flow = ddl.read_examples(STAYS, design=ddl.Design(task="readmission", **criteria)).flow
    included, lost = (
        next(step for step in flow if step.words == "Included"),
        [step for step in flow if step.role == "excluded"],
    )
    assert (8 - sum(step.examples for step in lost), 4 - sum(step.patients for step in lost)) == (
        included.examples,
        included.patients,
    )


def test_inputs_are_strictly_earlier_also_inside_a_visit():
    assert seen(labels(("a", 1, 20), ("a", 0, 25), ("b", 1, 10))) == [
        ("a", "x", 1),
        ("a", "x y", 0),
    ]


ROWS = st.lists(
    st.tuples(st.integers(1, 4), st.integers(0, 9), st.sampled_from("xyz"), st.integers(0, 3)),
    max_size=8,
)


@settings(max_examples=20)
@given(ROWS, ROWS, ROWS)
def test_nothing_from_the_prediction_time_on_changes_the_inputs(past, future, other_future):
    def inputs(later):
        rows = [
            (1, 0, "x", 1),
            *past,
            *((visit, time + 10, code, number) for visit, time, code, number in later),
        ]
        table = pd.DataFrame(rows, columns=["visit_id", "time", "code", "valuenum"]).assign(
            patient_id="a"
        )
        examples = ddl.read_examples(table, labels(("a", 1, 10)))
        batch, cohort = Histories.of(examples).batch(np.array([0])), examples.cohort
        values = np.nan_to_num(cohort.events["value"].to_numpy()[batch.event])
        return sorted(
            zip(batch.visit, cohort.codes["code"].iloc[batch.token], values, strict=True)
        ), batch.lengths.tolist()

    assert inputs(future) == inputs(other_future)


@pytest.mark.parametrize("yes", ["1", "1.0", "1e+00", "\uff11", "Yes", "TRUE"])
def test_absent_patients_are_unlabelled(yes):
    assert seen(labels(("a", yes))) == [("a", "x hf y x", 1), ("b", "hf", None)]


def test_an_anchor_applies_to_unlabelled_patients_too():
    assert seen(labels(("a", 1)), anchor="before-last-visit") == [("a", "x hf y", 1)]


def test_classes_and_several_labels():
    assert [
        label
        for *_, label in seen(
            labels(("a", "Mild"), ("b", "bad"), ("a", "mild")), label_type="classes"
        )
    ] == [[1, 0], [0, 1]]
    assert [
        label for *_, label in seen(labels(("a", "p; q"), ("b", "none")), label_type="labels")
    ] == [[1, 1], [0, 0]]
    wide = pd.DataFrame({"patient_id": ["a", "b"], "p": ["yes", ""], "q": [0, 1]})
    np.testing.assert_array_equal(
        [label for *_, label in seen(wide, outcome_columns=("p", "q"))], [[1, 0], [np.nan, 1]]
    )


def test_a_columns_timing_decides_whether_its_own_visit_is_an_input():
    after = seen(outcome_columns=("event",), timing="after-visit")
    assert after == [("a", "x", 0), ("a", "x hf y", 1), ("a", "x hf y x", None), ("b", "hf", 0)]
    during = seen(outcome_columns=("event",), timing="during-visit", positive=("no",))
    assert during == [("a", "x", 0), ("a", "x hf y", None)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": labels(("a", "maybe"))}, "row 1: 'maybe' is not 1 or 0"),
        ({"labels": labels(("a", 1), ("a", 0))}, "row 2: '0' contradicts"),
        (
            {"labels": labels(("z", 1))},
            "'patient_id': 1 row matches no patient .the first is row 1.. It has 'z'",
        ),
        ({"labels": labels(("a", 1, "2020-01-01"))}, "holds dates, but"),
        ({"labels": labels(("a", 1, 20), ("b", 0, None))}, "other labels have a time"),
        ({"labels": labels(("a", 1)).assign(cutoff_day=20)}, "name it 'prediction_time'"),
        ({"outcome_columns": ("event",), "timing": "patient"}, "row 3: 'yes' contradicts"),
        ({"outcome_columns": ("event",)}, "Say when"),
        (
            {"outcome_columns": ("event",), "timing": "after-visit", "features": ("event",)},
            "give itself away",
        ),
        ({"outcome_columns": ("code",), "timing": "patient"}, "besides the ids, times and codes"),
        ({"task": "next-visit", "codes": ("zz",)}, "does not have the code 'zz'"),
        ({"task": "readmission"}, "needs dates"),
        ({"task": "mortality"}, "does not say who died"),
    ],
)
def test_an_unusable_outcome_is_explained(arguments, message):
    with pytest.raises(ddl.InputError, match=message):
        seen(**arguments)


def test_numbers_are_binned_on_the_training_patients_alone():
    table = pd.DataFrame(
        {
            "patient_id": [f"{n:03d}" for n in range(200)],
            "time": 1,
            "code": "x",
            "weight": np.r_[:100, 1000:1100],
            "ward_id": 7,
        }
    )
    examples = ddl.read_examples(table, design=ddl.Design(features=("all",)))
    vocabulary = fit_vocabulary(examples.cohort, Histories.of(examples).seen_events(np.arange(100)))
    assert vocabulary["name"].tolist() == [
        "x",
        "weight under 33",
        "weight 33 to under 66",
        "weight 66 or more",
        "ward_id=7",
    ]
    tokens = Histories.of(examples, vocabulary=vocabulary).counts(np.arange(200)).sum(axis=0)
    assert tokens.tolist() == [200, 33, 33, 134, 200]


def test_leaks_events_after_death_and_few_events_are_flagged(examples):
    assert ddl.check_examples(examples) == []
    visits, outcomes = ddl.synthetic_visits(300, 200)
    told = visits[
        visits["patient_id"].isin(outcomes.query("label == 1")["patient_id"][::3])
    ].assign(code="V66.7")
    visits = pd.concat([visits, told])
    visits["death_date"] = np.where(visits["patient_id"] == "P00300", "2019-01-01", "")
    death, few, leak = ddl.check_examples(ddl.read_examples(visits, outcomes))
    assert "of 1 patient," in death and "after the patient's death" in death
    assert "cross-validated" in few and "V66.7" in leak


def test_table_one_describes_each_outcome_at_its_prediction_time():
    table = ddl.table_one(
        ddl.read_examples(STAYS, design=ddl.Design(task="readmission"))
    ).set_index("Characteristic")
    assert table.loc["Patients"].tolist() == ["4", "1", "3", "2"]
    assert table.loc["hf, n (%)"].tolist() == ["2 (33.3)", "0 (0.0)", "1 (33.3)", "1 (50.0)"]
    assert table.loc["Age in years, median (IQR)", "Without"].startswith("50 ")


@pytest.mark.parametrize(
    "design",
    [ddl.Design(task="readmission"), ddl.Design(outcome_columns=("event",), timing="after-visit")],
)
def test_a_written_prediction_time_gives_the_same_inputs_again(design):
    examples = ddl.read_examples(STAYS if design.task else VISITS, design=design)
    ids = examples.cohort.patients["patient_id"].array[examples.patient]
    at = pd.DataFrame(
        {
            "patient_id": ids,
            "label": 1,
            "prediction_time": format_times(examples.time, examples.cohort.time_kind),
        }
    )
    again = ddl.read_examples(STAYS if design.task else VISITS, at)
    first, second = (
        Histories.of(each).batch(np.arange(len(examples))) for each in (examples, again)
    )
    assert first.event.tolist() == second.event.tolist()


def test_one_patients_many_visits_raise_no_alarm_of_a_leak(data):
    design = ddl.Design(task="next-visit", codes=("428*", "I50*"))
    examples = ddl.read_examples(data / "ehr" / "mimic4_demo", design=design)
    assert examples.targets.counts()[0][0] == 47
    assert "away" not in " ".join(ddl.check_examples(examples))
