from pathlib import Path

import streamlit as st

from ddl_explore.core.progress import Progress
from ddl_explore.ehr.readers import TABLE, UCI, read_cohort
from ddl_explore.ehr.readers.mapping import read_visit_table
from ddl_explore.ehr.source_settings import ColumnMapping
from ddl_explore.ui import open_data, results, visit_sources
from ddl_explore.ui.datasets import delete_button
from ddl_explore.ui.files import table_of
from ddl_explore.ui.phenotyping import cohort_of
from ddl_explore.ui.session import choose, current, next_step, workspace
from ddl_explore.ui.text import notes, notice, paragraph
from ddl_explore.workspace.phenotyping import add_visits


def load_download(folder: Path, title: str, _: Progress) -> str:
    return add_visits(workspace(), read_cohort(folder), title, source=str(folder))


st.title("Load visits")
st.write(
    "An extract in the layout of MIMIC, eICU, OMOP, MEDS, Synthea or FHIR. Or any table of coded "
    "visits: **long**, with one row per code (`patient_id, visit_id, time, code`), or **wide**, "
    "with several columns of codes."
)
dataset = current("visits", "Dataset")
# A fresh key empties the form after each import.
imports = st.session_state.setdefault("visit imports", 0)
if source := visit_sources.source_input(f"visits {imports}"):
    layout, table = visit_sources.layout_of(source), None
    if layout == TABLE:
        table = table_of(source, "visits", read_visit_table)
        paragraph(f"has {len(table.cells):,} rows. The first few:", lead=table.name)
        st.dataframe(table.cells.head(5).astype(str))
        notes(table.notes)
        st.subheader("Which column is which?")
        mapping, reading = visit_sources.mapping_controls(table, source.version)
        if mapping.time_column and mapping.time_column == mapping.visit_column:
            notice(
                "Visits will be put in the order of their ids. Check that those follow time.",
                "warning",
            )
        ready = mapping.patient_column and any(
            value for name, value in mapping if name.endswith("_columns")
        )
    else:
        paragraph(f"is recognised as {layout}.", lead=source.name)
        reading = {} if layout == UCI else visit_sources.layout_controls(source.version)
        ready = reading.get("include", True)
    if st.button("Load these visits", type="primary", disabled=not ready):
        with st.spinner("Loading…"), source.path() as path:
            cohort = (
                read_cohort(table, mapping)
                if table
                else read_cohort(path, ColumnMapping(**reading))
            )
            choose(
                "visits",
                add_visits(workspace(), cohort, source.name, source=source.origin, reading=reading),
            )
        st.session_state["visit imports"] += 1
        st.rerun()
    st.stop()

open_data.offer("visits", load_download, expanded=dataset is None)
if dataset:
    paragraph("is loaded.", lead=dataset.name)
    results.counts(
        {name.title(): dataset.facts[name] for name in ("patients", "visits", "events", "codes")}
    )
    notes(dataset.facts["notes"])
    with st.container(horizontal=True):
        next_step("Next: define the study", "cohort")
        delete_button(dataset)
    st.subheader("Codes")
    results.table(cohort_of(dataset.id).code_counts(), "codes.csv", height=280)
