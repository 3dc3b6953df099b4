"""What every model is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ddl_explore.core.progress import Progress
from ddl_explore.core.ranges import last_of_each
from ddl_explore.core.training import History
from ddl_explore.ehr.histories import Histories
from ddl_explore.ehr.models.visits import Visits
from ddl_explore.ehr.settings import TrainSettings
from ddl_explore.ehr.targets import TargetKind, Targets

USUAL_BATCH = 256


@dataclass(frozen=True)
class Shape:
    """How many tokens are read, how many of them are codes, and how many outputs there are."""

    tokens: int
    codes: int
    outputs: int
    kind: TargetKind


@dataclass(frozen=True)
class Problem:
    """`training` and `validation` are sorted rows of the histories and targets."""

    histories: Histories
    targets: Targets
    training: np.ndarray
    validation: np.ndarray
    rng: np.random.Generator

    @property
    def shape(self) -> Shape:
        return Shape(
            self.histories.tokens, self.histories.codes, len(self.targets.names), self.targets.kind
        )

    @property
    def labelled(self) -> np.ndarray:
        return self.training[self.targets.labelled[self.training]]

    @property
    def unlabelled(self) -> np.ndarray:
        return self.training[~self.targets.labelled[self.training]]

    @property
    def held_out(self) -> np.ndarray:
        """The labelled validation examples."""
        return self.validation[self.targets.labelled[self.validation]]

    def one_each(self, most: int) -> np.ndarray:
        """Each training patient's longest history, or a sample of that many."""
        rows = last_of_each(self.histories.patient, self.training)
        return np.sort(self.rng.permutation(rows)[:most])

    def held_out_loss(self, logits: np.ndarray) -> float:
        """Summed over the labelled validation examples."""
        truth = torch.from_numpy(self.targets.dense(self.held_out))
        return float(outcome_loss(self.targets.kind, torch.from_numpy(logits), truth))


@dataclass(frozen=True)
class Learned:
    """Logits for `Problem.held_out`, from a fit that did not train on them, and the losses."""

    held_out: np.ndarray
    history: History = field(default_factory=list)


def outcome_loss(kind: TargetKind, logits: Tensor, truth: Tensor) -> Tensor:
    """Eq. 6, summed over examples and outputs. A NaN in `truth` is unknown, and adds nothing."""
    if kind == "classes":
        return functional.cross_entropy(logits, truth, reduction="sum")
    if kind != "labels":
        return functional.binary_cross_entropy_with_logits(logits, truth, reduction="sum")
    known = (~truth.isnan()).to(logits.dtype)
    return functional.binary_cross_entropy_with_logits(
        logits, truth.nan_to_num(), known, reduction="sum"
    )


class Predictor(nn.Module, ABC):
    """A model. `slope` and `shift` recalibrate its logits, and are saved with its weights.

    `prior_shift` is the part of `shift` that leads from the labelled charts' prevalence to the
    true one.
    """

    slope: Tensor
    shift: Tensor
    prior_shift: Tensor
    # Adam moves a rare token's vector as far as a common one's, so it learns its patients by heart.
    token_decay = 2.0

    def __init__(self, shape: Shape, settings: TrainSettings) -> None:
        super().__init__()
        self.shape, self.settings = shape, settings
        self.batch_size = settings.batch_size or USUAL_BATCH
        self.register_buffer("slope", torch.ones(1))
        self.register_buffer("shift", torch.zeros(shape.outputs))
        self.register_buffer("prior_shift", torch.zeros(1))

    @abstractmethod
    def learn(self, problem: Problem, progress: Progress) -> Learned:
        """Fit on the training rows, and make every choice on the validation rows."""

    @abstractmethod
    def logits(self, histories: Histories, rows: np.ndarray) -> np.ndarray:
        """(rows, outputs), before recalibration."""

    def recalibrated(self, logits: np.ndarray) -> np.ndarray:
        return logits * self.slope.item() + self.shift.cpu().numpy()

    @torch.no_grad()
    def over(
        self, read: Callable[[Visits], Tensor], histories: Histories, rows: np.ndarray
    ) -> np.ndarray:
        """Run part of a network over any number of examples."""
        self.eval()
        parts = [
            read(Visits.of(batch, self.shape.codes, self.slope.device))
            for batch in histories.chunks(rows)
        ]
        return torch.cat(parts).cpu().numpy()


class PrototypeModel(Predictor):
    """A model that describes each example as a mixture of prototypes."""

    @abstractmethod
    def mixtures(self, histories: Histories, rows: np.ndarray) -> np.ndarray:
        """The sparse codes: (rows, atoms), not negative."""

    @abstractmethod
    def decoded(self, mixtures: np.ndarray) -> np.ndarray:
        """Each code's probability at one visit: (mixtures, codes)."""

    @abstractmethod
    def prototype_logits(self, mixtures: np.ndarray) -> np.ndarray:
        """What the prototypes alone say about the outcome: (mixtures, outputs)."""

    @abstractmethod
    def reorder(self, order: list[int]) -> None:
        """Renumber the atoms."""

    def contributions(self, histories: Histories, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Terms that sum to `logits`, each of shape (rows, terms, outputs)."""
        at_zero = self.prototype_logits(np.zeros((1, self.settings.atoms), np.float32))
        slopes = self.prototype_logits(np.eye(self.settings.atoms, dtype=np.float32)) - at_zero
        mixtures = self.mixtures(histories, rows)
        return {
            "start": np.tile(at_zero, (len(rows), 1, 1)),
            "prototypes": mixtures[:, :, None] * slopes,
        }
