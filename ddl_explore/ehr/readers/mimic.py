"""MIMIC-III and MIMIC-IV. A visit is a hospital admission."""

import numpy as np
import pandas as pd

from ddl_explore.ehr.cohort import YEAR
from ddl_explore.ehr.readers.assembly import Extract
from ddl_explore.ehr.readers.folder import Columns, Folder, add_events, dictionary, usable_visits
from ddl_explore.ehr.source_settings import Kind

_DETAILS = (
    "admission_type admission_location discharge_location insurance marital_status ethnicity race"
)
_ICD = "icd9_code icd_code icd_version"
_BILLED: tuple[Kind, ...] = ("diagnoses", "procedures")


def read(folder: Folder) -> Extract:
    stays = folder.read(
        "admissions", f"subject_id hadm_id admittime dischtime hospital_expire_flag {_DETAILS}"
    )
    details = [name for name in _DETAILS.split() if stays.has(name)]
    visits = pd.DataFrame(
        {
            "patient_id": stays.ids("subject_id"),
            "visit_id": stays.ids("hadm_id"),
            "start": stays.dates("admittime"),
            "end": stays.dates("dischtime"),
            **{name: stays[name] for name in details},
        }
    )
    if stays.has("hospital_expire_flag"):
        visits["died"] = stays.numbers("hospital_expire_flag")
    visits = usable_visits(visits, folder.notes)
    extract = Extract(visits, _patients(folder), visits[details], notes=folder.notes)
    for kind in _BILLED:
        if folder.wants(kind, f"{kind}_icd"):
            rows = folder.read(f"{kind}_icd", f"hadm_id {_ICD}")
            code, system = _icd(rows)
            add_events(extract, kind, rows.ids("hadm_id"), code, system=system)
            if folder.has(f"d_icd_{kind}"):
                names = folder.read(f"d_icd_{kind}", f"{_ICD} long_title")
                extract.names.append(dictionary(kind, *_icd(names), names["long_title"]))
    if folder.wants("drugs", "prescriptions"):
        rows = folder.read("prescriptions", "hadm_id starttime startdate drug")
        time = rows.dates("starttime", "startdate")
        add_events(extract, "drugs", rows.ids("hadm_id"), rows["drug"], time=time)
    return extract


def _icd(rows: Columns) -> tuple[pd.Series, pd.Series]:
    if rows.has("icd9_code"):
        return rows["icd9_code"], pd.Series("9", rows.table.cells.index, "category")
    return rows[rows.table.require("icd_code")], rows[rows.table.require("icd_version")]


def _patients(folder: Folder) -> pd.DataFrame | None:
    if not folder.has("patients"):
        folder.notes.append("There is no table 'patients', so age and sex are unknown.")
        return None
    rows = folder.read("patients", "subject_id gender dob dod anchor_age anchor_year")
    if rows.has("dob"):
        birth = rows.dates("dob")
    else:
        birth = (rows.numbers("anchor_year") - rows.numbers("anchor_age") - 1970) * YEAR
    death = rows.dates("dod") if rows.has("dod") else np.nan
    return pd.DataFrame(
        {
            "patient_id": rows.ids("subject_id"),
            "sex": rows["gender"],
            "birth": birth,
            "death": death,
        }
    )
