"""Features of the heart's rhythm, from the times of its beats."""

import numpy as np
import pandas as pd

BEAT_FEATURES = ("interval before", "interval after", "usual interval")
WINDOW_FEATURES = ("usual interval", "spread", "median change", "mean change", "unrepeated change")
# A longer interval is a gap in the signal or in the annotations, not a pause.
_LONGEST_INTERVAL_S = 4.0


def _log_intervals(beat_s: np.ndarray) -> np.ndarray:
    intervals = np.diff(beat_s)
    return np.log(np.where((intervals > 0) & (intervals < _LONGEST_INTERVAL_S), intervals, np.nan))


def beat_features(beat_s: np.ndarray) -> np.ndarray:
    """Each beat's RR intervals, as log ratios to the usual interval around it.

    Returns (beats, 3) values in the order of `BEAT_FEATURES`, NaN where unknown.
    """
    intervals = _log_intervals(beat_s)
    before, after = np.r_[np.nan, intervals][: len(beat_s)], np.r_[intervals, np.nan][: len(beat_s)]
    usual = pd.Series(before).rolling(21, center=True, min_periods=1).mean().to_numpy()
    return np.column_stack([before - usual, after - usual, usual])


def window_features(beat_s: np.ndarray, start_s: np.ndarray, end_s: np.ndarray) -> np.ndarray:
    """How irregular the RR intervals are in each window.

    An ectopic beat disturbs a few intervals and bigeminy repeats itself, while atrial
    fibrillation disturbs most intervals and repeats nothing. The features tell these apart.

    Returns (windows, 5) values in the order of `WINDOW_FEATURES`, NaN under five beats.
    """
    intervals = _log_intervals(beat_s)
    features = np.full((len(start_s), len(WINDOW_FEATURES)), np.nan)
    firsts, lasts = np.searchsorted(beat_s, start_s), np.searchsorted(beat_s, end_s)
    for row, (first, last) in enumerate(zip(firsts, lasts, strict=True)):
        inside = intervals[first : max(first, last - 1)]
        inside = inside[~np.isnan(inside)]
        if len(inside) < 4:
            continue
        changes = [np.abs(inside[lag:] - inside[:-lag]) for lag in (1, 2, 3)]
        medians = [np.median(change) for change in changes]
        usual = np.median(inside)
        sizes = [np.median(np.abs(inside - usual)), medians[0], changes[0].mean(), min(medians)]
        features[row] = [usual, *np.log(np.add(sizes, 0.01))]
    return features
