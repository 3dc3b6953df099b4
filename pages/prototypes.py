import streamlit as st

from ddl_explore.figures.phenotyping import prototype_heatmap, roc_curves
from ddl_explore.figures.training import loss_curves
from ddl_explore.reports.study_files import prototype_table
from ddl_explore.ui import results
from ddl_explore.ui.jobs import require_run
from ddl_explore.ui.phenotyping import prototype_cards, study_of
from ddl_explore.ui.session import require_dataset, workspace
from ddl_explore.ui.text import notes, notice, paragraph
from ddl_explore.workspace.phenotyping import TrainStep

st.title("Prototypes")
dataset = require_dataset("visits")
run = require_run("study", dataset, "Train", "train")
study = study_of(run.id)
if dataset.synthetic:
    notice("This cohort is synthetic. Its eight kinds of patient were planted.", "warning")

if scores := study.evaluation:
    paragraph(f"{study.model.outcome}.", lead="Outcome:")
    first, second, third = st.columns(3)
    auroc = (
        "The chance that a test example with the outcome scores above one without. 0.5 is guessing."
    )
    with first:
        results.estimate("DDL, test AUROC", scores.ddl, ".3f", auroc)
    with second:
        results.estimate("Logistic regression, test AUROC", scores.logistic, ".3f", auroc)
    with third:
        results.estimate(
            "Difference",
            scores.difference,
            "+.3f",
            "DDL minus logistic regression, paired by patient.",
        )
    tested = study.splits.loc["test"]
    paragraph(
        f"Tested on {tested['labelled']:,} examples with {tested['events']:,} events, from "
        "patients that neither model saw.",
        lead=scores.verdict(),
    )
notes(study.notes, "warning")

views = ["Cards", "Heatmap", "Training and test" if scores else "Training"]
cards, heatmap, training = st.tabs(views, key="prototype view", on_change="rerun")
with cards:
    st.caption(
        "**Probability** is the decoded chance of the code at one visit. **Observed** is its real "
        "rate per visit in the patients closest to this prototype. **Lift** is the "
        "probability over "
        "the whole cohort's rate. Prototypes active in the median patient: "
        f"{study.median_active:g}. "
        "Before you publish a prototype, check that it returns with another seed."
    )
    prototype_cards(study)
if heatmap.open:
    with heatmap:
        measure = st.radio(
            "Show",
            ["probability", "lift"],
            format_func=str.capitalize,
            horizontal=True,
            help="Lift is the probability over the cohort's rate.",
        )
        results.chart(prototype_heatmap(study, measure))
if training.open:
    with training:
        results.chart(loss_curves(study.history, 260))
        st.caption(
            f"Trained on the {study.device.upper()}. The epoch with the lowest validation "
            "loss is kept."
        )
        left, right = st.columns(2)
        with left:
            results.table(study.splits.reset_index(names="part"), "splits.csv")
        if scores:
            with right:
                results.chart(roc_curves(study))

with st.container(horizontal=True):
    results.download(
        "Download the prototypes (CSV)",
        "prototypes.csv",
        lambda: prototype_table(study),
        type="primary",
    )
    if scores:
        results.download(
            "Download the test scores (CSV)", "test_scores.csv", lambda: study.test_scores
        )
results.recipe(*TrainStep(**run.settings).recipe(workspace()))
