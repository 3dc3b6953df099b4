"""One look for every figure, on light and dark pages."""

import html
import textwrap
from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go

# Okabe and Ito's and Tol's colour-blind-safe hues, all of which show on white and on black.
PALETTE = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#882255", "#999933"),
    *("#6A5ACD", "#44AA99", "#AA4499", "#A6761D", "#EE8866", "#117733", "#77AADD", "#BBAA22"),
)
GREY = "#9AA0A6"
GRID = "rgba(128,128,128,0.18)"
BELOW = {"orientation": "h", "x": 0, "y": 0, "yref": "container", "yanchor": "bottom"}
NO_LABEL = "(no label)"
CONFIG = {
    "displaylogo": False,
    "showSendToCloud": False,
    "toImageButtonOptions": {"scale": 3},
    "modeBarButtons": [["toImage", "zoom2d", "resetScale2d"]],
}
_RESERVED = {"": GREY, "unsure": "#6B7280", "artefact": "#7A5C45"}


def label_colours(names: Sequence[str], known: Sequence[str] = ()) -> dict[str, str]:
    """A colour for each label, in order of first appearance in `known` and then `names`."""
    ordinary = [name for name in dict.fromkeys([*known, *names]) if name not in _RESERVED]
    return {name: PALETTE[place % len(PALETTE)] for place, name in enumerate(ordinary)} | _RESERVED


def translucent(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def blend(colour: str, other: str, share: float) -> str:
    pairs = zip(bytes.fromhex(colour[1:]), bytes.fromhex(other[1:]), strict=True)
    return "#" + bytes(round(own + share * (theirs - own)) for own, theirs in pairs).hex()


def text(words: str, width: int = 60) -> str:
    """Users' text, safe from Plotly's reading of HTML."""
    shortened = words if len(words) <= width else words[: width - 1] + "…"
    return html.escape(shortened or NO_LABEL, quote=False).replace("%{", "%\u200b{")


def axis(title: str = "", /, **options: Any) -> dict[str, Any]:
    wrapped = "<br>".join(textwrap.wrap(title, 60))
    plain = {"gridcolor": GRID, "zeroline": False, "automargin": True}
    return {"title": {"text": wrapped, "standoff": 12}, **plain, **options}


def figure(traces: list[dict[str, Any]], *, height: int, **layout: Any) -> go.Figure:
    """Build a figure from plain traces. Validation is skipped: it takes longer than drawing."""
    common = {
        "template": {"layout": {}},
        "height": height,
        "margin": {"l": 8, "r": 8, "t": 28, "b": 8},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "modebar": {
            "bgcolor": "rgba(0,0,0,0)",
            "color": GREY,
            "activecolor": PALETTE[5],
            "orientation": "v",
        },
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
    }
    return go.Figure({"data": traces, "layout": common | layout}, _validate=False)


def line(
    x: Any, y: Any, colour: str, name: str = "", width: float = 2, /, **options: Any
) -> dict[str, Any]:
    style = {"color": colour, "width": width, "dash": options.pop("dash", "solid")}
    trace = {"type": "scatter", "mode": "lines", "x": x, "y": y, "line": style, "name": name}
    return trace | {"showlegend": bool(name)} | options


def bars(names: Sequence[str], values: Any, colour: Any, name: str = "") -> dict[str, Any]:
    """Horizontal bars, for a `rows_axis`."""
    trace = {"type": "bar", "orientation": "h", "x": list(values), "y": list(names), "name": name}
    return trace | {"marker": {"color": colour}, "showlegend": bool(name)}


def rows_axis() -> dict[str, Any]:
    return axis(type="category", autorange="reversed", showgrid=False, dtick=1)


def code_labels(codes: Any) -> list[str]:
    """Each row's `code` and `description`, distinct even where they are cut short."""
    labels = [
        text(f"{code}  {name}".strip(), 52)
        for code, name in codes[["code", "description"]].to_numpy()
    ]
    return [label + " " * labels[:place].count(label) for place, label in enumerate(labels)]


def show(drawn: go.Figure) -> None:
    """Draw a figure in a notebook, with no script from the web and no button that uploads it."""
    drawn.show(renderer="plotly_mimetype", config=CONFIG, validate=False)
