"""Figures of the prototypes."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ddl_explore.ehr.results import Study
from ddl_explore.figures.style import GREY, PALETTE, axis, bars, code_labels, figure, rows_axis


def prototype_heatmap(study: Study, measure: str = "probability", codes_each: int = 4) -> go.Figure:
    """The decoded "probability" or "lift" of the codes that set the prototypes apart."""
    chosen = study.top_codes(codes_each).drop_duplicates("code")
    rows = study.prototypes[study.prototypes["code"].isin(chosen["code"])]
    values = rows.pivot(index="code", columns="prototype", values=measure).loc[chosen["code"]]
    names = code_labels(chosen)
    if measure == "lift":
        ticks = [1 / 16, 1 / 4, 1, 4, 16]
        colours = {
            "z": np.log2(values.clip(1 / 16, 16)).to_numpy(),
            "zmin": -4,
            "zmax": 4,
            "colorscale": [[0, PALETTE[0]], [0.5, "#F4F4F4"], [1, PALETTE[1]]],
            "colorbar": {
                "title": {"text": "Lift"},
                "tickvals": np.log2(ticks).tolist(),
                "ticktext": ["≤ 1/16", "1/4", "1", "4", "≥ 16"],
            },
            "text": values.map("{:.1f}×".format).to_numpy().tolist(),
        }
    else:
        colours = {
            "z": values.to_numpy(),
            "zmin": 0,
            "zmax": 1,
            "colorscale": [[0, "#F4F8FB"], [0.25, "#8CC2E3"], [1, "#004B76"]],
            "colorbar": {"title": {"text": "Probability<br>per visit"}, "tickformat": ".0%"},
            "text": values.map("{:.0%}".format).to_numpy().tolist(),
        }
    trace = {
        "type": "heatmap",
        "x": [str(number) for number in values.columns],
        "y": names,
        "xgap": 1,
        "ygap": 1,
        "texttemplate": "%{text}" if values.shape[1] <= 20 else "",
        "hovertemplate": "Prototype %{x}<br>%{y}<br>%{text}<extra></extra>",
    }
    return figure(
        [trace | colours],
        height=90 + 21 * len(names),
        xaxis=axis("Prototype", type="category", side="top", showgrid=False),
        yaxis=rows_axis(),
    )


def mixture_bars(codes: pd.DataFrame) -> go.Figure:
    """Each code's decoded `probability` beside its `cohort_rate`."""
    names = code_labels(codes)
    return figure(
        [
            bars(names, codes["probability"], PALETTE[0], "This mixture"),
            bars(names, codes["cohort_rate"], GREY, "Whole cohort"),
        ],
        height=90 + 30 * len(names),
        xaxis=axis("Probability per visit", tickformat=".0%", hoverformat=".1%", range=[0, 1]),
        yaxis=rows_axis(),
    )
