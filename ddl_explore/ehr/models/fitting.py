"""Training DDL (the paper's Algorithm 1), and running it over many examples."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor
from torch.nn import functional

from ddl_explore.core.progress import Progress
from ddl_explore.core.training import History, batches, seeded, train
from ddl_explore.ehr.examples import Histories
from ddl_explore.ehr.models.ddl import DDL, reconstruction_loss
from ddl_explore.ehr.models.encoder import Visits
from ddl_explore.ehr.settings import TrainSettings

# A small cohort would otherwise get too few steps for anything to be learned.
_LEAST_STEPS = 20
_PRETRAINING_STEPS = 100
_SAMPLE = 5000
# Adam moves a rare code's vector as far as a common one's, so it learns its patients by heart.
_CODE_DECAY = 2.0
_AVERAGING = 0.97


def _visits(model: DDL, histories: Histories, rows: np.ndarray) -> Visits:
    return Visits.from_batch(histories.batch(rows), model.directions.device)


@torch.no_grad()
def _embed(model: DDL, histories: Histories, rows: np.ndarray) -> Tensor:
    model.eval()
    chunks = histories.in_chunks(rows)
    return torch.cat([model.embed(_visits(model, histories, chunk)) for chunk in chunks])


@torch.no_grad()
def encode(model: DDL, histories: Histories, rows: np.ndarray) -> Tensor:
    """These examples' sparse codes, (rows, atoms), on the model's device."""
    chunks = _embed(model, histories, rows).split(_SAMPLE)
    return torch.cat([model.sparse_codes(chunk) for chunk in chunks])


@dataclass(frozen=True)
class _Fit:
    """A model in training, with its data. `labels` is NaN where unknown."""

    model: DDL
    histories: Histories
    labels: np.ndarray
    rng: np.random.Generator

    def targets(self, rows: np.ndarray) -> Tensor:
        device = self.model.directions.device
        labels = torch.from_numpy(self.labels[rows].astype(np.float32))
        return labels.to(device, non_blocking=device.type == "cuda")

    def losses(self, labelled: np.ndarray, unlabelled: np.ndarray) -> dict[str, Tensor]:
        visits = _visits(self.model, self.histories, np.r_[labelled, unlabelled])
        return self.model.losses(visits, self.targets(labelled))

    def pretrain(self, rows: np.ndarray, progress: Progress) -> History:
        """Eq. 8, from a dictionary that starts at the k-means centres of the embeddings.

        Most atoms of a random dictionary are never active, and so never learn. Half of the
        pre-training therefore comes first, with the dictionary bypassed.
        """
        model, settings = self.model, self.model.settings
        stream = batches(rows, settings.batch_size, self.rng)

        def bypassed() -> dict[str, Tensor]:
            visits = _visits(model, self.histories, next(stream))
            return {"training": reconstruction_loss(model.decoder(model.embed(visits)), visits)}

        steps = min(max(math.ceil(len(rows) / settings.batch_size), 40), _PRETRAINING_STEPS)
        epochs, rate = settings.pretrain_epochs, settings.learning_rate
        if epochs:
            part = progress.part(0, 0.4)
            train(model, bypassed, epochs=epochs, steps=steps, learning_rate=rate, progress=part)
        sample = _embed(model, self.histories, self.rng.permutation(rows)[:_SAMPLE]).cpu().numpy()
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            means = KMeans(settings.atoms, n_init=5, random_state=settings.seed).fit(sample)
        with torch.no_grad():
            model.directions.copy_(functional.normalize(torch.tensor(means.cluster_centers_)).T)
        if not epochs:
            return []
        return train(
            model,
            lambda: self.losses(rows[:0], next(stream)),
            epochs=epochs,
            steps=steps,
            learning_rate=rate,
            progress=progress.part(0.4, 1, "Pre-training the dictionary"),
        )

    def train_jointly(
        self, labelled: np.ndarray, unlabelled: np.ndarray, held_out: np.ndarray, progress: Progress
    ) -> History:
        """Eq. 7. Every step has labelled examples, however few the cohort has."""
        model, settings = self.model, self.model.settings
        with_label = batches(labelled, settings.batch_size, self.rng)
        without = batches(unlabelled, settings.batch_size, self.rng)
        scored = held_out[~np.isnan(self.labels[held_out])]

        def validate() -> float:
            if not len(labelled):
                return float(self.losses(labelled, held_out[:_SAMPLE])["training"])
            logits = model.predict(encode(model, self.histories, scored))
            return float(functional.binary_cross_entropy_with_logits(logits, self.targets(scored)))

        return train(
            model,
            lambda: self.losses(next(with_label), next(without)),
            epochs=settings.epochs,
            steps=max(
                _LEAST_STEPS, math.ceil((len(labelled) or len(unlabelled)) / settings.batch_size)
            ),
            learning_rate=settings.learning_rate,
            decay={model.encoder.codes.weight: _CODE_DECAY},
            averaging=_AVERAGING,
            validate=validate,
            patience=settings.patience,
            progress=progress,
        )


def fit_ddl(
    histories: Histories,
    labels: np.ndarray,
    training: np.ndarray,
    validation: np.ndarray,
    settings: TrainSettings,
    device: torch.device,
    progress: Progress,
) -> tuple[DDL, History]:
    """Pre-train without the outcome, then train all parts together and stop early on validation.

    `training` and `validation` are rows of `histories` and of `labels`, which is NaN where
    unknown. Returns the model, and each joint epoch's losses.
    """
    known = ~np.isnan(labels[training])
    labelled, unlabelled = training[known], training[~known]
    with seeded(settings.seed) as rng:
        model = DDL(histories.codes, settings)
        rates = (histories.code_counts(training) + 0.5) / (histories.lengths[training].sum() + 1)
        model.decoder.bias.data = torch.from_numpy(rates).float().logit()
        if len(labelled):
            model.predictor.bias.data = torch.tensor([labels[labelled].mean()]).float().logit()
        fit = _Fit(model.to(device), histories, labels, rng)
        fit.pretrain(training, progress.part(0, 0.25, "Pre-training the encoder"))
        part = progress.part(0.25, 1, "Training")
        return model, fit.train_jointly(labelled, unlabelled, validation, part)
