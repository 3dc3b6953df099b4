import numpy as np
import streamlit as st

from ddl_explore.ehr.settings import TrainSettings
from ddl_explore.ui import results
from ddl_explore.ui.controls import Controls
from ddl_explore.ui.jobs import latest_job, start, watch
from ddl_explore.ui.phenotyping import examples_of, outcome_controls
from ddl_explore.ui.session import require_dataset, workspace
from ddl_explore.ui.text import notes, paragraph
from ddl_explore.workspace.phenotyping import TrainStep

st.title("Train")
dataset = require_dataset("visits")
with st.container():
    busy = watch("study", dataset.id)
runs, job = workspace().find("study", dataset.id), latest_job("study", dataset.id)
last = (
    TrainStep(**job.step.model_dump()) if job else TrainStep(**runs[0].settings) if runs else None
)

st.subheader("Outcome")
step = outcome_controls(dataset.id, last)
supervised = semi_supervised = True
if step:
    examples = examples_of(step.model_dump_json())
    labelled = int(examples.labelled.sum())
    supervised, semi_supervised = labelled > 0, 0 < labelled < len(examples)
    if supervised:
        paragraph(f"{examples.outcome}.", lead="Predicting:")
        results.counts(
            {
                "Labelled examples": labelled,
                "With the outcome": int(np.nansum(examples.label)),
                "Labelled patients": len(np.unique(examples.patient[examples.labelled])),
                "Unlabelled examples": len(examples) - labelled,
            }
        )
    notes(examples.notes, "warning")

st.subheader("Model")
controls = Controls(TrainSettings, dataset.id, last.settings if last else None)
for cell, name in zip(st.columns(3, gap="large"), ("atoms", "lambda1", "lambda2"), strict=True):
    with cell:
        controls.slider(name)
with st.columns(3, gap="large")[0]:
    controls.device()
with st.expander("Advanced"):
    controls.grid("eta_d", "eta_r", *(["eta_c"] if supervised else []))
    controls.grid("hidden_units", "dropout", "max_visits", "pretrain_epochs", "epochs", "patience")
    controls.grid(
        "batch_size", "learning_rate", "seed", *(["use_unlabelled"] if semi_supervised else [])
    )

if st.button("Train", type="primary", disabled=busy or not step) and step:
    start(step.model_copy(update={"settings": TrainSettings(**controls.values)}), "prototypes")
if not step:
    st.caption("Choose the outcome first.")
