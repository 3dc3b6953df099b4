import numpy as np
import pandas as pd
import streamlit as st

from ddl_explore.ehr.checks import check_examples
from ddl_explore.ehr.definition import published_designs
from ddl_explore.ehr.description import table_one
from ddl_explore.figures.cohort import commonest_codes, patient_timeline, visits_per_patient
from ddl_explore.reports.parts import flow_diagram
from ddl_explore.ui import results
from ddl_explore.ui.design_controls import design_controls
from ddl_explore.ui.patient_views import pick_patient
from ddl_explore.ui.phenotyping import cohort_of, examples_of, styled
from ddl_explore.ui.session import next_step, require_dataset, workspace
from ddl_explore.ui.text import notes, notice, paragraph
from ddl_explore.workspace.phenotyping import Protocol


@st.cache_resource(
    max_entries=8,
    show_spinner="Checking for leaks…",
    hash_funcs={Protocol: Protocol.model_dump_json},
)
def warnings_of(protocol: Protocol) -> list[str]:
    return check_examples(examples_of(protocol))


@st.cache_resource(
    max_entries=8, show_spinner="Counting…", hash_funcs={Protocol: Protocol.model_dump_json}
)
def table_one_of(protocol: Protocol) -> pd.DataFrame:
    return table_one(examples_of(protocol))


st.title("Define the study")
dataset = require_dataset("visits")
cohort = cohort_of(dataset.id)
# The controls keep the start that they were drawn from. A ready-made task draws new ones.
key = f"{dataset.id} start"
st.session_state.setdefault(key, (0, Protocol.last(workspace(), dataset.id)))
if designs := published_designs(cohort):
    with st.container(horizontal=True, vertical_alignment="center"):
        st.write("Ready-made tasks:")
        for title, design in designs.items():
            if st.button(title):
                st.session_state[key] = (
                    st.session_state[key][0] + 1,
                    Protocol(dataset=dataset.id, design=design),
                )
form, start = st.session_state[key]
protocol = design_controls(dataset.id, f"{dataset.id} {form}", start)

if protocol:
    examples = examples_of(protocol)
    protocol.remember(workspace())
    if examples.targets.kind != "none":
        paragraph(f"{examples.outcome}.", lead="Predicting:")
        counts = {"Labelled examples": int(examples.labelled.sum())}
        if examples.targets.kind == "binary":
            counts["With the outcome"] = int(examples.targets.counts()[0][0])
        counts["Labelled patients"] = len(np.unique(examples.patient[examples.labelled]))
        results.counts(counts | {"Unlabelled examples": int((~examples.labelled).sum())})
    notes(examples.notes)
    notes(warnings_of(protocol), "warning")
    next_step("Next: train", "train")

views = ["Flow", "Table 1", "Visits and codes", "One patient"]
flow, table, overview, patient = st.tabs(views, key="cohort view", on_change="rerun")
if not protocol and (flow.open or table.open):
    notice("Choose the outcome above, and every exclusion is counted here.")
elif protocol and flow.open:
    with flow:
        styled(flow_diagram(examples.flow))
        st.caption("An example is one patient's history before one prediction time.")
        results.download(
            "Download these counts",
            "flow.csv",
            lambda: pd.DataFrame([dict(step) for step in examples.flow]),
            type="tertiary",
        )
elif protocol and table.open:
    with table:
        results.table(table_one_of(protocol), "table_1.csv", height="content")
elif overview.open:
    left, right = overview.columns([2, 3], gap="large")
    with left:
        results.chart(visits_per_patient(cohort))
    with right:
        results.chart(commonest_codes(cohort))
else:
    with patient:
        visits = np.diff(cohort.visit_offsets())
        usual = cohort.patients["patient_id"].iloc[np.argmax(visits >= min(4, visits.max()))]
        results.chart(patient_timeline(cohort, pick_patient(cohort, dataset.id, usual)))
