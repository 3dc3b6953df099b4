"""Errors whose message is written for the person using the product."""

import errno
import re
from collections.abc import Iterable
from typing import SupportsInt

from pydantic import ValidationError


class DDLError(Exception):
    """A failure that its message explains in plain words."""


class InputError(DDLError, ValueError):
    """A file or setting that cannot be used as it is."""


class CancelledError(DDLError):
    """The user stopped the work."""


def listed(values: Iterable[object], limit: int = 8) -> str:
    """Quote the first few values for a message, and count the rest."""
    items = [f"'{value}'" for value in values]
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return (", ".join(items[:limit]) or "none") + more


def counted(count: SupportsInt, words: str) -> str:
    """A count, and words that agree with it: 'row[s] [has|have]'. Pass no user's text."""
    form = r"\1" if int(count) == 1 else r"\2"
    return f"{int(count):,} " + re.sub(r"\[(?:([^]|]*)\|)?([^]]*)]", form, words)


def explain(error: BaseException) -> str:
    """Say in plain words why work failed."""
    if isinstance(error, DDLError):
        return str(error)
    if isinstance(error, ValidationError):
        return " ".join(
            f"{'.'.join(map(str, item['loc'])) or 'Settings'}: "
            f"{item['msg'].removeprefix('Value error, ').rstrip('.')}."
            for item in error.errors()
        )
    if isinstance(error, MemoryError) or re.search(
        r"out of memory|can.t allocate memory", str(error)
    ):
        return (
            "There is not enough memory. Lower the batch size or the number of units, group the "
            "codes, or use fewer channels or records. If a GPU ran out, the CPU may have more."
        )
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EFBIG):
        return "The disk is full. Nothing that was saved is lost: free some space and try again."
    if isinstance(error, OSError):
        return f"Could not use {error.filename or 'a file'}: {error.strerror or error}."
    return f"Something unexpected went wrong ({type(error).__name__}: {error})."
