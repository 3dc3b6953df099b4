"""Getting files from the user, by upload or by path."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from ddl_explore.core.paths import local_path
from ddl_explore.core.tables import Table
from ddl_explore.ui.session import workspace

_TABLE_TYPES = ["csv", "tsv", "txt", "gz", "xlsx", "xls", "ods", "parquet"]


@contextmanager
def on_disk(uploads: Sequence[UploadedFile]) -> Iterator[Path]:
    """A private folder that holds the uploads for the length of the block."""
    with tempfile.TemporaryDirectory(prefix=".upload-", dir=workspace().root) as folder:
        for upload in uploads:
            parts = PurePosixPath(upload.name.replace("\\", "/").replace(":", "_")).parts
            path = Path(folder, *(part for part in parts if part not in ("/", "..")))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(upload.getvalue())
        yield Path(folder)


def path_input(label: str, key: str, example: str) -> str:
    help_text = "Anywhere on the machine that runs this app. Best for large data."
    return (
        st.text_input(label, key=f"{key} path", placeholder=example, help=help_text) or ""
    ).strip()


@st.cache_resource(max_entries=4, ttl=600, show_spinner="Reading the table…")
def _read(version: tuple[object, ...], _read_it: Callable[[], Table]) -> Table:
    return _read_it()


def table_input(what: str, key: str, read: Callable[[Path], Table]) -> tuple[Table, str] | None:
    """Ask for a table. Gives it with its path or, for an upload, its file name."""
    left, right = st.columns(2)
    upload = left.file_uploader(
        f"Upload the {what}", _TABLE_TYPES, key=f"{key} upload", help="CSV, Excel or Parquet."
    )
    with right:
        typed = (
            "" if upload else path_input(f"Or give the path of the {what}", key, "/data/table.csv")
        )
    if upload:

        def read_upload() -> Table:
            with on_disk([upload]) as folder:
                return read(next(folder.iterdir()))

        return _read((key, upload.file_id), read_upload), upload.name
    if not typed:
        return None
    path = local_path(typed)
    files = [path, *(path.iterdir() if path.is_dir() else [])]
    version = (key, str(path), max(file.stat().st_mtime_ns for file in files))
    return _read(version, lambda: read(path)), str(path)
