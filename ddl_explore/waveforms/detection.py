"""Finding heartbeats in an ECG lead."""

import numpy as np
from scipy import ndimage, signal

from ddl_explore.core.errors import InputError
from ddl_explore.waveforms import signals
from ddl_explore.waveforms.recordings import Channel

MATCH_S = 0.15
LOWEST_RATE_HZ = 50
_SHORTEST_STRETCH_S = 2.5
_REFRACTORY_S = 0.22
_T_WAVE_S = 0.36


def detect_beats(lead: Channel) -> np.ndarray:
    """The time of each beat, in seconds. Gaps and flat lines hold none."""
    if lead.rate_hz < LOWEST_RATE_HZ:
        raise InputError(
            f"'{lead.name}' is sampled at {lead.rate_hz:g} Hz, too slowly to find beats in "
            f"(at least {LOWEST_RATE_HZ} Hz). Cut windows instead."
        )
    values = np.asarray(lead.samples[:], np.float64)
    missing = ~np.isfinite(values)
    # A monitor drops single samples at the top of a clipped beat. Those are no gap.
    for start, stop in signals.runs(missing):
        missing[start:stop] = stop - start > 0.04 * lead.rate_hz
    live = ~missing & ~signals.flat_lines(values, lead.rate_hz)
    values = signals.bridge_gaps(values)
    found = [
        start + _detect_in_stretch(values[start:stop], lead.rate_hz)
        for start, stop in signals.runs(live)
        if stop - start >= _SHORTEST_STRETCH_S * lead.rate_hz
    ]
    return np.concatenate([[], *found]) / lead.rate_hz


def _detect_in_stretch(values: np.ndarray, rate_hz: float) -> np.ndarray:
    """Pan and Tompkins's detector, then a second look at every peak of QRS energy.

    The first pass shows how strong the beats are at each time. Against that level the second drops
    the P and T waves that it took for beats, and adds the wide beats that it missed.
    """
    from sleepecg import detect_heartbeats

    def samples(seconds: float) -> int:
        return max(1, round(seconds * rate_hz))

    values = (values - np.median(values)) / values.std()
    # sleepecg's filter reaches 30 Hz, so a slow lead is brought up to a rate that allows it.
    faster, fast_hz = signals.resample(values, rate_hz, max(rate_hz, 100))
    first = (detect_heartbeats(faster, fast_hz) * (rate_hz / fast_hz)).astype(np.int64)
    if len(first) < 2:
        return first
    qrs = signal.sosfiltfilt(signal.butter(2, (5, 22), "band", fs=rate_hz, output="sos"), values)
    energy = np.sqrt(ndimage.gaussian_filter1d(qrs**2, rate_hz / 30))
    peaks = signal.find_peaks(energy, distance=samples(_REFRACTORY_S))[0]
    strength = ndimage.maximum_filter1d(energy, samples(0.5))[first]
    level = np.interp(peaks, first, ndimage.median_filter(strength, 15, mode="mirror"))
    agreed = np.abs(first[_nearest(first, peaks)] - peaks) < samples(0.1)
    # Measured from the quietest moment nearby, since noise and flutter never fall quiet.
    rise = energy[peaks] - ndimage.minimum_filter1d(energy, samples(0.3))[peaks]
    peaks = peaks[rise > np.where(agreed, 0.2, 0.35) * level]

    height, close = energy[peaks], np.diff(peaks) < samples(_T_WAVE_S)
    overshadowed = np.zeros(len(peaks), bool)
    overshadowed[1:] |= close & (height[1:] < 0.6 * height[:-1])
    overshadowed[:-1] |= close & (height[:-1] < 0.6 * height[1:])
    return _at_main_deflection(qrs, peaks[~overshadowed], samples(0.04))


def _at_main_deflection(qrs: np.ndarray, peaks: np.ndarray, reach: int) -> np.ndarray:
    """Move each peak to the R wave, or to the S wave in a lead where that is usually larger."""
    around = np.clip(peaks[:, None] + np.arange(-reach, reach + 1), 0, len(qrs) - 1)
    upright = np.sign(qrs[around].max(axis=1) + qrs[around].min(axis=1)).sum() >= 0
    return around[np.arange(len(peaks)), (qrs[around] * (1 if upright else -1)).argmax(axis=1)]


def _nearest(ordered: np.ndarray, queries: np.ndarray) -> np.ndarray:
    return np.searchsorted((ordered[1:] + ordered[:-1]) / 2, queries)


def match_beats(found_s: np.ndarray, marked_s: np.ndarray) -> np.ndarray:
    """For each found beat, the marked beat that it is (or -1). Both are in order of time.

    Two beats match when each is the other's nearest, within `MATCH_S`.
    """
    if not len(found_s) or not len(marked_s):
        return np.full(len(found_s), -1)
    partner = _nearest(marked_s, found_s)
    mutual = _nearest(found_s, marked_s)[partner] == np.arange(len(found_s))
    return np.where(mutual & (np.abs(marked_s[partner] - found_s) <= MATCH_S), partner, -1)
