import streamlit as st

from ddl_explore.figures.phenotyping import prototype_heatmap
from ddl_explore.reports.parts import CARD_LEGEND, prototype_cards
from ddl_explore.reports.study_files import prototype_table
from ddl_explore.ui import prototype_views, results
from ddl_explore.ui.phenotyping import require_study, styled
from ddl_explore.ui.session import go_to, workspace
from ddl_explore.ui.text import notes, notice, paragraph

st.title("Prototypes")
shown = require_study()
shown.require_prototypes()
study, patients = shown.study, shown.study.patients
if shown.dataset.synthetic:
    notice("This cohort is synthetic. Its eight kinds of patient were planted.", "warning")
if tested := study.evaluation:
    paragraph(
        f"Test {tested.measure} {tested.score()}. {tested.verdict()}",
        lead=f"{study.model.outcome}.",
    )
notes(study.notes, "warning")

views = ["Cards", "Heatmap", "Name and inspect", "Mixer", "Table 1"]
cards, heatmap, single, mixer, table = st.tabs(views, key="prototype view", on_change="rerun")
if cards.open:
    with cards:
        unled = (patients["prototype"] == 0).sum()
        st.caption(
            f"{CARD_LEGEND} The median patient has {study.median_active:g} active, and "
            f"{unled:,} patients ({unled / len(patients):.0%}) have none."
        )
        styled(prototype_cards(study, shown.notes))
elif heatmap.open:
    with heatmap:
        measure = st.radio(
            "Show",
            ["probability", "lift"],
            format_func=str.capitalize,
            horizontal=True,
            help="Lift is the probability over the cohort's rate.",
        )
        results.chart(prototype_heatmap(study, measure))
elif single.open:
    with single:
        prototype_views.one_prototype(shown)
elif mixer.open:
    with mixer:
        prototype_views.mixer(shown)
else:
    with table:
        results.table(study.table_by_prototype, "table_1_by_prototype.csv", height="content")

with st.container(horizontal=True):
    if st.button("Next: results and report", type="primary"):
        go_to("performance")
    results.download(
        "Download the prototypes (CSV)", "prototypes.csv", lambda: prototype_table(study)
    )
    groups = study.groups.assign(
        name=[shown.notes[number].name if number in shown.notes else "" for number in shown.names]
    )
    results.download(
        "Download their summary (CSV)",
        "prototype_summary.csv",
        lambda: groups.merge(study.outcomes) if len(study.outcomes) else groups,
    )
    results.download("Download each patient's (CSV)", "patients.csv", lambda: patients)
results.recipe(*shown.step.recipe(workspace()))
