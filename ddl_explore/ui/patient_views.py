"""The views of the patients page."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import streamlit as st
from scipy.special import expit

from ddl_explore.core.maps import MapSettings
from ddl_explore.core.tables import Table
from ddl_explore.ehr.cohort import Cohort
from ddl_explore.ehr.description import what_sets_apart
from ddl_explore.ehr.outcomes import read_labels_table
from ddl_explore.ehr.source_settings import ColumnMapping
from ddl_explore.figures import cohort as figures
from ddl_explore.figures.style import CONFIG
from ddl_explore.ui import results
from ddl_explore.ui.controls import Controls
from ddl_explore.ui.files import BY_VERSION, GivenFiles, table_input
from ddl_explore.ui.phenotyping import Shown, explainer_of, study_of
from ddl_explore.ui.text import notes, notice, paragraph
from ddl_explore.ui.visit_sources import DATE_ORDERS, source_input
from ddl_explore.workspace.tables import frame_hash

if TYPE_CHECKING:
    from ddl_explore.ehr.scoring import Scores


def pick_patient(cohort: Cohort, scope: str, usual: str) -> int:
    """A patient's row, by id. The list of ids is too long to send to the browser."""
    wanted = st.text_input(
        "Patient id", usual, key=f"{scope} patient", help="As in your data.", width=320
    ).strip()
    row = int(np.searchsorted(cohort.patients["patient_id"], wanted))
    if row == len(cohort.patients) or cohort.patients["patient_id"].iloc[row] != wanted:
        notice(f"There is no patient '{wanted}' in this cohort.", "warning")
        st.stop()
    return row


def one_patient(shown: Shown) -> None:
    study, examples = shown.study, shown.examples
    several = study.patients[study.patients["visits"] >= min(4, study.patients["visits"].max())]
    patient = pick_patient(
        examples.cohort,
        shown.run.id,
        several.sort_values("part", kind="stable")["patient_id"].iloc[0],
    )
    patient_id, times = (
        examples.cohort.patients["patient_id"].iloc[patient],
        examples.time[examples.patient == patient],
    )
    until = times.max() if len(times) else np.inf
    if own := study.patients[study.patients["patient_id"] == patient_id].to_dict("records"):
        about = [
            f"Age {own[0]['age']:.0f}" if pd.notna(own[0]["age"]) else "",
            own[0]["sex"],
            f"A {own[0]['part']} patient",
        ]
        paragraph(". ".join(filter(None, about)) + ". Shown up to the last prediction time.")
    else:
        notice("This patient is not in the study. The model may not suit them.", "warning")
    output = shown.output("explained")
    found = explainer_of(shown.run.id).explain(examples.cohort, patient_id, until, output)
    left, right = st.columns(2, gap="large")
    with left:
        results.chart(figures.course(found.visits, shown.names))
    if len(terms := found.contributions):
        names = {f"Prototype {number}": f"Prototype {name}" for number, name in shown.names.items()}
        terms, total = terms.assign(term=terms["term"].replace(names)), terms["log_odds"].sum()
        with right:
            results.chart(figures.contribution_bars(terms))
            meaning = (
                "this class's score"
                if study.model.kind == "classes"
                else f"the log odds, which is a risk of {expit(total):.1%}"
            )
            st.caption(
                f"The starting point, {terms['log_odds'].iloc[0]:+.2f}, and these terms sum "
                f"exactly to {total:+.2f}: {meaning}."
            )
            results.download(
                "Download every term", "contributions.csv", lambda: terms, type="tertiary"
            )
    results.chart(figures.patient_timeline(examples.cohort, patient, until))


@st.cache_resource(max_entries=4, show_spinner="Drawing the map…")
def _map_of(run: str, method: str, _shown: Shown) -> pd.DataFrame:
    settings = MapSettings.model_validate({"map_method": method, "perplexity": 30})
    return explainer_of(run).patient_map(_shown.examples, settings).join(_shown.study.patients)


def patient_map(shown: Shown) -> None:
    left, right = st.columns([3, 2], gap="large")
    with right:
        method = Controls(MapSettings, shown.run.id).choice(
            "map_method", {"tsne": "t-SNE", "umap": "UMAP (slower)"}
        )
    points = _map_of(shown.run.id, method, shown)
    with left:
        config = CONFIG | {
            "modeBarButtons": [["toImage", "lasso2d", "select2d", "zoom2d", "resetScale2d"]]
        }
        event = st.plotly_chart(
            figures.patient_map(points, shown.names),
            config=config,
            key=f"{shown.run.id} {method} map",
            on_select="rerun",
        )
        everyone = len(shown.study.patients)
        st.caption(
            f"{len(points):,} of {everyone:,} "
            f"patients{', drawn at random' * (len(points) < everyone)}. Distances between "
            "islands mean little."
        )
    chosen = points.index.isin(
        [np.ravel(point["customdata"])[0] for point in event["selection"]["points"]]
    )
    with right:
        if not chosen.any():
            notice("Draw a loop around some patients to see what sets them apart.")
            return
        latest = shown.examples.latest()[points.index]
        ages = points["age"].groupby(chosen).median()
        age = (
            f"Median age {ages[True]:.0f}, against {ages[False]:.0f}." if ages.count() == 2 else ""
        )
        paragraph(f"{age} The share that has had each code:", lead=f"{chosen.sum():,} patients.")
        percent = st.column_config.NumberColumn(format="percent")
        apart = what_sets_apart(shown.examples, latest[chosen], latest[~chosen]).head(30)
        columns = {
            "selected": percent,
            "others": percent,
            "description": st.column_config.TextColumn(width=150),
        }
        results.table(apart.round(3), "what_sets_them_apart.csv", height=330, column_config=columns)
        results.download(
            "Download these patients",
            "selected_patients.csv",
            lambda: points[chosen],
            type="tertiary",
        )


@st.cache_resource(max_entries=2, ttl=600, show_spinner="Scoring…", hash_funcs=BY_VERSION)
def _scores_of(
    run: str, source: GivenFiles, date_order: Any, times_hash: str | None, _times: Table | None
) -> "Scores":
    from ddl_explore.ehr.scoring import predict, read_like

    model = study_of(run).model
    with source.path() as path:
        cohort = read_like(model, path, ColumnMapping(date_order=date_order))
    scores = predict(model, cohort, _times)
    return replace(scores, notes=(*cohort.notes, *scores.notes))


def score_a_file(shown: Shown) -> None:
    st.write(
        "Give other patients' visits, in the same form. The whole history is scored, unless "
        "you give prediction times."
    )
    source = source_input("scored")
    with st.expander("Prediction times and dates"):
        at = table_input("table of patient_id and prediction_time", "scored at", read_labels_table)
        order = Controls(ColumnMapping, "scored").choice("date_order", DATE_ORDERS)
    if not source:
        return
    times = at[0] if at else None
    scores = _scores_of(
        shown.run.id, source, order, frame_hash(times.cells) if times else None, times
    )
    notes(scores.notes, "warning")
    table = scores.mixtures if shown.study.model.kind == "none" else scores.table
    st.dataframe(table.head(1000), hide_index=True, height=250, placeholder="")
    with st.container(horizontal=True):
        if shown.study.model.kind != "none":
            results.download(
                "Download the scores (CSV)", "scores.csv", lambda: scores.table, type="primary"
            )
        if len(scores.mixtures):
            results.download(
                "Download the sparse codes (CSV)", "sparse_codes.csv", lambda: scores.mixtures
            )
