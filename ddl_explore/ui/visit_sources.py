"""Asking for a source of visits, and for how to read it."""

from typing import Any, get_args

import streamlit as st

from ddl_explore.core.tables import Table
from ddl_explore.ehr.readers import recognise
from ddl_explore.ehr.readers.mapping import (
    KIND_FIELDS,
    guess_mapping,
    guess_system,
)
from ddl_explore.ehr.source_settings import CodeSystem, ColumnMapping, Kind
from ddl_explore.ui.controls import Controls
from ddl_explore.ui.files import BY_VERSION, GivenFiles, files_input

DATE_ORDERS = {None: "As the dates show", "day-first": "Day first", "month-first": "Month first"}
_SYSTEMS = {
    "icd9": "ICD-9-CM",
    "icd10": "ICD-10-CM",
    "icd9+10": "Both",
    "other": "Other (no names)",
}
_MORE = (
    *("start_column", "name_column", "system_column", "value_column", "age_column"),
    *("birth_column", "sex_column", "death_column", "died_column"),
)


def source_input(key: str) -> GivenFiles | None:
    return files_input(
        key,
        "Upload a table, a zip, or an extract's files",
        "a file or folder",
        "/data/mimic-iv",
        accept_multiple_files=True,
        help="CSV, Excel, Parquet or FHIR JSON.",
    )


@st.cache_resource(max_entries=8, show_spinner=False, hash_funcs=BY_VERSION)
def layout_of(source: GivenFiles) -> str:
    with source.path() as path:
        return recognise(path)


def layout_controls(scope: str) -> dict[str, Any]:
    """What to read of a known layout."""
    controls = Controls(ColumnMapping, scope)
    left, right = st.columns([2, 1])
    with left:
        controls.several(
            "include", {kind: kind.capitalize() for kind in get_args(Kind)}, "Choose at least one"
        )
    with right:
        controls.choice("date_order", DATE_ORDERS)
    return {
        name: value
        for name, value in controls.values.items()
        if value != getattr(ColumnMapping(), name)
    }


def mapping_controls(table: Table, scope: str) -> tuple[ColumnMapping, dict[str, Any]]:
    """The guessed columns, for the user to correct. Also gives just the corrections."""
    columns, guess = list(table.cells.columns), guess_mapping(table)
    controls = Controls(ColumnMapping, scope, guess)
    optional = {None: "(none)"} | {name: name for name in columns}
    for cell, name in zip(
        st.columns(3), ("patient_column", "visit_column", "time_column"), strict=True
    ):
        with cell:
            controls.choice(name, optional)
    left, right = st.columns([2, 1])
    with left:
        codes = controls.several("code_columns", columns, "Choose columns")
    with right:
        start = ColumnMapping(code_system=_guess_system(scope, codes, table))
        system = Controls(ColumnMapping, f"{scope} {codes}", start).choice("code_system", _SYSTEMS)
    found = [getattr(guess, name) for name in _MORE if getattr(guess, name)]
    with st.expander(
        "More columns: procedures, drugs, age, sex and death"
        + f" ({len(found)} recognised)" * bool(found)
    ):
        others = [name for name in columns if name not in codes]
        for cell, name in zip(
            st.columns(3), ("procedure_columns", "drug_columns", "flag_columns"), strict=True
        ):
            with cell:
                controls.several(name, others, "None")
        cells = st.columns(5) + st.columns(5)
        for cell, name in zip(cells, (*_MORE, "date_order"), strict=True):
            with cell:
                controls.choice(name, DATE_ORDERS if name == "date_order" else optional)
    values = controls.values | {"code_system": system}
    values["include"] = tuple(kind for kind, field in KIND_FIELDS.items() if values[field]) or (
        "diagnoses",
    )
    mapping = ColumnMapping(**values)
    if all(getattr(mapping, name) == value for name, value in guess if name != "code_system"):
        return mapping, {"code_system": system}
    # An empty flag says "no such column", where a missing one would let it be guessed.
    return mapping, {
        name: "" for name, value in guess if value and name.endswith("_column")
    } | mapping.changed()


@st.cache_data(max_entries=8, show_spinner="Recognising the codes…")
def _guess_system(scope: str, columns: tuple[str, ...], _table: Table) -> CodeSystem:
    return guess_system(_table, columns)
