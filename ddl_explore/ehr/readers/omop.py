"""The OMOP Common Data Model, version 5."""

import pandas as pd

from ddl_explore.ehr.code_names import guess_code_system
from ddl_explore.ehr.codes import systems_of
from ddl_explore.ehr.cohort import DAY, YEAR
from ddl_explore.ehr.readers.assembly import Extract
from ddl_explore.ehr.readers.folder import Columns, Folder, add_events, usable_visits
from ddl_explore.ehr.source_settings import Kind

# Each kind's table, and what its concept and time columns start with.
_EVENTS: dict[Kind, tuple[str, str, str]] = {
    "diagnoses": ("condition_occurrence", "condition", "condition_start"),
    "procedures": ("procedure_occurrence", "procedure", "procedure"),
    "drugs": ("drug_exposure", "drug", "drug_exposure_start"),
}
# Inpatient visit; emergency room and inpatient visit; inpatient hospital; intensive care.
_INPATIENT = ("9201", "262", "8717", "32037")
_SEXES = {"8507": "Male", "8532": "Female"}


def read(folder: Folder) -> Extract:
    rows = folder.read(
        "visit_occurrence",
        f"person_id visit_occurrence_id visit_concept_id {_when('visit_start')} "
        f"{_when('visit_end')}",
    )
    visits = pd.DataFrame(
        {
            "patient_id": rows.ids("person_id"),
            "visit_id": rows.ids("visit_occurrence_id"),
            "start": rows.dates(*_when("visit_start").split()),
            "end": rows.dates(*_when("visit_end").split()),
            "admission": rows["visit_concept_id"].isin(_INPATIENT),
        }
    )
    # Sites differ in the concepts that they use, but a stay of a day or more is an admission.
    visits["admission"] |= visits["end"] - visits["start"] >= DAY
    extract = Extract(usable_visits(visits, folder.notes), _patients(folder), notes=folder.notes)
    concepts = pd.DataFrame(columns=["concept_name", "vocabulary_id"], dtype=str)
    if folder.has("concept"):
        rows = folder.read("concept", "concept_id concept_name vocabulary_id")
        concepts = pd.DataFrame({name: rows[name] for name in concepts}).set_axis(
            rows["concept_id"].astype(str)
        )
        concepts = concepts[~concepts.index.duplicated() & (concepts.index != "0")]
    for kind, (table, what, when) in _EVENTS.items():
        if folder.wants(kind, table):
            named = [
                f"{what}_{name}" for name in ("concept_id", "source_value", "source_concept_id")
            ]
            rows = folder.read(
                table, f"person_id visit_occurrence_id {_when(when)} {' '.join(named)}"
            )
            code, system, name = _codes(rows, named, concepts, kind)
            add_events(
                extract,
                kind,
                rows.ids("visit_occurrence_id"),
                code,
                time=rows.dates(*_when(when).split()),
                # Billing codes carry the admission's date, though they are assigned at discharge.
                at_discharge=kind != "drugs",
                patient_id=rows.ids("person_id"),
                system=system,
                name=name,
            )
    return extract


def _when(stem: str) -> str:
    return f"{stem}_datetime {stem}_date"


def _codes(rows: Columns, named: list[str], concepts: pd.DataFrame, kind: Kind) -> list[pd.Series]:
    """The standard concept where the vocabulary names it, and else the source's own code."""
    grouped = pd.DataFrame({name: rows[name] for name in named}).groupby(named, sort=False)
    distinct = grouped.size().index.to_frame(index=False).astype(str)
    concept, value, source = (distinct[name] for name in named)
    standard, own = (
        concepts.reindex(ids).reset_index(drop=True).astype(str) for ids in (concept, source)
    )
    guessed = (
        guess_code_system(value[own["vocabulary_id"].isna()]) if kind == "diagnoses" else "other"
    )
    system = own["vocabulary_id"].fillna(systems_of(value, guessed, kind))
    # The source's concept tells apart a code that both ICD versions use.
    unclear = (system == "icd9+10") & standard["concept_name"].isna() & ~source.isin(["", "0"])
    value, system = value.mask(unclear, value + " (" + source + ")"), system.mask(unclear, "omop")
    by_concept = standard["concept_name"].notna() | (value == "")
    by_concept &= ~concept.isin(["", "0"])
    found = (
        value.mask(by_concept, concept),
        system.mask(by_concept, "omop"),
        own["concept_name"].mask(by_concept, standard["concept_name"]).fillna(""),
    )
    return [each.astype("category").iloc[grouped.ngroup()] for each in found]


def _patients(folder: Folder) -> pd.DataFrame:
    rows = folder.read("person", "person_id gender_concept_id year_of_birth month_of_birth")
    month = pd.Series(
        rows.numbers("month_of_birth") if rows.has("month_of_birth") else 6.5,
        rows.table.cells.index,
    )
    patients = pd.DataFrame(
        {
            "patient_id": rows.ids("person_id").astype(str),
            "sex": rows["gender_concept_id"].astype(str).map(_SEXES),
            "birth": (rows.numbers("year_of_birth") - 1970 + (month.fillna(6.5) - 0.5) / 12) * YEAR,
        }
    )
    for name, table, when in (
        ("death", "death", _when("death")),
        ("followed_until", "observation_period", "observation_period_end_date"),
    ):
        if folder.has(table):
            rows = folder.read(table, f"person_id {when}")
            times = pd.Series(rows.dates(*when.split()), rows.ids("person_id").astype(str))
            patients[name] = patients["patient_id"].map(times.groupby(level=0).max())
    return patients
