"""Fetching a public data set. This is the only code that opens a connection to the internet."""

import hashlib
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pooch
import requests

from ddl_explore.core.errors import DDLError
from ddl_explore.core.paths import files_in, unpacked
from ddl_explore.core.progress import SILENT, Progress
from ddl_explore.core.storage import replace_file
from ddl_explore.workspace.open_data import OPEN_DATA, OpenData, OpenName
from ddl_explore.workspace.store import Workspace


class _Bar:
    """What pooch expects of a progress bar."""

    def __init__(self, progress: Progress) -> None:
        self.total, self._done, self._progress = 0, 0, progress

    def update(self, count: int) -> None:
        self._done += count
        self._progress(self._done / self.total if self.total else 0.0)

    def reset(self) -> None:
        self._done = 0

    def close(self) -> None:
        self._progress(1.0)


def download(
    name: OpenName, workspace: Workspace | None = None, *, progress: Progress = SILENT
) -> Path:
    """Fetch a public data set into the workspace, check it, and return its folder.

    Files that are already there and whole are kept. `DDL_EXPLORE_MIRROR` replaces the host.
    """
    data, folder = OPEN_DATA[name], (workspace or Workspace()).root / "downloads" / name
    pooch.get_logger().setLevel("ERROR")
    try:
        (_from_zip if data.url.endswith(".zip") else _from_listing)(data, folder, progress)
    except requests.RequestException as error:
        raise DDLError(
            f"{data.title} could not be downloaded ({type(error).__name__}). If this machine is "
            f"offline, get {data.files_in_words} from {data.url} on another one, put that in "
            f"{folder}, and try again."
        ) from error
    except ValueError as error:
        raise DDLError(
            f"The download of {data.title} does not match its checksum, and was not used. Try "
            "again."
        ) from error
    return folder


def _fetch(url: str, sha256: str | None, path: Path, progress: Progress) -> Path:
    if mirror := os.environ.get("DDL_EXPLORE_MIRROR"):
        url = mirror.rstrip("/") + urlsplit(url).path
    downloader: Any = pooch.HTTPDownloader(progressbar=_Bar(progress), chunk_size=2**18, timeout=20)
    return Path(pooch.retrieve(url, sha256, path.name, path.parent, downloader=downloader))


def _from_zip(data: OpenData, folder: Path, progress: Progress) -> None:
    wanted = folder / data.files
    if wanted.exists() and pooch.file_hash(str(wanted)) == data.sha256:
        return
    archive = _fetch(data.url, None, folder / "download.zip", progress)
    try:
        with unpacked(archive) as root:
            whole = [file for file in files_in(root) if pooch.file_hash(str(file)) == data.sha256]
            if not whole:
                raise ValueError(data.files)
            replace_file(wanted, whole[0].read_bytes())
    finally:
        archive.unlink()


def _from_listing(data: OpenData, folder: Path, progress: Progress) -> None:
    listing = _fetch(data.url + "SHA256SUMS.txt", None, folder / "SHA256SUMS.txt", SILENT)
    entries = re.findall(r"(?m)^(\w{64}) +(\S+)", listing.read_text(encoding="latin-1"))
    files = sorted((name, checksum) for checksum, name in entries if re.fullmatch(data.files, name))
    if hashlib.sha256(repr(files).encode()).hexdigest() != data.sha256:
        listing.unlink()
        raise ValueError(listing.name)
    for done, (name, checksum) in enumerate(files):
        _fetch(
            data.url + name,
            checksum,
            folder / name,
            progress.part(done / len(files), (done + 1) / len(files)),
        )
