"""Recordings from plain arrays: npy and npz files, and the numbers of a CSV file."""

import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ddl_explore.core.errors import InputError, listed
from ddl_explore.core.tables import name_key
from ddl_explore.waveforms.readers.common import NotARecordingError, content_hash, record_name
from ddl_explore.waveforms.recordings import Channel, Recording, annotation_table
from ddl_explore.waveforms.settings import ReadSettings

# A table with more columns than this holds one segment per row.
MAX_CHANNEL_COLUMNS = 40
RATE_NAMES = ("fs", "rate", "samplingrate", "samplerate", "samplingfreq", "samplingfrequency")
LABEL_NAMES = ("label", "labels", "class", "target", "y")
_CHANNEL_NAMES = ("channels", "channelnames", "signame", "leads")


def continuous_recording(
    path: Path,
    values: np.ndarray,
    rate: float | None,
    names: Sequence[str] = (),
    units: Sequence[str] = (),
) -> Recording:
    """Make a record from (channels, time) values."""
    if rate is None:
        raise InputError(
            f"{path.name} does not say its sampling rate: it has no time column. Give the rate "
            "(--rate on the command line)."
        )
    if not 0 < rate < np.inf:
        raise InputError(f"{path.name} states a sampling rate of {rate}, which is impossible.")
    values = np.ascontiguousarray(values, dtype=np.float32)
    names = names or [f"channel {place + 1}" for place in range(len(values))]
    if len(names) != len(values):
        raise InputError(f"{path.name} names {len(names)} channels but holds {len(values)}.")
    channels = tuple(map(Channel, names, units or [""] * len(names), [rate] * len(names), values))
    return Recording(record_name(path), content_hash(values, repr(float(rate))), rate, channels)


def row_recording(
    path: Path,
    rows: np.ndarray,
    rate: float | None,
    labels: Sequence[str] | None,
    notes: list[str],
    names: Sequence[str] = (),
) -> Recording:
    """Make a record from (segments, channels, time) values, laid end to end."""
    count, channels, length = rows.shape
    if labels is not None and len(labels) != count:
        raise InputError(f"{path.name} has {count:,} segments but {len(labels):,} labels.")
    if rate is None:
        notes.append(f"{path.name} states no sampling rate, so its segments have no times.")
    end_to_end = rows.swapaxes(0, 1).reshape(channels, -1)
    record = continuous_recording(path, end_to_end, rate or 1.0, names)
    if labels is not None:
        seconds = length / record.rate_hz
        marks = annotation_table("rows", np.arange(count) * seconds, "", list(labels), seconds)
        record = replace(record, annotations=marks)
    return replace(record, row_samples=length, timed=rate is not None)


def read(path: Path, settings: ReadSettings, notes: list[str]) -> Recording:
    arrays = _load(path)

    def take(names: Sequence[str]) -> np.ndarray | None:
        return next((arrays.pop(key) for key in list(arrays) if name_key(key) in names), None)

    stated_rate, labels, channel_names = take(RATE_NAMES), take(LABEL_NAMES), take(_CHANNEL_NAMES)
    rate = settings.rate if stated_rate is None else float(stated_rate.flat[0])
    names = [] if channel_names is None else channel_names.astype(str).ravel().tolist()
    values, names = _signal(path, arrays, names)
    if values.ndim == 3:
        rows = values if values.shape[1] <= values.shape[2] else values.swapaxes(1, 2)
    elif settings.layout == "rows" or (
        settings.layout == "auto"
        and not names
        and (min(values.shape) > MAX_CHANNEL_COLUMNS or getattr(labels, "size", 0) == len(values))
        and values.shape[1] > MAX_CHANNEL_COLUMNS
    ):
        rows = values[:, None]
    else:
        if labels is not None:
            notes.append(f"{path.name}: its labels were not used. Give them as a labels table.")
        tall = values.shape[0] > values.shape[1]
        return continuous_recording(path, values.T if tall else values, rate, names)
    texts = None if labels is None else labels.astype(str).ravel().tolist()
    return row_recording(path, rows, rate, texts, notes, names)


def _load(path: Path) -> dict[str, np.ndarray]:
    try:
        if path.suffix.lower() == ".npy":
            return {"signal": np.load(path, allow_pickle=False)}
        with np.load(path, allow_pickle=False) as archive:
            return dict(archive)
    except (ValueError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path.name} is damaged, or holds Python objects rather than plain arrays."
        ) from error


def _signal(
    path: Path, arrays: dict[str, np.ndarray], names: list[str]
) -> tuple[np.ndarray, list[str]]:
    """The one signal array, or several of one length as named channels."""
    numeric = {key: each for key, each in arrays.items() if each.dtype.kind in "iuf" and each.ndim}
    shapes = {each.shape for each in numeric.values()}
    if not numeric or any(0 in shape for shape in shapes):
        raise NotARecordingError(f"{path.name} holds no array of numbers.")
    first = next(iter(numeric.values()))
    if len(numeric) == 1 and first.ndim <= 3:
        is_named = first.ndim == 1 and path.suffix.lower() == ".npz"
        return np.atleast_2d(first), names or (list(numeric) if is_named else [])
    if len(shapes) == 1 and first.ndim == 1:
        return np.stack(list(numeric.values())), list(numeric)
    raise InputError(
        f"{path.name} holds {listed(numeric)}, and it is unclear which is the signal. Save one "
        "array of up to three dimensions, or one array per channel."
    )
