"""Joining a segment's shape and rhythm into one vector."""

import numpy as np

from ddl_explore.waveforms.segments import Segments


def _standardised(features: np.ndarray) -> np.ndarray:
    """Zero mean and unit spread, with the unknown in the middle."""
    centred = np.nan_to_num(features - np.nanmean(features, axis=0))
    spread = centred.std(axis=0)
    # Log intervals that differ by under 2% are steady: scaling them up would amplify jitter.
    return np.clip(centred / np.maximum(spread, 0.02), -5, 5)


def _rhythm_leads(segments: Segments) -> bool:
    """An ECG window's shape mostly tells who the patient is. Its rhythm tells their state."""
    return segments.kind == "windows" and segments.features.shape[1] > 0


def for_map(codes: np.ndarray, segments: Segments) -> np.ndarray:
    """Codes at their own scale, then the rhythm."""
    rhythm = _standardised(segments.features)
    weight = (1.0 if _rhythm_leads(segments) else 0.3) / np.sqrt(max(1, rhythm.shape[1]))
    shape = codes / (np.sqrt(codes.var(axis=0).sum()) or 1)
    return np.column_stack([shape, weight * rhythm]).astype(np.float32)


def for_learning(codes: np.ndarray, segments: Segments) -> np.ndarray:
    """Half-whitened codes, in which the finer components count too, then the rhythm."""
    spread = codes.std(axis=0) + 1e-9
    shape = codes / np.sqrt(spread * spread.mean()) * (0.3 if _rhythm_leads(segments) else 1.0)
    return np.column_stack([shape, _standardised(segments.features)]).astype(np.float32)
