"""Guessing which column of a table is which."""

import re

import pandas as pd

from ddl_explore.core.errors import InputError, listed
from ddl_explore.core.tables import Source, Table, local_path, name_key, read_table
from ddl_explore.ehr.code_names import guess_code_system
from ddl_explore.ehr.settings import CodeSystem, ColumnMapping

PATIENT_NAMES = (
    *("patient_id", "subject_id", "person_id", "patient_nbr", "patient_number", "patient"),
    *("desynpuf_id", "bene_id", "member_id", "mrn", "pid", "subject"),
)
_VISIT_NAMES = (
    *("visit_id", "encounter_id", "hadm_id", "admission_id", "visit_occurrence_id", "clm_id"),
    *("claim_id", "encounter", "visit"),
)
# Codes are assigned at discharge, so its date comes before the admission's.
_TIME_NAMES = (
    *("time", "discharge_date", "dischtime", "clm_thru_dt", "date", "visit_date", "visit_time"),
    *("timestamp", "datetime", "event_date", "encounter_date", "diagnosis_date", "service_date"),
    *("admission_date", "admit_date", "admittime", "start", "visit_number", "visit_order", "order"),
)
_NAME_NAMES = ("description", "code_name", "code_description", "long_title")
_CODE_COLUMN = re.compile(
    r"(icd(9|10)?(cm)?)?(code|diag|diagnosis|dx|dgns|icd)(code|cd)?\d*|icd(9|10)"
)
_UCI_COLUMNS = {"encounter_id", "patient_nbr", "diag_1", "diag_2", "diag_3"}


def read_visit_table(source: Source) -> Table:
    """Read a table of visits. A folder must be the UCI diabetes data, or hold just one table."""
    if not isinstance(source, pd.DataFrame) and (folder := local_path(source)).is_dir():
        tables = [
            file
            for file in sorted(folder.iterdir())
            if re.search(r"\.(csv|tsv|parquet|xlsx)(\.gz)?$", file.name.lower())
        ]
        tables = [file for file in tables if file.name.startswith("diabetic_data")] or tables
        if len(tables) != 1:
            raise InputError(
                f"The folder {folder.name} holds these tables: "
                f"{listed(file.name for file in tables)}. Choose the file of coded visits."
            )
        source = tables[0]
    return read_table(source, known_names=(*PATIENT_NAMES, *_VISIT_NAMES, *_TIME_NAMES, "code"))


def guess_mapping(table: Table) -> ColumnMapping:
    """Guess from the columns' names. An id is never taken for the order of visits."""
    codes = tuple(name for name in table.cells if _CODE_COLUMN.fullmatch(name_key(name)))
    patient, visit = table.find(*PATIENT_NAMES, "id"), table.find(*_VISIT_NAMES)
    time = table.find(*_TIME_NAMES)
    if set(table.cells) >= _UCI_COLUMNS:
        # This public data set has no dates. Its encounter ids are known to follow time.
        time = time or "encounter_id"
    return ColumnMapping(
        patient_column=patient,
        visit_column=visit,
        time_column=time,
        code_columns=codes,
        name_column=table.find(*_NAME_NAMES) if len(codes) == 1 else None,
    )


def guess_system(table: Table, code_columns: tuple[str, ...]) -> CodeSystem:
    if not code_columns:
        return "other"
    distinct = pd.concat([table.identifiers(name).drop_duplicates() for name in code_columns])
    return guess_code_system(distinct.drop_duplicates().sort_values())


def complete_mapping(table: Table, given: ColumnMapping) -> ColumnMapping:
    """Guess what `given` leaves out, and check that every column exists."""
    chosen = given.model_dump(exclude_unset=True)
    guessed = guess_mapping(table).model_dump()
    if "code_columns" in chosen or "flag_columns" in chosen:
        guessed |= {"code_columns": (), "name_column": None}
    fields = guessed | chosen
    for name, value in fields.items():
        if name.endswith("_column"):
            fields[name] = table.require(value) if value else None
        elif name.endswith("_columns"):
            fields[name] = tuple(table.require(column) for column in value)
    if not fields["patient_column"]:
        table.require("patient_id")
    if not (fields["code_columns"] or fields["flag_columns"]):
        table.require("code")
    fields["code_system"] = fields["code_system"] or guess_system(table, fields["code_columns"])
    return ColumnMapping(**fields)
