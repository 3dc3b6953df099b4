"""Showing results, with their downloads."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from ddl_explore.core.metrics import Estimate
from ddl_explore.figures.style import CONFIG
from ddl_explore.reports.spreadsheet import csv_bytes


def chart(figure: go.Figure, key: str | None = None) -> None:
    st.plotly_chart(figure, config=CONFIG, key=key, height=figure.layout.height)


def download(
    label: str, name: str, content: Callable[[], bytes | pd.DataFrame], **options: Any
) -> None:
    """The content is made on the click. A table becomes CSV."""

    def make() -> bytes:
        made = content()
        return csv_bytes(made) if isinstance(made, pd.DataFrame) else made

    st.download_button(label, make, file_name=name, on_click="ignore", **options)


def table(rows: pd.DataFrame, name: str, **options: Any) -> None:
    st.dataframe(rows, hide_index=True, placeholder="", **options)
    download("Download this table", name, lambda: rows, type="tertiary", key=name)


def counts(values: Mapping[str, int | str]) -> None:
    for cell, (title, value) in zip(st.columns(len(values)), values.items(), strict=True):
        cell.metric(title, f"{value:,}" if isinstance(value, int) else value)


def estimate(title: str, value: Estimate, spec: str, explanation: str) -> None:
    st.metric(title, format(value.value, spec), help=explanation)
    st.caption(f"95% interval {value.low:{spec}} to {value.high:{spec}}")


def recipe(command: str, python: str) -> None:
    with st.expander("Reproduce this result"):
        if command:
            st.code(command, "bash", wrap_lines=True)
        st.code(python, "python", wrap_lines=True)
