"""Where in a record its segments lie."""

from collections import Counter

import numpy as np
import pandas as pd

from ddl_explore.core.errors import InputError, listed
from ddl_explore.waveforms import rhythm
from ddl_explore.waveforms.detection import LOWEST_RATE_HZ, detect_beats, match_beats
from ddl_explore.waveforms.recordings import (
    BEAT_SYMBOLS,
    Channel,
    Recording,
    Recordings,
    channel_key,
)
from ddl_explore.waveforms.settings import SegmentSettings

# The paper's 216 samples at 360 Hz.
BEAT_S = 0.6
# What was left out or assumed, as words for `counted`, and how often.
Tally = Counter[str]


def resolve_beats(recordings: Recordings, settings: SegmentSettings) -> SegmentSettings:
    """Check the way of cutting against the records. If none was chosen, choose one."""
    precut = [record.name for record in recordings if record.row_samples]
    if precut and (settings.beats or settings.window or len(precut) < len(recordings)):
        raise InputError(
            f"{listed(precut)} already has one segment per row. Load such files on their own, "
            "and choose neither beats nor windows."
        )
    if precut or settings.window:
        return settings
    if unknown := [symbol for symbol in settings.symbols if symbol not in BEAT_SYMBOLS]:
        raise InputError(f"{listed(unknown)} is not a beat symbol: {listed(BEAT_SYMBOLS, 20)}.")
    beats = settings.beats or next(iter(recordings.beat_annotators()), None)
    if beats is None and not all(record.main_lead().is_ecg for record in recordings):
        raise InputError(
            "These recordings have no beat annotations and no channel named as an ECG lead. "
            "Choose a window length (--window), or beat detection (--beats detect)."
        )
    if beats not in (None, "detect"):
        lacking = [each.name for each in recordings if beats not in each.beat_annotators()]
        if lacking:
            unread = [note for note in recordings.notes if "as annotations" in note]
            raise InputError(
                f"{listed(lacking)} has no beats annotated as '{beats}'. Every record has: "
                f"{listed(recordings.beat_annotators())}. Beats can also be detected. "
                + " ".join(unread[:3])
            )
    return settings.model_copy(update={"beats": beats or "detect"})


def place_segments(
    record: Recording, channels: list[Channel | None], settings: SegmentSettings, tally: Tally
) -> tuple[pd.DataFrame, np.ndarray]:
    """One record's rows of `Segments.index`, and their rhythm features."""
    present = [channel for channel in channels if channel]
    leads = [channel for channel in present if channel.is_ecg]
    # Lead II shows beats and P waves best.
    leads.sort(key=lambda lead: channel_key(lead.name) != "ii")
    if settings.beats:
        lead = (leads or present or [record.main_lead()])[0]
        table, features = _place_beats(record, lead, settings, tally)
    else:
        table = _place_windows(record, settings, tally)
        features = np.full((len(table), len(rhythm.WINDOW_FEATURES)), np.nan)
        if settings.rhythm and settings.window and leads and leads[0].rate_hz >= LOWEST_RATE_HZ:
            spans = table[["start", "end"]].to_numpy().T / record.rate_hz
            features = rhythm.window_features(leads[0], *spans)
    key = np.uint64(int(record.content_hash, 16)).astype(np.int64)
    table = table.assign(
        record=record.name, record_key=key, rate_hz=record.rate_hz, timed=record.timed
    )
    return table, features if settings.rhythm else features[:, :0]


def _place_beats(
    record: Recording, lead: Channel, settings: SegmentSettings, tally: Tally
) -> tuple[pd.DataFrame, np.ndarray]:
    if settings.beats == "detect":
        beat_s = detect_beats(lead)
        symbols = np.full(len(beat_s), "", dtype=object)
        for annotator in record.beat_annotators()[:1]:
            marked = record.beats(annotator)
            matches = match_beats(beat_s, marked["time_s"].to_numpy())
            symbols[matches >= 0] = marked["symbol"].to_numpy()[matches[matches >= 0]]
            tally["detected beat[s] match[es|] no annotation"] += int((matches < 0).sum())
            tally["annotated beat[s] [was|were] not detected"] += len(marked) - int(
                (matches >= 0).sum()
            )
    else:
        marked = record.beats(str(settings.beats))
        beat_s, symbols = marked["time_s"].to_numpy(), marked["symbol"].to_numpy()
    samples, firsts = np.unique(
        np.rint(beat_s * record.rate_hz).astype(np.int64), return_index=True
    )
    tally["beat[s] [was|were] annotated twice, and [is|are] used once"] += len(beat_s) - len(
        samples
    )
    half = round(BEAT_S / 2 * record.rate_hz)
    table = pd.DataFrame(
        {
            "start": samples - half,
            "end": samples + half,
            "sample": samples,
            "time_s": samples / record.rate_hz,
            "symbol": pd.array(symbols[firsts], dtype="str"),
        }
    )
    wanted = table["symbol"].isin(settings.symbols).to_numpy() | (not settings.symbols)
    whole = (samples >= half) & (samples + half <= record.length)
    tally["beat[s] [is|are] not of the chosen types, and [is|are] left out"] += int((~wanted).sum())
    tally["beat[s] [has|have] no whole window inside the record, and [is|are] left out"] += int(
        (wanted & ~whole).sum()
    )
    # Intervals come from every beat, so that leaving one out does not look like a pause.
    return table[wanted & whole], rhythm.beat_features(beat_s[firsts])[wanted & whole]


def _place_windows(record: Recording, settings: SegmentSettings, tally: Tally) -> pd.DataFrame:
    length = record.row_samples or max(1, round((settings.window or 0) * record.rate_hz))
    seconds = settings.stride or settings.window
    step = max(1.0, seconds * record.rate_hz) if seconds else length
    starts = np.rint(np.arange(0, record.length, step)).astype(np.int64)
    starts = starts[starts + length <= record.length]
    left_over = record.length - (starts[-1] + length if len(starts) else 0)
    tally["record[s] end[s|] in a part shorter than a step, which is left out"] += int(
        left_over > 0
    )
    return pd.DataFrame(
        {
            "start": starts,
            "end": starts + length,
            "sample": starts,
            "time_s": (starts + length / 2) / record.rate_hz,
            "symbol": pd.array([""] * len(starts), dtype="str"),
        }
    )
