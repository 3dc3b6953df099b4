"""The parts of the phenotyping pages."""

import html

import streamlit as st

from ddl_explore.core.tables import Table
from ddl_explore.ehr.examples import Examples
from ddl_explore.ehr.outcomes import TIME_NAMES, read_labels_table
from ddl_explore.ehr.readers.mapping import guess_mapping, guess_system
from ddl_explore.ehr.results import Study
from ddl_explore.ehr.settings import CodeSystem, ColumnMapping, OutcomeSettings
from ddl_explore.reports.study_files import load_study
from ddl_explore.ui.controls import Controls
from ddl_explore.ui.files import table_input
from ddl_explore.ui.session import workspace
from ddl_explore.ui.text import notice
from ddl_explore.workspace.phenotyping import TrainStep, load_cohort
from ddl_explore.workspace.tables import add_table, digest, load_table

_SYSTEMS = {
    "icd9": "ICD-9-CM",
    "icd10": "ICD-10-CM",
    "icd9+10": "Both",
    "other": "Other (no names)",
}
_DATE_ORDERS = {None: "As the dates show", "day-first": "Day first", "month-first": "Month first"}
_OUTCOMES = ("A code at the next visit", "A labels table", "A column of the visits", "No outcome")
_CARD_HEADER = "<tr><th>Code</th><th>Probability</th><th>Observed</th><th>Lift</th></tr>"
_ANCHORS = {
    "whole-history": (
        "The whole history. The label describes the patient, or comes after every visit."
    ),
    "before-last-visit": (
        "All but the last visit. The outcome, such as death, happens in that visit."
    ),
}
_TIMINGS = {
    "after-visit": "After the visit in its row, like readmission",
    "during-visit": "During the visit in its row, like death in hospital",
    "patient": "At no visit: it describes the patient",
}


def mapping_controls(table: Table, source: str) -> ColumnMapping:
    """The guessed columns, for the user to correct."""
    columns = list(table.cells.columns)
    scope = digest(source, columns)
    controls = Controls(ColumnMapping, scope, guess_mapping(table))
    optional = {None: "(none)"} | {name: name for name in columns}
    for cell, name in zip(
        st.columns(3), ("patient_column", "visit_column", "time_column"), strict=True
    ):
        with cell:
            controls.choice(name, optional)
    left, right = st.columns([2, 1])
    with left:
        codes = controls.several("code_columns", columns, "Choose columns")
    with right:
        guess = ColumnMapping(code_system=_guess_system(scope, codes, table))
        system = Controls(ColumnMapping, f"{scope} {codes}", guess).choice("code_system", _SYSTEMS)
    with st.expander("More about the columns"):
        controls.several("flag_columns", [name for name in columns if name not in codes], "None")
        left, right = st.columns(2)
        with left:
            controls.choice("name_column", optional)
        with right:
            controls.choice("date_order", _DATE_ORDERS)
    return ColumnMapping(**controls.values, code_system=system)


@st.cache_data(max_entries=8, show_spinner="Recognising the codes…")
def _guess_system(scope: str, columns: tuple[str, ...], _table: Table) -> CodeSystem:
    return guess_system(_table, columns)


@st.cache_resource(max_entries=4, show_spinner=False)
def _code_options(dataset: str) -> dict[str, str]:
    counts = load_cohort(workspace(), dataset).code_counts().to_numpy()
    return {code: f"{code}  {name}  ({visits:,} visits)" for code, name, visits in counts}


@st.cache_resource(max_entries=2, show_spinner=False)
def _visit_table(dataset: str) -> Table:
    return load_table(workspace(), dataset)


def outcome_controls(dataset: str, last: TrainStep | None) -> TrainStep | None:
    """Ask what to predict, starting from the last run's answer. None until it is fully said."""
    was = last.outcome if last else OutcomeSettings()
    used = [
        bool(was.next_visit) or not last,
        bool(last and last.labels),
        bool(was.outcome_column),
        True,
    ]
    kind = st.radio(
        "Where does the outcome come from?",
        _OUTCOMES,
        used.index(True),
        horizontal=True,
        key=f"{dataset} outcome",
        persist_state="session",
        help="Patients whose outcome is unknown still shape the prototypes.",
    )
    controls, labels = Controls(OutcomeSettings, dataset, was), None
    if kind == _OUTCOMES[0]:
        complete = bool(
            controls.several("next_visit", _code_options(dataset), "Search by code or name")
        )
    elif kind == _OUTCOMES[1]:
        st.caption(
            "Columns: `patient_id`, `label` (1 or 0, yes or no) and, optionally, `prediction_time`."
        )
        given = table_input("labels table", "outcomes", read_labels_table)
        labels = add_table(workspace(), dataset, *given) if given else last.labels if last else None
        complete = labels is not None
        if labels:
            table = load_table(workspace(), labels)
            if not given:
                notice(f"Using the last run's labels: {table.name}.")
            if not table.find(*TIME_NAMES) or (table.cells[table.require(*TIME_NAMES)] == "").all():
                ask = not last or labels != last.labels
                complete = controls.choice("anchor", _ANCHORS, radio=True, ask=ask) is not None
    elif kind == _OUTCOMES[2]:
        cells = _visit_table(dataset).cells
        left, right = st.columns(2)
        with left:
            column = controls.choice(
                "outcome_column", {name: name for name in cells}, ask=not was.outcome_column
            )
        with right:
            values = (
                cells[column].value_counts().index[:100].drop("", errors="ignore") if column else []
            )
            controls.several("positive", list(values), "1, yes or true")
        timing = controls.choice("timing", _TIMINGS, radio=True, ask=not was.timing)
        complete = bool(column and timing)
    else:
        complete = True
    if not complete:
        return None
    return TrainStep(dataset=dataset, labels=labels, outcome=OutcomeSettings(**controls.values))


@st.cache_resource(max_entries=4, show_spinner="Counting the outcomes…")
def examples_of(step_json: str) -> Examples:
    return TrainStep.model_validate_json(step_json).examples(workspace())


@st.cache_resource(max_entries=4, show_spinner=False)
def study_of(run: str) -> Study:
    return load_study(workspace().folder(run))


def prototype_cards(study: Study) -> None:
    top, cards = study.top_codes(6), []
    for group in study.groups.itertuples():
        rows = "".join(
            "<tr><td><span "
            f'class="code">{html.escape(code.code)}</span>{html.escape(code.description)}</td>'
            f'<td class="bar" style="--share: {code.probability:.0%}">{code.probability:.0%}</td>'
            f"<td>{code.observed:.0%}</td><td>{code.lift:.1f}×</td></tr>"
            for code in top[top["prototype"] == group.prototype].itertuples()
        )
        body = f"<table>{_CARD_HEADER}{rows}</table>"
        if not group.patients:
            body = "<p>Unused: no patient is closest to it. Try fewer prototypes.</p>"
        cards.append(
            f'<section class="card"><header><b>Prototype {group.prototype}</b>'
            f"<span>{group.patients:,} patients ({group.share:.1%})</span></header>{body}</section>"
        )
    st.html(f'<div class="cards">{"".join(cards)}</div>')
