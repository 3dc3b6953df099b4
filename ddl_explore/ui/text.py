"""Showing text that may hold users' words. Streamlit would read it as Markdown."""

import html
import re
from collections.abc import Sequence
from typing import Literal

import streamlit as st

Tone = Literal["info", "warning", "error"]


def _box(content: str, tone: Tone) -> None:
    role = "alert" if tone == "error" else "note"
    st.html(f'<div class="notice {tone}" role="{role}">{content}</div>')


def notice(words: str, tone: Tone = "info") -> None:
    # An error names its remedy on the command line too, which is of no use here.
    _box(html.escape(re.sub(r" \(--[a-z][^)]*\)", "", words) if tone == "error" else words), tone)


def notes(items: Sequence[str], tone: Tone = "info") -> None:
    if items:
        _box("<ul>" + "".join(f"<li>{html.escape(item)}</li>" for item in items) + "</ul>", tone)


def paragraph(words: str, *, lead: str = "") -> None:
    st.html(f'<p style="margin: 0"><b>{html.escape(lead)}</b> {html.escape(words)}</p>')
