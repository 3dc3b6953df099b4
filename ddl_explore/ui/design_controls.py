"""Defining a study by picking from lists."""

from typing import Any

import numpy as np
import streamlit as st

from ddl_explore.core.tables import Table
from ddl_explore.ehr.code_sets import searchable_codes
from ddl_explore.ehr.cohort import Cohort
from ddl_explore.ehr.design import ALL_FEATURES, Design
from ddl_explore.ehr.grouping import read_map_table
from ddl_explore.ehr.outcomes import LABEL_NAMES, has_times, read_labels_table
from ddl_explore.ui.controls import Controls
from ddl_explore.ui.files import table_input
from ddl_explore.ui.phenotyping import cohort_of
from ddl_explore.ui.session import workspace
from ddl_explore.ui.text import notice
from ddl_explore.workspace.phenotyping import Protocol
from ddl_explore.workspace.tables import add_table, load_table

_OUTCOMES = {
    "next-visit": "A code at the next visit",
    "onset": "A new diagnosis within some days",
    "readmission": "Readmission",
    "mortality": "Death",
    "next-codes": "All the next visit's codes",
    "table": "My own labels table",
    "column": "A column of the visits",
    "none": "No outcome: prototypes only",
}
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
_LABEL_TYPES = {
    "binary": "Yes or no",
    "classes": "One of several classes",
    "labels": "Several labels, such as a;b",
}
_FOLLOW_UP = {
    None: "The usual rule for this outcome",
    "last-record": "Their last record",
    "end-of-data": "The end of the data",
}
_GROUPINGS = {"none": "No", "three-digit": "To three characters", "ccs": "To CCS categories"}
_SEARCH = "Search by code or name"


@st.cache_resource(max_entries=4, show_spinner=False)
def _code_options(dataset: str) -> dict[str, str]:
    cohort = cohort_of(dataset)
    return searchable_codes(
        cohort.codes, np.bincount(cohort.events["code"], minlength=len(cohort.codes))
    )


@st.cache_resource(max_entries=4, show_spinner=False)
def _value_options(dataset: str) -> list[str]:
    few = (
        (name, cells.cat.categories if cells.dtype == "category" else cells.unique())
        for name, cells in cohort_of(dataset).details.items()
    )
    return [
        f"{name}={value}" for name, values in few if len(values) <= 50 for value in values if value
    ]


class _Form:
    """`start` holds the values that the controls start from."""

    def __init__(self, dataset: str, scope: str, start: Protocol | None) -> None:
        self.dataset, self.start, self.cohort = dataset, start, cohort_of(dataset)
        self.was = start.design if start else Design()
        self.controls = Controls(Design, scope, self.was)
        self.tables: dict[str, Any] = {}

    def codes(self, name: str) -> tuple[str, ...]:
        options = {term: term for term in getattr(self.was, name)} | _code_options(self.dataset)
        return self.controls.several(name, options, _SEARCH)

    def table(self, role: str, what: str, read: Any) -> Table | None:
        given = table_input(what, f"{self.controls.scope} {role}", read)
        self.tables[role] = item = (
            add_table(workspace(), self.dataset, *given)
            if given
            else getattr(Protocol.last(workspace(), self.dataset), role, None)
        )
        table = load_table(workspace(), item) if item else None
        if table and not given:
            notice(f"Using {table.name}, from before.")
        return table

    def outcome(self) -> bool:
        """Ask what to predict. True once it is fully said."""
        start, was, cohort = self.start, self.was, self.cohort
        before = start and (
            was.task or ("table" if start.labels else "column" if was.outcome_columns else "none")
        )
        dated, died = (
            cohort.time_kind == "date",
            cohort.visits["died"].notna().any() or cohort.patients["death"].notna().any(),
        )
        possible = {
            "onset": dated,
            "readmission": dated,
            "mortality": died,
            "column": not cohort.details.empty,
        }
        options = [name for name in _OUTCOMES if possible.get(name, True)]
        left, right = st.columns([1, 2])
        kind = left.selectbox(
            "What is predicted?",
            options,
            options.index(before) if before in options else None,
            format_func=_OUTCOMES.__getitem__,
            placeholder="Choose an outcome",
            key=f"{self.controls.scope} outcome",
            persist_state="session",
            help=(
                "Only the outcomes that these data allow are listed. Patients whose outcome is "
                "unknown still shape the prototypes."
            ),
        )
        if kind in ("table", "column"):
            return self._labels() if kind == "table" else self._column()
        if kind not in (None, "none"):
            self.controls.values["task"] = kind
        with right:
            complete = (
                bool(self.codes("codes")) if kind in ("next-visit", "onset") else kind is not None
            )
        first, second, _ = (
            st.columns(3) if kind in ("onset", "readmission", "mortality") else (None, None, None)
        )
        if first and second:
            with first:
                usual = {"onset": "365", "readmission": "30"}.get(str(kind), "in hospital")
                days = self.controls.field("days", usual) if dated else None
            with second:
                if kind == "mortality" and not days:
                    if cohort.time_kind != "order":
                        self.controls.field("hours")
                elif cohort.patients["followed_until"].isna().any():
                    self.controls.choice("follow_up", _FOLLOW_UP)
        return complete

    def _reading(self, controls: Controls, cells: Any) -> tuple[str, ...]:
        """Which columns hold the outcome, and how to read them."""
        first, second, third = st.columns(3)
        with first:
            columns = controls.several("outcome_columns", list(cells.columns), "Choose one or more")
        with second:
            binary = len(columns) != 1 or controls.choice("label_type", _LABEL_TYPES) == "binary"
        if binary:
            values = {
                value
                for name in columns
                for value in cells[name].value_counts().index[:100]
                if value
            }
            with third:
                controls.several("positive", sorted(values), "1, yes or true")
        return columns

    def _labels(self) -> bool:
        st.caption("Columns: `patient_id`, `label` and, optionally, `prediction_time`.")
        if (table := self.table("labels", "labels table", read_labels_table)) is None:
            return False
        same = self.start is not None and self.tables["labels"] == self.start.labels
        usual = tuple(filter(None, [table.find(*LABEL_NAMES)]))
        start = self.was if same else Design()
        controls = Controls(
            Design,
            f"{self.controls.scope} {self.tables['labels']}",
            start.but(outcome_columns=start.outcome_columns or usual),
        )
        columns = self._reading(controls, table.cells)
        timed = has_times(table) or controls.choice("anchor", _ANCHORS, radio=True, ask=not same)
        self.controls.values |= controls.values | (
            {"outcome_columns": ()} if columns == usual else {}
        )
        return bool(columns and timed)

    def _column(self) -> bool:
        columns = self._reading(self.controls, self.cohort.details)
        return bool(
            self.controls.choice("timing", _TIMINGS, radio=True, ask=not self.was.timing)
            and columns
        )

    def inclusion(self) -> None:
        ages = ("min_age", "max_age") if "age" in self.cohort.features() else ()
        for cell, name in zip(st.columns(3), (*ages, "min_visits"), strict=False):
            with cell:
                self.controls.field(name, "any")
        for cell, name in zip(st.columns(2), ("require_codes", "exclude_codes"), strict=True):
            with cell:
                self.codes(name)
        if options := _value_options(self.dataset):
            self.controls.several("exclude_values", options, "Search by column or value")

    def inputs(self) -> None:
        cohort: Cohort = self.cohort
        left, right = st.columns([2, 1])
        if held := cohort.features():
            usual = tuple(name for name in held if name in ("age", "sex"))
            controls = Controls(
                Design, self.controls.scope, self.was.but(features=self.was.features or usual)
            )
            with left:
                chosen = controls.several(
                    "features",
                    {ALL_FEATURES: "Every column but the outcome"} | {name: name for name in held},
                    "None",
                )
            self.controls.values["features"] = (
                None
                if chosen == usual
                else (ALL_FEATURES,)
                if ALL_FEATURES in chosen
                else chosen or ("none",)
            )
        with right:
            self.controls.choice("grouping", _GROUPINGS)
        own_map = bool(self.start and self.start.code_map)
        if st.toggle(
            "Group by my own map",
            own_map,
            key=f"{self.controls.scope} own map",
            persist_state="session",
            help="A table with the columns code and group.",
        ):
            self.table("code_map", "code map", read_map_table)


def design_controls(dataset: str, scope: str, start: Protocol | None) -> Protocol | None:
    """None until the outcome is fully said."""
    form = _Form(dataset, scope, start)
    complete = form.outcome()
    with st.expander("Who is included?"):
        form.inclusion()
    with st.expander("What does the model read?"):
        form.inputs()
    return (
        Protocol(dataset=dataset, design=Design(**form.controls.values), **form.tables)
        if complete
        else None
    )
