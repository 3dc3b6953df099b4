"""Which dataset and run this tab is looking at. The session holds only their ids."""

import getpass
from typing import NoReturn

import streamlit as st

from ddl_explore.ui.text import notice
from ddl_explore.workspace.store import Kind, Manifest, Workspace


def workspace() -> Workspace:
    return Workspace()


def choose(kind: Kind, item_id: str) -> None:
    """Make an item the current one of its kind."""
    st.session_state[f"current {kind}"] = item_id


def describe(item: Manifest) -> str:
    when = item.created.astimezone().strftime("%d %b %H:%M:%S")
    return f"{when} · {item.name}" if item.dataset else f"{item.name} · {when}"


def current(kind: Kind, title: str, dataset: str | None = None) -> Manifest | None:
    """Draw the picker in the sidebar, and give the chosen item, by default the newest."""
    items = {item.id: item for item in workspace().find(kind, dataset)}
    if not items:
        return None
    wanted = st.session_state.get(f"current {kind}") or st.query_params.get(kind)
    key = f"picker {kind}"
    st.session_state[key] = wanted if wanted in items else next(iter(items))
    chosen = st.sidebar.selectbox(
        title,
        list(items),
        format_func=lambda item_id: describe(items[item_id]),
        key=key,
        on_change=lambda: choose(kind, st.session_state[key]),
    )
    choose(kind, chosen)
    # In the address, the choice outlives a reload.
    st.query_params[kind] = chosen
    return items[chosen]


def go_to(page: str) -> NoReturn:
    st.switch_page(f"pages/{page}.py")


def next_step(label: str, page: str) -> None:
    if st.button(label, type="primary"):
        go_to(page)


def stop_with(words: str, label: str, page: str) -> NoReturn:
    """An empty page says what to do next, and has the button for it."""
    notice(words)
    next_step(label, page)
    st.stop()


def require_dataset(kind: Kind) -> Manifest:
    dataset = current(kind, "Dataset")
    if dataset is None:
        stop_with(f"Load some {kind} first, or try a demo on the home page.", f"Load {kind}", kind)
    if dataset.synthetic:
        st.sidebar.badge("Synthetic data: no real patients", color="orange")
    return dataset


def reviewer(last: str) -> str:
    """Who is deciding: by default whoever decided last."""
    state = st.session_state

    def rename() -> None:
        state["reviewer"] = state["reviewer box"].strip() or state["reviewer"]

    # The name is kept apart from its box, which a page switch can empty.
    state["reviewer box"] = name = state.setdefault("reviewer", last or getpass.getuser())
    st.sidebar.text_input(
        "Reviewer", key="reviewer box", on_change=rename, help="Stored with each decision."
    )
    return name


def is_dark() -> bool:
    return st.context.theme.type == "dark"
