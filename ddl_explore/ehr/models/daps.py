"""DAPS: a denoising autoencoder on which tokens ever occurred, then logistic regression."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ddl_explore.core.progress import Progress
from ddl_explore.ehr.histories import Histories
from ddl_explore.ehr.models.base import Learned, Predictor, Problem, Shape
from ddl_explore.ehr.models.linear import LinearHead
from ddl_explore.ehr.models.steps import Step, step_stream, train_to_best
from ddl_explore.ehr.models.visits import Visits
from ddl_explore.ehr.settings import TrainSettings


class DAPS(Predictor):
    """The dropout setting is the share of inputs that the noise hides."""

    def __init__(self, shape: Shape, settings: TrainSettings) -> None:
        super().__init__(shape, settings)
        self.encoder = nn.Linear(shape.codes, settings.hidden_units)
        self.decoder = nn.Linear(settings.hidden_units, shape.codes)
        self.head = LinearHead(settings.hidden_units + shape.tokens - shape.codes, shape.outputs)

    def _bags(self, visits: Visits) -> Tensor:
        bags = visits.share.new_zeros(len(visits) * self.shape.codes)
        return bags.index_fill_(0, visits.cell, 1.0).view(len(visits), -1)

    def _errors(self, visits: Visits) -> Tensor:
        bags = self._bags(visits)
        hidden = self.encoder(functional.dropout(bags, self.settings.dropout, self.training)).tanh()
        return functional.binary_cross_entropy_with_logits(
            self.decoder(hidden), bags, reduction="none"
        ).sum(1)

    def losses(self, step: Step) -> dict[str, Tensor]:
        return {"training": self._errors(step.visits).mean()}

    def _inputs(self, histories: Histories, rows: np.ndarray) -> np.ndarray:
        """The hidden units, and the latest visit's features."""
        hidden = self.over(lambda visits: self.encoder(self._bags(visits)).tanh(), histories, rows)
        return np.c_[hidden, histories.counts(rows, latest=True)[:, self.shape.codes :].toarray()]

    def learn(self, problem: Problem, progress: Progress) -> Learned:
        histories, rows = problem.histories, problem.one_each(20_000)
        share = ((histories.rates(rows) > 0).sum(axis=0) + 0.5) / (len(rows) + 1)
        self.decoder.bias.data.copy_(torch.from_numpy(share).logit())
        history = train_to_best(
            self,
            self.losses,
            step_stream(self, problem, rows[:0], problem.training),
            min(len(problem.training), 20 * self.batch_size),
            lambda: float(self.over(self._errors, histories, problem.validation[:2000]).mean()),
            progress.part(0, 0.8),
        )
        held_out = self.head.learn(
            lambda some: self._inputs(histories, some), problem, progress.part(0.8, 1)
        )
        return Learned(held_out, history)

    def logits(self, histories: Histories, rows: np.ndarray) -> np.ndarray:
        return self.head.logits(self._inputs(histories, rows))
