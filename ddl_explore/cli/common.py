"""What the commands share."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from cyclopts import Parameter
from pydantic import BaseModel

from ddl_explore.core.errors import InputError

S = TypeVar("S", bound=BaseModel)


def flags(group: str) -> Parameter:
    """Turn each field of a settings model into a flag of its own."""
    return Parameter(name="*", group=group)


def with_lists_split(settings: S | None, kind: type[S], *names: str) -> S:
    """Let `--symbols N,V` stand for `--symbols N --symbols V`.

    A flag that is repeated is not split, which leaves a way to write an item with a comma.
    """
    given: dict[str, Any] = settings.model_dump(exclude_unset=True) if settings else {}
    for name in names:
        if len(given.get(name, ())) == 1:
            given[name] = tuple(filter(None, (item.strip() for item in given[name][0].split(","))))
    return kind(**given)


def check_output(out: Path, *inputs: str | Path | None) -> None:
    """Fail before the work, not after it, and never write over an input."""
    if out.is_dir():
        raise InputError(f"{out} is a folder. Name a file to write.")
    if any(given and out.resolve() == Path(given).resolve() for given in inputs):
        raise InputError(f"{out} is one of the inputs. Name another file to write.")
    out.parent.mkdir(parents=True, exist_ok=True)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)
