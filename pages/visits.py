import streamlit as st

from ddl_explore.ehr.readers.mapping import read_visit_table
from ddl_explore.ui import results
from ddl_explore.ui.datasets import delete_button
from ddl_explore.ui.files import table_input
from ddl_explore.ui.phenotyping import mapping_controls
from ddl_explore.ui.session import choose, current, next_step, workspace
from ddl_explore.ui.text import notes, notice, paragraph
from ddl_explore.workspace.phenotyping import add_visits, load_cohort

st.title("Load visits")
st.write(
    "A table of coded visits: **long**, with one row per code (`patient_id, visit_id, time, "
    "code`), or **wide**, with one row per visit and several columns of codes."
)
# A fresh key empties the form after each import.
imports = st.session_state.setdefault("visit imports", 0)
if given := table_input("table of visits", f"visits {imports}", read_visit_table):
    table, source = given
    paragraph(f"has {len(table.cells):,} rows. The first few:", lead=table.name)
    st.dataframe(table.cells.head(5))
    notes(table.notes)
    st.subheader("Which column is which?")
    mapping = mapping_controls(table, source)
    if mapping.time_column and mapping.time_column == mapping.visit_column:
        notice(
            "Visits will be put in the order of their ids. Check that those follow time.", "warning"
        )
    ready = mapping.patient_column and (mapping.code_columns or mapping.flag_columns)
    if st.button("Load these visits", type="primary", disabled=not ready):
        with st.spinner("Loading…"):
            choose("visits", add_visits(workspace(), table, mapping, source=source))
        st.session_state["visit imports"] += 1
        st.rerun()
elif dataset := current("visits", "Dataset"):
    st.divider()
    paragraph("is loaded.", lead=dataset.name)
    results.counts(
        {name.title(): dataset.facts[name] for name in ("patients", "visits", "events", "codes")}
    )
    notes(dataset.facts["notes"])
    with st.container(horizontal=True):
        next_step("Next: train", "train")
        delete_button(dataset)
    st.subheader("Codes")
    results.table(load_cohort(workspace(), dataset.id).code_counts(), "codes.csv", height=280)
