"""The review page: the map, the segments on screen, and the actions."""

from typing import Any

import numpy as np
import streamlit as st

from ddl_explore.core.errors import DDLError
from ddl_explore.ui import bench, review_view
from ddl_explore.ui.bench import button
from ddl_explore.ui.relabelling import Desk
from ddl_explore.ui.review_actions import Tab, handle
from ddl_explore.ui.text import notice
from ddl_explore.waveforms.review import Labels, Screen


@st.fragment
def workbench(desk: Desk) -> None:
    review, key = desk.review, f"bench-{desk.run.id}"
    tab: Tab = st.session_state.setdefault(f"tab {desk.run.id}", Tab())
    # Messages and dialogs get a place of their own, so that the bench is never mounted anew.
    with st.container():
        if event := bench.take_event(key):
            try:
                handle(desk, tab, event)
            except DDLError as error:
                notice(str(error), "error")
    labels = review.labels()
    colouring, ellipses = _header(desk, tab, labels)
    screen = review.next() if tab.selection is None else review.select(tab.selection)
    tab.show(screen, labels.version)

    figures = {"group": review_view.group_figure(desk, screen)} if screen else {}
    figures["map"] = review_view.map_figure(desk, labels, screen, colouring, ellipses, tab.view)
    parts: dict[str, Any] = {"tools": _tools(desk, tab, screen)}
    if screen:
        tab.focus = tab.focus if tab.focus is not None and tab.focus in screen.rows else None
        focus = screen.centre if tab.focus is None else tab.focus
        about_segment, segment_figures = review_view.segment_parts(desk, labels, focus)
        origin = "Next" if tab.selection is None else "Selected"
        parts |= review_view.group_parts(desk, labels, screen, origin) | about_segment
        parts["verdicts"] = _verdicts(desk, labels, screen)
        figures |= segment_figures
    else:
        parts["verdicts"] = (
            "Every segment is decided. Click the map to look again, or go on to Export."
        )
    bench.draw(key, tab.token, figures, **parts)


def _header(desk: Desk, tab: Tab, labels: Labels) -> tuple[str, bool]:
    sizes = np.bincount(labels.clusters)

    def pick_cluster() -> None:
        number, st.session_state["cluster"] = st.session_state["cluster"], None
        if (
            number is not None
            and (rows := np.flatnonzero(desk.review.labels().clusters == number)).size
        ):
            tab.select(rows)

    progress, picker, colours, outlines = st.columns(
        [3.4, 1.7, 1.7, 1], vertical_alignment="center"
    )
    covered, decided = labels.covered.mean(), np.count_nonzero(labels.decided >= 0)
    # Rounded down, so that 100% means all.
    words = (
        f"**{np.floor(100 * covered):.0f}% covered** · {decided:,} of {len(labels.final):,} decided"
    )
    progress.progress(float(covered), words)
    picker.selectbox(
        "Cluster",
        np.flatnonzero(sizes).tolist(),
        None,
        lambda number: f"Cluster {number} ({sizes[number]:,})",
        key="cluster",
        on_change=pick_cluster,
        placeholder="Pick a cluster",
        label_visibility="collapsed",
    )
    colouring = colours.selectbox(
        "Colour by",
        review_view.COLOURINGS,
        format_func=lambda name: f"Colour: {name.lower()}",
        key="colouring",
        persist_state="session",
        label_visibility="collapsed",
    )
    return colouring, outlines.toggle("Ellipses", True, key="ellipses", persist_state="session")


def _verdicts(desk: Desk, labels: Labels, screen: Screen) -> list[dict[str, Any]]:
    open_labels = np.unique(screen.shown[(labels.decided[screen.rows] < 0) & (screen.shown >= 0)])
    accept = f"Accept {screen.names[open_labels[0]]}" if len(open_labels) == 1 else "Accept"
    accept += " each suggestion" if len(open_labels) > 1 else ""
    return [
        button(accept, "accept", "A", primary=True, disabled=not len(open_labels)),
        *review_view.label_buttons(desk),
        button("New label", "new label", "W"),
        button("Skip", "skip", "S", help="It comes back at the end of the queue"),
    ]


def _tools(desk: Desk, tab: Tab, screen: Screen | None) -> list[dict[str, Any]]:
    state, idle = desk.review.state, screen is None
    return [
        button("Undo", "undo", "Z", disabled=not state.done),
        button("Redo", "redo", "Y", disabled=not state.undone),
        button(
            "Split",
            "split",
            "P",
            disabled=idle,
            help="Make a cluster of the selection, or of a whole cluster's odder half",
        ),
        button(
            "Merge",
            "merge",
            "M",
            disabled=idle,
            help="Join the selected clusters, or this one and its nearest",
        ),
        button("Note", "note", "T", disabled=idle),
        button("Accept all that remains", "accept all", "G", disabled=idle),
        button(
            "Back to the queue",
            "queue",
            "Q",
            disabled=tab.selection is None,
            primary=tab.selection is not None,
        ),
    ]
