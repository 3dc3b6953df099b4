"""What the review shows about the segments on screen."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from ddl_explore.core.errors import counted
from ddl_explore.figures import segment_map, waveforms
from ddl_explore.figures.style import GREY, NO_LABEL, PALETTE
from ddl_explore.ui.bench import button
from ddl_explore.ui.relabelling import Desk
from ddl_explore.ui.session import is_dark
from ddl_explore.waveforms.decisions import ARTEFACT, UNSURE
from ddl_explore.waveforms.review import Labels, Screen
from ddl_explore.waveforms.segments import FLAG_WORDS
from ddl_explore.waveforms.values import label_texts

COLOURINGS = ("Final label", "Original label", "Suggestion", "Cluster", "Record", "Reviewed")
_NEIGHBOURS = 5


def label_buttons(desk: Desk) -> list[dict[str, Any]]:
    """A button for each label. The first ten have the number keys."""
    colours = desk.colours
    ordinary = [name for name in desk.choices if name not in (ARTEFACT, UNSURE)]
    keys = [*"1234567890", *[""] * len(ordinary)]
    return [
        *(
            button(name, "label", key, value=name, colour=colours.get(name, GREY))
            for name, key in zip(ordinary, keys, strict=False)
        ),
        button("Artefact", "label", "X", value=ARTEFACT, help="Noise, not physiology"),
        button("Unsure", "label", "U", value=UNSURE, help="You cannot tell"),
    ]


def _mix(places: np.ndarray, names: tuple[str, ...]) -> list[tuple[int, str, int]]:
    """(place, name, count) of each label present, commonest first."""
    counts = np.bincount(places + 1, minlength=len(names) + 1)
    order = [place for place in np.argsort(-counts, kind="stable").tolist() if counts[place]]
    return [(place - 1, (NO_LABEL, *names)[place], int(counts[place])) for place in order]


def _reason(desk: Desk, labels: Labels, screen: Screen) -> str:
    rows = screen.rows[labels.decided[screen.rows] < 0]
    given = _mix(labels.original[screen.rows], labels.names)[:4]
    shares = ", ".join(f"{name} {count / len(screen):.0%}" for _, name, count in given)
    context = f" Given labels: {shares}." if desk.review.result.given.names else ""
    if not len(rows):
        return "Decided by a reviewer." + context
    if (labels.suggested[rows] < 0).all():
        return "No suggestion yet. Give a label, and similar segments will follow." + context
    if labels.learned[rows].mean() > 0.5:
        why = "from your decisions on similar segments"
    elif desk.run.settings["settings"]["rule"] == "mode":
        why = "from the cluster's commonest given label"
    else:
        why = "from the given labels of these and similar segments"
    name = _mix(labels.suggested[rows], labels.names)[0][1]
    return f"Suggested “{name}” {why} (confidence {labels.confidence[rows].mean():.0%}).{context}"


def group_parts(desk: Desk, labels: Labels, screen: Screen, origin: str) -> dict[str, Any]:
    """The heading, the reason for the suggestion, the label mix and the cautions."""
    result, rows, colours = desk.review.result, screen.rows, desk.colours
    records = np.unique(desk.review.record_numbers[rows])
    patients = len({result.given.subjects[desk.review.record_names[number]] for number in records})
    clusters = np.unique(labels.clusters[rows])
    size = np.count_nonzero(labels.clusters == clusters[0])
    where = f"{len(clusters)} clusters" if len(clusters) > 1 else f"Cluster {clusters[0]}"
    count = counted(len(rows), "segment[s]")
    count = (
        f"{len(rows):,} of its {size:,} segments"
        if len(clusters) == 1 and len(rows) < size
        else count
    )
    cautions = (
        ["All from one patient: this shape may be theirs alone."]
        if patients == 1 < len(rows)
        else []
    )
    flags = result.segments.index["flags"].to_numpy()[rows]
    for flag, words in FLAG_WORDS.items():
        if flagged := np.count_nonzero(flags & int(flag)):
            cautions.append(counted(flagged, f"[has|have] {words}."))
    decided = np.count_nonzero(labels.decided[rows] >= 0)
    if 0 < decided < len(rows):
        cautions.append(
            counted(decided, "[is|are] decided already. Accept keeps those; a label replaces them.")
        )
    cautions += [f"Note by {note.reviewer}: {note.text}" for note in desk.review.notes_on(screen)]
    return {
        "heading": f"{origin}: {where} · {count} · {counted(patients, 'patient[s]')}",
        "reason": _reason(desk, labels, screen),
        "mix": [
            button(
                f"{name}: {count:,}",
                "narrow",
                value=place,
                colour=colours.get(name, GREY),
                help="Show only these",
            )
            for place, name, count in _mix(screen.shown, screen.names)
        ],
        "cautions": "\n".join(cautions),
    }


def group_figure(desk: Desk, screen: Screen) -> go.Figure:
    colour = desk.colours[(*screen.names, "")[screen.shown[0]]]
    segments = desk.review.result.segments
    return waveforms.group_waveforms(
        segments, screen.rows, PALETTE[0] if colour == GREY else colour, height=280
    )


def map_figure(
    desk: Desk,
    labels: Labels,
    screen: Screen | None,
    colouring: str,
    ellipses: bool,
    view: segment_map.View | None,
) -> go.Figure:
    review, known = desk.review, desk.colours
    names = [*labels.names, ""]
    colours = [known[name] for name in names]
    if colouring in ("Cluster", "Record"):
        groups = labels.clusters if colouring == "Cluster" else review.record_numbers
        names = (
            [str(number) for number in range(groups.max() + 1)]
            if colouring == "Cluster"
            else review.record_names
        )
        colours = [PALETTE[place % len(PALETTE)] for place in range(len(names))]
    elif colouring == "Reviewed":
        groups = labels.covered.astype(int) + (labels.decided >= 0)
        names, colours = (
            ["Not yet", "Like a decided one", "Decided"],
            [GREY, PALETTE[5], PALETTE[0]],
        )
    else:
        groups = dict(
            zip(COLOURINGS, (labels.final, labels.original, labels.suggested), strict=False)
        )[colouring]
    return segment_map.segment_map(
        review.result.embedding.points,
        groups,
        names,
        colours,
        view=view,
        clustering=review.result.clustering if ellipses else None,
        selected=screen.rows if screen else None,
        ink="#FFFFFF" if is_dark() else "#111111",
        height=400,
    )


def strip_figure(
    desk: Desk, row: int, labels: Labels | None, channel_height: int = 100
) -> go.Figure:
    """A segment in its surroundings. With `labels`, each segment's final label is written above."""
    segments = desk.review.result.segments
    own = segments.index.iloc[row]
    start, end = own["start"] / own["rate_hz"], own["end"] / own["rate_hz"]
    margin = {"beats": 3.0, "windows": (end - start) / 4, "rows": 0.0}[segments.kind]
    written = None
    if labels:
        near = segments.index.iloc[max(0, row - 30) : row + 31]
        near = near[
            (near["record"] == own["record"]) & near["time_s"].between(start - margin, end + margin)
        ]
        written = near.assign(label=label_texts(labels.final[near.index], labels.names).array)
    return waveforms.strip(
        desk.recordings[own["record"]],
        start - margin,
        end + margin,
        marked=(start, end),
        labels=written,
        colours=desk.colours,
        channel_height=channel_height,
    )


def segment_parts(
    desk: Desk, labels: Labels, row: int
) -> tuple[dict[str, Any], dict[str, go.Figure]]:
    """One segment: where it is, its strip, and its nearest neighbours."""
    result, colours = desk.review.result, desk.colours
    names = (*labels.names, "")

    def place(segment: int) -> str:
        own = result.segments.index.iloc[segment]
        if not own["timed"]:
            return f"{own['record']}, row {own['start'] // (own['end'] - own['start']) + 1}"
        return f"{own['record']} at {own['time_s']:,.1f} s"

    near = [
        other for other in result.embedding.neighbours[row, :_NEIGHBOURS].tolist() if other != row
    ]
    shades = [colours[names[labels.final[each]]] for each in (row, *near)]
    given, final = (names[places[row]] or "none" for places in (labels.original, labels.final))
    parts = {
        "segment": f"Record {place(row)} · given {given} · now {final}",
        "steps": [
            button(
                "Previous", "step", "←", value=-1, help="From the centre, this goes to the oddest"
            ),
            button("Next", "step", "→", value=1, help="From the most typical to the oddest"),
            button(
                "Only this segment", "only", "O", help="So that a label overrides just this one"
            ),
        ],
        "neighbours": [
            button(
                f"{names[labels.final[other]] or '?'} · {place(other)}",
                "open",
                value=other,
                colour=shade,
            )
            for other, shade in zip(near, shades[1:], strict=True)
        ],
    }
    overlay = waveforms.segment_overlay(result.segments, np.array([row, *near]), shades)
    return parts, {"strip": strip_figure(desk, row, labels), "neighbours": overlay}
