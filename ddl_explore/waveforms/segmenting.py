"""Cutting recordings into beats or windows, and scaling them."""

from collections import Counter

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from ddl_explore.core.errors import InputError, counted, listed
from ddl_explore.core.progress import SILENT, Progress
from ddl_explore.waveforms import signals
from ddl_explore.waveforms.placing import BEAT_S, Tally, place_segments, resolve_beats
from ddl_explore.waveforms.recordings import Channel, Recording, Recordings, channel_key
from ddl_explore.waveforms.segments import FLAG_WORDS, Flag, SegmentChannel, Segments
from ddl_explore.waveforms.settings import SegmentSettings

MIN_SEGMENTS = 20
MAX_VALUES = 2**31
_MILLIVOLTS_IN = {"mv": 1.0, "uv": 1e-3, "µv": 1e-3, "μv": 1e-3, "v": 1e3}


def cut_segments(
    recordings: Recordings, settings: SegmentSettings | None = None, *, progress: Progress = SILENT
) -> Segments:
    """Cut every record into beats or windows, at one sampling rate."""
    settings = resolve_beats(recordings, settings or SegmentSettings())
    kind = "windows" if settings.window else "beats" if settings.beats else "rows"
    tally: Tally = Counter()
    remarks: list[str] = []
    picked = _pick_channels(recordings, settings.channels, kind, remarks)
    rate, length = _common_shape(recordings, picked, settings)
    places = [
        place_segments(record, picked[record.name], settings, tally)
        for record in progress.part(0, 0.5).over(recordings.records)
    ]
    index = pd.concat([table for table, _ in places], ignore_index=True)
    channels = _describe(picked)
    if empty := [
        each.name for each, (table, _) in zip(recordings, places, strict=True) if table.empty
    ]:
        remarks.append(f"{counted(len(empty), 'record[s] give[s|] no segment')} ({listed(empty)}).")
    notes = [counted(count, f"{what}.") for what, count in tally.items() if count] + remarks
    _check_size(len(index), len(index) * len(channels) * length, kind, notes)

    values = np.zeros((len(index), len(channels), length), np.float32)
    flags = np.zeros(values.shape[:2], np.uint8)
    record_rows = index.groupby("record", sort=False).indices
    for name, rows in progress.part(0.5, 1).over(list(record_rows.items())):
        own = index.iloc[rows]
        spans = own[["start", "end"]].to_numpy() / own["rate_hz"].iloc[0]
        for place, channel in enumerate(picked[name]):
            values[rows, place], flags[rows, place] = _cut(channel, spans, rate, length)
    scale, offset = _scale(values, flags, channels, list(record_rows.values()), settings.scaling)

    no_signal = (flags & Flag.NO_SIGNAL != 0).all(axis=1)
    some_channel = np.bitwise_or.reduce(flags, axis=1) & int(~Flag.NO_SIGNAL)
    index["flags"] = (some_channel | no_signal * Flag.NO_SIGNAL).astype(np.uint8)
    if no_signal.all():
        raise InputError("The chosen channels are flat or missing throughout. Choose others.")
    for flag, words in FLAG_WORDS.items():
        if count := np.count_nonzero(index["flags"] & int(flag)):
            notes.append(
                counted(count, f"segment[s] [has|have] {words}, and [is|are] kept and flagged.")
            )
    features = np.concatenate([features for _, features in places]).astype(np.float32)
    features = features[:, ~np.isnan(features).all(axis=0)]
    return Segments(index, values, scale, offset, features, kind, rate, channels, tuple(notes))


def _check_size(count: int, values: int, kind: str, notes: list[str]) -> None:
    if count < MIN_SEGMENTS:
        raise InputError(
            f"The recordings give {count} {kind}, and a map needs at least {MIN_SEGMENTS}. "
            + " ".join(notes)
        )
    if values > MAX_VALUES:
        raise InputError(
            f"{count:,} segments would take over 8 GB. Use fewer channels, a lower sampling "
            "rate or a longer step between windows."
        )


def _pick_channels(
    recordings: Recordings, names: tuple[str, ...], kind: str, notes: list[str]
) -> dict[str, list[Channel | None]]:
    """Each record's channels, in one order. None stands for one that a record lacks."""
    known = {channel_key(name) for name in recordings.channel_names()}
    if unknown := [name for name in names if channel_key(name) not in known]:
        raise InputError(
            f"No record has a channel {listed(unknown)}. "
            f"The channels are {listed(recordings.channel_names(), 20)}."
        )
    if not names and kind != "beats":
        first = dict.fromkeys(channel.name for channel in recordings.records[0].channels)
        names = tuple(name for name in first if all(each.channel(name) for each in recordings))
    if names:
        return {record.name: [record.channel(name) for name in names] for record in recordings}
    leads = {record.name: record.main_lead() for record in recordings}
    usual = Counter(channel_key(lead.name) for lead in leads.values()).most_common(1)[0][0]
    others = [
        f"{name}: {each.name}" for name, each in leads.items() if channel_key(each.name) != usual
    ]
    if others:
        unlike = counted(len(others), "record[s] use[s|] another channel than the rest")
        notes.append(f"{unlike} ({listed(others)}).")
    return {name: [lead] for name, lead in leads.items()}


def _common_shape(
    recordings: Recordings, picked: dict[str, list[Channel | None]], settings: SegmentSettings
) -> tuple[float, int]:
    """The segments' sampling rate and length."""
    native = max(each.rate_hz for channels in picked.values() for each in channels if each)
    if settings.window:
        seconds = settings.window
        rate = min(native, max(125, 256 / seconds), 4096 / seconds)
    elif settings.beats:
        seconds, rate = BEAT_S, min(native, 360)
    else:
        seconds, rate = _row_seconds(recordings.records), native
    rate = settings.resample or rate
    if (length := round(seconds * rate)) < 4:
        raise InputError(f"A segment of {seconds:g} s at {rate:g} Hz is too short to have a shape.")
    return rate, length


def _row_seconds(records: tuple[Recording, ...]) -> float:
    lengths = {(record.row_samples or 0) / record.rate_hz for record in records}
    if len(lengths) > 1:
        raise InputError("The files' rows differ in length. Load files of one length together.")
    return lengths.pop()


def _describe(picked: dict[str, list[Channel | None]]) -> tuple[SegmentChannel, ...]:
    described = []
    for column in zip(*picked.values(), strict=True):
        present = [channel for channel in column if channel]
        units = {"mV" if each.unit.lower() in _MILLIVOLTS_IN else each.unit for each in present}
        name = Counter(channel.name for channel in present).most_common(1)[0][0]
        is_level = any(channel.is_level for channel in present)
        if is_level and len({unit.lower() for unit in units} - {""}) > 1:
            raise InputError(f"The records give '{name}' in different units: {listed(units)}.")
        described.append(
            SegmentChannel(
                name=name,
                unit=min(units) if len({unit.lower() for unit in units}) == 1 else "",
                is_ecg=any(channel.is_ecg for channel in present),
                is_level=is_level,
            )
        )
    return tuple(described)


def _cut(
    channel: Channel | None, spans_s: np.ndarray, rate: float, length: int
) -> tuple[np.ndarray, np.ndarray]:
    """One channel's (segments, length) values, and each segment's flags."""
    raw = np.asarray(channel.samples[:], np.float32) if channel else np.empty(0)
    missing = ~np.isfinite(raw)
    if (
        channel is None
        or missing.all()
        or (np.ptp(raw[~missing]) == 0 and not _is_steady(channel, raw))
    ):
        return np.zeros(length), np.array(Flag.DEAD_CHANNEL | Flag.NO_SIGNAL)
    flat = signals.flat_lines(raw, channel.rate_hz)
    if _is_steady(channel, raw):
        flat &= raw == 0
    edges = np.clip(np.rint(spans_s * channel.rate_hz).astype(np.int64), 0, len(raw))

    def share(mask: np.ndarray) -> np.ndarray:
        if not mask.any():
            return np.zeros(len(edges))
        inside = np.diff(np.searchsorted(np.flatnonzero(mask), edges))
        return (inside / np.maximum(np.diff(edges), 1))[:, 0]

    gap, still = share(missing), share(flat)
    flags = (gap > 0) * Flag.GAP | (still > 0) * Flag.FLAT | (gap + still > 0.9) * Flag.NO_SIGNAL
    in_unit = signals.bridge_gaps(raw) * _MILLIVOLTS_IN.get(channel.unit.lower(), 1.0)
    moved, reached = signals.resample(in_unit, channel.rate_hz, rate)
    starts = np.rint(spans_s[:, 0] * reached).astype(np.int64)
    padded = np.pad(moved, (0, max(0, starts.max() + length - len(moved))), mode="edge")
    return sliding_window_view(padded, length)[starts], flags


def _is_steady(channel: Channel, raw: np.ndarray) -> bool:
    """Whether a constant reading is plausible: of a saturation or a rate, not of a pulse wave."""
    pulsatile = channel.unit.lower() == "mmhg" and channel.rate_hz > 10
    return channel.is_level and not pulsatile and bool(np.nanmax(raw) > 0)


def _scale(
    values: np.ndarray,
    flags: np.ndarray,
    channels: tuple[SegmentChannel, ...],
    record_rows: list[np.ndarray],
    scaling: str,
) -> tuple[np.ndarray, np.ndarray]:
    """Scale `values` in place, to about -1 to 1. Returns the scale and offset that undo it."""
    scale, offset = np.ones(flags.shape, np.float32), np.zeros(flags.shape, np.float32)
    for place, channel in enumerate(channels):
        signal, live = values[:, place], flags[:, place] & Flag.NO_SIGNAL == 0
        if not live.any():
            continue
        if scaling == "range":
            offset[:, place] = centre = signal[live].mean(dtype=np.float64)
            scale[:, place] = np.abs(signal[live] - centre).max() or 1
        elif channel.is_level:
            low, high = np.percentile(signal[live, :: max(1, signal.size // 2_000_000)], [1, 99])
            offset[:, place], scale[:, place] = (high + low) / 2, (high - low) / 2 or 1
        else:
            for rows in record_rows:
                own = signal[rows]
                offset[rows, place] = np.median(own, axis=1)
                if live[rows].any():
                    scale[rows, place] = np.median(np.ptp(own[live[rows]], axis=1)) / 2 or 1
        signal -= offset[:, place, None]
        signal /= scale[:, place, None]
        signal[~live], scale[~live, place] = 0, np.nan
    return scale, offset
