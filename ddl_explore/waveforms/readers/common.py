"""What the readers of recordings share."""

import hashlib
from pathlib import Path

import numpy as np

from ddl_explore.core.errors import InputError


class NotARecordingError(InputError):
    """A sound file of another kind, such as a labels table. In a folder it is skipped."""


def content_hash(*parts: Path | np.ndarray | str) -> str:
    """Hash files' contents, arrays and text to 16 hex digits."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            with part.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        else:
            digest.update(part.encode() if isinstance(part, str) else part.tobytes())
    return digest.hexdigest()[:16]


def record_name(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem
