"""The pieces of signal that get a label each."""

from dataclasses import dataclass
from enum import IntFlag

import numpy as np
import pandas as pd
from pydantic import BaseModel


class Flag(IntFlag):
    """What is wrong with a segment's signal."""

    GAP = 1
    FLAT = 2
    DEAD_CHANNEL = 4
    NO_SIGNAL = 8


FLAG_WORDS = {
    Flag.GAP: "a gap",
    Flag.FLAT: "a flat line",
    Flag.DEAD_CHANNEL: "a dead or absent channel",
    Flag.NO_SIGNAL: "no usable signal in any channel",
}


class SegmentChannel(BaseModel):
    """`unit` is empty where it is unknown or differs between records."""

    name: str
    unit: str
    is_ecg: bool
    is_level: bool


@dataclass(frozen=True)
class Segments:
    """Equal-length pieces of recordings.

    Attributes
    ----------
    index
        One row per segment: `record`; `record_key`, `start` and `end`, which are its identity
        (the record's hash, and samples at the record's own rate); `sample`, the beat or else the
        first sample; `rate_hz`; `time_s`, the beat or else the centre; `timed`; `symbol`, the
        beat's annotation if it has one; and `flags`.
    values : (n, channels, time)
        Scaled, at `rate_hz`. In the channel's own unit a value is `value * scale + offset`.
    scale, offset : (n, channels)
    features : (n, features)
        Rhythm features, NaN where unknown.
    kind
        "beats", "windows" or "rows".
    """

    index: pd.DataFrame
    values: np.ndarray
    scale: np.ndarray
    offset: np.ndarray
    features: np.ndarray
    kind: str
    rate_hz: float
    channels: tuple[SegmentChannel, ...]
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.index)

    def __repr__(self) -> str:
        return f"Segments({len(self):,} {self.kind} from {self.index['record'].nunique()} records)"

    @property
    def identities(self) -> np.ndarray:
        """(n, 3) integers that name each segment in any run on the same signals."""
        return self.index[["record_key", "start", "end"]].to_numpy(np.int64)

    @property
    def usable(self) -> np.ndarray:
        return self.index["flags"].to_numpy() & Flag.NO_SIGNAL == 0

    def ids(self) -> pd.Series:
        """The identities as text."""
        keys = self.index["record_key"]
        hashes = keys.map({key: f"{key % 2**64:016x}" for key in keys.unique().tolist()})
        return hashes + ":" + self.index["start"].astype(str) + "-" + self.index["end"].astype(str)

    def physical(self, rows: np.ndarray) -> np.ndarray:
        """Some segments in their channels' own units."""
        return self.values[rows] * self.scale[rows, :, None] + self.offset[rows, :, None]
