"""Finding the recordings in a file, folder or zip."""

import atexit
import re
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ddl_explore.core.errors import InputError, listed
from ddl_explore.core.limits import MAX_CHANNELS
from ddl_explore.core.paths import files_in, local_path, unpacked
from ddl_explore.core.progress import SILENT, Progress
from ddl_explore.waveforms.readers import arrays, edf, text, wfdb_records
from ddl_explore.waveforms.readers.common import NotARecordingError, content_hash
from ddl_explore.waveforms.readers.sidecars import TEXT_SIDECAR, read_sidecars
from ddl_explore.waveforms.recordings import Recording, Recordings
from ddl_explore.waveforms.settings import ReadSettings

_TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
_OWN_SUFFIXES = (".hea", ".edf", ".bdf", ".npy", ".npz")


def read_recordings(
    source: str | Path,
    settings: ReadSettings | None = None,
    *,
    progress: Progress = SILENT,
    within: ExitStack | None = None,
) -> Recordings:
    """Read WFDB, EDF, BDF, CSV or NumPy recordings from a file, a folder or a zip.

    WFDB and EDF signals stay on disk until they are needed. So a zip's files last until `within`
    closes, or else as long as the process.
    """
    path = locate(source)
    if within is None:
        atexit.register((within := ExitStack()).close)
    root = within.enter_context(unpacked(path))
    files = _candidates(root) if root.is_dir() else [root]
    found: dict[Path, Recording] = {}
    skipped: dict[Path, str] = {}
    notes: list[str] = []
    for file in progress.over(files):
        try:
            found[file] = _read_one(file, settings or ReadSettings(), notes)
        except NotARecordingError as reason:
            skipped[file] = str(reason)
    if not found:
        raise InputError(
            " ".join(list(skipped.values())[:3])
            or f"{path.name} holds no recordings (WFDB .hea, EDF, BDF, CSV, npy or npz)."
        )
    notes += [
        reason + " Skipped."
        for file, reason in skipped.items()
        if not edf.attach_annotations(file, found, notes)
    ]
    return Recordings(_made_distinct(found, root, notes), tuple(notes))


def holds_recordings(source: str | Path) -> bool:
    """Whether the names of the files alone show that these are recordings."""
    return any(file.suffix.lower() in _OWN_SUFFIXES for file in files_in(locate(source)))


def locate(source: str | Path) -> Path:
    """A record may be named by its stem, or by its signal or annotation file."""
    given = Path(source).expanduser()
    if not given.is_dir() and not given.name.lower().endswith(
        (*_OWN_SUFFIXES, *_TABLE_SUFFIXES, ".zip")
    ):
        names = [f"{given.name}.hea", f"{given.stem}.hea", given.stem]
        names.append(re.sub(TEXT_SIDECAR + "$", ".csv", given.name))
        for name in names:
            if name.endswith((*_OWN_SUFFIXES, ".csv")) and (given.parent / name).is_file():
                return (given.parent / name).resolve()
    return local_path(source)


def _candidates(folder: Path) -> list[Path]:
    suffixes = _OWN_SUFFIXES + _TABLE_SUFFIXES
    files = [file for file in files_in(folder) if file.name.lower().endswith(suffixes)]
    parts = wfdb_records.segment_headers([file for file in files if file.suffix == ".hea"])
    return [file for file in files if file not in parts]


def _read_one(file: Path, settings: ReadSettings, notes: list[str]) -> Recording:
    match file.suffix.lower():
        case ".hea":
            record = wfdb_records.read(file)
        case ".edf" | ".bdf":
            record = edf.read(file)
        case ".npy" | ".npz":
            record = arrays.read(file, settings, notes)
        case _:
            record = text.read(file, settings, notes)
    if len(record.channels) > MAX_CHANNELS:
        raise InputError(
            f"{file.name} has {len(record.channels):,} channels, and the limit is "
            f"{MAX_CHANNELS:,}. If each row is a segment, choose that layout."
        )
    marks = [record.annotations, *read_sidecars(file, record, notes)]
    return replace(record, annotations=pd.concat(marks, ignore_index=True))


def _made_distinct(
    found: dict[Path, Recording], root: Path, notes: list[str]
) -> tuple[Recording, ...]:
    """Names and hashes identify segments, so no two records may share either."""
    names = Counter(record.name for record in found.values())
    if shared := [name for name, count in names.items() if count > 1]:
        notes.append(f"Several files are called {listed(shared)}: their paths serve as names.")
    records: dict[str, Recording] = {}
    copies = []
    for file, record in found.items():
        name = file.relative_to(root).as_posix() if record.name in shared else record.name
        digest = record.content_hash
        if digest in records:
            copies.append(name)
            digest = content_hash(digest, name)
        records[digest] = replace(record, name=name, content_hash=digest)
    if copies:
        notes.append(f"{listed(copies)}: the signal is a copy of another record's. Kept.")
    return tuple(records.values())
