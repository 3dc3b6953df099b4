"""What a result was made with, and how to make it again."""

import platform
import shlex
from collections.abc import Mapping, Sequence
from importlib import metadata
from typing import Any

_PACKAGES = ("torch", "numpy", "pandas", "scikit-learn", "openTSNE", "wfdb", "sleepecg")


def versions() -> dict[str, str]:
    from ddl_explore import __version__

    found = {name: metadata.version(name) for name in _PACKAGES}
    return {"ddl-explore": __version__, "python": platform.python_version(), **found}


def command_line(words: Sequence[str], settings: Mapping[str, Any]) -> str:
    """The `ddl-explore` command with these settings as flags."""
    parts = ["ddl-explore", *words]
    for name, value in settings.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            parts.append(f"--{flag}" if value else f"--no-{flag}")
        elif isinstance(value, dict):
            parts += [f"--{flag}={key}={item}" for key, item in value.items()]
        elif isinstance(value, list | tuple):
            # A list's flag is split at commas unless it is repeated.
            twice = len(value) == 1 and "," in str(value[0])
            parts += [f"--{flag}={item}" for item in value] * (1 + twice)
        elif value is not None:
            parts.append(f"--{flag}={value}")
    return shlex.join(parts)


def call(function: str, *arguments: str, **settings: Any) -> str:
    """Python source for a call."""
    keywords = [f"{name}={value!r}" for name, value in settings.items()]
    return f"{function}({', '.join([*arguments, *keywords])})"
