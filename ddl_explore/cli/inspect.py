"""Counting what a source holds."""

import json as json_module
from typing import Annotated, Any

from ddl_explore.cli.common import flags
from ddl_explore.core.errors import InputError
from ddl_explore.ehr.source_settings import ColumnMapping
from ddl_explore.waveforms.settings import ReadSettings


def inspect(
    source: str,
    /,
    *,
    json: bool = False,
    mapping: Annotated[ColumnMapping | None, flags("Tables of visits")] = None,
    reading: Annotated[ReadSettings | None, flags("Recordings")] = None,
) -> None:
    """Count the patients, visits and codes, or the records and channels, of a file or folder.

    Parameters
    ----------
    source
        Coded visits, as a table or a known layout; or recordings.
    json
        Print JSON, and nothing else.
    """
    summary = _summary(source, mapping, reading)
    if json:
        print(json_module.dumps(summary))
        return
    for name, value in summary.items():
        items = value if isinstance(value, list) else [value]
        for item in items if name == "notes" else [", ".join(map(str, items))]:
            print(f"{name.removesuffix('s') if name == 'notes' else name}: {item}")


def _summary(
    source: str, mapping: ColumnMapping | None, reading: ReadSettings | None
) -> dict[str, Any]:
    from ddl_explore.ehr.readers import TABLE, read_cohort, recognise
    from ddl_explore.ehr.readers.mapping import guess_mapping, read_visit_table
    from ddl_explore.waveforms.readers import holds_recordings, read_recordings

    if reading or holds_recordings(source):
        return read_recordings(source, reading).summary()
    if recognise(source) != TABLE:
        return read_cohort(source, mapping).summary()
    try:
        table = read_visit_table(source)
    except InputError as as_visits:
        try:
            return read_recordings(source).summary()
        except InputError as as_recordings:
            raise InputError(" ".join({str(as_visits): 0, str(as_recordings): 0})) from None
    guess = guess_mapping(table)
    if not (mapping or guess.patient_column or guess.code_columns):
        return read_recordings(source).summary()
    cohort = read_cohort(table, mapping)
    return cohort.summary() | {"columns": cohort.mapping.changed()}
