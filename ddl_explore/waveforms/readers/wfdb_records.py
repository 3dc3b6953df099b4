"""WFDB records: every storage format, several rates in a record, and multi-segment records."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import wfdb

from ddl_explore.core.errors import InputError
from ddl_explore.waveforms.readers.common import NotARecordingError, content_hash
from ddl_explore.waveforms.recordings import Channel, LazySamples, Recording


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError, IndexError, KeyError, RuntimeError) as error:
        raise InputError(f"The WFDB record {path.name} cannot be read: {error}") from error


def _header(path: Path) -> Any:
    with _reading(path):
        return wfdb.read_header(path)


def _parts(path: Path) -> list[Path]:
    """The headers of a multi-segment record's segments."""
    segments = getattr(_header(path), "segments", ())
    return [path.with_name(f"{segment.name}.hea") for segment in segments if segment.name != "~"]


def segment_headers(headers: list[Path]) -> set[Path]:
    """The headers that are parts of another record, not records of their own."""
    return {part for header in headers for part in _parts(header)}


def signal_files(path: Path) -> list[Path]:
    headers = [_header(part) for part in _parts(path) or [path]]
    names = dict.fromkeys(signal.file_name for header in headers for signal in header.signals)
    return [path.with_name(name) for name in names if name != "~"]


def read(path: Path) -> Recording:
    header = _header(path)
    if not header.n_signals or header.n_frames == 0:
        raise NotARecordingError(f"{path.name} describes no signal.")
    with _reading(path):
        issues = wfdb.check_record(path)
    if issues:
        raise InputError(f"The WFDB record {path.name} is incomplete: {issues[0].message}")
    with _reading(path):
        # A header may leave out the length, which then takes a full read to learn.
        probe = wfdb.read_record(path, layout="expanded", stop=1 if header.n_frames else None)
    frames = header.n_frames or probe.metadata.n_frames
    channels = []
    for place, signal in enumerate(probe.metadata.signals):
        per_frame = len(probe.signals.values[place]) // probe.metadata.n_frames
        fetch = partial(_read_samples, path, place, per_frame, bool(header.n_frames))
        channels.append(
            Channel(
                signal.name or f"channel {place + 1}",
                signal.units or "",
                float(header.fs * per_frame),
                LazySamples(frames * per_frame, fetch),
            )
        )
    shape = repr([(float(channel.rate_hz), len(channel.samples)) for channel in channels])
    return Recording(
        path.stem,
        content_hash(shape, *signal_files(path)),
        float(header.fs),
        tuple(channels),
        comments=tuple(comment.strip() for comment in header.comments),
    )


def _read_samples(
    path: Path, channel: int, per_frame: int, has_length: bool, start: int, stop: int
) -> np.ndarray:
    first = start // per_frame
    with _reading(path):
        record = wfdb.read_record(
            path,
            layout="expanded",
            start=first,
            stop=-(-stop // per_frame) if has_length else None,
            channels=[channel],
            resolution=32,
        )
    return record.signals.values[0][start - first * per_frame : stop - first * per_frame]
