"""What the reviewer's keys and clicks do."""

import uuid
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import streamlit as st

from ddl_explore.core.errors import InputError, counted, listed
from ddl_explore.core.hashing import digest
from ddl_explore.figures.segment_map import View, inside_polygon, nearest_point
from ddl_explore.ui.bench import Event
from ddl_explore.ui.relabelling import Desk
from ddl_explore.ui.text import paragraph
from ddl_explore.waveforms.decisions import Action
from ddl_explore.waveforms.review import MAX_LABEL_LENGTH, Screen


@dataclass
class Tab:
    """What one browser tab has selected, and what it last showed.

    With no `selection` the queue chooses. `focus` is the segment that is open in its strip.
    """

    selection: np.ndarray | None = None
    focus: int | None = None
    view: View | None = None
    screen: Screen | None = None
    version: int = 0
    token: str = ""
    salt: str = field(default_factory=lambda: uuid.uuid4().hex)

    def select(self, rows: np.ndarray | None, focus: int | None = None) -> None:
        self.selection, self.focus = rows, focus

    def show(self, screen: Screen | None, version: int) -> None:
        self.screen, self.version = screen, version
        self.token = f"{self.salt}-{version}-{digest(screen.rows if screen else None)}"


def _record(desk: Desk, token: str, action: Action, screen: Screen | None, **details: str) -> None:
    """The id follows from the screen, so the same key twice on one screen is one entry."""
    action_id = f"{token}-{action}"
    desk.review.record(action, screen, action_id=action_id, reviewer=desk.reviewer, **details)


def handle(desk: Desk, tab: Tab, event: Event) -> None:
    action = event["action"]
    value: Any = event.get("value")
    points = desk.review.result.embedding.points
    if action == "view":
        tab.view = value and tuple(value)
    elif action == "lasso":
        if len(rows := inside_polygon(points, np.array(value, float))):
            tab.select(rows)
        else:
            st.toast("There is no segment in that shape.")
    elif action in ("click", "open"):
        row = nearest_point(points, *value) if action == "click" else int(value)
        clusters = desk.review.labels().clusters
        tab.select(np.flatnonzero(clusters == clusters[row]), row)
    elif action == "queue":
        tab.select(None)
    elif event.get("token") != tab.token:
        st.toast("The screen had changed, so that key was ignored.")
    elif action in ("undo", "redo") and desk.review.labels().version != tab.version:
        st.toast("Another tab has made a decision. Look again before you undo.")
    elif action in ("undo", "redo"):
        _record(desk, tab.token, action, None)
    elif action == "accept all":
        _accept_all(desk, tab.token)
    elif tab.screen:
        _handle_on_screen(desk, tab, tab.screen, action, value)


def _handle_on_screen(desk: Desk, tab: Tab, screen: Screen, action: str, value: str | int) -> None:
    review, focus = desk.review, screen.centre if tab.focus is None else tab.focus
    if action == "accept":
        _record(desk, tab.token, "accept", screen)
    elif action == "label":
        _record(desk, tab.token, "label", screen, label=str(value))
    elif action == "skip":
        _record(desk, tab.token, "skip", screen)
        tab.select(None)
    elif action == "step":
        place = int(np.argmax(screen.rows == focus)) + int(value)
        tab.focus = int(screen.rows[place % len(screen)])
    elif action == "only":
        tab.select(np.array([focus]))
    elif action == "narrow":
        tab.select(screen.rows[screen.shown == value])
    elif action == "split":
        part = review.part_to_split(screen)
        _record(desk, tab.token, "split", part)
        tab.select(part.rows)
    elif action == "merge":
        merged = review.to_merge(screen)
        if len(np.unique(merged.shown)) > 1:
            _merge_differing(desk, tab, tab.token, merged)
        else:
            _record(desk, tab.token, "merge", merged)
            tab.select(merged.rows)
    elif action == "new label":
        _ask_text(desk, tab.token, screen, "label")
    elif action == "note":
        _ask_text(desk, tab.token, screen, "note")


def _ask_text(desk: Desk, token: str, screen: Screen, action: Action) -> None:
    @st.dialog("New label" if action == "label" else "Note")
    def ask() -> None:
        with st.form("text", border=False):
            words = st.text_input(
                f"For the {counted(len(screen), 'segment[s]')} on screen",
                max_chars=MAX_LABEL_LENGTH if action == "label" else 2000,
            )
            if st.form_submit_button("Save", type="primary") and words and words.strip():
                _record(
                    desk, token, action, screen, **{"label" if action == "label" else "text": words}
                )
                st.rerun()

    ask()


@st.dialog("These clusters have different labels")
def _merge_differing(desk: Desk, tab: Tab, token: str, merged: Screen) -> None:
    places, counts = np.unique(merged.shown, return_counts=True)
    names = [(*merged.names, "")[place] for place in places]
    paragraph(
        listed(
            f"{name or 'no label'}: {count:,}" for name, count in zip(names, counts, strict=True)
        )
    )
    label = st.selectbox(
        "After the merge",
        ["", *filter(None, names)],
        format_func=lambda name: (
            f"Label them all {name}" if name else "Each segment keeps its label"
        ),
    )
    if st.button("Merge", type="primary"):
        _record(desk, token, "merge", merged, label=label)
        tab.select(merged.rows)
        st.rerun()


def _accept_all(desk: Desk, token: str) -> None:
    remaining = desk.review.remaining()
    if remaining is None:
        raise InputError("No undecided segment has a suggestion.")

    @st.dialog("Accept all that remains?")
    def ask() -> None:
        st.write(
            f"This records the suggestions for {len(remaining):,} segments as your decisions, "
            "though you have not seen them all. Undo takes it back in one step. You can export "
            "without it: undecided segments then keep their suggestions."
        )
        if st.button("Accept them all", type="primary"):
            _record(desk, f"{token}-all", "accept", remaining)
            st.rerun()

    ask()
