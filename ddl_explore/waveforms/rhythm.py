"""Features of the heart's rhythm, from the times of its beats."""

import numpy as np
import pandas as pd
from scipy import signal

from ddl_explore.waveforms import signals
from ddl_explore.waveforms.detection import detect_beats
from ddl_explore.waveforms.recordings import Channel

WINDOW_FEATURES = (
    "usual interval",
    "spread",
    "median change",
    "small change",
    "unrepeated change",
    "closest P waves' difference",
    "P waves' difference",
)
_P_WAVE_S = np.arange(-0.28, -0.06, 0.01)
# A longer interval is a gap in the signal or in the annotations, not a pause.
_LONGEST_INTERVAL_S = 4.0


def _log_intervals(beat_s: np.ndarray) -> np.ndarray:
    intervals = np.diff(beat_s)
    return np.log(np.where((intervals > 0) & (intervals < _LONGEST_INTERVAL_S), intervals, np.nan))


def beat_features(beat_s: np.ndarray) -> np.ndarray:
    """Each beat's RR intervals, as log ratios to the usual interval around it.

    Returns (beats, 3) values, for the interval before, after and usually. NaN is unknown.
    """
    intervals = _log_intervals(beat_s)
    before, after = np.r_[np.nan, intervals][: len(beat_s)], np.r_[intervals, np.nan][: len(beat_s)]
    usual = pd.Series(before).rolling(21, center=True, min_periods=1).mean().to_numpy()
    return np.column_stack([before - usual, after - usual, usual])


def before_beats(lead: Channel, beat_s: np.ndarray) -> np.ndarray:
    """The stretch before each beat where a P wave would be, with its trend removed."""
    values = signals.bridge_gaps(np.asarray(lead.samples[:], np.float64))
    low_pass = signal.butter(2, 15, fs=lead.rate_hz, output="sos")
    places = np.rint((beat_s[:, None] + _P_WAVE_S) * lead.rate_hz).astype(np.int64)
    return signal.detrend(signal.sosfiltfilt(low_pass, values)[places.clip(0)], axis=1)


def window_features(lead: Channel, start_s: np.ndarray, end_s: np.ndarray) -> np.ndarray:
    """How irregular the rhythm is in each window.

    An ectopic beat disturbs a few intervals and bigeminy repeats itself, and both leave the other
    beats their P waves. Atrial fibrillation disturbs most intervals, repeats nothing, and has no
    P waves. The features tell these apart.

    Returns (windows, features) values in the order of `WINDOW_FEATURES`, NaN under five beats.
    """
    features = np.full((len(start_s), len(WINDOW_FEATURES)), np.nan)
    beat_s = detect_beats(lead)
    if len(beat_s) < 5:
        return features
    intervals, atrial = _log_intervals(beat_s), before_beats(lead, beat_s)
    atrial /= np.linalg.norm(atrial, axis=1, keepdims=True) + 1e-12
    firsts, lasts = np.searchsorted(beat_s, start_s), np.searchsorted(beat_s, end_s)
    for row, (first, last) in enumerate(zip(firsts, lasts, strict=True)):
        inside = intervals[first : max(first, last - 1)]
        known = ~np.isnan(inside)
        inside = inside[known]
        if len(inside) < 4:
            continue
        changes = [np.abs(inside[lag:] - inside[:-lag]) for lag in (1, 2, 3)]
        medians = [np.median(change) for change in changes]
        usual = np.median(inside)
        # After a short interval the stretch holds the last beat's T wave instead.
        waves = atrial[first + 1 : last][known][inside >= np.quantile(inside, 0.3)][:100]
        unlike = 1 - (waves @ waves.T)[np.triu_indices(len(waves), 1)]
        sizes = [
            np.median(np.abs(inside - usual)),
            medians[0],
            np.quantile(changes[0], 0.25),
            min(medians),
            *np.quantile(unlike, [0.25, 0.5]),
        ]
        features[row] = [usual, *np.log(np.add(sizes, 0.01))]
    return features
