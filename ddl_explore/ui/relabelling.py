"""What the relabelling pages share."""

from dataclasses import dataclass

import streamlit as st

from ddl_explore.figures.style import label_colours
from ddl_explore.ui.jobs import require_run
from ddl_explore.ui.session import require_dataset, reviewer, workspace
from ddl_explore.waveforms.recordings import Recordings
from ddl_explore.waveforms.review import Review
from ddl_explore.workspace.recordings import load_recordings
from ddl_explore.workspace.relabelling import open_review
from ddl_explore.workspace.store import Manifest


@dataclass(frozen=True)
class Desk:
    """The current run, its review, and who is reviewing."""

    dataset: Manifest
    run: Manifest
    review: Review
    reviewer: str

    @property
    def recordings(self) -> Recordings:
        return recordings_of(self.dataset.id)

    @property
    def choices(self) -> list[str]:
        """The labels that a segment can get. An amount, such as "paroxysmal", is not one."""
        suggestions = self.review.result.suggestions
        amounts = set(suggestions.given_as) - set(suggestions.names)
        return [name for name in self.review.labels().names if name not in amounts]

    @property
    def colours(self) -> dict[str, str]:
        """Labels are only ever appended to the review's names, so each keeps its colour."""
        return label_colours(self.review.labels().names)


@st.cache_resource(max_entries=2, show_spinner=False)
def recordings_of(dataset: str) -> Recordings:
    return load_recordings(workspace(), dataset)


@st.cache_resource(max_entries=2, show_spinner="Opening the review…")
def review_of(run: str) -> Review:
    review = open_review(workspace(), run)
    review.labels()
    return review


def require_desk() -> Desk:
    dataset = require_dataset("recordings")
    run = require_run("relabelling", dataset, "Build the map", "map")
    review = review_of(run.id)
    entries = review.state.entries
    return Desk(dataset, run, review, reviewer(entries[-1].reviewer if entries else ""))
