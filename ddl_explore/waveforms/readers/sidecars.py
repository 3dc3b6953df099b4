"""Annotation files that lie beside a recording."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import wfdb

from ddl_explore.waveforms.readers.wfdb_records import signal_files
from ddl_explore.waveforms.recordings import Recording, annotation_table

TEXT_SIDECAR = r"(?:[._]?annotations|\.(\w+))\.txt"
_OTHER_FILES = re.compile(
    r"hea-?|dat|d\d+|mat|xws|xyz|edf|bdf|csv|tsv|txt|gz|zip|npy|npz|json|xml|png|jpg|pdf|md|bak"
)
# A line of the WFDB program rdann: time, sample, symbol, three numbers and a note.
_RDANN_LINE = re.compile(r"\s*\S+\s+(\d+)\s+(\S)(?:\s+-?\d+){3}\s*(.*)")


def read_sidecars(path: Path, record: Recording, notes: list[str]) -> Iterator[pd.DataFrame]:
    """Yield WFDB annotation files, rdann's text, and lists of beats' sample numbers."""
    signals = signal_files(path) if path.suffix == ".hea" else []
    for file in sorted(path.parent.glob(f"{glob.escape(record.name)}*")):
        rest = file.name.removeprefix(path.name).removeprefix(record.name)
        try:
            if not file.is_file() or file in signals:
                continue
            if named := re.fullmatch(TEXT_SIDECAR, rest):
                yield _read_text(file, named[1] or "atr", record.rate_hz)
            elif re.fullmatch(r"\.\w+", rest) and not _OTHER_FILES.fullmatch(rest[1:].lower()):
                yield _read_binary(file, record.rate_hz)
        except (ValueError, IndexError, KeyError) as error:
            notes.append(f"{file.name} could not be read as annotations: {error}.")


def _read_binary(file: Path, rate_hz: float) -> pd.DataFrame:
    if not file.read_bytes().endswith(b"\0\0"):
        raise ValueError("it is cut short, or is another kind of file")
    marks = wfdb.read_annotations(file)
    return annotation_table(
        file.suffix[1:],
        marks.sample_indices / (marks.fs or rate_hz),
        [symbol if isinstance(symbol, str) else "" for symbol in marks.symbols],
        [(note or "").strip("\0 ") for note in marks.notes],
    )


def _read_text(file: Path, annotator: str, rate_hz: float) -> pd.DataFrame:
    lines = [line for line in file.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    rows = []
    for place, line in enumerate(lines):
        if line.strip().isdigit():
            rows.append((line, "Q", ""))
        elif found := _RDANN_LINE.fullmatch(line):
            rows.append((found[1], found[2], found[3].strip("\0 ")))
        elif place:
            raise ValueError(f"line {place + 1} is not an annotation")
    samples, symbols, texts = zip(*rows, strict=True)
    return annotation_table(annotator, np.array(samples, dtype=float) / rate_hz, symbols, texts)
