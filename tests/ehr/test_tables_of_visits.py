from datetime import UTC, datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ddl_explore as ddl
from ddl_explore.ehr.code_names import guess_code_system
from ddl_explore.ehr.times import format_times

LONG = """patient_id,visit_id,time,code
a,2,2020-01-13,428
a,2,2020-01-13,V45
a,1,2020-02-01,0389
b,3,2021-03-04,428
"""
EXPECTED = [
    ("a", "2020-01-13", "428"),
    ("a", "2020-01-13", "V45"),
    ("a", "2020-02-01", "0389"),
    ("b", "2021-03-04", "428"),
]


def events(cohort):
    visits = cohort.visits.iloc[cohort.events["visit"]]
    patients = cohort.patients["patient_id"].iloc[visits["patient"]]
    times = format_times(cohort.events["time"].to_numpy(), cohort.time_kind)
    return list(zip(patients, times, cohort.codes["code"].iloc[cohort.events["code"]], strict=True))


def test_visits_follow_time_not_id_or_row(write):
    header, *rows = LONG.splitlines()
    shuffled = "\n".join([header, *reversed(rows), rows[0]])
    cohort = ddl.read_cohort(write("v.csv", shuffled))
    assert events(cohort) == EXPECTED
    assert "1 code repeats within a visit, and counts once." in cohort.notes


def test_a_wide_table_and_one_of_flags_give_the_same_cohort(write):
    wide = "Subject ID,Date,DX1,DX2\na,20200113,428,V45\na,20200201,0389,NA\nb,20210304,?,428\n"
    assert events(ddl.read_cohort(write("wide.csv", wide))) == EXPECTED
    flags = (
        "patient,date,428,V45,0389\na,2020-01-13,yes,1,0\na,2020-02-01,no,,TRUE\n"
        "b,2021-03-04,1.0,0,0\n"
    )
    mapping = ddl.ColumnMapping(flag_columns=("428", "V45", "0389"))
    assert events(ddl.read_cohort(write("flags.csv", flags), mapping)) == EXPECTED


@pytest.mark.parametrize(
    "layout",
    [
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%Y/%m/%d",
        "%d %b %Y",
        "%d-%b-%y",
        "%B %d, %Y",
        "%Y-%m-%dT01:00:00+01:00",
    ],
)
def test_dates_are_read_however_they_are_spelt(write, layout):
    table = pd.read_csv(write("v.csv", LONG), dtype=str)
    table["time"] = pd.to_datetime(table["time"]).dt.strftime(layout)
    assert events(ddl.read_cohort(table)) == EXPECTED


def test_dates_that_could_be_either_way_round_get_a_question(write):
    path = write("v.csv", "patient_id,time,code\na,01/02/2024,x\n")
    with pytest.raises(ddl.InputError, match="day-first or month-first"):
        ddl.read_cohort(path)
    for order, date in (("day-first", "2024-02-01"), ("month-first", "2024-01-02")):
        assert events(ddl.read_cohort(path, ddl.ColumnMapping(date_order=order)))[0][1] == date


@pytest.mark.parametrize("time", ["soon", "March", "10:30", "2020-02-30", "7"])
def test_a_bad_date_is_pointed_at(write, time):
    with pytest.raises(ddl.InputError, match=f"column 'time', row 4: '{time}' is not a date"):
        ddl.read_cohort(write("v.csv", LONG.replace("2020-02-01", time)))


def test_an_id_orders_visits_only_when_declared(write):
    path = write("v.csv", "patient_id,visit_id,code\na,10,x\na,9,y\n")
    with pytest.raises(ddl.InputError, match="order of a patient's visits"):
        ddl.read_cohort(path)
    cohort = ddl.read_cohort(path, ddl.ColumnMapping(time_column="visit_id"))
    assert events(cohort) == [("a", "9", "y"), ("a", "10", "x")]


def test_what_is_left_out_is_counted_and_an_empty_visit_stays(write):
    cohort = ddl.read_cohort(
        write("v.csv", LONG + ",4,2021-01-01,x\nb,5,,x\nb,6,2022-01-01,\nb,3,,NA\n")
    )
    assert len(cohort.visits) == 4
    assert events(cohort) == [*EXPECTED, ("b", "2021-03-04", "NA")]
    assert "1 row has no patient and is left out (row 6)." in cohort.notes
    assert "1 row has no time and is left out (row 7)." in cohort.notes


def test_ids_and_codes_saved_as_numbers_are_restored_or_refused(write):
    rows = "".join(f"{number}.0,2020-01-01,{420 + number}.0\n" for number in range(10))
    cohort = ddl.read_cohort(write("v.csv", "patient_id,time,code\n" + rows))
    assert events(cohort)[8] == ("8", "2020-01-01", "428")
    with pytest.raises(ddl.InputError, match=r"row 5: '1.2E\+11' was changed by a spreadsheet"):
        ddl.read_cohort(write("v.csv", LONG.replace("b,", "1.2E+11,")))


@pytest.mark.parametrize(
    ("codes", "system"),
    [
        ("428 250.01 V45", "icd9"),
        ("I50.9 E11 J44", "icd10"),
        ("428.0 I509", "icd9+10"),
        ("1 2 108", "other"),
        ("C001 C999 P17x", "other"),
    ],
)
def test_a_code_system_is_guessed_only_when_it_is_clear(codes, system):
    assert guess_code_system(pd.Series(codes.split())) == system


def read(text, write, **mapping):
    return ddl.read_cohort(write("v.csv", text), ddl.ColumnMapping(**mapping))


def one_visit(write, *codes, **mapping):
    return read(
        "patient_id,time,code\n" + "".join(f"p{n},1,{code}\n" for n, code in enumerate(codes)),
        write,
        **mapping,
    )


def test_codes_stay_text_and_their_spellings_are_one_code(write):
    cohort = one_visit(
        write,
        "0389",
        "038.9",
        "389",
        "250.00",
        "25000",
        "250.00",
        "1E5",
        "NA",
        "i50.9",
        "I509",
        "I509",
    )
    assert dict(cohort.code_counts()[["code", "visits"]].to_numpy()) == {
        "038.9": 2,
        "389": 1,
        "250.00": 3,
        "1E5": 1,
        "NA": 1,
        "I509": 3,
    }


def test_names_are_offline_parents_included_and_unknown_codes_have_none(write):
    cohort = one_visit(
        write,
        "428",
        "38",
        "428.0",
        "I50",
        "ZZZ",
        "E880.1",
        "E88.01",
        "E8801",
        code_system="icd9+10",
    )
    assert dict(cohort.codes[["code", "description"]].to_numpy()) == {
        "428": "Heart failure",
        "38": "Septicemia",
        "428.0": "Congestive heart failure, unspecified",
        "I50": "Heart failure",
        "ZZZ": "",
        "E880.1": "Accidental fall on or from sidewalk curb",
        "E88.01": "Alpha-1-antitrypsin deficiency",
        "E8801": "",
    }
    assert any("one thing in ICD-9 and another in ICD-10" in note for note in cohort.notes)


def test_versions_and_kinds_that_share_a_spelling_never_collide(write):
    text = "id,time,icd_code,icd_version,procedure\na,1,E8801,9,4019\nb,1,E8801,10,\nb,2,4019,9,\n"
    cohort = read(text, write, include=("diagnoses", "procedures"))
    assert set(cohort.codes["code"]) == {
        "icd9:E8801",
        "icd10:E8801",
        "diagnoses:4019",
        "procedures:4019",
    }
    assert cohort.codes["description"].nunique() == 4
    with pytest.raises(ddl.InputError, match="several code systems"):
        ddl.make_examples(cohort, ddl.Design(task="next-visit", codes=("E88*",)))


@pytest.mark.parametrize(
    ("options", "expected", "coverage"),
    [
        (
            {"design": ddl.Design(grouping="three-digit")},
            {"428": 2, "I50": 1, "E880": 1, "ZZZ": 1},
            "4 of 5",
        ),
        ({"design": ddl.Design(grouping="ccs")}, {"CCS 108": 3, "CCS 2603": 1, "ZZZ": 1}, "4 of 5"),
        (
            {"code_map": pd.DataFrame({"Code": ["428*", "I50.9"], "Group": "heart"})},
            {"heart": 3, "E880.1": 1, "ZZZ": 1},
            "3 of 5",
        ),
    ],
)
def test_grouping_merges_codes_and_states_its_coverage(write, options, expected, coverage):
    cohort = one_visit(write, "428.0", "42822", "I50.9", "E880.1", "ZZZ", code_system="icd9+10")
    examples = ddl.make_examples(cohort, **options)
    assert dict(examples.cohort.code_counts()[["code", "visits"]].to_numpy()) == expected
    assert coverage in examples.notes[0]


def test_large_ids_stay_apart(write):
    cohort = read(f"patient_id,time,code\n{2**62},1,x\n{2**62 + 1},1,x\n-{2**62},1,x\n", write)
    assert set(cohort.patients["patient_id"]) == {str(2**62), str(2**62 + 1), f"-{2**62}"}


@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), st.integers(1, 4), st.sampled_from(["x", "y", "007"])),
        min_size=1,
    )
)
def test_any_rows_in_any_order_give_their_distinct_events(rows):
    cohort = ddl.read_cohort(pd.DataFrame(rows, columns=["patient_id", "time", "code"]))
    assert sorted(events(cohort)) == sorted(
        {(patient, str(time), code) for patient, time, code in rows}
    )
    assert cohort.visits[["patient", "start"]].to_numpy().tolist() == sorted(
        cohort.visits[["patient", "start"]].to_numpy().tolist()
    )


@given(
    st.datetimes(datetime(1900, 1, 1), datetime(2250, 1, 1)),
    st.sampled_from(["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M:%S", "%d %b %Y %H:%M:%S"]),
)
def test_any_time_comes_back(moment, layout):
    table = pd.DataFrame({"patient_id": ["a"], "time": moment.strftime(layout), "code": "x"})
    cohort = ddl.read_cohort(table, ddl.ColumnMapping(date_order="day-first"))
    assert cohort.events["time"][0] == moment.replace(microsecond=0, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("born", "age"),
    [("25/03/45", 75), ("25-Mar-45", 75), ("25/03/75", 45), ("25/03/15", 5), ("25/03/1945", 75)],
)
def test_a_birth_year_of_two_digits_lies_before_the_visit(write, born, age):
    cohort = ddl.read_cohort(write("v.csv", f"patient_id,time,code,dob\na,2020-03-25,x,{born}\n"))
    assert cohort.visits["age"][0] == pytest.approx(age, abs=0.01)


def test_a_birth_after_the_visit_gives_no_age_and_is_counted(write):
    cohort = ddl.read_cohort(
        write("v.csv", "patient_id,time,code,dob\na,2020-03-25,x,2045-03-25\n")
    )
    assert cohort.visits["age"].isna().all() and "1 visit has a negative age" in cohort.notes[0]


def test_a_birth_date_that_cannot_be_used_is_named(write):
    cohort = ddl.read_cohort(write("v.csv", "patient_id,time,code,dob\na,43915,x,16521\n"))
    assert any("'dob' is not used" in note for note in cohort.notes)
