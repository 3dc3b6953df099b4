"""Index arithmetic for ragged data."""

import numpy as np


def last_of_each(owners: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Of sorted rows in which each owner's lie together, the last of each owner."""
    return rows[np.diff(owners[rows], append=-1) != 0]


def expand_ranges(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every integer of the ranges `start:start + count`, and the range that each came from."""
    source = np.repeat(np.arange(len(starts)), counts)
    return np.arange(len(source)) + (starts - counts.cumsum() + counts)[source], source
