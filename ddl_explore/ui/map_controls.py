"""The questions that are asked before a map is built."""

from typing import Any

import pandas as pd
import streamlit as st

from ddl_explore.core.errors import counted, listed
from ddl_explore.ui.controls import Controls
from ddl_explore.ui.files import table_input
from ddl_explore.ui.session import workspace
from ddl_explore.ui.text import notice, paragraph
from ddl_explore.waveforms.label_tables import label_column_of, read_label_table
from ddl_explore.waveforms.labels import MAX_LABELS, stated_labels
from ddl_explore.waveforms.recordings import Recordings
from ddl_explore.waveforms.settings import LabelSettings
from ddl_explore.workspace.relabelling import RelabelStep
from ddl_explore.workspace.tables import add_table, load_table

_SOURCES = {
    "auto": "The recordings' annotations",
    "table": "A labels table",
    "rhythms": "Rhythm marks",
    "comments": "A header comment",
    "none": "No labels",
}
_MEANINGS = {
    "worst": "**The worst thing in it.** At least one segment is that bad, and none is worse.",
    "most": "**Most of it.** Most of the segments are like that.",
    "amount": (
        "**None, some or all** of it shows one finding, as with paroxysmal and persistent AF."
    ),
    "each": "**Every segment in it,** apart from mistakes.",
}


def ask_segments(controls: Controls, recordings: Recordings, last: RelabelStep | None) -> bool:
    """Ask how to cut. Returns whether the answers are complete."""
    if any(record.row_samples for record in recordings):
        st.write("Each row of the files is one segment.")
        return True
    annotators = recordings.beat_annotators()
    looks_like_ecg = annotators or all(record.main_lead().is_ecg for record in recordings)
    cut = st.radio(
        "Cut the recordings into",
        ["Heartbeats", "Windows"],
        int(bool(last.settings.window) if last else not looks_like_ecg),
        horizontal=True,
        key=f"cut {controls.scope}",
        persist_state="session",
        help="A heartbeat is 0.6 s around its R wave. Windows suit rhythms, and other signals "
        "than ECG.",
    )
    first, second, third = st.columns(3)
    if cut == "Windows":
        with first:
            window = controls.field("window", "for example, 10")
        with second:
            controls.field("stride", "the window's length")
    else:
        with first:
            options = {name: f"As annotated ({name})" for name in annotators}
            beats = controls.choice("beats", options | {"detect": "Detect them"})
        if annotators:
            annotator = annotators[0] if beats == "detect" else beats
            counts = pd.concat(
                record.beats(annotator)["symbol"] for record in recordings
            ).value_counts()
            with second:
                controls.several(
                    "symbols", {str(name): f"{name} ({n:,})" for name, n in counts.items()}, "All"
                )
    with third:
        default = "Those that all records have" if cut == "Windows" else "Lead II, else the first"
        controls.several("channels", recordings.channel_names(), default)
    return cut != "Windows" or bool(window)


def ask_labels(
    controls: Controls, dataset: str, recordings: Recordings, last: RelabelStep | None
) -> tuple[str | None, bool]:
    """Ask where the labels are and what they mean. Returns the table's id, and completeness."""
    available = {
        "auto": any(len(record.annotations) for record in recordings),
        "rhythms": any((record.annotations["symbol"] == "+").any() for record in recordings),
        "comments": any(record.comments for record in recordings),
    }
    sources = [source for source in _SOURCES if available.get(source, True)]
    before = last and ("table" if last.labels else last.settings.labels_from)
    source = st.radio(
        "Where are the labels?",
        sources,
        sources.index(before) if before in sources else 0,
        _SOURCES.__getitem__,
        horizontal=True,
        key=f"source {dataset}",
        persist_state="session",
        help="They may be coarse, partial or wrong. Without any, you label clusters in the review.",
    )
    table_id, table = None, None
    if source == "table":
        st.caption(
            "Columns: `record, label`; or `record, start, end, label` in seconds; or "
            "`record, sample, label`. A `subject` column joins one person's records."
        )
        given = table_input("labels table", "labels", read_label_table)
        table_id = (
            add_table(workspace(), dataset, *given) if given else last.labels if last else None
        )
        if table_id is None:
            return None, False
        table = load_table(workspace(), table_id)
        if not given:
            notice(f"Using the last run's labels: {table.name}.")
    else:
        controls.values["labels_from"] = source
    if source not in ("table", "comments"):
        return None, True
    left, right = st.columns(2)
    with left:
        if table:
            usual = label_column_of(table)
            columns = {None: usual or "(none)"} | {
                name: name for name in table.cells if name != usual
            }
            controls.choice("label_column", columns)
        else:
            controls.field("comment_line")
    with right:
        controls.field("threshold", "none")
    own: dict[str, Any] = {
        name: controls.values[name]
        for name in LabelSettings.model_fields
        if name in controls.values
    }
    rows = stated_labels(recordings, table, LabelSettings(**own))
    names = sorted(rows["label"].unique())
    paragraph(
        listed(names, 12),
        lead=f"{counted(len(rows), 'label[s]')}, of {counted(len(names), 'kind[s]')}:",
    )
    if len(names) > MAX_LABELS:
        notice(
            "These are too many different labels. A numeric outcome needs a threshold.", "warning"
        )
        return table_id, False
    if "sample" in rows or len(names) < 2:
        return table_id, True
    return table_id, _ask_meaning(
        controls, names, last if last and last.labels == table_id else None
    )


def _ask_meaning(controls: Controls, names: list[str], last: RelabelStep | None) -> bool:
    meaning = controls.choice(
        "meaning", _MEANINGS, radio=True, ask=not last or last.settings.meaning == "auto"
    )
    if meaning == "worst":
        order = controls.several("severity", names, "Pick every label, the mildest first")
        return len(order) == len(names)
    if meaning == "amount":
        finding = controls.field("finding")
        amounts = {}
        for place, name in enumerate(names):
            left, right = st.columns([1, 2], vertical_alignment="center")
            left.text(name)
            amounts[name] = right.segmented_control(
                f"Amount for label {place + 1}",
                ["none", "some", "all"],
                default=last.settings.amounts.get(name) if last else None,
                key=f"amount {controls.scope} {name}",
                persist_state="session",
                label_visibility="collapsed",
            )
        controls.values["amounts"] = amounts
        return bool(finding) and all(amounts.values())
    return meaning is not None


def ask_method(controls: Controls, has_labels: bool, has_rhythm: bool) -> None:
    left, middle, right = st.columns(3)
    with left:
        controls.choice("map_method", {"tsne": "t-SNE", "umap": "UMAP"})
    with middle:
        controls.slider("perplexity")
    with right:
        controls.device()
    with st.expander("Advanced"):
        controls.grid(
            "iterations",
            "max_clusters",
            "concentration",
            "resample",
            "scaling",
            *(["rhythm"] if has_rhythm else []),
        )
        controls.grid(
            "hidden_units",
            "samples_per_step",
            "latent",
            "training_steps",
            "learning_rate",
            "convergence",
        )
        noise, share, variance = st.columns(3)
        with noise:
            gaussian = controls.field("noise") == "gaussian"
        with share:
            controls.field("noise_share")
        with variance:
            if gaussian:
                controls.field("noise_variance")
        controls.grid("seed", *(["rule"] if has_labels else []))
