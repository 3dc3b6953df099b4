"""Errors whose message is written for the person using the product."""

from collections.abc import Iterable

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
    if isinstance(error, MemoryError) or "out of memory" in str(error).lower():
        return "There is not enough memory. Lower the batch size, or use less data."
    if isinstance(error, OSError):
        return f"Could not use {error.filename or 'a file'}: {error.strerror or error}."
    return f"Something unexpected went wrong ({type(error).__name__}: {error})."
