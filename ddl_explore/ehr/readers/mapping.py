"""Guessing which column of a table is which."""

import re

import pandas as pd

from ddl_explore.core.errors import InputError, listed
from ddl_explore.core.paths import files_in, local_path, unpacked
from ddl_explore.core.table_files import TABLE_FILE, read_table
from ddl_explore.core.tables import Source, Table, name_key
from ddl_explore.ehr.code_names import guess_code_system
from ddl_explore.ehr.source_settings import CodeSystem, ColumnMapping, Kind

PATIENT_NAMES = (
    *("patient_id", "subject_id", "person_id", "patient_nbr", "patient_number", "patient"),
    *("desynpuf_id", "bene_id", "member_id", "mrn", "pid", "subject"),
)
_VISIT_NAMES = (
    *("visit_id", "encounter_id", "hadm_id", "admission_id", "visit_occurrence_id", "clm_id"),
    *("claim_id", "encounter", "visit"),
)
START_NAMES = (
    *("admission_date", "admit_date", "admittime", "admission_time", "clm_admsn_dt"),
    *("clm_from_dt", "start_date", "start"),
)
# Codes are assigned at discharge, so its date comes before the admission's.
_TIME_NAMES = (
    *("time", "discharge_date", "discharge_time", "dischtime", "nch_bene_dschrg_dt"),
    *("clm_thru_dt", "date", "visit_date", "visit_time", "timestamp", "datetime", "event_date"),
    *("encounter_date", "diagnosis_date", "service_date", *START_NAMES),
    *("visit_number", "visit_order", "order"),
)
_OTHER_NAMES = {
    "age_column": ("age", "age_years", "age_at_visit", "age_at_admission"),
    "birth_column": ("birth_date", "date_of_birth", "dob"),
    "sex_column": ("sex", "gender"),
    "death_column": ("death_date", "date_of_death", "dod", "deathtime"),
    "died_column": ("hospital_expire_flag", "died_in_hospital"),
    "system_column": ("icd_version", "code_system", "system", "vocabulary", "vocabulary_id"),
}
_BESIDE_ONE_CODE = {
    "name_column": ("description", "code_name", "code_description", "long_title"),
    "value_column": ("numeric_value", "valuenum"),
}
_CODE_COLUMNS = {
    "diagnoses": r"(icd(9|10)?(cm)?)?(code|diag|diagnosis|dx|dgns|icd)(code|cd)?\d*|icd(9|10)",
    "procedures": r"(icd(9|10)?)?(proc|procedure|prcdr|px|hcpcs|cpt)(code|cd)?\d*",
    "drugs": r"(drug|medication|ndc|atc|rx)(code|cd|name)?\d*",
}
KIND_FIELDS: dict[Kind, str] = {
    "diagnoses": "code_columns",
    "procedures": "procedure_columns",
    "drugs": "drug_columns",
}


def read_visit_table(source: Source) -> Table:
    """Read a table of visits. A folder or zip must hold just one table."""
    names = (*PATIENT_NAMES, *_VISIT_NAMES, *_TIME_NAMES, "code")
    if isinstance(source, pd.DataFrame):
        return read_table(source, compact=True)
    given = local_path(source)
    with unpacked(given) as path:
        if path.is_dir():
            tables = [file for file in files_in(path) if re.search(TABLE_FILE, file.name)]
            if len(tables) != 1:
                raise InputError(
                    f"{given.name} is no known layout, and holds these tables: "
                    f"{listed(file.name for file in tables)}. Choose the file of coded visits."
                )
            path = tables[0]
        return read_table(path, known_names=names, compact=True)


def guess_mapping(table: Table, include: tuple[Kind, ...] = ("diagnoses",)) -> ColumnMapping:
    """Guess from the columns' names. An id is never taken for the order of visits."""
    fields: dict = {name: table.find(*names) for name, names in _OTHER_NAMES.items()}
    for kind in include:
        named = (name for name in table.cells if re.fullmatch(_CODE_COLUMNS[kind], name_key(name)))
        fields[KIND_FIELDS[kind]] = tuple(named)
    if len(fields.get("code_columns", ())) == 1:
        fields |= {name: table.find(*names) for name, names in _BESIDE_ONE_CODE.items()}
    time, start = table.find(*_TIME_NAMES), table.find(*START_NAMES)
    return ColumnMapping(
        **fields,
        patient_column=table.find(*PATIENT_NAMES, "id"),
        visit_column=table.find(*_VISIT_NAMES),
        time_column=time,
        start_column=None if start == time else start,
    )


def guess_system(table: Table, code_columns: tuple[str, ...]) -> CodeSystem:
    distinct = {code for name in code_columns for code in table.identifiers(name).unique()}
    return guess_code_system(pd.Series(sorted(distinct), dtype=str))


def complete_mapping(table: Table, given: ColumnMapping) -> ColumnMapping:
    """Guess what `given` leaves out, and check that every column exists."""
    chosen = given.model_dump(exclude_unset=True)
    guessed = guess_mapping(table, given.include).model_dump()
    if (
        chosen.get("code_columns", guessed["code_columns"]) != guessed["code_columns"]
        or given.flag_columns
    ):
        guessed |= {"code_columns": (), **dict.fromkeys(_BESIDE_ONE_CODE)}
    if chosen.get("time_column", guessed["time_column"]) != guessed["time_column"]:
        guessed["start_column"] = None
    fields = guessed | chosen
    for name, value in fields.items():
        if name.endswith("_column"):
            fields[name] = table.require(value) if value else None
        elif name.endswith("_columns"):
            fields[name] = tuple(table.require(column) for column in value)
    if not fields["patient_column"]:
        table.require("patient_id")
    if not any(fields[name] for name in (*KIND_FIELDS.values(), "flag_columns")):
        raise InputError(
            f"{table.name} has no column 'code'. Choose the columns that hold codes "
            f"(--code-columns) from {listed(table.cells.columns, 12)}."
        )
    fields["code_system"] = fields["code_system"] or guess_system(table, fields["code_columns"])
    return ColumnMapping(**fields)
