"""What each stage of relabelling produces. Kept apart so that showing them needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ddl_explore.core.maps import Embedding
from ddl_explore.waveforms.segments import Segments


@dataclass(frozen=True)
class GivenLabels:
    """The labels that came with the data.

    Attributes
    ----------
    labels : (n,)
        A place in `names`, which run from the commonest, or -1 for none.
    bags : (n,)
        Segments that one given label covers together share a number. -1 for none.
    subjects
        Each record's subject: its own name, unless the labels table joins records.
    """

    names: tuple[str, ...]
    labels: np.ndarray
    bags: np.ndarray
    subjects: dict[str, str]
    origin: str
    notes: tuple[str, ...]

    @property
    def are_coarse(self) -> bool:
        """Whether most labelled segments share their label with others."""
        bags = self.bags[self.bags >= 0]
        return len(bags) > 0 and bool(np.median(np.bincount(bags)[bags]) > 1)


@dataclass(frozen=True)
class Encoding:
    """The autoencoder's result.

    Attributes
    ----------
    codes : (n, up to 32)
        The principal components of each segment's latent representation.
    example_rows, examples : (k,), (k, 3, channels, time)
        A few segments, each clean, noisy and reconstructed, as scaled values.
    """

    codes: np.ndarray
    example_rows: np.ndarray
    examples: np.ndarray
    weights: dict[str, np.ndarray]
    history: list[dict[str, float]]
    device: str


@dataclass(frozen=True)
class Clustering:
    """Each segment's cluster, numbered from 0 by falling size, and each cluster's Gaussian."""

    clusters: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    def __len__(self) -> int:
        return len(self.means)


@dataclass(frozen=True)
class Suggestions:
    """A label per segment, as a place in `names` or -1 for none, with its confidence.

    Where the given labels are amounts of a finding, `given_as` says which of `names` each would
    be if it described every segment that it covers.
    """

    names: tuple[str, ...]
    labels: np.ndarray
    confidence: np.ndarray
    meaning: str
    notes: tuple[str, ...]
    given_as: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Atlas:
    """Tight cells of look-alike segments, for planning the review.

    Attributes
    ----------
    cells : (n,)
        Each segment's cell.
    middles : (cells,)
        The segment in the middle of each cell.
    distances : (cells, cells)
        Infinite between cells whose suggestions differ.
    """

    cells: np.ndarray
    middles: np.ndarray
    distances: np.ndarray


@dataclass(frozen=True)
class Relabelling:
    """Every stage's result, for one set of recordings."""

    segments: Segments
    given: GivenLabels
    encoding: Encoding
    embedding: Embedding
    clustering: Clustering
    suggestions: Suggestions
    atlas: Atlas

    def __repr__(self) -> str:
        return f"Relabelling({self.size})"

    @property
    def size(self) -> str:
        return f"{len(self.segments):,} {self.segments.kind}, {len(self.clustering)} clusters"

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.segments.notes, *self.given.notes, *self.suggestions.notes)

    @property
    def subjects(self) -> pd.Series:
        """Each segment's subject."""
        return self.segments.index["record"].map(self.given.subjects)


def label_texts(labels: np.ndarray, names: Sequence[str]) -> pd.Series:
    """Places in `names` as text, with '' for -1."""
    return pd.Series(pd.array([*names, ""], dtype="str").take(np.asarray(labels, np.int64)))
