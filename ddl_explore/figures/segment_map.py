"""The map of segments.

The points are painted into one picture, so a million cost the browser no more than a hundred,
and it needs no WebGL. Selections are resolved here, from the shape that was drawn.
"""

import base64
import io
from collections.abc import Sequence
from typing import Literal

import numpy as np
import plotly.graph_objects as go
from PIL import Image

from ddl_explore.figures.style import GREY, axis, blend, figure, label_colours, line, text
from ddl_explore.waveforms.review import Review
from ddl_explore.waveforms.values import Clustering

# (left, right, bottom, top), in map units.
View = tuple[float, float, float, float]
_PIXELS = 640
_MOST_IN_LEGEND = 16


def whole_view(points: np.ndarray) -> View:
    low, high = (np.array([end(column) for column in points.T]) for end in (np.min, np.max))
    margin = 0.03 * (high - low).max() or 1.0
    return (
        float(low[0] - margin),
        float(high[0] + margin),
        float(low[1] - margin),
        float(high[1] + margin),
    )


def inside_polygon(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """The rows of the (n, 2) points that lie inside the (k, 2) polygon, by the even-odd rule."""
    x, y = points.T
    low, high = corners.min(axis=0), corners.max(axis=0)
    rows = np.flatnonzero((x >= low[0]) & (x <= high[0]) & (y >= low[1]) & (y <= high[1]))
    # In order of height, each edge concerns one run of points only.
    rows = rows[np.argsort(y[rows])]
    x, y = x[rows].astype(float), y[rows].astype(float)
    inside = np.zeros(len(rows), bool)
    for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, 1, axis=0), strict=True):
        if y0 != y1:
            run = slice(*np.searchsorted(y, sorted((y0, y1))))
            inside[run] ^= x[run] < x0 + (y[run] - y0) * (x1 - x0) / (y1 - y0)
    return np.sort(rows[inside])


def nearest_point(points: np.ndarray, x: float, y: float) -> int:
    return int((np.square(points[:, 0] - x) + np.square(points[:, 1] - y)).argmin())


def paint(points: np.ndarray, groups: np.ndarray, colours: Sequence[str], view: View) -> str:
    """A transparent PNG of the points in view, as a data URL. `groups` are places in `colours`."""
    left, right, bottom, top = view
    column = (points[:, 0] - left) * (_PIXELS / (right - left))
    row = (top - points[:, 1]) * (_PIXELS / (top - bottom))
    seen = (column >= 0) & (column < _PIXELS) & (row >= 0) & (row < _PIXELS)
    distinct, shade = np.unique(colours, return_inverse=True)
    radius = 0 if seen.sum() > 30_000 else 1 if seen.sum() > 3000 else 2 if seen.sum() > 300 else 4
    # Later points cover earlier ones, so a pixel shows one of its points, whatever their label.
    centres = np.zeros((_PIXELS, _PIXELS), np.uint8)
    centres[row[seen].astype(np.intp), column[seen].astype(np.intp)] = shade[groups[seen]] + 1
    rows, columns = np.nonzero(centres)
    canvas = np.zeros((_PIXELS + 2 * radius + 1,) * 2, np.uint8)
    reach = range(-radius, radius + 1)
    for down, across in [(a, b) for a in reach for b in reach if a * a + b * b <= radius**2 + 1]:
        canvas[rows + radius + down, columns + radius + across] = centres[rows, columns]
    picture = Image.fromarray(canvas[radius : radius + _PIXELS, radius : radius + _PIXELS])
    picture.putpalette(b"\0\0\0" + b"".join(bytes.fromhex(colour[1:]) for colour in distinct))
    output = io.BytesIO()
    picture.save(output, "PNG", transparency=0, compress_level=1)
    return "data:image/png;base64," + base64.b64encode(output.getvalue()).decode()


def ellipses(clustering: Clustering, corners: int = 20) -> np.ndarray:
    """Each component's outline at two standard deviations, as (m, 2) points with NaN between."""
    angles = np.append(np.linspace(0, 2 * np.pi, corners + 1), np.nan)
    circle = 2 * np.stack([np.cos(angles), np.sin(angles)])
    outlines = np.linalg.cholesky(clustering.covariances) @ circle + clustering.means[:, :, None]
    return outlines.swapaxes(1, 2).reshape(-1, 2).astype(np.float32)


def segment_map(
    points: np.ndarray,
    groups: np.ndarray,
    names: Sequence[str],
    colours: Sequence[str],
    *,
    view: View | None = None,
    clustering: Clustering | None = None,
    selected: np.ndarray | None = None,
    ink: str = "#111111",
    height: int = 520,
) -> go.Figure:
    """The map, coloured by `groups`, which are places in `names` and `colours` (-1 is the last).

    With a `clustering` its ellipses are drawn. The `selected` rows are tinted with `ink`, the
    first of them with a ring.
    """
    view = view or whole_view(points)
    left, right, bottom, top = view
    # Plotly offers the lasso only where there is a trace with markers.
    unseen = {"type": "scatter", "mode": "markers", "hoverinfo": "skip", "showlegend": False}
    traces = [unseen | {"x": [left], "y": [bottom], "marker": {"opacity": 0}}]
    in_use = np.flatnonzero(np.bincount(groups % len(names), minlength=len(names))).tolist()
    for place in in_use if len(in_use) <= _MOST_IN_LEGEND else []:
        entry = {"name": text(names[place], 24), "marker": {"color": colours[place], "size": 10}}
        traces.append(unseen | entry | {"x": [None], "y": [None], "showlegend": True})
    if clustering is not None:
        across, up = ellipses(clustering).T.copy()
        traces.append(line(across, up, GREY, "", 0.7, hoverinfo="skip"))
    if selected is not None:
        points = np.concatenate([points, points[selected]])
        groups = np.concatenate(
            [groups % len(colours), groups[selected] % len(colours) + len(colours)]
        )
        colours = [*colours, *(blend(colour, ink, 0.7) for colour in colours)]
        ring = {"symbol": "circle-open", "size": 26, "color": ink, "line": {"width": 2.5}}
        x, y = points[selected[0]].tolist()
        traces.append(
            unseen | {"x": [x], "y": [y], "marker": ring, "unselected": {"marker": {"opacity": 1}}}
        )
    frame = {
        "xref": "x",
        "yref": "y",
        "x": left,
        "y": top,
        "sizex": right - left,
        "sizey": top - bottom,
    }
    images = [
        frame
        | {"sizing": "stretch", "layer": "below", "source": paint(points, groups, colours, view)}
    ]
    hidden = {"showgrid": False, "showticklabels": False, "automargin": False}
    return figure(
        traces,
        height=height,
        images=images,
        xaxis=axis(range=[left, right], **hidden),
        yaxis=axis(range=[bottom, top], **hidden),
        margin={"l": 2, "r": 2, "t": 28, "b": 2},
        legend={
            "orientation": "h",
            "x": 0,
            "y": 0,
            "yanchor": "top",
            "itemclick": False,
            "itemdoubleclick": False,
        },
        showlegend=True,
    )


def labelled_map(
    review: Review, which: Literal["original", "suggested", "final"] = "final"
) -> go.Figure:
    """A review's map, coloured by one kind of label, with the mixture's ellipses."""
    labels, result = review.labels(), review.result
    names, colours = [*labels.names, ""], label_colours(labels.names)
    return segment_map(
        result.embedding.points,
        getattr(labels, which),
        names,
        [colours[name] for name in names],
        clustering=result.clustering,
    )
