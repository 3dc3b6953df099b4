"""Medicare claims in the layout of CMS's DE-SynPUF. A visit is an inpatient claim."""

import re

import numpy as np
import pandas as pd

from ddl_explore.core.errors import InputError
from ddl_explore.ehr.cohort import DAY
from ddl_explore.ehr.readers.assembly import Extract
from ddl_explore.ehr.readers.folder import Folder, add_events, table_name, usable_visits
from ddl_explore.ehr.source_settings import Kind

CLAIMS = r"inpatient_claims"
PATIENTS = r"(\d{4})_beneficiary_summary"
_SLOTS: dict[Kind, list[str]] = {
    "diagnoses": [f"icd9_dgns_cd_{slot}" for slot in range(1, 11)],
    "procedures": [f"icd9_prcdr_cd_{slot}" for slot in range(1, 7)],
}


def read(folder: Folder) -> Extract:
    if "drugs" in folder.mapping.include:
        raise InputError("Inpatient claims hold no drugs. Switch them off.")
    names = sorted({table_name(file) for file in folder.files})
    slots = [slot for kind in folder.mapping.include for slot in _SLOTS[kind]]
    wanted = f"desynpuf_id clm_id clm_admsn_dt nch_bene_dschrg_dt {' '.join(slots)}"
    claims = pd.concat(
        pd.DataFrame(
            {
                "patient_id": rows.ids("desynpuf_id"),
                "visit_id": rows.ids("clm_id"),
                "start": rows.dates("clm_admsn_dt"),
                "end": rows.dates("nch_bene_dschrg_dt"),
                **{slot: rows[slot] for slot in slots},
            }
        )
        for rows in (folder.read(name, wanted) for name in names if re.search(CLAIMS, name))
    )
    # A long claim has a second row, with more codes.
    visits = claims.groupby(["patient_id", "visit_id"], as_index=False).agg(
        start=("start", "min"), end=("end", "max")
    )
    visits["died"] = np.nan
    folder.notes.append("Deaths are given by month. Each counts from 31 days after its first day.")
    extract = Extract(
        usable_visits(visits, folder.notes), _patients(folder, names), notes=folder.notes
    )
    for kind in folder.mapping.include:
        coded = claims.melt("visit_id", _SLOTS[kind]).query("value != ''")
        add_events(extract, kind, coded["visit_id"], coded["value"], system="icd9")
    return extract


def _patients(folder: Folder, names: list[str]) -> pd.DataFrame:
    years = []
    for name in names:
        if year := re.search(PATIENTS, name):
            rows = folder.read(name, "desynpuf_id bene_birth_dt bene_death_dt bene_sex_ident_cd")
            end = np.datetime64(f"{int(year[1]) + 1}-01-01", "s").astype(float)
            columns = {
                "patient_id": rows.ids("desynpuf_id").astype(str),
                "sex": rows["bene_sex_ident_cd"].astype(str).map({"1": "Male", "2": "Female"}),
                "birth": rows.dates("bene_birth_dt"),
                "death": rows.dates("bene_death_dt") + 31 * DAY,
                "followed_until": end,
            }
            years.append(pd.DataFrame(columns))
    return pd.concat(years).groupby("patient_id", as_index=False).last()
