"""Public data sets, in one click."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import streamlit as st

from ddl_explore.core.progress import Progress
from ddl_explore.ui.session import choose, workspace
from ddl_explore.workspace.open_data import OPEN_DATA
from ddl_explore.workspace.store import Kind


@contextmanager
def page_progress() -> Iterator[Progress]:
    bar = st.progress(0.0)
    try:
        yield Progress(lambda update: bar.progress(update.fraction, update.stage or "Loading…"))
    finally:
        bar.empty()


def offer(kind: Kind, load: Callable[[Path, str, Progress], str], *, expanded: bool) -> None:
    """`load` stores a downloaded folder under a name, and returns the dataset's id."""
    offered = {name: data for name, data in OPEN_DATA.items() if data.kind == kind}
    with st.expander("Or download public data", expanded):
        wanted = None
        for cell, (name, data) in zip(st.columns(2), offered.items(), strict=False):
            wanted = name if cell.button(f"Get {data.title}") else wanted
            cell.caption(f"{data.about} Licence: {data.licence}. Cite {data.citation}")
        st.caption("Only the request for these files leaves this machine.")
    if wanted:
        from ddl_explore.workspace.downloads import download

        with page_progress() as progress:
            folder = download(wanted, workspace(), progress=progress.part(0, 0.7, "Downloading…"))
            choose(kind, load(folder, offered[wanted].title, progress.part(0.7, 1, "Loading…")))
        st.rerun()
