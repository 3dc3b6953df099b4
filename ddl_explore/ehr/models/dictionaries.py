"""Dictionaries over bags of codes: NMF, which also anchors DDL, and the paper's DictLearn."""

import warnings
from abc import abstractmethod

import numpy as np
import torch
from scipy import sparse
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from torch import Tensor

from ddl_explore.core.progress import Progress
from ddl_explore.ehr.histories import Histories
from ddl_explore.ehr.models.base import Learned, Problem, PrototypeModel, Shape
from ddl_explore.ehr.models.linear import LinearHead
from ddl_explore.ehr.settings import TrainSettings
from ddl_explore.ehr.sparse_coding import proximal_descent

SAMPLE = 100_000


def factorise(rates: sparse.csr_array, atoms: int, seed: int) -> np.ndarray:
    """NMF's factors, (atoms, codes), of unit length. A start from the SVD replicates best."""
    factors = np.zeros((atoms, rates.shape[1]), np.float32)
    model = decomposition.NMF(
        min(atoms, *rates.shape), init="nndsvd", tol=2e-4, max_iter=100, random_state=seed
    )
    with (
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        np.errstate(all="ignore"),
    ):
        factors[: model.n_components] = np.nan_to_num(model.fit(rates).components_)
    return normalize(factors)


def loadings(
    bags: sparse.csr_array, factors: np.ndarray, lambda1: float = 0.0, iterations: int = 60
) -> np.ndarray:
    """The non-negative lasso of each row on the factors."""
    gram, drive = (
        torch.from_numpy(factors @ factors.T),
        torch.from_numpy(bags @ factors.T - lambda1),
    )
    return proximal_descent(gram, drive, iterations).numpy()


class _BagDictionary(PrototypeModel):
    """Learns its atoms without the outcome. Logistic regression then reads the sparse codes."""

    factors: Tensor
    decoder: Tensor

    def __init__(self, shape: Shape, settings: TrainSettings) -> None:
        super().__init__(shape, settings)
        self.register_buffer("factors", torch.zeros(settings.atoms, shape.codes))
        self.register_buffer("decoder", torch.zeros(settings.atoms + 1, shape.codes))
        self.head = LinearHead(settings.atoms, shape.outputs)

    @abstractmethod
    def _find_factors(self, problem: Problem, rows: np.ndarray) -> np.ndarray: ...

    def learn(self, problem: Problem, progress: Progress) -> Learned:
        histories, rows = problem.histories, problem.one_each(SAMPLE)
        self.factors.copy_(torch.from_numpy(self._find_factors(problem, rows)))
        mixtures = np.c_[self.mixtures(histories, rows), np.ones(len(rows))]
        decoder = np.linalg.pinv(mixtures.T @ mixtures) @ (mixtures.T @ histories.rates(rows))
        self.decoder.copy_(torch.from_numpy(decoder))
        if not len(problem.labelled):
            return Learned(np.zeros((0, 1)))
        return Learned(
            self.head.learn(lambda some: self.mixtures(histories, some), problem, progress)
        )

    def decoded(self, mixtures: np.ndarray) -> np.ndarray:
        decoder = self.decoder.cpu().numpy()
        return (mixtures @ decoder[:-1] + decoder[-1]).clip(0, 1)

    def prototype_logits(self, mixtures: np.ndarray) -> np.ndarray:
        return self.head.logits(mixtures)

    def reorder(self, order: list[int]) -> None:
        for rows in (self.factors, self.decoder, self.head.weight):
            rows[: len(order)] = rows[order]

    def logits(self, histories: Histories, rows: np.ndarray) -> np.ndarray:
        return self.head.logits(self.mixtures(histories, rows))


class NMF(_BagDictionary):
    def _find_factors(self, problem: Problem, rows: np.ndarray) -> np.ndarray:
        return factorise(problem.histories.rates(rows), self.settings.atoms, self.settings.seed)

    def mixtures(self, histories: Histories, rows: np.ndarray) -> np.ndarray:
        return loadings(histories.rates(rows), self.factors.cpu().numpy(), iterations=200)


class DictLearn(_BagDictionary):
    """Eq. 2 on whether each code ever occurred, by alternating sparse coding and atom updates."""

    def _bags(self, histories: Histories, rows: np.ndarray) -> sparse.csr_array:
        return (histories.rates(rows) > 0).astype(np.float32)

    def _find_factors(self, problem: Problem, rows: np.ndarray) -> np.ndarray:
        bags = self._bags(problem.histories, rows)
        coded = np.flatnonzero(np.diff(bags.indptr))
        factors = normalize(
            bags[np.resize(problem.rng.permutation(coded), self.settings.atoms)].toarray()
        )
        for _ in range(25):
            mixtures = loadings(bags, factors, self.settings.lambda1, 15)
            gram, cross = mixtures.T @ mixtures, mixtures.T @ bags
            for atom in np.flatnonzero(gram.diagonal() > 0):
                moved = factors[atom] + (cross[atom] - gram[atom] @ factors) / gram[atom, atom]
                factors[atom] = moved / max(1.0, float(np.linalg.norm(moved)))
        return factors

    def mixtures(self, histories: Histories, rows: np.ndarray) -> np.ndarray:
        return loadings(
            self._bags(histories, rows), self.factors.cpu().numpy(), self.settings.lambda1, 200
        )
