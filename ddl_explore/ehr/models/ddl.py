"""Deep Dictionary Learning: the network and its losses (the paper's section 2)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ddl_explore.core.progress import Progress
from ddl_explore.ehr.histories import Histories
from ddl_explore.ehr.models.base import Learned, Problem, PrototypeModel, Shape, outcome_loss
from ddl_explore.ehr.models.linear import VIEWS, LinearHead, history_features
from ddl_explore.ehr.models.steps import Step
from ddl_explore.ehr.models.trees import Trees
from ddl_explore.ehr.models.visits import VisitEncoder, Visits
from ddl_explore.ehr.settings import TrainSettings
from ddl_explore.ehr.sparse_coding import sparse_code

_TRAINING_ITERATIONS = 15
_SCORING_ITERATIONS = 100
# Codes are below 1, so useful weights are large. Adam would take many epochs to grow them.
_PREDICTOR_GAIN, DECODER_GAIN = 10.0, 3.0


class DDL(PrototypeModel):
    """Embeddings have unit length, or the projection loss would shrink them to nothing.

    An atom's length is learned, and λ₂ shortens it. It stays below 1, or atoms would grow until
    λ₁ no longer mattered.

    With the direct path, the logit is `blend` × (prototypes + a term of the LSTM's state) +
    (1 − `blend`) × (a logistic regression on single tokens + trees on their combinations).
    """

    blend: Tensor
    decodes = True
    token_decay = 0.7

    def __init__(self, shape: Shape, settings: TrainSettings) -> None:
        super().__init__(shape, settings)
        width = settings.hidden_units
        self.encoder = VisitEncoder(shape.tokens, width, settings.dropout)
        # Lets the state keep what the projection loss would squeeze out of the embedding.
        self.to_embedding = nn.Linear(width, width) if settings.direct_path else nn.Identity()
        self.directions = nn.Parameter(nn.init.orthogonal_(torch.empty(width, settings.atoms)))
        self.scale_logits = nn.Parameter(torch.full((settings.atoms,), 2.0))
        self.decoder = nn.Linear(width, shape.codes if self.decodes else 1)
        self.predictor = nn.Linear(settings.atoms, shape.outputs)
        nn.init.zeros_(self.predictor.weight)
        if settings.direct_path:
            self.sequence = nn.Linear(width, shape.outputs)
            for parameter in self.sequence.parameters():
                nn.init.zeros_(parameter)
            self.direct = LinearHead(VIEWS * shape.tokens, shape.outputs)
            self.trees = Trees()
        self.register_buffer("blend", torch.ones(1))
        # With many outputs the prediction loss is their sum, and would drown the other losses.
        self.outcome_scale = 1.0
        # A few labels, seen again and again, would bend the prototypes to their own patients.
        self.prototype_scale = 1.0

    @property
    def dictionary(self) -> Tensor:
        """D, as (hidden units, atoms)."""
        return functional.normalize(self.directions, dim=0) * self.scale_logits.sigmoid()

    def embed(self, state: Tensor) -> Tensor:
        return functional.normalize(self.to_embedding(state), dim=1)

    def sparse_codes(self, embedding: Tensor, dictionary: Tensor) -> Tensor:
        iterations = _TRAINING_ITERATIONS if self.training else _SCORING_ITERATIONS
        return sparse_code(embedding, dictionary, self.settings.lambda1, iterations)

    def decode(self, codes: Tensor, dictionary: Tensor) -> Tensor:
        """Eq. 3 before its sigmoid: W D r, plus a bias that holds what all patients share."""
        # In this layout the gradient's product is several times faster than in its transpose.
        decoded_atoms = DECODER_GAIN * dictionary.T @ self.decoder.weight.T
        return torch.addmm(self.decoder.bias, codes, decoded_atoms)

    def predict(self, codes: Tensor) -> Tensor:
        """Eq. 5 before its softmax or sigmoid."""
        return self.predictor(codes * _PREDICTOR_GAIN)

    def forward(self, visits: Visits) -> Tensor:
        """The network's logits, without the direct path."""
        state = self.encoder(visits)
        logits = self.predict(self.sparse_codes(self.embed(state), self.dictionary))
        return logits + self.sequence(state) if self.settings.direct_path else logits

    def losses(self, step: Step) -> dict[str, Tensor]:
        """Eq. 7 as "training", and its terms, as means over the batch. With no labels, Eq. 8."""
        settings, dictionary, labelled = self.settings, self.dictionary, len(step.truth)
        state = self.encoder(step.visits)
        embedding = self.embed(state)
        codes = self.sparse_codes(embedding, dictionary)
        terms = {"projection": projection_loss(embedding, dictionary, codes, settings)}
        total = settings.eta_d * terms["projection"]
        if self.decodes:
            terms["reconstruction"] = reconstruction_loss(
                self.decode(codes, dictionary), step.visits
            )
            total = total + settings.eta_r * terms["reconstruction"]
        if step.anchors is not None:
            closeness = embedding @ functional.normalize(self.directions, dim=0)
            total = total + settings.eta_a / len(state) * functional.mse_loss(
                closeness, step.anchors, reduction="sum"
            )
        if labelled:
            logits = self.predict(codes[:labelled])
            terms["prediction"] = loss = (
                outcome_loss(self.shape.kind, logits, step.truth) / labelled
            )
            if settings.direct_path:
                logits = logits.detach() + self.sequence(state[:labelled])
                terms["prediction"] = outcome_loss(self.shape.kind, logits, step.truth) / labelled
                loss = self.prototype_scale * loss + terms["prediction"]
            total = total + settings.eta_c * self.outcome_scale * loss
        return {"training": total, **terms}

    def learn(self, problem: Problem, progress: Progress) -> Learned:
        from ddl_explore.ehr.models.ddl_training import fit_ddl

        return fit_ddl(self, problem, progress)

    def logits(self, histories: Histories, rows: np.ndarray) -> np.ndarray:
        logits, blend = self.over(self, histories, rows), self.blend.item()
        if not self.settings.direct_path:
            return logits
        direct = self.direct.logits(history_features(histories, rows))
        return blend * logits + (1 - blend) * (direct + self.trees.logits(histories, rows))

    def embeddings(self, histories: Histories, rows: np.ndarray) -> np.ndarray:
        return self.over(lambda visits: self.embed(self.encoder(visits)), histories, rows)

    def mixtures(self, histories: Histories, rows: np.ndarray) -> np.ndarray:
        return self.over(
            lambda visits: self.sparse_codes(self.embed(self.encoder(visits)), self.dictionary),
            histories,
            rows,
        )

    @torch.no_grad()
    def decoded(self, mixtures: np.ndarray) -> np.ndarray:
        return self.decode(self.slope.new_tensor(mixtures), self.dictionary).sigmoid().cpu().numpy()

    @torch.no_grad()
    def prototype_logits(self, mixtures: np.ndarray) -> np.ndarray:
        return self.predict(self.slope.new_tensor(mixtures)).cpu().numpy()

    def reorder(self, order: list[int]) -> None:
        for parameter in (self.directions, self.scale_logits, self.predictor.weight):
            parameter.data = parameter.data[..., order]

    def contributions(self, histories: Histories, rows: np.ndarray) -> dict[str, np.ndarray]:
        terms, blend = super().contributions(histories, rows), self.blend.item()
        if not self.settings.direct_path:
            return terms
        sequence = self.over(lambda visits: self.sequence(self.encoder(visits)), histories, rows)
        by_feature = (
            history_features(histories, rows).toarray()[:, :, None]
            * self.direct.weight.cpu().numpy()
        )
        return {
            "start": blend * terms["start"] + (1 - blend) * self.direct.bias.cpu().numpy(),
            "prototypes": blend * terms["prototypes"],
            "sequence": (blend * sequence + (1 - blend) * self.trees.logits(histories, rows))[
                :, None
            ],
            "tokens": (1 - blend) * np.sum(np.split(by_feature, VIEWS, axis=1), axis=0),
        }


class DDLWithoutDecoder(DDL):
    """The paper's ablation. It has no anchors either, since they are a kind of reconstruction."""

    decodes = False


def projection_loss(
    embedding: Tensor, dictionary: Tensor, codes: Tensor, settings: TrainSettings
) -> Tensor:
    """Eq. 2, with a mean over examples so that λ₂ means the same in any cohort."""
    misfit = 0.5 * functional.mse_loss(codes @ dictionary.T, embedding, reduction="sum")
    return (misfit + settings.lambda1 * codes.sum()) / len(
        codes
    ) + settings.lambda2 * dictionary.square().sum()


def reconstruction_loss(logits: Tensor, visits: Visits) -> Tensor:
    """Eq. 4: cross-entropy against each code's rate per visit, summed over codes."""
    return _CrossEntropy.apply(logits, visits.cell, visits.share.to(logits.dtype)) / len(logits)


class _CrossEntropy(torch.autograd.Function):
    """Σ softplus(z) − rate × z, whose gradient is σ(z) − rate. The zero rates are never built."""

    @staticmethod
    def forward(context: Any, logits: Tensor, cell: Tensor, share: Tensor) -> Tensor:
        chance = logits.sigmoid()
        loss = -(1 - chance).clamp_min_(1e-7).log_().sum() - logits.flatten()[cell] @ share
        chance.view(-1).index_add_(0, cell, share, alpha=-1)
        context.save_for_backward(chance)
        return loss

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return context.saved_tensors[0] * gradients[0], None, None
