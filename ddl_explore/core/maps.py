"""A map, and its settings. Kept apart from making one, which needs torch."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from ddl_explore.core.settings import Seeded


class MapSettings(Seeded):
    map_method: Literal["tsne", "umap"] = Field(
        default="tsne", title="Map", description="t-SNE, as in the paper, or UMAP, which is slower."
    )
    perplexity: int = Field(
        default=10,
        ge=2,
        le=100,
        title="Neighbourhood size (perplexity)",
        description="About how many close neighbours each point keeps on the map.",
    )
    iterations: int = Field(
        default=250,
        ge=50,
        le=10_000,
        title="Map iterations",
        description="More iterations separate the groups further, and take longer.",
    )


@dataclass(frozen=True)
class Embedding:
    """The map: (n, 2) points, and the (n, k) nearest neighbours that it was drawn from."""

    points: np.ndarray
    neighbours: np.ndarray
    threads: int
