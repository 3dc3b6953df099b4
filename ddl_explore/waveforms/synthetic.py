"""Synthetic ECG with known beat types. No real patient is in it."""

import numpy as np
import pandas as pd

from ddl_explore.waveforms.readers.common import content_hash
from ddl_explore.waveforms.recordings import Channel, Recording, Recordings, annotation_table

RATE_HZ = 250.0
# Each wave of a beat: its time from the R peak (s), height (mV) and width (s).
_WAVES = {
    "N": [
        (-0.17, 0.15, 0.022),
        (-0.03, -0.12, 0.008),
        (0, 1.1, 0.01),
        (0.03, -0.25, 0.01),
        (0.23, 0.3, 0.04),
    ],
    "L": [(-0.19, 0.13, 0.022), (-0.02, 0.7, 0.018), (0.025, 0.8, 0.02), (0.24, -0.3, 0.045)],
    "V": [(0, -1.3, 0.03), (0.07, 0.3, 0.03), (0.22, 0.55, 0.055)],
}


def synthetic_ecg(records: int = 8, seconds: float = 240, seed: int = 0) -> Recordings:
    """Records of normal (N) or bundle branch block (L) beats, with ventricular ones (V) between.

    The annotator 'atr' holds the true types.
    """
    rng = np.random.default_rng(seed)
    return Recordings(
        tuple(
            _record(f"synthetic_{number + 1}", "L" if number % 4 == 3 else "N", seconds, rng)
            for number in range(records)
        )
    )


def _record(name: str, usual: str, seconds: float, rng: np.random.Generator) -> Recording:
    interval = rng.uniform(0.7, 1.0)
    beat_s = np.arange(0.8, seconds - 0.8, interval)
    # Ectopic beats come in spells, so that a timeline has something to show.
    in_spell = np.sin(beat_s / 20 + rng.uniform(0, 6)) > 0.2
    ectopic = rng.random(len(beat_s)) < np.where(in_spell, rng.uniform(0.15, 0.35), 0.01)
    ectopic[1:] &= ~ectopic[:-1]
    beat_s = beat_s - 0.3 * interval * ectopic + rng.normal(0, 0.012, len(beat_s))
    beat_s = np.rint(beat_s * RATE_HZ) / RATE_HZ
    symbols = np.where(ectopic, "V", usual)

    time = np.arange(round(seconds * RATE_HZ)) / RATE_HZ
    signal = 0.06 * np.sin(2 * np.pi * 0.25 * time) + rng.normal(0, 0.015, len(time))
    own = {
        kind: np.array(waves) * rng.normal(1, 0.1, (len(waves), 3))
        for kind, waves in _WAVES.items()
    }
    for moment, symbol in zip(beat_s, symbols, strict=True):
        near = slice(max(0, round((moment - 0.4) * RATE_HZ)), round((moment + 0.5) * RATE_HZ))
        centre, height, width = own[symbol].T[:, :, None]
        shape = height * np.exp(-0.5 * ((time[near] - moment - centre) / width) ** 2)
        signal[near] += rng.normal(1, 0.04) * shape.sum(axis=0)
    lead = Channel("II", "mV", RATE_HZ, signal.astype(np.float32))
    marks = annotation_table("atr", beat_s, symbols)
    return Recording(name, content_hash(signal), RATE_HZ, (lead,), marks)


def noisy_beat_labels(recordings: Recordings, share: float = 0.2, seed: int = 0) -> pd.DataFrame:
    """A `record,sample,label` table of the 'atr' beats, with a share replaced by another type."""
    beats = pd.concat(
        pd.DataFrame(
            {
                "record": record.name,
                "sample": np.rint(record.beats("atr")["time_s"] * record.rate_hz).astype(int),
                "label": record.beats("atr")["symbol"],
            }
        )
        for record in recordings
    ).reset_index(drop=True)
    return beats.assign(label=with_noise(beats["label"], share, seed))


def with_noise(labels: pd.Series, share: float, seed: int) -> pd.Series:
    """Replace a random share of the labels, each by one of the other labels."""
    rng = np.random.default_rng(seed)
    place, names = pd.factorize(labels, sort=True)
    shift = rng.integers(1, len(names), len(place)) * (rng.random(len(place)) < share)
    return pd.Series(names[(place + shift) % len(names)], labels.index)
