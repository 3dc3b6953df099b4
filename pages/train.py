import streamlit as st

from ddl_explore.ehr.checks import require_trainable
from ddl_explore.ehr.settings import WITH_PROTOTYPES, TrainSettings
from ddl_explore.ui.jobs import latest_job, start, watch
from ddl_explore.ui.phenotyping import examples_of, require_protocol
from ddl_explore.ui.session import require_dataset, workspace
from ddl_explore.ui.text import paragraph
from ddl_explore.ui.train_controls import train_controls
from ddl_explore.workspace.phenotyping import TrainStep

st.title("Train")
dataset = require_dataset("visits")
with st.container():
    busy = watch("study", dataset.id)
protocol = require_protocol(dataset)
examples = examples_of(protocol)
runs, job = workspace().find("study", dataset.id), latest_job("study", dataset.id)
last = job.step.model_dump() if job else runs[0].settings if runs else {}

size = (
    f"{examples.labelled.sum():,} labelled and {(~examples.labelled).sum():,} unlabelled examples."
)
paragraph(size, lead=f"{examples.outcome}.")
settings = train_controls(dataset.id, examples, TrainSettings(**last.get("settings", {})))
require_trainable(examples, settings)
if st.button("Train", type="primary", disabled=busy):
    start(
        TrainStep(**dict(protocol), settings=settings),
        "prototypes" if settings.model in WITH_PROTOTYPES else "performance",
    )
