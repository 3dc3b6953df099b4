"""Deep Dictionary Learning: the network and its losses (the paper's section 2)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ddl_explore.ehr.models.encoder import VisitEncoder, Visits
from ddl_explore.ehr.settings import TrainSettings
from ddl_explore.ehr.sparse_coding import sparse_code

_TRAINING_ITERATIONS = 20
_SCORING_ITERATIONS = 300
# Codes are below 1, so useful weights are large. Adam would take many epochs to grow them.
_PREDICTOR_GAIN = 5.0


class DDL(nn.Module):
    """Embeddings have unit length, or the projection loss would shrink them to nothing.

    An atom's length is learned, and λ₂ shortens it. It stays below 1, or atoms would grow until
    λ₁ no longer mattered.
    """

    def __init__(self, codes: int, settings: TrainSettings) -> None:
        super().__init__()
        self.settings = settings
        self.encoder = VisitEncoder(codes, settings.hidden_units, settings.dropout)
        atoms = torch.randn(settings.hidden_units, settings.atoms)
        self.directions = nn.Parameter(functional.normalize(atoms, dim=0))
        self.scale_logits = nn.Parameter(torch.full((settings.atoms,), 2.0))
        self.decoder = nn.Linear(settings.hidden_units, codes)
        self.predictor = nn.Linear(settings.atoms, 1)
        nn.init.zeros_(self.predictor.weight)

    @property
    def dictionary(self) -> Tensor:
        """D, as (hidden units, atoms)."""
        return functional.normalize(self.directions, dim=0) * self.scale_logits.sigmoid()

    def embed(self, visits: Visits) -> Tensor:
        return functional.normalize(self.encoder(visits), dim=1)

    def sparse_codes(self, embedding: Tensor) -> Tensor:
        iterations = _TRAINING_ITERATIONS if self.training else _SCORING_ITERATIONS
        return sparse_code(embedding, self.dictionary, self.settings.lambda1, iterations)

    def decode(self, codes: Tensor) -> Tensor:
        """Eq. 3 before its sigmoid: W D r, plus a bias that holds what all patients share."""
        return torch.addmm(self.decoder.bias, codes, (self.decoder.weight @ self.dictionary).T)

    def predict(self, codes: Tensor) -> Tensor:
        """Eq. 5 for two classes, as the log odds of the outcome."""
        return self.predictor(codes * _PREDICTOR_GAIN)[:, 0]

    def losses(self, visits: Visits, labels: Tensor) -> dict[str, Tensor]:
        """Eq. 7 as "training", and its terms, as means over the batch.

        `labels` belong to the batch's first examples. With none, this is Eq. 8.
        """
        settings = self.settings
        embedding = self.embed(visits)
        codes = self.sparse_codes(embedding)
        terms = {
            "projection": projection_loss(embedding, self.dictionary, codes, settings),
            "reconstruction": reconstruction_loss(self.decode(codes), visits),
        }
        total = settings.eta_d * terms["projection"] + settings.eta_r * terms["reconstruction"]
        if len(labels):
            logits = self.predict(codes[: len(labels)])
            terms["prediction"] = functional.binary_cross_entropy_with_logits(logits, labels)
            total = total + settings.eta_c * terms["prediction"]
        return {"training": total, **terms}


def projection_loss(
    embedding: Tensor, dictionary: Tensor, codes: Tensor, settings: TrainSettings
) -> Tensor:
    """Eq. 2, with a mean over examples so that λ₂ means the same in any cohort."""
    misfit = 0.5 * (embedding - codes @ dictionary.T).square().sum(1)
    sparsity = settings.lambda1 * codes.abs().sum(1)
    return (misfit + sparsity).mean() + settings.lambda2 * dictionary.square().sum()


def reconstruction_loss(logits: Tensor, visits: Visits) -> Tensor:
    """Eq. 4: cross-entropy against each code's rate per visit, summed over codes.

    It equals softplus(z) - rate * z, and the second term needs only the codes that occur.
    """
    occurring = logits.flatten().gather(0, visits.example * logits.shape[1] + visits.code)
    rated = (occurring / visits.lengths[visits.example]).sum()
    return (functional.softplus(logits).sum() - rated) / len(logits)
