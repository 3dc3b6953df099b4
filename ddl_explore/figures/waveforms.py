"""Figures of signals, in their own units."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ddl_explore.figures.style import GREY, PALETTE, axis, figure, line, text, translucent
from ddl_explore.waveforms.recordings import Recording
from ddl_explore.waveforms.segments import Segments
from ddl_explore.waveforms.values import Encoding

_ECG_GRID, _ECG_FINE_GRID = "rgba(214,96,96,0.35)", "rgba(214,96,96,0.12)"
_STRIP_COLOUR = "#2B8CC9"
_MOST_POINTS = 4000
_SUMMARISED = 600


def _ecg_paper(step: float, span: float) -> dict[str, Any]:
    """ECG paper's large and small squares, as long as they are few enough to see."""
    if not span / step <= 60:
        return {}
    fine = {"dtick": step / 5, "showgrid": bool(span / step <= 16), "gridcolor": _ECG_FINE_GRID}
    if span / step <= 12:
        return {"dtick": step, "gridcolor": _ECG_GRID, "minor": fine}
    # Labelled at every fifth large square, with the large squares as the fine grid.
    return {
        "dtick": 5 * step,
        "gridcolor": _ECG_GRID,
        "minor": fine | {"dtick": step, "showgrid": True},
    }


def _panels(
    titles: Sequence[str],
    on_paper: Sequence[bool],
    spans: Sequence[float],
    seconds: float,
    x_title: str,
) -> dict[str, Any]:
    """Axes for channels stacked over one time axis."""
    count = len(titles)
    paper = _ecg_paper(0.2, seconds) if any(on_paper) else {}
    axes = {"xaxis": axis(x_title, anchor=f"y{count}" if count > 1 else "y", **paper)}
    for place, title in enumerate(titles):
        domain = [1 - (place + 1) / count + (0.04 if place < count - 1 else 0), 1 - place / count]
        paper = (
            _ecg_paper(0.5, spans[place] * count) if on_paper[place] and spans[place] > 0.5 else {}
        )
        axes[f"yaxis{_suffix(place)}"] = axis(title, domain=domain, **paper)
    return axes


def _suffix(place: int) -> str:
    return str(place + 1) if place else ""


def _title(name: str, unit: str) -> str:
    return text(f"{name} ({unit})" if unit else name, 22)


def _span(values: np.ndarray) -> float:
    known = values[np.isfinite(values)]
    return float(np.ptp(known)) if len(known) else 0.0


def _segment_axes(segments: Segments, values: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
    """The time of each sample of (n, channels, time) values, and the axes to draw them on."""
    time = np.arange(values.shape[2], dtype=np.float32)
    title = "Sample"
    if segments.index["timed"].iloc[0]:
        is_beat = segments.kind == "beats"
        time = (time - is_beat * (len(time) // 2)) / np.float32(segments.rate_hz)
        title = "Time from the beat (s)" if is_beat else "Time in the segment (s)"
    return time, _panels(
        [_title(channel.name, channel.unit) for channel in segments.channels],
        [channel.is_ecg and channel.unit == "mV" for channel in segments.channels],
        [_span(values[:, place]) for place in range(values.shape[1])],
        float(np.ptp(time)),
        title,
    )


def _in_units(segments: Segments, rows: np.ndarray) -> np.ndarray:
    """Physical values, with each ECG segment's baseline at zero so that shapes overlie."""
    is_ecg = np.array([channel.is_ecg for channel in segments.channels])
    return segments.physical(rows) - (segments.offset[rows] * is_ecg)[:, :, None]


def _overlaid(time: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Several waveforms as one line with breaks, which draws far faster than one trace each."""
    broken = np.pad(values, ((0, 0), (0, 1)), constant_values=np.nan)
    return np.tile(np.append(time, time[-1]), len(values)), broken.ravel()


def group_waveforms(
    segments: Segments, rows: np.ndarray, colour: str = PALETTE[0], *, height: int = 300
) -> go.Figure:
    """The centre segment, the median and spread, and typical and outlying members.

    `rows` run from the most typical to the least. Windows are not aligned in time, so they have
    no meaningful median, and only the centre and the oddest are drawn.
    """
    aligned = segments.kind != "windows"
    typical = rows[1 : len(rows) // 2 : max(1, len(rows) // 10)][: 5 * aligned]
    outlying = rows[max(1, len(rows) - (3 if aligned else 1)) :]
    drawn = _in_units(segments, np.r_[rows[:1], typical, outlying])
    time, axes = _segment_axes(segments, drawn)
    spread = _in_units(segments, rows[:: len(rows) // _SUMMARISED + 1]) if aligned else drawn
    traces = []
    for place in range(drawn.shape[1]):
        on = {"yaxis": f"y{_suffix(place)}", "hoverinfo": "skip", "showlegend": place == 0}
        own, live = drawn[:, place], spread[~np.isnan(spread[:, place, 0]), place]
        if len(outlying):
            x, y = _overlaid(time, own[-len(outlying) :])
            traces.append(line(x, y, translucent(GREY, 0.9), "Outlying", 1, **on))
        if aligned and len(live) > 2:
            low, median, high = np.percentile(live, [5, 50, 95], axis=0).astype(np.float32)
            band = {"fill": "toself", "fillcolor": translucent(colour, 0.2)}
            outline = np.r_[time, time[::-1]], np.r_[low, high[::-1]]
            traces.append(line(*outline, colour, "5th–95th centile", 0, **band, **on))
            usual = _overlaid(time, own[1 : 1 + len(typical)])
            traces.append(line(*usual, translucent(colour, 0.45), "Typical", 1, **on))
            traces.append(line(time, median, colour, "Median", 1.5, dash="dash", **on))
        traces.append(line(time, own[0], colour, "Centre", 2.5 if aligned else 1.3, **on))
    return figure(traces, height=max(height, 60 + 80 * drawn.shape[1]), **axes)


def segment_overlay(segments: Segments, rows: np.ndarray, colours: Sequence[str]) -> go.Figure:
    """One segment in bold over others, each in its own colour."""
    values = _in_units(segments, rows)
    time, axes = _segment_axes(segments, values)
    traces = [
        line(
            time,
            values[row, place],
            colours[row],
            "",
            1 if row else 3,
            yaxis=f"y{_suffix(place)}",
        )
        for row in reversed(range(len(rows)))
        for place in range(values.shape[1])
    ]
    return figure(
        traces,
        height=160 + 90 * values.shape[1],
        hovermode=False,
        title={"text": "Over its nearest neighbours", "font": {"size": 13}},
        **axes,
    )


def denoising(segments: Segments, encoding: Encoding, example: int = 0) -> go.Figure:
    """The paper's Figure 3: one segment, as it is, with noise, and as reconstructed from that."""
    row = encoding.example_rows[example]
    values = (
        encoding.examples[example] * segments.scale[row, :, None] + segments.offset[row, :, None]
    )
    time, axes = _segment_axes(segments, values)
    traces = []
    for place in range(values.shape[1]):
        on = {"yaxis": f"y{_suffix(place)}", "showlegend": place == 0}
        clean, noisy, rebuilt = values[:, place]
        traces.append(line(time, noisy, GREY, "Noisy", 1, **on))
        traces.append(line(time, clean, PALETTE[0], "Clean", **on))
        traces.append(line(time, rebuilt, PALETTE[1], "Reconstructed", **on))
    return figure(traces, height=190 + 110 * values.shape[1], **axes)


def _thinned(values: np.ndarray) -> np.ndarray:
    """The places of each stretch's lowest and highest sample, so that no peak is lost."""
    width = len(values) // (_MOST_POINTS // 2)
    if width < 2:
        return np.arange(len(values))
    starts = np.arange(len(values) // width) * width
    stretches = values[: len(starts) * width].reshape(-1, width)
    return np.sort(np.r_[starts + stretches.argmin(axis=1), starts + stretches.argmax(axis=1)])


def strip(
    record: Recording,
    start_s: float,
    end_s: float,
    *,
    marked: tuple[float, float] | None = None,
    labels: pd.DataFrame | None = None,
    colours: Mapping[str, str] | None = None,
    channel_height: int = 110,
) -> go.Figure:
    """All channels of a stretch of a record. Only that stretch is read.

    `marked` is shaded, and `labels` (`time_s`, `label`) are written above.
    """
    start_s, end_s = max(0.0, start_s), min(record.seconds, end_s)
    traces, spans = [], []
    for place, channel in enumerate(record.channels):
        first = int(start_s * channel.rate_hz)
        values = np.asarray(channel.samples[first : int(end_s * channel.rate_hz) + 1], np.float32)
        kept = _thinned(values)
        spans.append(_span(values))
        on = {"yaxis": f"y{_suffix(place)}", "hovertemplate": "%{x:.3f}: %{y:.3g}<extra></extra>"}
        traces.append(
            line((first + kept) / channel.rate_hz, values[kept], _STRIP_COLOUR, "", 1.2, **on)
        )
    axes = _panels(
        [_title(channel.name, channel.unit) for channel in record.channels],
        [channel.is_ecg and channel.unit.lower() == "mv" for channel in record.channels],
        spans,
        end_s - start_s,
        "Time in the record (s)" if record.timed else "Sample",
    )
    shade = {
        "type": "rect",
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "line": {"width": 0},
        "layer": "below",
    }
    shapes = (
        [shade | {"x0": marked[0], "x1": marked[1], "fillcolor": "rgba(230,159,0,0.15)"}]
        if marked
        else []
    )
    above = {"yref": "paper", "y": 1, "yanchor": "bottom", "showarrow": False}
    notes = [
        above
        | {"x": time, "text": text(label or "·", 12), "font": {"color": (colours or {}).get(label)}}
        for time, label in ([] if labels is None else labels[["time_s", "label"]].to_numpy()[:60])
    ]
    height = 70 + channel_height * len(record.channels)
    return figure(traces, height=height, shapes=shapes, annotations=notes, **axes)
