"""Each known layout, against counts made from its files with plain pandas."""

import gzip
import json
import shutil

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ddl_explore as ddl

ALL = ddl.ColumnMapping(include=("diagnoses", "procedures", "drugs"))


@pytest.fixture(scope="module")
def ehr(data):
    return data / "ehr"


def raw(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False).rename(columns=str.lower)


def counts(cohort):
    return [cohort.summary()[name] for name in ("patients", "visits", "events", "codes")]


def expected(visits, patient, visit, events, code):
    distinct = events.drop_duplicates([visit, *code])
    return [
        visits[patient].nunique(),
        visits[visit].nunique(),
        len(distinct),
        len(events.drop_duplicates(code)),
    ]


def contents(cohort):
    visits = cohort.visits.iloc[cohort.events["visit"]]
    patients, keys = (
        cohort.patients["patient_id"].iloc[visits["patient"]],
        cohort.codes.iloc[cohort.events["code"]],
    )
    return sorted(
        zip(
            patients,
            visits["start"],
            cohort.events["time"],
            keys["system"],
            keys["key"],
            strict=True,
        )
    )


@pytest.mark.parametrize(
    ("stays", "diagnoses", "code", "deaths"),
    [
        ("mimic3_demo/ADMISSIONS.csv", "mimic3_demo/DIAGNOSES_ICD.csv", ["icd9_code"], 40),
        (
            "mimic4_demo/hosp/admissions.csv.gz",
            "mimic4_demo/hosp/diagnoses_icd.csv.gz",
            ["icd_version", "icd_code"],
            15,
        ),
    ],
)
def test_mimic(ehr, stays, diagnoses, code, deaths):
    cohort = ddl.read_cohort(ehr / stays.split("/")[0])
    assert counts(cohort) == expected(
        raw(ehr / stays), "subject_id", "hadm_id", raw(ehr / diagnoses), code
    )
    assert cohort.visits["died"].sum() == deaths
    assert cohort.visits["age"].between(15, 100).all() and (cohort.codes["description"] != "").all()
    assert (cohort.events["time"] == cohort.visits["end"].to_numpy()[cohort.events["visit"]]).all()


def test_procedures_and_drugs_are_switched_on_one_by_one(ehr):
    folder = ehr / "mimic4_demo"
    procedures, drugs = (
        raw(folder / "hosp" / f"{name}.csv.gz") for name in ("procedures_icd", "prescriptions")
    )
    wanted = {
        "procedures": len(procedures.drop_duplicates(["hadm_id", "icd_version", "icd_code"])),
        "drugs": len(
            drugs.assign(drug=drugs["drug"].str.strip().str.upper()).drop_duplicates(
                ["hadm_id", "drug"]
            )
        ),
    }
    for kind, events in wanted.items():
        cohort = ddl.read_cohort(folder, ddl.ColumnMapping(include=(kind,)))
        assert (len(cohort.events), set(cohort.codes["kind"])) == (events, {kind})


def test_a_zipped_release_in_other_letter_case_reads_the_same_and_unused_tables_stay_shut(
    ehr, tmp_path
):
    (tmp_path / "full").mkdir()
    for name in ("ADMISSIONS", "PATIENTS", "DIAGNOSES_ICD"):
        table = (
            raw(ehr / "mimic3_demo" / f"{name}.csv")
            .rename(columns=str.upper)
            .sample(frac=1, random_state=0)
        )
        table.to_csv(tmp_path / "full" / f"{name}.csv.gz", index=False, sep=";")
    (tmp_path / "full" / "PRESCRIPTIONS.csv.gz").write_bytes(b"not a table")
    zipped = shutil.make_archive(tmp_path / "release", "zip", tmp_path, "full")
    assert contents(ddl.read_cohort(zipped)) == contents(ddl.read_cohort(ehr / "mimic3_demo"))
    with pytest.raises(ddl.InputError, match=r"PRESCRIPTIONS\.csv\.gz is not a whole gzip"):
        ddl.read_cohort(zipped, ddl.ColumnMapping(include=("drugs",)))


def test_a_bad_cell_of_a_layout_is_pointed_at(ehr, tmp_path):
    stays = raw(ehr / "mimic3_demo" / "ADMISSIONS.csv")
    stays.loc[3, "admittime"] = "soon"
    stays.to_csv(tmp_path / "admissions.csv", index=False)
    shutil.copy(ehr / "mimic3_demo" / "DIAGNOSES_ICD.csv", tmp_path)
    with pytest.raises(
        ddl.InputError, match=r"admissions\.csv, column 'admittime', row 5: 'soon' is not a date"
    ):
        ddl.read_cohort(tmp_path)


def test_meds_gives_the_same_cohort_as_the_tables_that_it_was_made_from(ehr):
    stream, tables = (ddl.read_cohort(ehr / name) for name in ("meds_mimic4_demo", "mimic4_demo"))
    assert contents(stream) == contents(tables)
    assert stream.visits["died"].tolist() == tables.visits["died"].tolist()
    assert (
        not ddl.read_cohort(ehr / "meds_mimic4_demo", ALL)
        .codes["code"]
        .str.contains("DEATH|DISCHARGE//|^LAB")
        .any()
    )


def test_omop_keeps_its_ids_and_hides_billing_codes_until_discharge(ehr):
    folder = ehr / "omop_mimic4_demo"
    visits, conditions, cohort = (
        raw(folder / "visit_occurrence.csv"),
        raw(folder / "condition_occurrence.csv"),
        ddl.read_cohort(folder),
    )
    assert counts(cohort) == expected(
        visits, "person_id", "visit_occurrence_id", conditions, ["condition_source_value"]
    )
    assert set(cohort.patients["patient_id"]) == set(visits["person_id"])
    assert (cohort.events["time"] >= cohort.visits["end"].to_numpy()[cohort.events["visit"]]).all()
    assert (
        cohort.patients["death"].count() == 15 and cohort.patients["followed_until"].notna().all()
    )


def test_eicu_has_one_visit_for_each_hospital_stay(ehr):
    units, rows = (raw(ehr / "eicu_demo" / f"{name}.csv.gz") for name in ("patient", "diagnosis"))
    rows["code"] = (
        rows["icd9code"]
        .str.split(",")
        .str[0]
        .where(rows["icd9code"] != "", rows["diagnosisstring"])
    )
    cohort = ddl.read_cohort(ehr / "eicu_demo")
    assert counts(cohort) == expected(
        units, "uniquepid", "patienthealthsystemstayid", rows.merge(units), ["code"]
    )
    with pytest.raises(ddl.InputError, match="needs dates"):
        ddl.make_examples(cohort, ddl.Design(task="readmission"))
    assert ddl.make_examples(cohort, ddl.Design(task="mortality", hours=24)).targets.events() > 100


def test_synthea(ehr):
    visits, conditions = (
        raw(ehr / "synthea_csv" / f"{name}.csv") for name in ("encounters", "conditions")
    )
    assert counts(ddl.read_cohort(ehr / "synthea_csv")) == expected(
        visits.rename(columns={"id": "encounter"}), "patient", "encounter", conditions, ["code"]
    )


def test_claims_as_a_folder_and_as_one_wide_table(ehr):
    files = sorted((ehr / "desynpuf").glob("*Inpatient*"))
    for source, claims in (
        (ehr / "desynpuf", pd.concat(map(raw, files))),
        (files[0], raw(files[0])),
    ):
        coded = claims.melt("clm_id", [f"icd9_dgns_cd_{slot}" for slot in range(1, 11)]).query(
            "value != ''"
        )
        assert counts(ddl.read_cohort(source)) == expected(
            claims, "desynpuf_id", "clm_id", coded, ["value"]
        )


def test_uci_and_its_three_tasks(ehr):
    stays, cohort = (
        raw(ehr / "uci_diabetes130" / "diabetic_data.csv.gz"),
        ddl.read_cohort(ehr / "uci_diabetes130"),
    )
    coded = stays.melt("encounter_id", ["diag_1", "diag_2", "diag_3"]).query("value != '?'")
    assert counts(cohort) == expected(stays, "patient_nbr", "encounter_id", coded, ["value"])
    assert (cohort.codes["description"] != "").all()
    tasks = [ddl.make_examples(cohort, design) for design in ddl.published_designs(cohort).values()]
    assert [each.labelled.sum() for each in tasks] == [30_248, 99_343, 30_248]
    assert (
        "number_inpatient" in tasks[1].inputs.features
        and "readmitted" not in tasks[1].inputs.features
    )
    new = ddl.Design(task="next-visit", codes=("428",), exclude_codes=("428",))
    assert ddl.make_examples(cohort, new).labelled.sum() == 21_609


def test_fhir_bundles_and_their_bulk_export_agree(ehr, tmp_path):
    resources = [
        entry["resource"]
        for file in (ehr / "fhir_bundles").glob("*.json")
        for entry in json.loads(file.read_bytes())["entry"]
    ]
    kinds = pd.Series([each["resourceType"] for each in resources]).value_counts()
    for kind in kinds.index:
        lines = "\n".join(
            json.dumps(each).replace("urn:uuid:", "Any/")
            for each in resources
            if each["resourceType"] == kind
        )
        (tmp_path / f"{kind}.000.ndjson.gz").write_bytes(gzip.compress(lines.encode()))
    cohort = ddl.read_cohort(ehr / "fhir_bundles", ALL)
    assert counts(cohort)[:3] == [
        5,
        kinds["Encounter"],
        kinds[["Condition", "Procedure", "MedicationRequest"]].sum(),
    ]
    assert contents(ddl.read_cohort(tmp_path, ALL)) == contents(cohort)


def fhir(folder, *resources):
    (folder / "export.ndjson").write_text("\n".join(map(json.dumps, resources)))
    return ddl.read_cohort(folder / "export.ndjson", ALL)


def condition(code, **more):
    coding = {"coding": [{"system": "http://hl7.org/fhir/sid/icd-10-cm", "code": code}]}
    return {
        "resourceType": "Condition",
        "subject": {"reference": "Patient/1"},
        "code": coding,
        "recordedDate": "2020-03-01",
    } | more


def test_fhir_leaves_out_what_is_refuted_and_never_backdates_a_condition(tmp_path):
    refuted = condition("E11", verificationStatus={"coding": [{"code": "refuted"}]})
    cohort = fhir(
        tmp_path,
        {"resourceType": "Patient", "id": "1"},
        condition("I50.9", onsetDateTime="2001"),
        refuted,
    )
    assert cohort.codes["description"].tolist() == ["Heart failure, unspecified"]
    assert pd.Timestamp(cohort.events["time"][0], unit="s") == pd.Timestamp("2020-03-01 23:59:59")
    assert "1 Condition resource is refuted" in cohort.notes[0]


KEYS = st.sampled_from(
    [
        "resourceType",
        "entry",
        "resource",
        "id",
        "code",
        "coding",
        "subject",
        "reference",
        "period",
        "start",
    ]
)
LEAVES = st.sampled_from(
    ["Bundle", "Patient", "Encounter", "Condition", "2020-01-01", "", 1, None, 0.5]
)
DOCUMENTS = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner), max_leaves=12
)


@given(DOCUMENTS)
def test_any_json_beside_good_fhir_is_read_or_explained(tmp_path_factory, document):
    try:
        cohort = fhir(
            tmp_path_factory.mktemp("fhir"),
            {"resourceType": "Patient", "id": "1"},
            condition("I50.9"),
            document,
        )
    except ddl.InputError as error:
        assert "FHIR" in str(error)
    else:
        assert "I50.9" in set(cohort.codes["code"])
