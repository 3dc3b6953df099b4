"""The views of the prototypes page that take input."""

import numpy as np
import streamlit as st

from ddl_explore.ehr.results import telling_codes
from ddl_explore.figures.phenotyping import mixture_bars
from ddl_explore.reports.parts import PrototypeNote
from ddl_explore.ui import results
from ddl_explore.ui.phenotyping import Shown, explainer_of
from ddl_explore.ui.session import workspace
from ddl_explore.workspace.prototype_notes import name_prototype


def one_prototype(shown: Shown) -> None:
    """Its name and note, all its codes, and its typical patients."""
    study, names = shown.study, shown.names
    number = st.selectbox(
        "Prototype", list(names), format_func=names.__getitem__, key=f"{shown.run.id} named"
    )
    own = shown.notes.get(number, PrototypeNote())
    with st.form(f"{shown.run.id} {number}", border=False):
        left, middle, right = st.columns([2, 3, 1], vertical_alignment="bottom")
        name = left.text_input(
            "Your name for it",
            own.name,
            max_chars=80,
            help="It appears on the cards and in the report.",
        )
        note = middle.text_input(
            "Note", own.note, help="It appears on the cards and in the report."
        )
        if right.form_submit_button("Save the name"):
            name_prototype(workspace(), shown.run.id, number, name, note)
            st.rerun()
    codes = study.prototypes[study.prototypes["prototype"] == number].drop(columns="prototype")
    shares = dict.fromkeys(
        ("probability", "cohort_rate", "observed"), st.column_config.NumberColumn(format="percent")
    )
    results.table(
        codes,
        f"prototype_{number}.csv",
        height=280,
        column_config=shares | {"lift": st.column_config.NumberColumn(format="%.1f×")},
    )
    st.write("**Typical patients**, with the most of this prototype and the least of the others")
    columns = ["patient_id", "age", "sex", "visits", f"weight_{number}"]
    results.table(
        study.typical_patients(number)[columns].round({"age": 0, columns[-1]: 2}),
        "typical_patients.csv",
    )


@st.fragment
def mixer(shown: Shown) -> None:
    study, names = shown.study, shown.names
    left, right = st.columns([2, 3], gap="large")
    start, tops = study.groups["typical_weight"].iloc[0], study.mixtures.max(axis=0)
    weights, cells = [], left.columns(2)
    for place, (number, name) in enumerate(names.items()):
        with cells[place % 2]:
            st.text(name if len(name) <= 26 else name[:25] + "…")
            top = max(round(float(tops[place]), 2), 0.01)
            first = 0.0 if place else min(round(float(start), 2), top)
            weights.append(
                st.slider(
                    f"Weight of prototype {number}",
                    0.0,
                    top,
                    first,
                    0.01,
                    key=f"{shown.run.id} mix {number}",
                    label_visibility="collapsed",
                )
            )
    codes, risks = explainer_of(shown.run.id).mix(weights)
    codes = codes.merge(study.prototypes[["code", "cohort_rate"]].drop_duplicates("code"))
    raised = telling_codes(
        codes.assign(lift=codes["probability"] / codes["cohort_rate"], prototype=0), 12
    )
    with right:
        if study.model.kind not in ("none", "codes"):
            st.metric(
                "Risk, from the prototypes alone",
                f"{risks[shown.output('mixed')]:.1%}",
                help="A patient's own risk also draws on single codes.",
            )
        results.chart(mixture_bars(raised))
        nearest = (
            np.linalg.norm(study.mixtures - weights, axis=1).min()
            / study.groups["typical_weight"].mean()
        )
        st.caption(
            "No patient has a mixture like this, so these figures are a guess."
            if nearest > 0.3
            else "Each slider ends at the highest weight that any patient has."
        )
