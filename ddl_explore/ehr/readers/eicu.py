"""The eICU Collaborative Research Database. A visit is a hospital stay, of one or more units."""

import numpy as np
import pandas as pd

from ddl_explore.core.errors import counted
from ddl_explore.core.tables import per_value
from ddl_explore.ehr.cohort import YEAR
from ddl_explore.ehr.readers.assembly import Extract, ages
from ddl_explore.ehr.readers.folder import Folder, add_events, places_in, usable_visits
from ddl_explore.ehr.source_settings import Kind

# Each kind's table, its code, its minutes since admission to the unit, and what else is read.
_EVENTS: dict[Kind, tuple[str, str, str, str]] = {
    "diagnoses": ("diagnosis", "diagnosisstring", "diagnosisoffset", "icd9code"),
    "procedures": ("treatment", "treatmentstring", "treatmentoffset", ""),
    "drugs": ("medication", "drugname", "drugstartoffset", "drughiclseqno drugordercancelled"),
}
_DETAILS = ["ethnicity", "hospitaladmitsource"]


def read(folder: Folder) -> Extract:
    rows = folder.read(
        "patient",
        "uniquepid patienthealthsystemstayid patientunitstayid gender age hospitaladmitoffset "
        "hospitaldischargeoffset hospitaldischargeyear hospitaldischargestatus "
        f"{' '.join(_DETAILS)}",
    )
    admitted = rows.numbers("hospitaladmitoffset")
    units = pd.DataFrame(
        {
            "unit": rows.ids("patientunitstayid"),
            "patient_id": rows.ids("uniquepid"),
            "visit_id": rows.ids("patienthealthsystemstayid").astype(str),
            "admitted": admitted,
            "seconds": 60 * (rows.numbers("hospitaldischargeoffset") - admitted),
            "year": rows.numbers("hospitaldischargeyear"),
            "age": ages(rows["age"]),
            "died": rows["hospitaldischargestatus"]
            .astype(str)
            .str.lower()
            .map({"expired": 1, "alive": 0}),
            **{name: rows[name] for name in ("gender", *_DETAILS)},
        }
    ).drop_duplicates("unit")
    stays = units.sort_values("admitted", ascending=False).drop_duplicates("visit_id")
    # There are no dates. Stays are put ten years apart, in the order that year and age give.
    order = (
        (stays["year"] * 1000 + stays["age"].fillna(0)).groupby(stays["patient_id"]).rank("dense")
    )
    stays["start"] = order * 10 * YEAR
    stays["end"] = stays["start"] + stays["seconds"]
    stays = usable_visits(stays, folder.notes)
    folder.notes.append("eICU has no dates. Hospital stays are ordered by their year and the age.")
    patients = stays[["patient_id", "gender"]].rename(columns={"gender": "sex"})
    extract = Extract(stays, patients, stays[_DETAILS], time_kind="hours", notes=folder.notes)
    units["zero"] = (
        units["visit_id"].map(stays.set_index("visit_id")["start"]) - 60 * units["admitted"]
    )

    for kind, (table, named, offset, others) in _EVENTS.items():
        if not folder.wants(kind, table):
            continue
        rows = folder.read(table, f"patientunitstayid {named} {offset} {others}")
        unit = places_in(units["unit"], rows.ids("patientunitstayid"))
        visit_id = pd.Series(
            np.append(units["visit_id"], "")[unit], rows.table.cells.index, "category"
        )
        time = units["zero"].to_numpy()[unit] + 60 * rows.numbers(offset)
        text = rows[named].astype(str)
        if kind == "diagnoses":
            # A cell lists ICD-9 codes and then their ICD-10 twins. The first is the diagnosis.
            first = per_value(
                rows["icd9code"], lambda cells: cells.str.replace(r",.*", "", regex=True)
            )
            code = first.astype(str).where(first != "", text)
            add_events(extract, kind, visit_id, code, time=time, system="icd9+10")
            continue
        if kind == "drugs":
            number = rows["drughiclseqno"].astype(str)
            text = text.mask((text == "") & (number != ""), "HICL " + number)
            given = (rows["drugordercancelled"] != "Yes").to_numpy()
            if cancelled := (~given).sum():
                folder.notes.append(
                    counted(cancelled, "cancelled drug order[s] [is|are] left out.")
                )
            visit_id, text, time = visit_id[given], text[given], time[given]
        add_events(extract, kind, visit_id, text, time=time)
    return extract
