"""What the phenotyping pages share: the current cohort, design and study."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import streamlit as st

from ddl_explore.ehr.cohort import Cohort
from ddl_explore.ehr.examples import Examples
from ddl_explore.ehr.results import Study
from ddl_explore.ehr.settings import TITLES
from ddl_explore.reports.parts import PrototypeNote, prototype_names, styles
from ddl_explore.ui.jobs import require_run
from ddl_explore.ui.session import require_dataset, stop_with, workspace
from ddl_explore.workspace.phenotyping import Protocol, TrainStep, load_cohort, open_study
from ddl_explore.workspace.prototype_notes import prototype_notes
from ddl_explore.workspace.store import Manifest

if TYPE_CHECKING:
    from ddl_explore.ehr.explanation import Explainer


@st.cache_resource(max_entries=2, show_spinner="Opening the cohort…")
def cohort_of(dataset: str) -> Cohort:
    return load_cohort(workspace(), dataset)


@st.cache_resource(
    max_entries=3,
    show_spinner="Counting the outcomes…",
    hash_funcs={Protocol: Protocol.model_dump_json},
)
def examples_of(protocol: Protocol) -> Examples:
    return protocol.examples(workspace(), cohort_of(protocol.dataset))


@st.cache_resource(max_entries=6, show_spinner=False)
def study_of(run: str) -> Study:
    return open_study(workspace(), run)


@st.cache_resource(max_entries=2, show_spinner="Opening the model…")
def explainer_of(run: str) -> "Explainer":
    from ddl_explore.ehr.explanation import Explainer

    return Explainer(study_of(run).model)


def require_protocol(dataset: Manifest) -> Protocol:
    if (protocol := Protocol.last(workspace(), dataset.id)) is None:
        stop_with("Say first what is predicted, and in whom.", "Define the study", "cohort")
    return protocol


@dataclass(frozen=True)
class Shown:
    """The run that a page shows."""

    dataset: Manifest
    run: Manifest
    study: Study
    notes: dict[int, PrototypeNote]

    @property
    def step(self) -> TrainStep:
        return TrainStep(**self.run.settings)

    @property
    def names(self) -> dict[int, str]:
        return prototype_names(self.study, self.notes)

    @property
    def examples(self) -> Examples:
        return examples_of(self.step.protocol)

    def require_prototypes(self) -> None:
        if self.study.groups.empty:
            stop_with(
                f"{TITLES[self.study.model.settings.model]} has no prototypes.",
                "See how well it predicts",
                "performance",
            )

    def output(self, key: str) -> int:
        """Which of several outcomes to show."""
        outputs = self.study.model.outputs
        return (
            outputs.index(st.selectbox("Outcome", outputs, key=f"{self.run.id} {key}"))
            if len(outputs) > 1
            else 0
        )


def require_study() -> Shown:
    dataset = require_dataset("visits")
    run = require_run("study", dataset, "Train", "train")
    return Shown(dataset, run, study_of(run.id), prototype_notes(workspace(), run.id))


def styled(markup: str) -> None:
    """Draw a piece of `reports.parts`."""
    st.html(f"<style>{styles()}</style>{markup}")
