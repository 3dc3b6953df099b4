"""Figures of a cohort, and of one patient."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ddl_explore.ehr.cohort import Cohort
from ddl_explore.ehr.times import format_times
from ddl_explore.figures.style import (
    BELOW,
    GREY,
    PALETTE,
    axis,
    bars,
    code_labels,
    figure,
    line,
    rows_axis,
    text,
)

_KINDS = ("diagnoses", "procedures", "drugs")
_MOST_ROWS = 30


def visits_per_patient(cohort: Cohort) -> go.Figure:
    visits = np.diff(cohort.visit_offsets())
    top = int(max(np.quantile(visits, 0.99), min(visits.max(), 10)))
    counts = np.bincount(visits.clip(max=top))[1:]
    names = [*map(str, range(1, top)), f"{top}+" if visits.max() > top else str(top)]
    trace = {"type": "bar", "x": names, "y": counts.tolist(), "marker": {"color": PALETTE[0]}}
    return figure(
        [trace], height=380, xaxis=axis("Visits", type="category"), yaxis=axis("Patients")
    )


def commonest_codes(cohort: Cohort, count: int = 15) -> go.Figure:
    codes = cohort.code_counts().query("kind in @_KINDS").head(count)
    trace = bars(code_labels(codes), codes["visits"] / len(cohort.visits), PALETTE[0])
    return figure(
        [trace],
        height=380,
        xaxis=axis("Share of visits", tickformat=".0%", hoverformat=".1%"),
        yaxis=rows_axis(),
    )


def patient_timeline(cohort: Cohort, patient: int, until: float = np.inf) -> go.Figure:
    """A row for each of the patient's commonest codes, and a column for each visit."""
    events = cohort.timeline(patient).query("kind in @_KINDS and time < @until")
    shown = events["code"].value_counts(sort=False).sort_values(ascending=False, kind="stable")
    hidden, events = len(shown) - _MOST_ROWS, events[events["code"].isin(shown.index[:_MOST_ROWS])]
    codes = events.drop_duplicates("code")
    labels = pd.Series(code_labels(codes), codes["code"])
    traces = [
        line(
            own["visit"].tolist(),
            labels[own["code"]].tolist(),
            PALETTE[place],
            kind.capitalize(),
            mode="markers",
            marker={"size": 10, "color": PALETTE[place]},
        )
        for place, kind in enumerate(_KINDS)
        if len(own := events[events["kind"] == kind])
    ]
    starts = cohort.visits["start"].to_numpy()[
        slice(*cohort.visit_offsets()[[patient, patient + 1]])
    ]
    numbers = np.arange(1, (starts < until).sum() + 1)[:: 1 + len(starts) // 12]
    dates = (
        "<br>" + format_times(starts[numbers - 1], "date").str[:10]
        if cohort.time_kind == "date"
        else ""
    )
    ticks = {
        "tickvals": numbers.tolist(),
        "ticktext": (pd.Series(numbers).astype(str) + dates).tolist(),
    }
    title = "Visit" + (f" ({hidden} rarer codes are not drawn)" if hidden > 0 else "")
    return figure(
        traces,
        height=120 + 20 * len(labels),
        showlegend=len(traces) > 1,
        xaxis=axis(title, range=[0.5, (starts < until).sum() + 0.5], **ticks),
        yaxis=rows_axis() | {"showgrid": True, "categoryarray": labels.tolist()},
    )


def prototype_colour(number: int) -> str:
    return PALETTE[(number - 1) % len(PALETTE)] if number else GREY


def course(visits: pd.DataFrame, names: dict[int, str]) -> go.Figure:
    """The mixture of prototypes after each visit and, if there is one, the risk."""
    steps = visits["visit"].tolist()
    traces = [
        {
            "type": "bar",
            "x": steps,
            "y": weights.tolist(),
            "name": text(name, 34),
            "marker": {"color": prototype_colour(number)},
        }
        for number, name in names.items()
        if (weights := visits[f"weight_{number}"]).any()
    ]
    axes = {"yaxis": axis("Weight", domain=[0, 0.45 if "risk" in visits else 1])}
    if "risk" in visits:
        traces.append(
            line(steps, visits["risk"].tolist(), PALETTE[1], yaxis="y2", mode="lines+markers")
        )
        axes["yaxis2"] = axis(
            "Risk", domain=[0.55, 1], rangemode="tozero", tickformat=".2~%", hoverformat=".1%"
        )
    return figure(
        traces,
        height=460,
        legend=BELOW,
        barmode="stack",
        showlegend=True,
        xaxis=axis("After visit", dtick=1 + len(steps) // 15),
        **axes,
    )


def contribution_bars(contributions: pd.DataFrame, count: int = 12) -> go.Figure:
    """The largest terms after the starting point, and the sum of the others."""
    terms = contributions.iloc[1:].sort_values("log_odds", key=abs, ascending=False)
    names, values = terms["term"].head(count).tolist(), terms["log_odds"].head(count).tolist()
    if len(terms) > count:
        names, values = (
            [*names, f"{len(terms) - count} smaller terms"],
            [*values, terms["log_odds"].iloc[count:].sum()],
        )
    labels = code_labels(pd.DataFrame({"code": names, "description": ""}))
    trace = bars(labels, values, [PALETTE[int(value > 0)] for value in values])
    return figure(
        [trace],
        height=420,
        xaxis=axis("Change in the log odds", hoverformat="+.3f"),
        yaxis=rows_axis(),
    )


def patient_map(points: pd.DataFrame, names: dict[int, str]) -> go.Figure:
    """Patients at `x` and `y`, coloured by `prototype`. Each carries its row as custom data."""
    traces = [
        line(
            own["x"].to_numpy(),
            own["y"].to_numpy(),
            GREY,
            text(names.get(number, "No prototype"), 34),
            mode="markers",
            marker={"size": 5, "color": prototype_colour(number)},
            customdata=own.index.tolist(),
            hoverinfo="name",
            hoverlabel={"namelength": -1},
        )
        for number, own in points.groupby("prototype")
    ]
    hidden = {"visible": False}
    return figure(
        traces,
        height=520,
        dragmode="lasso",
        legend={"itemsizing": "constant", "orientation": "h"},
        xaxis=hidden,
        yaxis=hidden,
    )
