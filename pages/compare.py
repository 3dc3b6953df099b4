import pandas as pd
import streamlit as st

from ddl_explore.figures.labels import label_matrix
from ddl_explore.ui import results
from ddl_explore.ui.controls import Controls
from ddl_explore.ui.files import table_input
from ddl_explore.ui.jobs import start, watch
from ddl_explore.ui.relabelling import require_desk
from ddl_explore.ui.session import workspace
from ddl_explore.ui.text import notice, paragraph
from ddl_explore.waveforms.label_tables import read_label_table
from ddl_explore.waveforms.settings import ComparisonSettings
from ddl_explore.workspace.relabelling import CompareStep, RelabelStep, load_comparison
from ddl_explore.workspace.tables import add_table

st.title("Did it help?")
desk = require_desk()
st.write(
    "One LSTM classifier learns from the original labels and another from the final ones. "
    "Both are scored on data that they never saw."
)
if watch("comparison", desk.dataset.id):
    st.stop()

runs = [
    run
    for run in workspace().find("comparison", desk.dataset.id)
    if run.parents["relabelling"] == desk.run.id
]
if runs:
    comparison = load_comparison(workspace(), runs[0].id)
    paragraph(
        f"Tested on {len(comparison.tested):,} segments, from {comparison.subjects} subjects.",
        lead=comparison.verdict(),
    )
    if comparison.settings.split == "segment":
        notice(
            "The same people were in training and test, which flatters every figure here.",
            "warning",
        )
    if runs[0].facts["log_entries"] != desk.review.labels().version:
        notice("The review has gone on since this test.", "warning")
    if comparison.scores:
        st.subheader("Against the reference labels")
        st.caption(
            "Accuracy, then each label's recall, with 95% intervals over subjects. With "
            "under five subjects an interval is the whole range."
        )
        scores = pd.DataFrame(
            {
                label: {name: str(score) for name, score in row.items()}
                for label, row in comparison.scores.items()
            }
        )
        titles = {"original": "trained on original labels", "final": "trained on final labels"}
        results.table(scores.T.rename(columns=titles).reset_index(names="label"), "comparison.csv")
        for cell, name in zip(st.columns(2), titles, strict=True):
            with cell:
                results.chart(
                    label_matrix(
                        comparison.confusion(name), "Reference", f"Predicted, {titles[name]}"
                    ),
                    name,
                )
    st.subheader("Self-agreement")
    st.caption(
        "The paper's figure: each classifier scored against the kind of label that it "
        "learned from. It is no evidence that the labels got better."
    )
    for cell, (name, score) in zip(st.columns(3), comparison.self_agreement.items(), strict=False):
        with cell:
            results.estimate(
                f"With the {name} labels", score, ".3f", "Accuracy against those same labels."
            )
    st.divider()

if not desk.review.result.given.names:
    notice("This run has no original labels to compare with. The audit measures the final ones.")
    st.stop()
options = {"none": "I have none", "table": "A table of trusted labels"}
made = RelabelStep(**desk.run.settings)
# Annotations that were the given labels cannot also judge them.
if (made.labels or made.settings.labels_from == "comments") and any(
    len(record.annotations) for record in desk.recordings
):
    options["annotations"] = "The recordings' annotations"
source = st.radio(
    "Reference labels",
    list(options),
    format_func=options.__getitem__,
    horizontal=True,
    help="Labels that you trust, made without seeing the suggestions. They are used for scoring "
    "only.",
)
reference = "annotations" if source == "annotations" else None
if source == "table" and (given := table_input("reference table", "reference", read_label_table)):
    reference = add_table(workspace(), desk.dataset.id, *given)
controls = Controls(ComparisonSettings, "comparison")
with st.expander("Advanced"):
    controls.grid("split", "epochs", "classifier_step", "seed")
    controls.device()
if st.button(
    "Train both classifiers", type="primary", disabled=source == "table" and not reference
):
    settings = ComparisonSettings(**controls.values)
    start(
        CompareStep(
            dataset=desk.dataset.id, relabelling=desk.run.id, reference=reference, settings=settings
        ),
        "compare",
    )
