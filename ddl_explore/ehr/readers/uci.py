"""Diabetes 130-US Hospitals, from the UCI Machine Learning Repository."""

from dataclasses import replace

from ddl_explore.core.errors import InputError
from ddl_explore.core.table_files import read_table
from ddl_explore.ehr.readers import table as plain_table
from ddl_explore.ehr.readers.assembly import Extract
from ddl_explore.ehr.readers.folder import Folder, table_name
from ddl_explore.ehr.source_settings import ColumnMapping

# There are no dates. The encounter ids follow time: 98% of stays with a later id are readmitted.
_MAPPING = ColumnMapping(
    patient_column="patient_nbr",
    visit_column="encounter_id",
    time_column="encounter_id",
    code_columns=("diag_1", "diag_2", "diag_3"),
    age_column="age",
    sex_column="gender",
    code_system="icd9",
)
DISPOSITION = "discharge_disposition_id"
DIED, HOSPICE = ("11", "19", "20", "21"), ("13", "14")


def read(folder: Folder) -> Extract:
    if folder.mapping.include != ("diagnoses",):
        raise InputError("This data set codes diagnoses only. Its drugs are among the features.")
    file = next(file for file in folder.files if table_name(file) == "diabetic_data")
    table = read_table(file, known_names=_MAPPING.columns(), compact=True)
    table = replace(
        table,
        cells=table.cells.rename(
            columns={table.require(name): name for name in _MAPPING.columns()}
        ),
    )
    extract = plain_table.read(table, _MAPPING)
    extract.visits["died"] = extract.details[table.require(DISPOSITION)].isin(DIED)
    return extract
