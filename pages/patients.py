import streamlit as st

from ddl_explore.ui import patient_views
from ddl_explore.ui.phenotyping import require_study

st.title("Patients")
shown = require_study()
views = (
    {"One patient": patient_views.one_patient, "Map": patient_views.patient_map}
    if len(shown.study.groups)
    else {}
)
views["Score a new file"] = patient_views.score_a_file
for tab, draw in zip(
    st.tabs(list(views), key=f"{len(views)} patient views", on_change="rerun"),
    views.values(),
    strict=True,
):
    if tab.open:
        with tab:
            draw(shown)
