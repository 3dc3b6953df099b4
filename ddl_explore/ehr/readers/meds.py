"""The Medical Event Data Standard: one stream of events, in Parquet shards."""

import numpy as np
import pandas as pd
from pyarrow import ArrowInvalid, compute, parquet

from ddl_explore.core.errors import InputError, counted
from ddl_explore.core.table_files import frame_of, read_table
from ddl_explore.ehr.readers.assembly import Extract
from ddl_explore.ehr.readers.folder import Columns, Folder, add_events
from ddl_explore.ehr.source_settings import Kind

_PREFIXES: dict[Kind, str] = {
    "diagnoses": "DIAGNOSIS|CONDITION|ICD(9|10)(CM)?/|SNOMED",
    "procedures": "PROCEDURE|HCPCS|CPT4|ICD9PROC|ICD10PCS",
    "drugs": "MEDICATION|DRUG|RXNORM|NDC|ATC",
}
_FRAME = "MEDS_BIRTH|MEDS_DEATH|GENDER|SEX|HOSPITAL_ADMISSION|HOSPITAL_DISCHARGE"
_ICD_CODE = r"(?i)^(?:\w+//)?ICD(?://)?(9|10)(?:CM|PROC|PCS)?/+(.+)$"


def read(folder: Folder) -> Extract:
    rows = _stream(
        folder, "|".join([_FRAME, *(_PREFIXES[kind] for kind in folder.mapping.include)])
    )
    events = pd.DataFrame(
        {
            "patient_id": rows.ids("subject_id").astype(str),
            "time": rows.dates("time"),
            "code": rows["code"],
        }
    )

    def starting(prefixes: str) -> pd.DataFrame:
        return events[events["code"].str.match(f"({prefixes})", case=False)]

    def first(prefixes: str, column: str) -> pd.Series:
        return starting(prefixes).groupby("patient_id")[column].first()

    sex = first("GENDER|SEX", "code").astype(str).str.replace(r"^.*/", "", regex=True)
    patients = pd.DataFrame(
        {"sex": sex, "birth": first("MEDS_BIRTH", "time"), "death": first("MEDS_DEATH", "time")}
    )
    stays = _stays(starting("HOSPITAL_ADMISSION"), starting("HOSPITAL_DISCHARGE"))
    extract = Extract(stays, patients.rename_axis("patient_id").reset_index(), notes=folder.notes)
    names = pd.Series(dtype=str)
    if folder.has("codes"):
        listed = folder.read("codes", "code description")
        names = listed["description"].astype(str).groupby(listed["code"].astype(str)).first()
    for kind in folder.mapping.include:
        found = starting(_PREFIXES[kind])
        place, spelt = pd.factorize(found["code"])
        spelt = pd.Series(spelt, dtype=str)
        icd = spelt.str.extract(_ICD_CODE)
        code, system, name = (
            each.astype("category").iloc[place]
            for each in (icd[1].fillna(spelt), icd[0].fillna(""), spelt.map(names).fillna(""))
        )
        add_events(
            extract,
            kind,
            _stay_of(found, stays),
            code,
            time=found["time"].to_numpy(),
            at_discharge=kind != "drugs",
            patient_id=found["patient_id"],
            system=system,
            name=name,
        )
    return extract


def _stream(folder: Folder, prefixes: str) -> Columns:
    """The events whose codes start so. The others, mostly laboratory results, stay on disk."""
    shards = [
        file for file in folder.files if file.suffix == ".parquet" and "data" in file.parts[-4:-1]
    ]
    shards = [file for file in shards if file.parent.name not in ("metadata", "tasks")]
    wanted = compute.match_substring_regex(
        compute.field("code").cast("string"), f"^({prefixes})", ignore_case=True
    )
    try:
        table = parquet.read_table(
            shards, columns=["subject_id", "time", "code"], filters=wanted, partitioning=None
        )
    except ArrowInvalid as error:
        raise InputError(f"The MEDS shards cannot be read: {str(error).splitlines()[0]}") from error
    others = sum(parquet.read_metadata(file).num_rows for file in shards) - len(table)
    if others:
        folder.notes.append(counted(others, "event[s] of other kinds [is|are] not read."))
    if not len(table):
        raise InputError(f"No MEDS code starts with {prefixes}. Give one shard as a plain table.")
    return Columns(read_table(frame_of(table), compact=True), folder.mapping)


def _stays(admitted: pd.DataFrame, discharged: pd.DataFrame) -> pd.DataFrame:
    """Each admission, with the first discharge after it."""
    starts, ends = (
        events.dropna().drop_duplicates(["patient_id", "time"]).sort_values("time", kind="stable")
        for events in (admitted, discharged)
    )
    ends = ends.assign(end=ends["time"], died=ends["code"].str.contains("DIED|EXPIRED", case=False))
    stays = pd.merge_asof(
        starts, ends, on="time", by="patient_id", direction="forward", allow_exact_matches=False
    )
    number = (stays.groupby("patient_id").cumcount() + 1).astype(str)
    stays = stays.assign(visit_id=stays["patient_id"] + " stay " + number, admission=True)
    # Where no discharge says so, the dates of death tell who died in hospital.
    columns = [
        "patient_id",
        "visit_id",
        "start",
        "end",
        "admission",
        *["died"] * bool(ends["died"].any()),
    ]
    return stays.rename(columns={"time": "start"})[columns]


def _stay_of(events: pd.DataFrame, stays: pd.DataFrame) -> pd.Series:
    """The id of the stay that each event falls in, or ''."""
    timed = (
        events[["patient_id", "time"]]
        .assign(place=np.arange(len(events)))
        .dropna()
        .sort_values("time")
    )
    joined = pd.merge_asof(
        timed, stays, left_on="time", right_on="start", by="patient_id", allow_exact_matches=False
    )
    inside = joined[joined["time"] <= joined["end"]]
    return inside.set_index("place")["visit_id"].reindex(range(len(events))).fillna("").astype(str)
