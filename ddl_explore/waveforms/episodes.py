"""From labelled segments to time: when was each patient in which state, and for how long?"""

import numpy as np
import pandas as pd

from ddl_explore.waveforms.segments import Segments

# A beat speaks for the time half-way to its neighbours, but not across a gap.
_BEAT_REACH_S = 1.5


def spans(segments: Segments) -> pd.DataFrame:
    """The `start_s` and `end_s` of the time that each segment stands for. They never overlap."""
    index = segments.index
    time = index["time_s"]
    if segments.kind == "beats":
        start, end = time - _BEAT_REACH_S, time + _BEAT_REACH_S
    else:
        start, end = index["start"] / index["rate_hz"], index["end"] / index["rate_hz"]
    by_record = time.groupby(index["record"])
    before, after = (by_record.shift(1) + time) / 2, (by_record.shift(-1) + time) / 2
    return pd.DataFrame(
        {
            "start_s": np.maximum(start, before.fillna(index["start"] / index["rate_hz"])),
            "end_s": np.minimum(end, after.fillna(index["end"] / index["rate_hz"])),
        }
    )


def episodes(segments: Segments, labels: pd.Series) -> pd.DataFrame:
    """Merge neighbouring segments with one label: `record, start_s, end_s, label, segments`."""
    table = spans(segments).assign(record=segments.index["record"], label=labels)
    continues = (
        (table["label"] == table["label"].shift())
        & (table["record"] == table["record"].shift())
        & (table["start_s"] - table["end_s"].shift() < 1.5 / segments.index["rate_hz"])
    )
    first = np.flatnonzero(~continues)
    last = np.append(first[1:], len(table)) - 1
    merged = table.iloc[first].assign(
        end_s=table["end_s"].to_numpy()[last], segments=last - first + 1
    )
    return merged[["record", "start_s", "end_s", "label", "segments"]].reset_index(drop=True)


def burden(segments: Segments, labels: pd.Series, owners: pd.Series) -> pd.DataFrame:
    """Per owner (a record or subject) and label: the segments and seconds, and their shares.

    The label '' stands for unlabelled. A label that an owner never has gets a row of zeros.
    """
    own = spans(segments)
    seconds = (own["end_s"] - own["start_s"]).where(segments.index["timed"])
    table = seconds.groupby([owners, labels.rename("label")]).agg(segments="size", seconds="sum")
    table = table.unstack(fill_value=0).stack()
    table["seconds"] = table["seconds"].where(np.full(len(table), segments.index["timed"].all()))
    shares = table / table.groupby(level=0).transform("sum")
    return table.assign(
        share_of_segments=shares["segments"], share_of_time=shares["seconds"]
    ).reset_index()
