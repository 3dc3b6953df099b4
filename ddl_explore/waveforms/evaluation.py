"""Did relabelling help? The paper's LSTM classifier on each set of labels (section 3.4)."""

import math

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from ddl_explore.core.device import pick_device
from ddl_explore.core.errors import InputError, listed
from ddl_explore.core.progress import SILENT, Progress
from ddl_explore.core.splits import TEST, TRAIN, VALIDATION, split_groups
from ddl_explore.core.tables import Source, Table
from ddl_explore.core.training import batch_size_for, batches, seeded, train
from ddl_explore.waveforms.autoencoder import default_samples_per_step, feeder, in_steps
from ddl_explore.waveforms.comparison import Comparison, score_classifiers
from ddl_explore.waveforms.decisions import ARTEFACT, UNSURE
from ddl_explore.waveforms.labels import assign_labels
from ddl_explore.waveforms.recordings import Recordings
from ddl_explore.waveforms.review import Review
from ddl_explore.waveforms.segments import Segments
from ddl_explore.waveforms.settings import ComparisonSettings
from ddl_explore.waveforms.values import GivenLabels, Relabelling, label_texts

_BATCH_SIZE = 512
_LEAST_STEPS = 20


class Classifier(nn.Module):
    def __init__(self, channels: int, samples_per_step: int, classes: int) -> None:
        super().__init__()
        self.samples_per_step = samples_per_step
        self.lstm = nn.LSTM(channels * samples_per_step, 128, batch_first=True)
        self.output = nn.Sequential(nn.Dropout(0.5), nn.Linear(128, classes))

    def forward(self, values: Tensor) -> Tensor:
        # The mean state learns in a few epochs what the last state alone takes hundreds for.
        return self.output(self.lstm(in_steps(values, self.samples_per_step))[0].mean(dim=1))


def reference_labels(
    recordings: Recordings, result: Relabelling, labels: Source | Table | None = None
) -> GivenLabels:
    """Trusted labels for a run's segments: from a table, or else the recordings' annotations."""
    reference = assign_labels(recordings, result.segments, labels)
    if not reference.names:
        raise InputError("The recordings have no annotations to serve as reference labels.")
    return reference


def compare_labels(
    review: Review,
    reference: GivenLabels | None = None,
    settings: ComparisonSettings | None = None,
    *,
    progress: Progress = SILENT,
) -> Comparison:
    """Train on the original and on the final labels, split 50:10:40, and score both.

    `reference` holds labels that are trusted and that no training sees. Without them only
    self-agreement can be measured, which does not show that anything improved.
    """
    settings = settings or ComparisonSettings()
    segments, labels = review.result.segments, review.labels()
    table = pd.DataFrame(
        {
            "subject": review.result.subjects,
            "original": label_texts(labels.original, labels.names),
            "final": label_texts(labels.final, labels.names).replace([ARTEFACT, UNSURE], ""),
            "reference": label_texts(reference.labels, reference.names) if reference else "",
        }
    )
    suggestions = review.result.suggestions
    for column in ("final", "original") if reference else ():
        names = {suggestions.given_as.get(name, name) for name in table[column].unique()} - {""}
        if not names & set(table["reference"]):
            raise InputError(
                f"The reference labels ({listed(table['reference'].unique())}) share no name with "
                f"the {column} ones ({listed(sorted(names))}). Spell them alike."
            )
    if suggestions.given_as:
        # Both classifiers and the reference must speak of the finding, present or absent.
        absent, present = suggestions.names
        table["original"] = table["original"].replace(suggestions.given_as)
        table.loc[~table["reference"].isin(["", present]), "reference"] = absent
    parts = _split(table, settings)
    device, test = pick_device(settings.device), np.flatnonzero(parts == TEST)
    tested = table.iloc[test].copy()
    for start, column in ((0.0, "original"), (0.5, "final")):
        part = progress.part(start, start + 0.5, f"Training on the {column} labels")
        tested[f"from_{column}"] = _train_and_predict(
            segments, table[column], parts, settings, device, part
        )
    return score_classifiers(tested, settings, device.type)


def _split(table: pd.DataFrame, settings: ComparisonSettings) -> np.ndarray:
    if settings.split == "segment":
        return split_groups(np.zeros(len(table)), (0.5, 0.1, 0.4), settings.seed)
    subject, subjects = pd.factorize(table["subject"], sort=True)
    if len(subjects) < 3:
        raise InputError(f"Splitting by subject needs 3 subjects, and there are {len(subjects)}.")
    # Stratified by each subject's usual label, so that a class of few people reaches the test.
    usual = pd.crosstab(subject, table["final"]).to_numpy().argmax(axis=1)
    strata = np.where(np.bincount(usual)[usual] >= 3, usual, np.bincount(usual).argmax())
    return split_groups(strata, (0.5, 0.1, 0.4), settings.seed)[subject]


def _train_and_predict(
    segments: Segments,
    texts: pd.Series,
    parts: np.ndarray,
    settings: ComparisonSettings,
    device: torch.device,
    progress: Progress,
) -> np.ndarray:
    labels, names = pd.factorize(texts.mask(texts == ""), sort=True)
    training, validation = (
        np.flatnonzero((parts == part) & (labels >= 0)) for part in (TRAIN, VALIDATION)
    )
    if not len(training) or not len(validation):
        raise InputError(
            f"There are too few {texts.name} labels to train and validate a classifier."
        )
    _, channels, length = segments.values.shape
    per_step = settings.classifier_step or default_samples_per_step(length)

    # On the faint values of the paper's scaling, the LSTM long answers only the commonest label.
    spread = float(segments.values[training[:: len(training) // 2000 + 1]].std()) or 1.0

    load, truth = feeder(segments.values, device), torch.tensor(labels, device=device)
    size = batch_size_for(device, _BATCH_SIZE, len(training))

    def answers(rows: np.ndarray) -> np.ndarray:
        chunks = torch.from_numpy(rows).split(size)
        return (
            torch.cat([model(load(chunk) / spread).argmax(dim=1) for chunk in chunks]).cpu().numpy()
        )

    def loss(rows: Tensor) -> Tensor:
        return nn.functional.cross_entropy(model(load(rows) / spread), truth[rows])

    def validation_error() -> float:
        return float(np.mean(answers(validation) != labels[validation]))

    with seeded(settings.seed) as rng:
        model = Classifier(channels, per_step, len(names)).to(device)
        stream = batches(training, size, rng, device)
        train(
            model,
            lambda: {"training": loss(next(stream))},
            epochs=settings.epochs,
            steps=max(_LEAST_STEPS, math.ceil(len(training) / size)),
            learning_rate=0.005,
            anneal=True,
            validate=validation_error,
            # Of equally good epochs the last: it has learned the classes that validation lacks.
            min_gain=-1e-9,
            progress=progress,
        )
    with torch.no_grad():
        return names.to_numpy()[answers(np.flatnonzero(parts == TEST))]
