"""The screen on which segments are judged: figures, facts and keys in one component.

Everything arrives in one message with a token, and every action goes back with the token that was
on screen. So a key press cannot apply to something that the reviewer has not seen.
"""

import json
from collections.abc import Callable, Mapping
from functools import cache
from importlib import resources
from typing import Any

import plotly.graph_objects as go
import plotly.io
import streamlit as st

from ddl_explore.figures.style import CONFIG

Event = dict[str, Any]


@cache
def _sources() -> dict[str, str]:
    folder = resources.files("ddl_explore.ui")
    return {
        kind: (folder / f"bench.{kind}").read_text(encoding="utf-8")
        for kind in ("html", "css", "js")
    }


def button(text: str, action: str, key: str = "", **details: Any) -> dict[str, Any]:
    """`details` may hold a `value` to send, a `colour`, a `help` text, `primary` and `disabled`."""
    return {"text": text, "action": action, "key": key, **details}


def take_event(key: str) -> Event | None:
    """What the reviewer did since the bench was last drawn."""
    return st.session_state.pop(f"{key} event", None)


def draw(key: str, token: str, figures: Mapping[str, go.Figure], **parts: Any) -> None:
    """`parts` fill the elements of `bench.html` that have their names, with text or buttons."""

    def keep_event() -> None:
        st.session_state[f"{key} event"] = st.session_state[key].get("event")

    drawn = {name: plotly.io.to_json(figure, validate=False) for name, figure in figures.items()}
    mount: Callable[..., Any] = st.components.v2.component(
        "bench", isolate_styles=False, **_sources()
    )
    data = json.dumps({"token": token, "figures": drawn, "parts": parts, "config": CONFIG})
    mount(key=key, data={"json": data}, on_event_change=keep_event)
