"""Figures of the experiments."""

import plotly.graph_objects as go

from ddl_explore.ehr.results import Experiment
from ddl_explore.ehr.settings import TITLES
from ddl_explore.figures.performance import model_colour
from ddl_explore.figures.style import PALETTE, axis, figure, line, rows_axis

_AXES = {
    "unlabelled": "Share of the other patients that is added without labels",
    "labelled": "Share of the patients that keep their labels",
}


def experiment_figure(experiment: Experiment) -> go.Figure:
    """Means over the splits with 95% intervals or, for a sweep, three heatmaps."""
    if experiment.kind == "sweep":
        return _sweep(experiment)
    measure, traces = experiment.measure, []
    for model, own in experiment.summary.groupby("model", sort=False):
        values, colour = own[measure].tolist(), model_colour(model)
        whiskers = {"array": (own["high"] - own[measure]).fillna(0).tolist(), "thickness": 1}
        if experiment.kind == "models":
            traces.append(
                line(
                    values,
                    [TITLES[model]],
                    colour,
                    mode="markers",
                    marker={"size": 10},
                    error_x=whiskers,
                )
            )
        else:
            shares = own["share"].map(lambda share: f"{100 * share:g}%").tolist()
            traces.append(
                line(
                    shares,
                    values,
                    colour,
                    TITLES[model],
                    mode="lines+markers",
                    error_y=whiskers,
                    offsetgroup=model,
                )
            )
    scores = axis(f"Test {measure}", hoverformat=".3f")
    if experiment.kind == "models":
        return figure(traces, height=100 + 30 * len(traces), xaxis=scores, yaxis=rows_axis())
    # Points that are set side by side would, like bars, start the axis at zero.
    ends = experiment.summary[[measure, "low", "high"]]
    scores["range"] = [ends.min(axis=None) - 0.005, ends.max(axis=None) + 0.005]
    return figure(
        traces,
        height=400,
        xaxis=axis(_AXES[experiment.kind], type="category"),
        yaxis=scores,
        scattermode="group",
        scattergap=0.8,
    )


def _sweep(experiment: Experiment) -> go.Figure:
    panels = {
        experiment.measure: (f"Validation {experiment.measure}", "{:.3f}"),
        "active": ("Active per patient", "{:g}"),
        "stability": ("Stability", "{:.2f}"),
    }
    panels.pop("", None)
    traces, axes = [], {}
    for place, (column, (title, spec)) in enumerate(panels.items()):
        values, starred = (
            experiment.summary.pivot(index="atoms", columns="lambda1", values=name)
            for name in (column, "recommended")
        )
        number = str(place + 1) if place else ""
        traces.append(
            {
                "type": "heatmap",
                "x": [f"{each:g}" for each in values.columns],
                "y": [str(each) for each in values.index],
                "z": values.to_numpy().tolist(),
                "text": (values.map(spec.format) + starred.map(lambda star: " ★" * star))
                .to_numpy()
                .tolist(),
                "texttemplate": "%{text}",
                "hoverinfo": "text",
                "colorscale": [[0, "#F4F8FB"], [1, PALETTE[0]]],
                "showscale": False,
                "xaxis": f"x{number}",
                "xgap": 2,
                "ygap": 2,
            }
        )
        domain = [place / len(panels) + 0.02, (place + 1) / len(panels) - 0.02]
        axes[f"xaxis{number}"] = axis(
            f"{title}, by λ₁", type="category", domain=domain, showgrid=False
        )
    return figure(
        traces,
        height=320,
        yaxis=axis("Number of prototypes", type="category", showgrid=False),
        **axes,
    )
