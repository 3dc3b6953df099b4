"""A suggested label and a confidence for every segment."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ddl_explore.core.errors import InputError, counted, listed
from ddl_explore.core.progress import SILENT, Progress
from ddl_explore.core.training import seeded
from ddl_explore.waveforms import coarse_labels, noisy_labels
from ddl_explore.waveforms.description import for_learning
from ddl_explore.waveforms.learner import Learner
from ddl_explore.waveforms.segments import Segments
from ddl_explore.waveforms.settings import SuggestionSettings
from ddl_explore.waveforms.values import Clustering, Embedding, Encoding, GivenLabels, Suggestions

_LONG_BAG = 50


def meaning_of(given: GivenLabels, settings: SuggestionSettings) -> str:
    """Resolve "auto", and check the severity order or the amounts against the labels."""
    if not given.names:
        return "each"
    for what, named in (
        ("severity order", settings.severity),
        ("list of amounts", settings.amounts),
    ):
        if named and (lacking := [name for name in given.names if name not in named]):
            raise InputError(
                f"The {what} lacks the label {listed(lacking)}. It must name every given "
                f"label: {listed(given.names, 20)}."
            )
    if settings.amounts and not any(settings.amounts[name] == "none" for name in given.names):
        raise InputError("To learn what the finding looks like, some label must mean 'none'.")
    if settings.severity or settings.amounts:
        return "worst" if settings.severity else "amount"
    if settings.meaning != "auto":
        return settings.meaning
    return "most" if given.are_coarse else "each"


def suggest_labels(
    segments: Segments,
    given: GivenLabels,
    encoding: Encoding,
    embedding: Embedding,
    clustering: Clustering,
    settings: SuggestionSettings | None = None,
    *,
    progress: Progress = SILENT,
) -> Suggestions:
    """Suggest labels by the rule that suits what the given ones mean."""
    settings = settings or SuggestionSettings()
    meaning = meaning_of(given, settings)
    names, labels = given.names, given.labels.astype(np.int64)
    if not names:
        return Suggestions((), given.labels, np.zeros(len(labels), np.float32), meaning, ())
    if settings.rule == "mode":
        belief = cluster_mode(labels, clustering.clusters, len(names))
        return _suggestions(names, belief, given, meaning, [])

    notes, given_as = [], {}
    least = np.zeros_like(labels)
    if meaning == "worst":
        names = tuple(name for name in settings.severity if name in given.names)
        if unseen := [name for name in settings.severity if name not in names]:
            notes.append(f"No given label is {listed(unseen)}, so that cannot be suggested.")
        labels = np.array([*map(names.index, given.names), -1])[labels]
    elif meaning == "amount":
        names = (f"no {settings.finding}", settings.finding)
        given_as = {name: names[settings.amounts[name] != "none"] for name in given.names}
        amount = np.array([*(settings.amounts[name] for name in given.names), ""])[labels]
        least, labels = (amount == "all").astype(int), np.where(amount == "", -1, amount != "none")
    belief = noisy_labels.one_hot(labels, len(names))
    teaches = segments.usable & (labels >= 0)
    if len(np.unique(labels[teaches])) < 2:
        notes.append(
            "With one kind of label there is nothing to compare. The labels stay as given."
        )
        return replace(_suggestions(names, belief, given, meaning, notes), given_as=given_as)

    features = for_learning(encoding.codes, segments)
    taught, bags = np.where(teaches, labels, -1), np.where(teaches, given.bags, -1)
    with seeded(settings.seed) as rng:
        if meaning == "each":
            order = np.argsort(clustering.clusters, kind="stable")
            learner = Learner(features, len(names), rng)
            learned = noisy_labels.repair(
                learner, taught, len(names), embedding.neighbours, order, progress
            )
        else:
            records = pd.factorize(segments.index["record"])[0]
            learned = _refine(
                features, taught, least, bags, records, len(names), meaning, rng, progress
            )
    belief[segments.usable] = learned[segments.usable]
    if (
        meaning != "each"
        and (span := int(np.median(np.unique_counts(bags[teaches]).counts))) > _LONG_BAG
    ):
        notes.append(
            f"A label here covers about {span:,} segments. That says little about each, so expect "
            "many wrong suggestions, also at high confidence. Review and audit them."
        )
    if meaning != "each":
        notes.append(
            "Until it is reviewed, a suggestion means that the segment resembles those under that "
            "label. If the label is a patient's outcome, it means: resembles segments of patients "
            "who had that outcome. A class that no label names cannot be suggested."
        )
    if not segments.usable.all():
        notes.append(
            counted(
                np.count_nonzero(~segments.usable),
                "segment[s] without a signal [keeps its|keep their] label, at confidence 0.",
            )
        )
    has_witnesses = meaning in ("worst", "amount")
    chosen = coarse_labels.with_witnesses(belief, labels, bags) if has_witnesses else None
    found = _suggestions(names, belief, given, meaning, notes, chosen)
    return replace(found, confidence=found.confidence * segments.usable, given_as=given_as)


def cluster_mode(labels: np.ndarray, clusters: np.ndarray, classes: int) -> np.ndarray:
    """The paper's rule (section 3.4): each segment gets its cluster's mix of labels."""
    votes = pd.DataFrame(noisy_labels.one_hot(labels, classes)).groupby(clusters).transform("sum")
    return noisy_labels.normalised(votes.to_numpy())


def _refine(
    features: np.ndarray,
    labels: np.ndarray,
    least: np.ndarray,
    bags: np.ndarray,
    records: np.ndarray,
    classes: int,
    meaning: str,
    rng: np.random.Generator,
    progress: Progress,
) -> np.ndarray:
    labelled = labels >= 0
    if meaning == "most":
        anchors = coarse_labels.most_anchors(features, labels, bags)

        def constrain(looks: np.ndarray) -> np.ndarray:
            return coarse_labels.given_most(looks, labels, bags)
    else:
        least = np.where(labelled, np.maximum(least, labels[labelled].min()), 0)
        most = np.where(labelled, labels, classes - 1)
        anchors = coarse_labels.worst_anchors(features, least, most, bags, records, rng)

        def constrain(looks: np.ndarray) -> np.ndarray:
            return coarse_labels.given_worst(looks, least, most, bags)

    learner = Learner(features, classes, rng)
    return coarse_labels.self_train(learner, anchors, classes, constrain, labelled, progress)


def _suggestions(
    names: tuple[str, ...],
    belief: np.ndarray,
    given: GivenLabels,
    meaning: str,
    notes: list[str],
    chosen: np.ndarray | None = None,
) -> Suggestions:
    notes_absorbed = chosen is None
    chosen = belief.argmax(axis=1) if chosen is None else chosen
    confidence = belief[np.arange(len(belief)), chosen].astype(np.float32)
    labels = np.where(belief.any(axis=1), chosen, -1).astype(np.int16)
    # A label for the worst in a bag is meant to shrink, and its witnesses keep it from vanishing.
    for place, name in enumerate(given.names if notes_absorbed else ()):
        had = given.labels == place
        kept = int((labels[had] == names.index(name)).sum()) if name in names else int(had.sum())
        if kept < had.sum() / 2:
            notes.append(
                f"Only {kept:,} of the {had.sum():,} segments labelled '{name}' keep that label. "
                "If it is a real class, review them before you export."
            )
    return Suggestions(names, labels, confidence, meaning, tuple(notes))
