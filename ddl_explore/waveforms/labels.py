"""Giving each segment the label that covers it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ddl_explore.core.errors import InputError, counted, listed
from ddl_explore.core.ranges import expand_ranges
from ddl_explore.core.tables import Source, Table, to_numbers
from ddl_explore.waveforms.detection import match_beats
from ddl_explore.waveforms.label_tables import LabelRows, labels_from_table, read_label_table
from ddl_explore.waveforms.recordings import Recording, Recordings
from ddl_explore.waveforms.segments import Segments
from ddl_explore.waveforms.settings import LabelSettings
from ddl_explore.waveforms.values import GivenLabels

MAX_LABELS = 100
_NO_LABEL = ("", "na", "n/a", "#n/a", "nan", "null")
# Forgives the rounding of a boundary that was written out to six decimals.
_SLACK_S = 1e-6


@dataclass(frozen=True)
class _Covered:
    """For each segment: its label ('' for none), and the bag that the label speaks of."""

    texts: pd.Series
    bags: np.ndarray


def assign_labels(
    recordings: Recordings,
    segments: Segments,
    labels: Source | Table | None = None,
    settings: LabelSettings | None = None,
) -> GivenLabels:
    """Label the segments from a table or, without one, from the recordings themselves."""
    settings = settings or LabelSettings()
    given = None
    if labels is not None:
        given = labels_from_table(read_label_table(labels), recordings, settings.label_column)
    notes = list(given.notes) if given else []
    subjects = given.subjects if given else {}
    # A table of records and subjects alone only joins records.
    if given and (not subjects or (given.rows["label"] != "").any()):
        covered, origin = _cover(given, segments, settings, notes), given.name
    else:
        covered, origin = _own_labels(recordings, segments, settings, notes)
    counts = covered.texts[covered.texts != ""].value_counts().sort_index()
    names = counts.sort_values(ascending=False, kind="stable").index
    place = names.get_indexer(covered.texts)
    if len(names) > MAX_LABELS:
        raise InputError(
            f"There are {len(names):,} different labels, such as {listed(names, 3)}. At most "
            f"{MAX_LABELS} are possible. A numeric outcome needs a threshold."
        )
    if len(names) and (unlabelled := int((place < 0).sum())):
        notes.append(
            counted(unlabelled, "segment[s] [has|have] no label, and stay[s|] in, unlabelled.")
        )
    return GivenLabels(
        names=tuple(names),
        labels=place.astype(np.int16),
        bags=np.where(place < 0, -1, covered.bags),
        subjects={record.name: subjects.get(record.name, record.name) for record in recordings},
        origin=origin,
        notes=tuple(notes),
    )


def _comment_rows(recordings: Recordings, line: int) -> LabelRows:
    rows = [
        (record.name, 0.0, np.inf, record.comments[line - 1])
        for record in recordings
        if len(record.comments) >= line
    ]
    table = pd.DataFrame(rows, columns=["record", "start_s", "end_s", "label"])
    return LabelRows("the header comments", table.astype({"label": str}), {})


def stated_labels(
    recordings: Recordings, table: Table | None, settings: LabelSettings
) -> pd.DataFrame:
    """The rows of a labels table or of the header comments, as `assign_labels` would read them."""
    if table:
        given = labels_from_table(table, recordings, settings.label_column)
    else:
        given = _comment_rows(recordings, settings.comment_line)
    rows = given.rows.assign(label=_tidy_labels(given, settings.threshold, []))
    return rows[rows["label"] != ""]


def _own_labels(
    recordings: Recordings, segments: Segments, settings: LabelSettings, notes: list[str]
) -> tuple[_Covered, str]:
    source, alone = settings.labels_from, np.arange(len(segments))
    if source == "comments":
        given = _comment_rows(recordings, settings.comment_line)
        return _cover(given, segments, settings, notes), given.name
    if source in ("auto", "beats") and segments.kind == "beats":
        symbols = segments.index["symbol"]
        # 'Q' alone is what a list of beat positions gives: it says nothing about their type.
        if not symbols.isin(["", "Q"]).all():
            return _Covered(symbols, alone), "the beats' annotations"
    spans = pd.concat([_annotated_spans(record) for record in recordings], ignore_index=True)
    if source == "rhythms" or (source == "auto" and len(spans)):
        given = LabelRows("the timed annotations", spans, {})
        return _Covered(_cover(given, segments, settings, notes).texts, alone), given.name
    if source == "beats" or (source == "auto" and segments.kind == "windows"):
        symbols = _commonest_symbols(recordings, segments)
        if source == "beats" and (symbols == "").all():
            raise InputError("These recordings have no beat annotations to take labels from.")
        if not symbols.isin(["", "Q"]).all():
            return _Covered(symbols, alone), "each window's commonest beat annotation"
    return _Covered(pd.Series("", segments.index.index, dtype=str), alone), ""


def _annotated_spans(record: Recording) -> pd.DataFrame:
    """Annotations that last, and rhythm marks, each of which holds until the next."""
    marks = record.annotations.sort_values("time_s", kind="stable")
    lasting = marks[marks["duration_s"] > 0]
    rhythms = marks[(marks["symbol"] == "+") & marks["note"].str.startswith("(")]
    rhythms = rhythms[
        rhythms["annotator"]
        == min(rhythms["annotator"], key=lambda name: name != "atr", default="")
    ]
    ends = [
        lasting["time_s"] + lasting["duration_s"],
        rhythms["time_s"].shift(-1, fill_value=np.inf),
    ]
    return pd.DataFrame(
        {
            "record": record.name,
            "start_s": np.r_[lasting["time_s"], rhythms["time_s"]],
            "end_s": np.concatenate(ends),
            "label": pd.array([*lasting["note"], *rhythms["note"].str[1:]], dtype="str"),
        }
    )


def _commonest_symbols(recordings: Recordings, segments: Segments) -> pd.Series:
    found = np.full(len(segments), "", dtype=object)
    record_rows = segments.index.groupby("record").indices
    for record in recordings:
        if record.name in record_rows and (annotators := record.beat_annotators()):
            rows, beats = record_rows[record.name], record.beats(annotators[0])
            spans = segments.index.iloc[rows][["start", "end"]].to_numpy() / record.rate_hz
            symbols, counts = zip(
                *(
                    (symbol, np.diff(np.searchsorted(times, spans))[:, 0])
                    for symbol, times in beats.groupby("symbol")["time_s"]
                ),
                strict=True,
            )
            commonest = np.array(symbols, dtype=object)[np.argmax(counts, axis=0)]
            found[rows] = np.where(np.max(counts, axis=0) > 0, commonest, "")
    return pd.Series(found, dtype=str)


def _cover(
    given: LabelRows, segments: Segments, settings: LabelSettings, notes: list[str]
) -> _Covered:
    """Find the row that covers each segment. Rows that disagree about one are an error."""
    rows = given.rows.assign(label=_tidy_labels(given, settings.threshold, notes))
    rows = rows[rows["label"] != ""].drop_duplicates()
    if repeats := int((given.rows["label"] != "").sum()) - len(rows):
        notes.append(
            f"{given.name}: " + counted(repeats, "row[s] repeat[s|] another or say[s|] 'no label'.")
        )
    pairs = [np.empty((2, 0), np.int64)]
    record_segments = segments.index.groupby("record").indices
    for record, places in rows.groupby("record").indices.items():
        if record in record_segments:
            inside = record_segments[record]
            row, segment = _pairs(rows.iloc[places], segments.index.iloc[inside], segments.kind)
            pairs.append(np.stack([places[row], inside[segment]]))
    row, segment = np.concatenate(pairs, axis=1)
    if not len(row):
        raise InputError(f"No label in {given.name} covers any segment. Times are in seconds.")
    if unused := len(rows) - len(np.unique(row)):
        notes.append(f"{given.name}: " + counted(unused, "label[s] cover[s|] no segment."))
    texts = rows["label"].to_numpy()
    bags = np.full(len(segments), -1)
    bags[segment] = row
    if (clash := texts[row] != texts[bags[segment]]).any():
        one, other = sorted([row[clash][0], bags[segment[clash][0]]])
        where = segments.index.iloc[segment[clash][0]]
        raise InputError(
            f"{given.name}, rows {rows.index[one]} and {rows.index[other]}: the segment at "
            f"{where['time_s']:.1f} s of record '{where['record']}' is labelled both "
            f"'{texts[one]}' and '{texts[other]}'. Each segment can have one given label."
        )
    return _Covered(pd.Series(np.where(bags < 0, "", texts[bags]), dtype=str), bags)


def _pairs(rows: pd.DataFrame, index: pd.DataFrame, kind: str) -> tuple[np.ndarray, np.ndarray]:
    """The (row, segment) places at which one record's label rows cover its segments."""
    if "sample" not in rows:
        times = index["time_s"].to_numpy()
        first = np.searchsorted(times, rows["start_s"] - _SLACK_S)
        stop = np.searchsorted(times, rows["end_s"] - _SLACK_S)
        # An end written just after its last beat keeps that beat, unless the next row takes it.
        touches_next = np.isin(rows["end_s"], rows["start_s"])
        stop = np.where(touches_next, stop, np.searchsorted(times, rows["end_s"] - 1e-9))
    else:
        marked, samples = rows["sample"].to_numpy(), index["sample"].to_numpy()
        if kind == "beats":
            distinct, row_of = np.unique(marked, return_inverse=True)
            rate = index["rate_hz"].iloc[0]
            first = match_beats(distinct / rate, samples / rate)[row_of]
            stop = first + (first >= 0)
        else:
            # An export names a window by its first sample. Other rows label where they fall.
            stop = np.searchsorted(samples, marked, side="right")
            first = np.searchsorted(index["end"], marked, side="right")
            first = stop - 1 if np.isin(marked, samples).all() else first
    segment, row = expand_ranges(first, np.maximum(stop - first, 0))
    return row, segment


def _tidy_labels(given: LabelRows, threshold: float | None, notes: list[str]) -> pd.Series:
    """Apply the threshold, and join spellings of one label. 'A' and 'a' are different beats."""
    if given.is_export and threshold is None:
        return given.rows["label"]
    texts = given.rows["label"].mask(given.rows["label"].str.lower().isin(_NO_LABEL), "")
    spellings = pd.Series(texts.value_counts().drop("", errors="ignore").index, dtype=str)
    numbers = to_numbers(spellings)
    if threshold is not None:
        if numbers.isna().any():
            raise InputError(
                f"A threshold needs numeric labels, but {given.name} has "
                f"{listed(spellings[numbers.isna()], 3)}."
            )
        sides = np.where(numbers < threshold, f"below {threshold:g}", f"{threshold:g} or more")
        return texts.map(dict(zip(spellings, sides, strict=True))).fillna("").astype(str)
    plain = spellings.str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
    keys = plain.where(plain.str.len() == 1, plain.str.normalize("NFKC").str.casefold())
    usual = plain.groupby(keys).transform("first")
    if (respelt := usual != plain).any():
        notes.append(f"{listed(plain[respelt])} is read as {listed(usual[respelt])}.")
    return texts.map(dict(zip(spellings, usual, strict=True))).fillna("").astype(str)
