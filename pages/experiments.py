from typing import get_args

import streamlit as st

from ddl_explore.core.settings import Compute
from ddl_explore.ehr.settings import TITLES, ExperimentSettings, ModelName, TrainSettings
from ddl_explore.figures.experiments import experiment_figure
from ddl_explore.reports.experiment_tables import compare_studies, experiment_table
from ddl_explore.ui import results
from ddl_explore.ui.controls import Controls
from ddl_explore.ui.jobs import start, watch
from ddl_explore.ui.phenotyping import examples_of, require_protocol, study_of
from ddl_explore.ui.session import current, describe, require_dataset, workspace
from ddl_explore.ui.text import notice, paragraph
from ddl_explore.ui.train_controls import PRESETS
from ddl_explore.workspace.phenotyping import EXPERIMENTS, ExperimentStep, open_experiment

ABOUT = {
    "models": "Nine models on five splits, with the labelled patients only.",
    "unlabelled": "150 labels, and more and more patients without one.",
    "labelled": "The same patients, of whom more and more have a label.",
    "sweep": "Which settings predict well, are sparse, and replicate?",
}

st.title("Experiments")
dataset = require_dataset("visits")
paper, side_by_side = st.tabs(
    ["The paper's experiments", "Compare my runs"], key="experiment view", on_change="rerun"
)
if side_by_side.open:
    with side_by_side:
        runs = {run.id: describe(run) for run in workspace().find("study", dataset.id)}
        chosen = st.multiselect(
            "Runs",
            list(runs),
            list(runs)[:3],
            format_func=runs.__getitem__,
            max_selections=6,
            help="From the Train page.",
        )
        if chosen:
            studies = {
                f"{place}. {runs[run].partition(' · ')[0]}": study_of(run)
                for place, run in enumerate(chosen, start=1)
            }
            results.table(compare_studies(studies), "runs.csv", height="content")
            st.caption(
                "If you pick a run by its test score, that score is too good. Pick by the "
                "sweep, which never touches the test."
            )
        else:
            notice("Train a model or two, and choose them here.")
    st.stop()

with paper:
    protocol = require_protocol(dataset)
    examples = examples_of(protocol)
    paragraph(f"{examples.outcome}.", lead="Outcome:")
    buttons = st.columns(4)
    trained = [
        TrainSettings(**run.settings["settings"]) for run in workspace().find("study", dataset.id)
    ]
    last = next((each for each in trained if each.model == "ddl"), TrainSettings())
    with st.container():
        busy = watch("experiment", dataset.id)
    with st.expander("Settings"):
        plan, model, compute = (
            Controls(kind, f"{dataset.id} experiment")
            for kind in (ExperimentSettings, TrainSettings, Compute)
        )
        st.caption("DDL takes its other settings from your last run of it under the same preset.")
        plan.several(
            "models", {name: TITLES[name] for name in get_args(ModelName)[:-1]}, "The paper's"
        )
        plan.grid("repeats", "candidates", "labelled")
        first, second, third = st.columns(3)
        with first:
            plan.several(
                "sizes", {size: str(size) for size in (4, 6, 8, 10, 12, 16, 24, 32)}, "Choose some"
            )
            model.choice("preset", PRESETS)
        with second:
            plan.several(
                "sparsities",
                {value: f"{value:g}" for value in (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5)},
                "Choose some",
            )
            model.device()
        with third:
            model.field("seed")
            compute.field("scheduler")
    preset = model.values["preset"]
    base = last if last.preset == preset else TrainSettings(preset=preset)
    for cell, (kind, title) in zip(buttons, EXPERIMENTS.items(), strict=True):
        possible = kind == "sweep" or examples.targets.kind != "none"
        if cell.button(title, disabled=busy or not possible, width="stretch"):
            step = ExperimentStep(
                **dict(protocol),
                experiment=kind,
                settings=base.but(**model.values, prevalence=None),
                plan=ExperimentSettings(**plan.values),
                compute=Compute(**compute.values),
            )
            start(step, "experiments")
        cell.caption(ABOUT[kind] if possible else "This needs an outcome.")
    if run := current("experiment", "Experiment", dataset.id):
        found = open_experiment(workspace(), run.id)
        st.subheader(EXPERIMENTS[found.kind])
        paragraph(f"Outcome: {found.outcome}.", lead=found.verdict)
        results.chart(experiment_figure(found))
        st.caption(
            "The validation score is that of the prototypes alone. ★ marks the recommended setting."
            if found.kind == "sweep"
            else "The chart has 95% intervals over the splits, and the table standard deviations."
        )
        results.table(experiment_table(found), f"{found.kind}.csv", height="content")
        results.download(
            "Download every fit", f"{found.kind}_runs.csv", lambda: found.runs, type="tertiary"
        )
        results.recipe(*ExperimentStep(**run.settings).recipe(workspace()))
    elif not busy:
        notice("Each experiment takes some minutes. If it is stopped, the same button resumes it.")
