"""Figures of labels over time, and of labels against each other."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ddl_explore.figures.style import axis, figure, line, text


def timeline(ribbons: Mapping[str, pd.DataFrame], colours: Mapping[str, str]) -> go.Figure:
    """One ribbon per table of episodes (`start_s`, `end_s`, `label`), under its name."""
    episodes = pd.concat([table.assign(row=row) for row, table in enumerate(ribbons.values())])
    unit, seconds = ("h", 3600) if episodes["end_s"].max() > 7200 else ("min", 60)
    duration = (episodes["end_s"] - episodes["start_s"]).groupby(episodes["label"]).sum()
    traces = []
    # The rarest label is drawn last and outlined, so that one beat in a day still shows.
    for rank, label in enumerate(duration.sort_values(ascending=False).index):
        own = episodes[episodes["label"] == label]
        start, end, row = own["start_s"] / seconds, own["end_s"] / seconds, own["row"]
        x = np.column_stack([start, end, end, start, start, start * np.nan])
        y = row.to_numpy()[:, None] + np.array([-0.42, -0.42, 0.42, 0.42, -0.42, np.nan])
        fill = {"fill": "toself", "fillcolor": colours[label], "hoverinfo": "name"}
        corners = x.ravel().astype(np.float32), y.ravel().astype(np.float32)
        traces.append(line(*corners, colours[label], text(label, 30), 0.2 * bool(rank), **fill))
    ticks = {
        "tickvals": list(range(len(ribbons))),
        "ticktext": [text(name, 40) for name in ribbons],
    }
    return figure(
        traces,
        height=90 + 30 * len(ribbons),
        xaxis=axis(f"Time in the record ({unit})", rangemode="tozero"),
        yaxis=axis(range=[len(ribbons) - 0.5, -0.5], showgrid=False, fixedrange=True, **ticks),
        showlegend=True,
    )


def label_matrix(counts: pd.DataFrame, rows_title: str, columns_title: str) -> go.Figure:
    """A cross-tabulation, shaded by each row's shares."""
    trace = {
        "type": "heatmap",
        "z": counts.div(counts.sum(axis=1), axis=0).to_numpy(),
        "x": [text(name, 80) for name in counts.columns],
        "y": [text(name, 80) for name in counts.index],
        "text": counts.map("{:,}".format).to_numpy().tolist(),
        "texttemplate": "%{text}",
        "hovertemplate": "%{y} → %{x}: %{text} (%{z:.1%})<extra></extra>",
        "colorscale": [[0, "#F4F8FB"], [1, "#0072B2"]],
        "zmin": 0,
        "zmax": 1,
        "xgap": 1,
        "ygap": 1,
        "showscale": False,
    }
    return figure(
        [trace],
        height=110 + 30 * len(counts),
        xaxis=axis(columns_title, type="category", side="top", showgrid=False, dtick=1),
        yaxis=axis(rows_title, type="category", autorange="reversed", showgrid=False, dtick=1),
    )
