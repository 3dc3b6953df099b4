"""Reading the dictionary: each column of D, decoded to code probabilities."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.pairwise import cosine_similarity

from ddl_explore.ehr.models.base import PrototypeModel

_STRATA = (np.arange(20) + 0.5) / 20


def leading_prototype(mixtures: np.ndarray) -> np.ndarray:
    """The atom with the largest weight in each sparse code, or -1 where none is active."""
    return np.where(mixtures.any(axis=1), mixtures.argmax(axis=1), -1)


def typical_weights(mixtures: np.ndarray) -> np.ndarray:
    """Each atom's mean weight in the patients whom it leads."""
    leads = leading_prototype(mixtures)[:, None] == np.arange(mixtures.shape[1])
    typical = (mixtures * leads).sum(axis=0) / np.maximum(leads.sum(axis=0), 1)
    return np.where(leads.any(axis=0), typical, mixtures.max(axis=1).mean()).astype(np.float32)


def decode_atoms(model: PrototypeModel, mixtures: np.ndarray) -> np.ndarray:
    """Eq. 3 on each atom alone: (atoms, codes) probabilities per visit.

    They are averaged over the weights that the atom has in the patients whom it leads. A weight
    of 1 is more than any patient has, and would overstate every probability.
    """
    leading, typical = leading_prototype(mixtures), typical_weights(mixtures)
    weights = [
        np.quantile(mixtures[leading == atom, atom] if atom in leading else typical[atom], _STRATA)
        for atom in range(mixtures.shape[1])
    ]
    return np.mean(
        [model.decoded(np.diag(each)) for each in np.array(weights, np.float32).T], axis=0
    )


def match_profiles(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each of the first fit's prototypes' one-to-one partner in the second, and their cosine.

    A profile is a prototype's decoded probabilities minus the cohort's rates.
    """
    cosines = cosine_similarity(first, second)
    own, partner = linear_sum_assignment(cosines, maximize=True)
    return partner, cosines[own, partner]


def replication(whole: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How well each prototype returns in two fits that share no patient.

    It is the lowest of three cosines: between it and its partner in each fit, and between those.
    """
    (one, with_first), (other, with_second) = (
        match_profiles(whole, half) for half in (first, second)
    )
    return np.min([with_first, with_second, cosine_similarity(first, second)[one, other]], axis=0)
