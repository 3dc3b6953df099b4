"""Splitting by person, so that nobody is on both sides."""

import numpy as np

TRAIN, VALIDATION, TEST = 0, 1, 2
SPLIT_NAMES = ("training", "validation", "test")


def fold_groups(strata: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Deal the groups of each stratum in turn into `folds` folds."""
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    return np.argsort(shuffled[np.argsort(strata[shuffled], kind="stable")]) % folds


def split_groups(strata: np.ndarray, shares: tuple[float, float, float], seed: int) -> np.ndarray:
    """Assign each group (a patient or subject) to TRAIN, VALIDATION or TEST.

    Each stratum is divided in `shares`. One of three or more groups reaches every part.

    Parameters
    ----------
    strata : (groups,) integers
    """
    rng = np.random.default_rng(seed)
    parts = np.full(len(strata), TRAIN, dtype=np.int8)
    for stratum in np.unique(strata):
        members = rng.permutation(np.flatnonzero(strata == stratum))
        least = int(len(members) >= 3)
        validation, test = (
            share and max(least, round(share * len(members))) for share in shares[1:]
        )
        validation, test = int(validation), int(test)
        parts[members[:validation]] = VALIDATION
        parts[members[validation : validation + test]] = TEST
    return parts
