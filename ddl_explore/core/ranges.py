"""Index arithmetic for ragged data."""

import numpy as np


def expand_ranges(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every integer of the ranges `start:start + count`, and the range that each came from."""
    source = np.repeat(np.arange(len(starts)), counts)
    return np.arange(len(source)) + (starts - counts.cumsum() + counts)[source], source
