"""Files, folders and zips that the user names."""

import gzip
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from ddl_explore.core.errors import InputError
from ddl_explore.core.limits import MAX_UNZIPPED_BYTES, MAX_ZIPPED_FILES


def local_path(source: str | Path) -> Path:
    """Resolve a path that the user typed or pasted. Addresses are refused."""
    text = str(source).strip().strip("\"'")
    if "://" in text:
        raise InputError("Give a file or folder on this machine, not a web address.")
    path = Path(text).expanduser()
    if not text or not path.exists():
        raise InputError(f"There is no file or folder at '{text}'.")
    return path.resolve()


def open_bytes(path: Path) -> IO[bytes]:
    """Open a file, gzipped or not, for reading."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rb")


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, RuntimeError, zlib.error, EOFError) as error:
        raise InputError(f"{path.name} could not be unzipped: {error}") from error


def unzipped_size(path: Path) -> int:
    """As the zip declares it. Python refuses to unpack more than that."""
    with _opened(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def files_in(path: Path) -> list[Path]:
    """The visible files of a folder, or the file itself. A zip's are named but not unpacked."""
    if is_zip(path):
        with _opened(path) as archive:
            found = [path / name for name in archive.namelist() if not name.endswith("/")]
    elif path.is_dir():
        found = [file for file in path.rglob("*") if file.is_file()]
    else:
        return [path]
    hidden = (".", "__MACOSX")
    return sorted(
        file
        for file in found
        if file.is_relative_to(path)
        and not any(part.startswith(hidden) for part in file.relative_to(path).parts)
    )


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """A zip's files in a private folder, for the length of the block. Anything else as it is."""
    if not is_zip(path):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="ddl-explore-", ignore_cleanup_errors=True) as folder:
        with _opened(path) as archive:
            if (
                unzipped_size(path) > MAX_UNZIPPED_BYTES
                or len(archive.infolist()) > MAX_ZIPPED_FILES
            ):
                raise InputError(
                    f"{path.name} unpacks to over {MAX_UNZIPPED_BYTES // 2**30} GB or "
                    f"{MAX_ZIPPED_FILES:,} files. Give its folder instead."
                )
            archive.extractall(folder)
        yield Path(folder)
