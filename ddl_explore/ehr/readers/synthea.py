"""Synthea's CSV export. A visit is an encounter."""

import pandas as pd

from ddl_explore.ehr.readers.assembly import Extract
from ddl_explore.ehr.readers.folder import Folder, add_events, usable_visits
from ddl_explore.ehr.source_settings import Kind

_TABLES: dict[Kind, str] = {
    "diagnoses": "conditions",
    "procedures": "procedures",
    "drugs": "medications",
}


def read(folder: Folder) -> Extract:
    rows = folder.read("patients", "id birthdate deathdate gender")
    patients = pd.DataFrame(
        {
            "patient_id": rows.ids("id"),
            "sex": rows["gender"],
            "birth": rows.dates("birthdate"),
            "death": rows.dates("deathdate"),
        }
    )
    rows = folder.read("encounters", "id patient start stop encounterclass")
    visits = pd.DataFrame(
        {
            "patient_id": rows.ids("patient"),
            "visit_id": rows.ids("id"),
            "start": rows.dates("start"),
            "end": rows.dates("stop"),
            "admission": rows["encounterclass"].str.lower() == "inpatient",
            "encounter_class": rows["encounterclass"],
        }
    )
    visits = usable_visits(visits, folder.notes)
    extract = Extract(visits, patients, visits[["encounter_class"]], notes=folder.notes)
    for kind, table in _TABLES.items():
        if folder.wants(kind, table):
            rows = folder.read(table, "encounter start date code description")
            add_events(
                extract,
                kind,
                rows.ids("encounter"),
                rows.ids("code"),
                time=rows.dates("start", "date"),
                at_discharge=kind == "diagnoses",
                name=rows["description"],
            )
    return extract
