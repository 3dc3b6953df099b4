"""Gaps, flat lines and resampling in one channel."""

from fractions import Fraction

import numpy as np
from scipy.signal import resample_poly

# A living signal changes within this long. A level, such as oxygen saturation, need not.
FLAT_S = 1.0


def runs(mask: np.ndarray) -> np.ndarray:
    """The (start, stop) of each run of True, as an (n, 2) array."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def flat_lines(values: np.ndarray, rate_hz: float) -> np.ndarray:
    """Mark the samples in stretches that do not change for `FLAT_S` or longer."""
    still = runs(values[1:] == values[:-1])
    flat = np.zeros(len(values), bool)
    for start, stop in still[np.diff(still)[:, 0] >= max(FLAT_S * rate_hz, 8)]:
        flat[start : stop + 1] = True
    return flat


def bridge_gaps(values: np.ndarray) -> np.ndarray:
    """Draw a straight line across missing samples, so that filters do not ring at them."""
    known = np.isfinite(values)
    if known.all():
        return values
    if not known.any():
        return np.zeros_like(values)
    bridged = values.copy()
    bridged[~known] = np.interp(np.flatnonzero(~known), np.flatnonzero(known), values[known])
    return bridged


def resample(values: np.ndarray, rate_hz: float, target_hz: float) -> tuple[np.ndarray, float]:
    """Resample finite values. Returns them with the rate reached, within 0.1% of the target."""
    faster, slower = max(rate_hz, target_hz), min(rate_hz, target_hz)
    ratio = Fraction(faster / slower).limit_denominator(1000)
    ratio = ratio if target_hz > rate_hz else 1 / ratio
    if ratio == 1:
        return values, rate_hz
    # The filter's ripple grows with the level, so it is taken out first.
    level = np.median(values)
    moved = resample_poly(values - level, ratio.numerator, ratio.denominator, padtype="edge")
    return moved + level, rate_hz * float(ratio)
