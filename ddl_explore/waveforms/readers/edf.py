"""EDF, EDF+ and BDF files."""

import warnings
from dataclasses import replace
from functools import partial
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import Any

import edfio
import numpy as np
import pandas as pd

from ddl_explore.core.errors import InputError
from ddl_explore.waveforms.readers.common import NotARecordingError, content_hash
from ddl_explore.waveforms.recordings import (
    BEAT_SYMBOLS,
    Channel,
    LazySamples,
    Recording,
    annotation_table,
)


def _open(path: Path) -> Any:
    reader = edfio.read_bdf if path.suffix.lower() == ".bdf" else edfio.read_edf
    try:
        with warnings.catch_warnings():
            # edfio only warns about a truncated file, and then reads a part of it.
            warnings.filterwarnings("error", "Incomplete data record|.*header indicates [^-]")
            return reader(path, header_encoding="latin-1")
    except (ValueError, IndexError, ArithmeticError, UnboundLocalError, UserWarning) as error:
        raise InputError(f"{path.name} is damaged, cut short or not EDF: {error}") from error


def _annotations(file: Any) -> pd.DataFrame:
    marks = file.annotations
    texts = [mark.text.strip() for mark in marks]
    # 'Q' is WFDB's symbol for a beat of unknown type.
    symbols = ["Q" if text == "QRS" else text if text in BEAT_SYMBOLS else "" for text in texts]
    durations = [mark.duration or 0.0 for mark in marks]
    return annotation_table("edf", [mark.onset for mark in marks], symbols, texts, durations)


def read(path: Path) -> Recording:
    file = _open(path)
    if not file.signals:
        raise NotARecordingError(
            f"{path.name} holds annotations but no signal. Put it in one folder with the "
            "recording that it belongs to, and give that folder."
        )
    if not file.is_continuous:
        raise InputError(
            f"{path.name} is discontinuous (EDF+D), so its times would be wrong. "
            "Export each continuous stretch as a file of its own."
        )
    channels = tuple(
        Channel(
            signal.label,
            signal.physical_dimension,
            float(signal.sampling_frequency),
            LazySamples(
                signal.samples_per_data_record * file.num_data_records, partial(_slice, signal)
            ),
        )
        for signal in file.signals
    )
    rate = max(channel.rate_hz for channel in channels)
    return Recording(path.stem, content_hash(path), rate, channels, _annotations(file))


def _slice(signal: Any, start: int, stop: int) -> np.ndarray:
    rate = signal.sampling_frequency
    return signal.get_data_slice(start / rate, stop / rate).astype(np.float32)


def attach_annotations(path: Path, records: dict[Path, Recording], notes: list[str]) -> bool:
    """Join an annotations-only file, such as a hypnogram, to the recording that it belongs to.

    That is the one EDF file beside it that starts at the same time under a similar name.
    """
    if path.suffix.lower() != ".edf":
        return False
    file = _open(path)
    alike = {
        other: sum(takewhile(bool, map(eq, path.stem, other.stem)))
        for other in records
        if other.parent == path.parent and other.suffix.lower() == ".edf"
    }
    owners = [other for other, shared in alike.items() if shared == max(alike.values()) > 0]
    if len(owners) != 1 or _open(owners[0]).starttime != file.starttime:
        return False
    record = records[owners[0]]
    marks = pd.concat([record.annotations, _annotations(file)], ignore_index=True)
    records[owners[0]] = replace(record, annotations=marks)
    notes.append(f"{path.name} was read as the annotations of {record.name}.")
    return True
