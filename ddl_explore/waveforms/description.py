"""Joining a segment's shape and rhythm into one vector."""

import numpy as np


def _standardised(features: np.ndarray) -> np.ndarray:
    """Zero mean and unit spread, with the unknown in the middle."""
    centred = np.nan_to_num(features - np.nanmean(features, axis=0))
    spread = centred.std(axis=0)
    # Log intervals that differ by under 2% are steady: scaling them up would amplify jitter.
    return np.clip(centred / np.maximum(spread, 0.02), -5, 5)


def for_map(codes: np.ndarray, rhythm: np.ndarray, kind: str) -> np.ndarray:
    """Codes at their own scale. Rhythm says more about a window than about one beat."""
    weight = (1.0 if kind == "windows" else 0.3) / np.sqrt(max(1, rhythm.shape[1]))
    shape = codes / (np.sqrt(codes.var(axis=0).sum()) or 1)
    return np.column_stack([shape, weight * _standardised(rhythm)]).astype(np.float32)


def for_learning(codes: np.ndarray, rhythm: np.ndarray) -> np.ndarray:
    """Half-whitened codes, in which the finer components count too, then the rhythm."""
    spread = codes.std(axis=0) + 1e-9
    shape = codes / np.sqrt(spread * spread.mean())
    return np.column_stack([shape, _standardised(rhythm)]).astype(np.float32)
