"""Recordings, whatever file they came from."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ddl_explore.core.tables import name_key

# The WFDB annotation symbols that mark a heartbeat.
BEAT_SYMBOLS = tuple("NLRBAaJSVrFejnE/fQ?")
_ECG_NAME = re.compile(r".*(ecg|ekg).*|(lead|ml|mcl)?(i{1,3}|av[rlf]|m?v\d?|\d)|mcl|cm5|cc5")
_LEVEL_NAME = re.compile(
    r"(abp|art|ibp|nbp|bp|cvp|pap|icp|map)(sys|dias|mean)?\d?|.*(spo2|sao2|etco2|pressure|temp).*"
    r"|hr|heartrate|pulse"
)
_LEVEL_UNITS = ("mmhg", "cmh2o", "kpa", "%", "bpm", "degc", "°c", "degf")


class Samples(Protocol):
    """A channel's values in its own unit, NaN where missing. Only the slice asked for is read."""

    def __len__(self) -> int: ...

    def __getitem__(self, span: slice, /) -> np.ndarray: ...


@dataclass(frozen=True)
class LazySamples:
    """Samples that `read(start, stop)` fetches from a file."""

    length: int
    read: Callable[[int, int], np.ndarray]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, span: slice, /) -> np.ndarray:
        start, stop, _ = span.indices(self.length)
        return self.read(start, stop) if start < stop else np.empty(0, np.float32)


def channel_key(name: str) -> str:
    """One key for the spellings of a channel's name. Modified lead II counts as lead II."""
    return re.sub(r"^(ecg)?(lead)?(ml)?ii$", "ii", name_key(name))


@dataclass(frozen=True)
class Channel:
    name: str
    unit: str
    rate_hz: float
    samples: Samples = field(repr=False)

    @property
    def is_ecg(self) -> bool:
        return bool(_ECG_NAME.fullmatch(name_key(self.name))) and not self.name.isdigit()

    @property
    def is_level(self) -> bool:
        """Whether the level itself is the signal, as with pressure or oxygen saturation."""
        return self.unit.lower() in _LEVEL_UNITS or bool(_LEVEL_NAME.fullmatch(name_key(self.name)))


def annotation_table(
    annotator: str = "",
    time_s: Any = (),
    symbol: Any = "",
    note: Any = "",
    duration_s: Any = 0.0,
) -> pd.DataFrame:
    """The one schema for annotations. A rhythm mark has the symbol '+' and its name as note."""
    table = pd.DataFrame({"time_s": np.asarray(time_s, dtype=float)}).assign(
        annotator=annotator, symbol=symbol, note=note, duration_s=duration_s
    )
    return table.astype({"annotator": str, "symbol": str, "note": str, "duration_s": float})


@dataclass(frozen=True)
class Recording:
    """One record.

    Attributes
    ----------
    content_hash
        16 hex digits that follow the signal, not the file's name.
    rate_hz
        The record's own rate, at which sample numbers count. Channels may have other rates.
    row_samples
        For a file with one segment per row: the rows' length. The rows are laid end to end.
    timed
        False if the rate is unknown, which only such a file may be. `rate_hz` is then 1.
    """

    name: str
    content_hash: str
    rate_hz: float
    channels: tuple[Channel, ...]
    annotations: pd.DataFrame = field(default_factory=annotation_table, repr=False)
    comments: tuple[str, ...] = ()
    row_samples: int | None = None
    timed: bool = True

    @property
    def seconds(self) -> float:
        return max(len(channel.samples) / channel.rate_hz for channel in self.channels)

    @property
    def length(self) -> int:
        return round(self.seconds * self.rate_hz)

    def channel(self, name: str) -> Channel | None:
        """The channel of this name, or else one that spells it another way."""
        alike = [each for each in self.channels if channel_key(each.name) == channel_key(name)]
        return min(alike, key=lambda each: each.name != name, default=None)

    def main_lead(self) -> Channel:
        """Lead II or MLII, else the first channel."""
        return self.channel("II") or self.channels[0]

    def beats(self, annotator: str) -> pd.DataFrame:
        """One annotator's heartbeats, in order of time."""
        marks = self.annotations
        chosen = (marks["annotator"] == annotator) & marks["symbol"].isin(BEAT_SYMBOLS)
        return marks[chosen].sort_values("time_s", kind="stable")

    def beat_annotators(self) -> list[str]:
        """The annotators that mark heartbeats, the reference one ('atr') first."""
        marks = self.annotations
        found = marks.loc[marks["symbol"].isin(BEAT_SYMBOLS), "annotator"].unique()
        return sorted(found, key=lambda name: (name != "atr", name))


@dataclass(frozen=True)
class Recordings:
    """Records with distinct names, and what their reader skipped or assumed."""

    records: tuple[Recording, ...]
    notes: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[Recording]:
        return iter(self.records)

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, name: str) -> Recording:
        return {record.name: record for record in self.records}[name]

    def __repr__(self) -> str:
        return f"Recordings({len(self)} records, channels {', '.join(self.channel_names())})"

    def channel_names(self) -> list[str]:
        return list(dict.fromkeys(channel.name for record in self for channel in record.channels))

    def beat_annotators(self) -> Sequence[str]:
        """The annotators that mark heartbeats in every record."""
        each = [record.beat_annotators() for record in self]
        return [name for name in each[0] if all(name in names for names in each)]

    def summary(self) -> dict[str, Any]:
        timed = all(record.timed for record in self)
        return {
            "records": len(self),
            "channels": len(self.channel_names()),
            "seconds": round(sum(record.seconds for record in self), 3) if timed else None,
            "channel_names": self.channel_names(),
            "rates_hz": sorted({record.rate_hz for record in self if record.timed}),
            "beat_annotators": self.beat_annotators(),
            "notes": list(self.notes),
        }
