"""The stages of relabelling, in order."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from ddl_explore.core.device import pick_device
from ddl_explore.core.embedding import embed
from ddl_explore.core.progress import SILENT, Progress
from ddl_explore.core.settings import Seeded, Settings
from ddl_explore.core.tables import Source, Table
from ddl_explore.waveforms.atlas import build_atlas
from ddl_explore.waveforms.autoencoder import encode_segments
from ddl_explore.waveforms.description import for_learning, for_map
from ddl_explore.waveforms.labels import assign_labels
from ddl_explore.waveforms.mixture import cluster
from ddl_explore.waveforms.recordings import Recordings
from ddl_explore.waveforms.segmenting import cut_segments
from ddl_explore.waveforms.segments import Segments
from ddl_explore.waveforms.settings import (
    AutoencoderSettings,
    LabelSettings,
    MapSettings,
    MixtureSettings,
    RelabelSettings,
    SegmentSettings,
    SuggestionSettings,
)
from ddl_explore.waveforms.suggestions import meaning_of, suggest_labels
from ddl_explore.waveforms.values import (
    Atlas,
    Clustering,
    Embedding,
    Encoding,
    GivenLabels,
    Relabelling,
    Suggestions,
)

T = TypeVar("T")


class Keeper(Protocol):
    """Keeps stages' results, which depend only on `settings` and on the stages in `after`."""

    def __call__(
        self, kind: type[T], settings: Settings, after: tuple[type, ...], compute: Callable[[], T]
    ) -> T: ...


def _keep_nothing(kind: type[T], settings: Settings, after: Any, compute: Callable[[], T]) -> T:
    return compute()


def relabel(
    recordings: Recordings,
    labels: Source | Table | None = None,
    settings: RelabelSettings | None = None,
    *,
    progress: Progress = SILENT,
    keep: Keeper = _keep_nothing,
) -> Relabelling:
    """Cut, encode, map and cluster the recordings, and suggest a label for every segment.

    Parameters
    ----------
    labels
        A labels table. Without one, the labels are the recordings' own annotations.
    """
    chosen = settings or RelabelSettings()
    pick_device(chosen.device)

    def stage(
        kind: type[T],
        reads: type[Settings],
        after: tuple[type, ...],
        function: Callable[..., T],
        *inputs: Any,
        **options: Any,
    ) -> T:
        own = chosen.only(reads)
        return keep(kind, own, after, lambda: function(*inputs, own, **options))

    part = progress.part(0, 0.08, "Cutting segments")
    segments = stage(Segments, SegmentSettings, (), cut_segments, recordings, progress=part)
    given = stage(
        GivenLabels, LabelSettings, (Segments,), assign_labels, recordings, segments, labels
    )
    # A mistake in the labels should show now, not after the slow stages.
    meaning_of(given, chosen.only(SuggestionSettings))

    part = progress.part(0.08, 0.35, "Training the autoencoder")
    encoding = stage(
        Encoding, AutoencoderSettings, (Segments,), encode_segments, segments, progress=part
    )
    part = progress.part(0.35, 0.85, "Drawing the map")
    described = for_map(encoding.codes, segments)
    embedding = stage(Embedding, MapSettings, (Encoding,), embed, described, progress=part)
    part = progress.part(0.85, 0.9, "Finding clusters")
    clustering = stage(
        Clustering, MixtureSettings, (Embedding,), cluster, embedding.points, progress=part
    )
    part = progress.part(0.9, 0.97, "Suggesting labels")
    so_far = (segments, given, encoding, embedding, clustering)
    suggestions = stage(
        Suggestions,
        SuggestionSettings,
        (GivenLabels, Clustering),
        suggest_labels,
        *so_far,
        progress=part,
    )
    progress.part(0.97, 1, "Planning the review")
    described = for_learning(encoding.codes, segments)
    atlas = stage(Atlas, Seeded, (Suggestions,), build_atlas, described, clustering, suggestions)
    return Relabelling(*so_far, suggestions, atlas)
