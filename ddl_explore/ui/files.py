"""Getting files from the user, by upload or by path."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from ddl_explore.core.hashing import digest
from ddl_explore.core.paths import files_in, local_path
from ddl_explore.core.tables import Table
from ddl_explore.ui.session import workspace

_TABLE_TYPES = ["csv", "tsv", "txt", "gz", "xlsx", "xls", "ods", "parquet"]


@contextmanager
def _on_disk(uploads: Sequence[UploadedFile]) -> Iterator[Path]:
    """A private folder that holds the uploads for the length of the block."""
    with tempfile.TemporaryDirectory(prefix=".upload-", dir=workspace().root) as folder:
        for upload in uploads:
            parts = PurePosixPath(upload.name.replace("\\", "/").replace(":", "_")).parts
            path = Path(folder, *(part for part in parts if part not in ("/", "..")))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(upload.getvalue())
        yield Path(folder)


@dataclass(frozen=True)
class GivenFiles:
    """Uploads or a path. `origin` stands for them in a command. `version` changes when they do."""

    name: str
    origin: str
    version: str
    uploads: Sequence[UploadedFile] = ()

    @contextmanager
    def path(self) -> Iterator[Path]:
        if not self.uploads:
            yield Path(self.origin)
            return
        with _on_disk(self.uploads) as folder:
            yield next(folder.iterdir()) if len(self.uploads) == 1 else folder


BY_VERSION: dict[Any, Any] = {GivenFiles: lambda given: given.version}


def files_input(
    key: str,
    upload_words: str,
    path_words: str,
    example: str,
    *,
    locate: Callable[[str], Path] = local_path,
    **uploader: Any,
) -> GivenFiles | None:
    """Ask for an upload or a path. `uploader` holds the options of `st.file_uploader`."""
    left, right = st.columns(2)
    if sent := left.file_uploader(upload_words, key=f"{key} upload", **uploader):
        uploads = sent if isinstance(sent, list) else [sent]
        name, origin = [uploads[0].name] * 2 if len(uploads) == 1 else ["Uploaded files", "FILES"]
        return GivenFiles(name, origin, digest([each.file_id for each in uploads]), uploads)
    typed = right.text_input(
        f"Or give the path of {path_words}",
        key=f"{key} path",
        placeholder=example,
        help="Anywhere on the machine that runs this app. Best for large data.",
    )
    if not (typed := (typed or "").strip()):
        return None
    path = locate(typed)
    files = (path, *(files_in(path) if path.is_dir() else ()))
    changed = max(file.stat().st_mtime_ns for file in files)
    return GivenFiles(path.name, str(path), digest(path, changed))


@st.cache_resource(max_entries=4, ttl=600, show_spinner="Reading the table…", hash_funcs=BY_VERSION)
def table_of(given: GivenFiles, role: str, _read: Callable[[Path], Table]) -> Table:
    """`role` keeps apart two readings of one file."""
    with given.path() as path:
        return _read(path)


def table_input(what: str, key: str, read: Callable[[Path], Table]) -> tuple[Table, str] | None:
    """Ask for a table. Gives it with its path or, for an upload, its file name."""
    given = files_input(
        key,
        f"Upload the {what}",
        f"the {what}",
        "/data/table.csv",
        type=_TABLE_TYPES,
        help="CSV, Excel or Parquet.",
    )
    return (table_of(given, key, read), given.origin) if given else None
