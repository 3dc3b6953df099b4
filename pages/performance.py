import streamlit as st

from ddl_explore.ehr.results import in_sentence
from ddl_explore.ehr.settings import TITLES
from ddl_explore.figures.performance import CURVES, scores_for
from ddl_explore.figures.training import loss_curves
from ddl_explore.reports.study_report import study_report
from ddl_explore.ui import results
from ddl_explore.ui.phenotyping import require_study
from ddl_explore.ui.session import workspace
from ddl_explore.ui.text import notes, notice, paragraph

st.title("Results")
shown = require_study()
study, tested = shown.study, shown.study.evaluation
if tested:
    paragraph(f"{study.model.outcome}.", lead="Outcome:")
    explained = (
        "AUROC is the chance that a test example with the outcome scores above one without, so "
        "0.5 is guessing. Top-k recall is the share of the true codes among the k likeliest."
    )
    first, second, third = st.columns(3)
    with first:
        results.estimate(
            f"{TITLES[tested.model]}, test {tested.measure}", tested.score(), ".3f", explained
        )
    if rival := tested.best_baseline:
        with second:
            results.estimate(
                f"Best baseline: {in_sentence(rival)}", tested.score(rival), ".3f", explained
            )
        with third:
            results.estimate("Difference", tested.differences[rival], "+.3f", "Paired by patient.")
    paragraph(f"{tested.unlabelled_verdict()} {tested.method}", lead=tested.verdict())
elif study.model.kind == "none":
    notice("This study has no outcome, so nothing was tested. The report describes its prototypes.")
else:
    notice("The test patients lack one of the outcomes, so no score can be given.", "warning")
notes(study.notes, "warning")
with st.container(horizontal=True):
    synthetic, names = shown.dataset.synthetic, shown.notes
    results.download(
        "Download the report (HTML)",
        "report.html",
        lambda: study_report(study, names, synthetic=synthetic).encode(),
        type="primary",
    )
    if tested:
        results.download(
            "Download the test scores (CSV)", "test_scores.csv", lambda: study.test_scores
        )

curved = bool(tested) and study.model.kind != "codes"
views = ["Curves"] * curved + ["Every model", "By sex and age"] * bool(tested) + ["Training"]
view, tab = next(
    each
    for each in zip(
        views, st.tabs(views, key=f"{len(views)} results", on_change="rerun"), strict=True
    )
    if each[1].open
)
with tab:
    if view == "Curves":
        scores = scores_for(study, study.model.outputs[shown.output("curves")])
        for cell, (title, draw) in zip(st.columns(2) + st.columns(2), CURVES.items(), strict=True):
            with cell:
                st.write(f"**{title}**")
                results.chart(draw(scores))
        st.caption(
            "If the labelled charts were chosen to hold more cases than usual, only the ROC "
            "curve is right until you give the true share under Train."
        )
    elif view == "Every model" and tested:
        results.table(tested.table(), "models.csv")
    elif view == "By sex and age" and len(study.subgroups):
        results.table(study.subgroups, "subgroups.csv")
    elif view == "By sex and age":
        notice("These visits give neither sex nor age.")
    else:
        if study.history:
            results.chart(loss_curves(study.history, 260))
            st.caption(
                f"Trained on the {study.device.upper()}. The epoch with the lowest validation "
                "loss is kept."
            )
        results.table(study.splits.reset_index(names="part"), "splits.csv")
results.recipe(*shown.step.recipe(workspace()))
