"""Immutable values as folders of JSON, Parquet, npy and safetensors. Nothing is pickled."""

import dataclasses
import json
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import numpy as np
import pandas as pd
import safetensors.numpy
from pydantic import TypeAdapter

from ddl_explore.core.errors import DDLError

T = TypeVar("T")
FORMAT_VERSION = 1


@contextmanager
def new_folder(destination: Path) -> Iterator[Path]:
    """Build a folder aside and rename it into place, so that it is whole or absent.

    It replaces one that is there, which may be damaged, or another process's copy of the same.
    """
    destination.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=".draft-", dir=destination.parent))
    try:
        yield draft
        with suppress(FileNotFoundError):
            destination.rename(f"{draft}-old")
        try:
            draft.rename(destination)
        except OSError:
            if not destination.is_dir():
                raise
    finally:
        for aside in (draft, f"{draft}-old"):
            shutil.rmtree(aside, ignore_errors=True)


def replace_file(path: Path, content: bytes) -> None:
    """Write a file so that a reader sees the old content or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{uuid.uuid4().hex}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def check_format(version: int, where: Path) -> None:
    """Refuse what a later release wrote."""
    if version > FORMAT_VERSION:
        raise DDLError(
            f"{where} was written by a newer DDL Explore (format {version}; this one reads "
            f"format {FORMAT_VERSION}). Update DDL Explore to open it."
        )


def save_value(value: Any, folder: Path) -> None:
    """Write each field of a dataclass into `folder`, in the format that suits its type."""
    folder.mkdir(exist_ok=True)
    plain = {}
    for name, kind in get_type_hints(type(value)).items():
        item = getattr(value, name)
        if kind is np.ndarray:
            _save_array(folder / f"{name}.npy", item)
        elif kind is pd.DataFrame:
            item.to_parquet(folder / f"{name}.parquet")
        elif kind == dict[str, np.ndarray]:
            (folder / f"{name}.safetensors").write_bytes(safetensors.numpy.save(item))
        elif dataclasses.is_dataclass(kind):
            save_value(item, folder / name)
        else:
            plain[name] = TypeAdapter(kind).dump_python(item, mode="json")
    content = json.dumps({"format": FORMAT_VERSION, "fields": plain}, indent=1)
    (folder / "value.json").write_text(content, encoding="utf-8")


def _save_array(path: Path, values: np.ndarray) -> None:
    """NumPy's own writer does not say why a write failed, as when the disk is full."""
    # The layout is kept, since it decides the order of sums, and so their last digits.
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(values))
        file.write(values.ravel("F" if np.isfortran(values) else "C").view(np.uint8).data)


def load_value(kind: type[T], folder: Path) -> T:
    """Read what `save_value` wrote. Arrays are memory-mapped."""
    try:
        saved = json.loads((folder / "value.json").read_text(encoding="utf-8"))
        check_format(saved["format"], folder)
        hints = get_type_hints(kind)
        return kind(**{name: _load_field(folder, name, hints[name], saved) for name in hints})
    except (OSError, ValueError, KeyError, EOFError, safetensors.SafetensorError) as error:
        raise DDLError(f"{folder} is damaged or incomplete ({error}). Make it again.") from error


def _load_field(folder: Path, name: str, kind: Any, saved: dict[str, Any]) -> Any:
    if kind is np.ndarray:
        return np.load(folder / f"{name}.npy", mmap_mode="r")
    if kind is pd.DataFrame:
        return pd.read_parquet(folder / f"{name}.parquet")
    if kind == dict[str, np.ndarray]:
        return safetensors.numpy.load_file(folder / f"{name}.safetensors")
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return load_value(kind, folder / name)
    return TypeAdapter(kind).validate_python(saved["fields"][name])
