"""The supervised sequence baselines: Doctor AI's RNN, and RETAIN."""

import numpy as np
import torch
from torch import Tensor, nn

from ddl_explore.core.progress import Progress
from ddl_explore.ehr.histories import Histories
from ddl_explore.ehr.models.base import Learned, Predictor, Problem, Shape, outcome_loss
from ddl_explore.ehr.models.steps import Step, step_stream, train_to_best
from ddl_explore.ehr.models.visits import VisitEncoder, Visits, VisitVectors
from ddl_explore.ehr.settings import TrainSettings


class _Supervised(Predictor):
    def __init__(self, shape: Shape, settings: TrainSettings) -> None:
        super().__init__(shape, settings)
        self.output = nn.Linear(settings.hidden_units, shape.outputs)

    def logits(self, histories: Histories, rows: np.ndarray) -> np.ndarray:
        return self.over(self, histories, rows)

    def losses(self, step: Step) -> dict[str, Tensor]:
        return {
            "training": outcome_loss(self.shape.kind, self(step.visits), step.truth)
            / len(step.truth)
        }

    def learn(self, problem: Problem, progress: Progress) -> Learned:
        labelled, held_out = problem.labelled, problem.held_out
        self.output.bias.data.copy_(torch.from_numpy(problem.targets.base_logits(labelled)))

        def validate() -> float:
            return problem.held_out_loss(self.logits(problem.histories, held_out)) / len(held_out)

        stream = step_stream(self, problem, labelled, labelled[:0])
        history = train_to_best(self, self.losses, stream, len(labelled), validate, progress)
        return Learned(self.logits(problem.histories, held_out), history)


class RNN(_Supervised):
    """DDL's own encoder, with one layer on its last state."""

    def __init__(self, shape: Shape, settings: TrainSettings) -> None:
        super().__init__(shape, settings)
        self.encoder = VisitEncoder(shape.tokens, settings.hidden_units, settings.dropout)

    def forward(self, visits: Visits) -> Tensor:
        return self.output(self.encoder(visits))


class RETAIN(_Supervised):
    """Two GRUs read the visits backwards. One weighs the visits (α), the other their parts (β)."""

    def __init__(self, shape: Shape, settings: TrainSettings) -> None:
        super().__init__(shape, settings)
        width = settings.hidden_units
        self.vectors = VisitVectors(shape.tokens, width, settings.dropout)
        self.alpha_reader, self.beta_reader = nn.GRU(width, width), nn.GRU(width, width)
        self.alpha, self.beta = nn.Linear(width, 1), nn.Linear(width, width)

    def forward(self, visits: Visits) -> Tensor:
        packed = self.vectors(visits, visits.backwards)
        # A GRU's state is bounded, so the exponential needs only a generous cap.
        alpha = self.alpha(self.alpha_reader(packed)[0].data).clamp(-30, 30).exp()
        beta = self.beta(self.beta_reader(packed)[0].data).tanh()
        terms = torch.cat([alpha, alpha * beta * packed.data], dim=1)
        sums = terms.new_zeros(len(visits), terms.shape[1]).index_add(0, visits.slot, terms)
        return self.output(sums[:, 1:] / sums[:, :1])
