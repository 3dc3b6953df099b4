import streamlit as st

from ddl_explore.figures.labels import label_matrix
from ddl_explore.figures.training import loss_curves
from ddl_explore.figures.waveforms import denoising
from ddl_explore.ui import map_controls, results
from ddl_explore.ui.controls import Controls
from ddl_explore.ui.jobs import latest_job, start, watch
from ddl_explore.ui.relabelling import recordings_of, review_of
from ddl_explore.ui.session import current, next_step, require_dataset, workspace
from ddl_explore.ui.text import notes, paragraph
from ddl_explore.waveforms.settings import RelabelSettings
from ddl_explore.waveforms.values import label_texts
from ddl_explore.workspace.relabelling import RelabelStep

st.title("Build the map")
dataset = require_dataset("recordings")
if watch("relabelling", dataset.id):
    st.stop()
run, job = current("relabelling", "Run", dataset.id), latest_job("relabelling", dataset.id)
last = RelabelStep(**job.step.model_dump()) if job else RelabelStep(**run.settings) if run else None

if run:
    result = review_of(run.id).result
    paragraph(
        f"{run.name}. Labels from {result.given.origin or 'nowhere: you give them in the review'}.",
        lead="The map is ready:",
    )
    notes(result.notes)
    next_step("Next: review", "review")
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("What the autoencoder learned")
        example = st.slider(
            "Example", 0, len(result.encoding.examples), help="Segments drawn at random."
        )
        results.chart(
            denoising(result.segments, result.encoding, example % len(result.encoding.examples))
        )
    with right:
        if result.given.names:
            st.subheader("What the suggestions change")
            given = label_texts(result.given.labels, result.given.names)
            suggested = label_texts(result.suggestions.labels, result.suggestions.names)
            changes = given.groupby([given, suggested]).size().unstack(fill_value=0)
            results.chart(label_matrix(changes, "Given label", "Suggestion"))
        else:
            st.subheader("Its training")
            results.chart(loss_curves(result.encoding.history))
    results.recipe(*RelabelStep(**run.settings).recipe(workspace()))
    st.divider()
    st.caption(
        "Change anything below to build another map. Only the stages after the change run "
        "again, and your decisions carry over."
    )

presets = {"default": "Default", "paper": "As in the paper (far slower)"}
recordings = recordings_of(dataset.id)
controls = Controls(RelabelSettings, dataset.id, last.settings if last else None)
st.subheader("Segments")
can_cut = map_controls.ask_segments(controls, recordings, last)
st.subheader("Labels")
labels, can_label = map_controls.ask_labels(controls, dataset.id, recordings, last)
st.subheader("Method")
with st.columns(3)[0]:
    preset = controls.choice("preset", presets)
same = last and last.settings.preset == preset
method = Controls(
    RelabelSettings,
    f"{dataset.id} {preset}",
    last.settings if last and same else RelabelSettings(preset=preset),
)
has_ecg = any(channel.is_ecg for record in recordings for channel in record.channels)
has_rhythm = bool(controls.values.get("beats") or (controls.values.get("window") and has_ecg))
map_controls.ask_method(method, controls.values.get("labels_from") != "none", has_rhythm)

if st.button("Build the map", type="primary", disabled=not (can_cut and can_label)):
    settings = RelabelSettings(**controls.values, **method.values)
    start(RelabelStep(dataset=dataset.id, labels=labels, settings=settings), "map")
if not (can_cut and can_label):
    st.caption("Answer the questions above first.")
