"""A set of codes never silently misses the patients who are coded another way."""

import pandas as pd
import pytest

import ddl_explore as ddl

NEXT = {"a": "428.0", "b": "I50.9", "c": "I50.22", "d": "250", "e": "250.01", "f": "E11.9"}


@pytest.fixture(scope="module")
def cohort():
    rows = [(name, time, code) for name in NEXT for time, code in enumerate(["401.9", NEXT[name]])]
    table = pd.DataFrame(rows, columns=["patient_id", "time", "code"])
    return ddl.read_cohort(table, ddl.ColumnMapping(code_system="icd9+10"))


def with_outcome(cohort, *codes):
    examples = ddl.make_examples(cohort, ddl.Design(task="next-visit", codes=codes))
    return examples.targets.counts()[0][0], " ".join(examples.notes)


@pytest.mark.parametrize("role", ["codes", "require_codes", "exclude_codes"])
@pytest.mark.parametrize(("term", "missed"), [("428*", "'I50[*]'"), ("I50*", "'428.0'")])
def test_a_set_in_one_icd_version_of_a_mixed_cohort_is_refused(cohort, role, term, missed):
    design = ddl.Design(task="next-visit", **{"codes": ("401*",), role: (term,)})
    with pytest.raises(ddl.InputError, match=f"both ICD versions.*{missed}"):
        ddl.make_examples(cohort, design)


def test_both_versions_count_and_one_alone_can_be_asked_for(cohort):
    assert with_outcome(cohort, "428*", "I50*") == (3, "")
    events, notes = with_outcome(cohort, "icd9:428*")
    assert events == 1 and "leaves out 'I50*'" in notes


def test_subcodes_that_are_left_out_are_named(cohort):
    events, notes = with_outcome(cohort, "250", "E11.9")
    assert events == 2 and "leaves out the subcodes '250.01'" in notes
