import pandas as pd
import pytest

import ddl_explore as ddl
from ddl_explore.ehr.code_names import describe_codes, guess_code_system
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
    assert "1 codes repeat within a visit, and count once." in cohort.notes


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
    assert "1 rows have no patient and are left out (the first is row 6)." in cohort.notes
    assert "1 rows have no time and are left out (the first is row 7)." in cohort.notes


def test_ids_and_codes_saved_as_numbers_are_restored_or_refused(write):
    rows = "".join(f"{number}.0,2020-01-01,{420 + number}.0\n" for number in range(10))
    cohort = ddl.read_cohort(write("v.csv", "patient_id,time,code\n" + rows))
    assert events(cohort)[8] == ("8", "2020-01-01", "428")
    with pytest.raises(ddl.InputError, match=r"row 5: '1.2E\+11' was changed by a spreadsheet"):
        ddl.read_cohort(write("v.csv", LONG.replace("b,", "1.2E+11,")))


def test_codes_have_names_parents_included():
    names = describe_codes(pd.Series(["428", "38", "428.0", "4280", "I50", "E888", "nope"]), "icd9")
    assert names.tolist()[:2] == ["Heart failure", "Septicemia"]
    assert names[2] == names[3] == "Congestive heart failure, unspecified"
    assert names[4] == names[6] == ""
    assert describe_codes(pd.Series(["I50", "V45"]), "icd9+10").tolist() == ["Heart failure", ""]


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


def test_uci_counts_match_an_independent_count(data):
    folder = data / "ehr" / "uci_diabetes130"
    raw = pd.read_csv(folder / "diabetic_data.csv.gz", dtype=str, keep_default_na=False)
    coded = raw.melt("encounter_id", ["diag_1", "diag_2", "diag_3"]).query("value != '?'")
    cohort = ddl.read_cohort(folder)
    counts = [cohort.summary()[name] for name in ("patients", "visits", "events", "codes")]
    assert counts == [71_518, 101_766, len(coded.drop_duplicates(["encounter_id", "value"])), 915]
    assert (cohort.codes["description"] != "").all()
    assert ddl.next_visit_outcome(cohort, "428").labelled.sum() == 30_248
