"""Reading coded visits: recognising a known layout, or else one plain table."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from ddl_explore.core.errors import InputError
from ddl_explore.core.paths import files_in, local_path, unpacked
from ddl_explore.core.table_files import TABLE_FILE
from ddl_explore.core.tables import Source, Table
from ddl_explore.ehr.cohort import Cohort
from ddl_explore.ehr.readers import eicu, fhir, meds, mimic, omop, synpuf, synthea, table, uci
from ddl_explore.ehr.readers.assembly import Extract, assemble
from ddl_explore.ehr.readers.folder import Folder, table_name
from ddl_explore.ehr.readers.mapping import complete_mapping, read_visit_table
from ddl_explore.ehr.source_settings import ColumnMapping

TABLE, UCI, FHIR = "Table", "UCI diabetes", "FHIR R4"
# Each layout's reader, and the patterns that its tables' paths must all match.
_LAYOUTS: dict[str, tuple[Callable[[Folder], Extract], tuple[str, ...]]] = {
    "MIMIC": (mimic.read, ("/admissions$", "/(diagnoses_icd|procedures_icd|prescriptions)$")),
    "eICU": (eicu.read, ("/patient$", "/(diagnosis|treatment|medication)$")),
    "OMOP CDM": (omop.read, ("/person$", "/visit_occurrence$")),
    "Synthea CSV": (synthea.read, ("/patients$", "/encounters$")),
    "MEDS": (meds.read, (r"/metadata/(dataset\.json|codes)$", "/data/")),
    "Medicare claims": (synpuf.read, (synpuf.CLAIMS, synpuf.PATIENTS)),
    UCI: (uci.read, ("/diabetic_data$",)),
    FHIR: (fhir.read, (fhir.FILE,)),
}


def recognise(source: str | Path) -> str:
    """The layout of a folder, zip or file, from the names of its files alone."""
    path = local_path(source)
    files = files_in(path)
    names = [
        "/".join(["", *file.relative_to(path).parts[:-1], table_name(file)]).lower()
        for file in files
    ]
    has_tables = any(re.search(TABLE_FILE, file.name) for file in files)
    for layout, (_, patterns) in _LAYOUTS.items():
        # A JSON file beside a table is more likely its notes than FHIR.
        if layout == FHIR and has_tables and not any(".ndjson" in name for name in names):
            continue
        if all(any(re.search(pattern, name) for name in names) for pattern in patterns):
            return layout
    return TABLE


def read_cohort(source: Source | Table, mapping: ColumnMapping | None = None) -> Cohort:
    """Read a known layout's folder or zip, or a long or wide table of coded visits.

    The layouts are MIMIC-III and IV, eICU, OMOP CDM, MEDS, Synthea CSV, FHIR R4, DE-SynPUF and
    the UCI diabetes data. A table's columns are guessed where `mapping` omits them.
    """
    mapping = mapping or ColumnMapping()
    if not isinstance(source, pd.DataFrame | Table):
        path = local_path(source)
        layout = recognise(path)
        if layout != TABLE and not (mapping.columns() and path.is_file()):
            if mapping.columns():
                raise InputError(
                    f"{path.name} is recognised as {layout}, whose columns are known. To choose "
                    "columns yourself, give one table of it."
                )
            with unpacked(path) as root:
                extract = _LAYOUTS[layout][0](Folder(files_in(root), mapping))
            return assemble(extract, layout, mapping)
    cells = source if isinstance(source, Table) else read_visit_table(source)
    mapping = complete_mapping(cells, mapping)
    extract = table.read(cells, mapping)
    # At tens of millions of rows, the table would double the memory that the next step needs.
    del cells
    return assemble(extract, TABLE, mapping)
