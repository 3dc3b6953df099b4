"""Finding the CPU and GPUs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits

from ddl_explore.core.errors import InputError, listed


def found_devices() -> dict[str, str]:
    """Describe each device that can be used here, by its name in the settings."""
    found = {"cpu": f"CPU, {os.cpu_count()} cores"}
    if torch.cuda.is_available():
        found["cuda"] = f"NVIDIA GPU, {torch.cuda.get_device_name()}"
    if torch.backends.mps.is_available():
        found["mps"] = "Apple GPU (MPS)"
    return found


def pick_device(name: str) -> torch.device:
    """Resolve a device setting. An absent device is refused, never swapped."""
    found = found_devices()
    if name == "auto":
        return torch.device("cuda" if "cuda" in found else "cpu")
    if name not in found:
        raise InputError(f"The device '{name}' was not found. This machine has {listed(found)}.")
    return torch.device(name)


@contextmanager
def limited_threads(most: int | None = None) -> Iterator[None]:
    """Use at most this many CPU threads in the block, and as many as before after it."""
    before = torch.get_num_threads()
    try:
        with threadpool_limits(min(most or before, before)):
            torch.set_num_threads(min(most or before, before))
            yield
    finally:
        torch.set_num_threads(before)
