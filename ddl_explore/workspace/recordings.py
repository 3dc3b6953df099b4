"""A dataset of recordings, copied so that any stretch can be read without the rest."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.format import open_memmap
from pydantic import BaseModel

from ddl_explore.core.errors import DDLError, InputError, listed
from ddl_explore.core.hashing import digest
from ddl_explore.core.progress import SILENT, Progress
from ddl_explore.core.storage import load_value, save_value
from ddl_explore.waveforms.recordings import Channel, LazySamples, Recording, Recordings
from ddl_explore.waveforms.settings import ReadSettings
from ddl_explore.workspace.store import Manifest, Workspace

_CHUNK = 4_000_000


class _StoredChannel(BaseModel):
    name: str
    unit: str
    rate_hz: float
    length: int


class _StoredRecord(BaseModel):
    name: str
    content_hash: str
    rate_hz: float
    comments: tuple[str, ...]
    row_samples: int | None
    timed: bool
    channels: tuple[_StoredChannel, ...]


@dataclass(frozen=True)
class _Catalogue:
    """All but the samples. `annotations` has each mark's `record` as a place in `records`."""

    records: tuple[_StoredRecord, ...]
    annotations: pd.DataFrame
    notes: tuple[str, ...]


def add_recordings(
    workspace: Workspace,
    recordings: Recordings,
    name: str,
    *,
    source: str = "",
    settings: ReadSettings | None = None,
    synthetic: bool = False,
    progress: Progress = SILENT,
) -> str:
    """Store recordings as a dataset. Returns its id. A second import repeats it, and mends it.

    A dataset that holds all the signals of an earlier one continues that one's review.
    """
    hashes = sorted(record.content_hash for record in recordings)
    catalogue = _catalogue(recordings)
    marks = int(pd.util.hash_pandas_object(catalogue.annotations).sum())
    dataset = digest([record.model_dump() for record in catalogue.records], marks)
    earlier = [
        each.facts for each in workspace.find("recordings") if {*each.facts["hashes"]} <= {*hashes}
    ]
    largest = max(
        earlier, key=lambda facts: len(facts["hashes"]), default={"review": digest(hashes)}
    )
    manifest = Manifest(
        id=dataset,
        kind="recordings",
        name=name,
        source=source or name,
        data_hash=digest(hashes),
        synthetic=synthetic,
        settings=(settings or ReadSettings()).changed(),
        facts=recordings.summary() | {"hashes": hashes, "review": largest["review"]},
    )
    with workspace.add(manifest) as folder:
        save_value(catalogue, folder)
        for record in progress.over(recordings.records):
            for place, channel in enumerate(record.channels):
                _copy(channel, folder / f"{record.content_hash}-{place}.npy")
    return dataset


def import_recordings(
    workspace: Workspace,
    source: str | Path,
    settings: ReadSettings,
    *,
    upload_name: str = "",
    add_to: str | None = None,
    progress: Progress = SILENT,
) -> str:
    """Read recordings and store them, alone or together with those of the dataset `add_to`."""
    from ddl_explore.waveforms.readers import locate, read_recordings

    path = locate(source)
    # A zip is unpacked only for this block, so no copy outlives the dataset.
    with ExitStack() as block:
        recordings = read_recordings(path, settings, progress=progress.part(0, 0.5), within=block)
        name, origin = upload_name or path.name, upload_name or str(path)
        origin = "FILES" if upload_name and path.is_dir() else origin
        if add_to:
            recordings = joined(load_recordings(workspace, add_to), recordings)
            name, origin = f"{workspace.manifest(add_to).name} + {name}", "FILES"
        part = progress.part(0.5, 1)
        return add_recordings(
            workspace, recordings, name, source=origin, settings=settings, progress=part
        )


def joined(first: Recordings, second: Recordings) -> Recordings:
    """Add records to others. One that is there already is passed over."""
    held = {record.content_hash for record in first}
    added = [record for record in second if record.content_hash not in held]
    if clashes := {record.name for record in first} & {record.name for record in added}:
        raise InputError(f"The dataset has another record called {listed(sorted(clashes))}.")
    repeats = len(second) - len(added)
    notes = (f"{repeats} records were already in the dataset.",) if repeats else ()
    return Recordings((*first.records, *added), (*first.notes, *second.notes, *notes))


def _catalogue(recordings: Recordings) -> _Catalogue:
    records = tuple(
        _StoredRecord(
            **{
                name: getattr(record, name)
                for name in _StoredRecord.model_fields
                if name != "channels"
            },
            channels=tuple(
                _StoredChannel(
                    name=each.name, unit=each.unit, rate_hz=each.rate_hz, length=len(each.samples)
                )
                for each in record.channels
            ),
        )
        for record in recordings
    )
    marks = [record.annotations.assign(record=place) for place, record in enumerate(recordings)]
    return _Catalogue(records, pd.concat(marks, ignore_index=True), recordings.notes)


def _copy(channel: Channel, path: Path) -> None:
    """Written, not memory-mapped, so that a full disk is an error rather than a crash."""
    header = {"descr": "<f4", "fortran_order": False, "shape": (len(channel.samples),)}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for start in range(0, len(channel.samples), _CHUNK):
            file.write(channel.samples[start : start + _CHUNK].astype("<f4").tobytes())


def _read(path: Path, start: int, stop: int) -> np.ndarray:
    try:
        return np.array(open_memmap(path, mode="r")[start:stop])
    except (OSError, ValueError) as error:
        raise DDLError(
            f"The stored signal {path} is damaged. Load the recordings again."
        ) from error


def load_recordings(workspace: Workspace, dataset: str) -> Recordings:
    folder = workspace.folder(dataset)
    catalogue = load_value(_Catalogue, folder)
    marks = catalogue.annotations
    bounds = np.searchsorted(marks.pop("record"), np.arange(len(catalogue.records) + 1))
    records = []
    for stored, first, stop in zip(catalogue.records, bounds, bounds[1:], strict=False):
        channels = tuple(
            Channel(
                each.name,
                each.unit,
                each.rate_hz,
                LazySamples(
                    each.length, partial(_read, folder / f"{stored.content_hash}-{place}.npy")
                ),
            )
            for place, each in enumerate(stored.channels)
        )
        fields = stored.model_dump(exclude={"channels"})
        records.append(Recording(**fields, channels=channels, annotations=marks.iloc[first:stop]))
    return Recordings(tuple(records), catalogue.notes)
