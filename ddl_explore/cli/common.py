"""What the commands share."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from cyclopts import Parameter
from pydantic import BaseModel

from ddl_explore.core.errors import InputError


def flags(group: str) -> Parameter:
    """Turn each field of a settings model into a flag of its own."""
    return Parameter(name="*", group=group)


def with_lists_split(arguments: Sequence[str], models: Iterable[type[BaseModel]]) -> list[str]:
    """Let `--symbols N,V` stand for `--symbols N --symbols V`, for each list in these models.

    A flag that is repeated is not split, which leaves a way to write an item with a comma.
    """
    fields = (each for model in models for each in model.model_fields.items())
    lists = {
        "--" + name.replace("_", "-") for name, field in fields if "tuple[" in str(field.annotation)
    }
    named = Counter(argument.partition("=")[0] for argument in arguments)
    split, words = [], iter(arguments)
    for word in words:
        flag, joined, value = word.partition("=")
        if flag in lists and named[flag] == 1 and (value := value if joined else next(words, "")):
            split += [f"{flag}={item.strip()}" for item in value.split(",") if item.strip()]
        else:
            split.append(word)
    return split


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
