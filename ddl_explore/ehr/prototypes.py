"""Reading the dictionary: each column of D, decoded to code probabilities."""

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from ddl_explore.ehr.examples import Histories
from ddl_explore.ehr.models.ddl import DDL


def leading_prototype(codes: np.ndarray) -> np.ndarray:
    """The atom with the largest weight in each sparse code, or -1 where none is active."""
    return np.where(codes.any(axis=1), codes.argmax(axis=1), -1)


def sort_atoms(model: DDL, codes: np.ndarray) -> np.ndarray:
    """Renumber the model's atoms by how many codes they lead. Returns the codes to match."""
    leading = leading_prototype(codes)
    order = np.argsort(-np.bincount(leading[leading >= 0], minlength=codes.shape[1]), kind="stable")
    for parameter in (model.directions, model.scale_logits, model.predictor.weight):
        parameter.data = parameter.data[..., order.tolist()]
    return codes[:, order]


@torch.no_grad()
def decode_atoms(model: DDL, codes: np.ndarray) -> np.ndarray:
    """Eq. 3 on each atom alone: (atoms, model's codes) probabilities per visit.

    An atom is given the mean weight that it has in the patients whom it leads. A weight of 1 is
    more than any patient has, and would overstate every probability.
    """
    leads = leading_prototype(codes)[:, None] == np.arange(codes.shape[1])
    typical = (codes * leads).sum(axis=0) / np.maximum(leads.sum(axis=0), 1)
    typical = np.where(leads.any(axis=0), typical, codes.max(axis=1).mean())
    alone = torch.tensor(np.diag(typical), dtype=torch.float32, device=model.directions.device)
    return model.decode(alone).sigmoid().cpu().numpy()


def describe_prototypes(
    model: DDL,
    codes: np.ndarray,
    histories: Histories,
    rows: np.ndarray,
    cohort_codes: pd.DataFrame,
    known: np.ndarray,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`Study.prototypes` and `Study.groups`.

    Parameters
    ----------
    codes, rows
        One example per patient: its sparse code, and its row in `histories`.
    histories
        In the cohort's own vocabulary, of which the model knows the codes that `known` marks.
    """
    atoms = codes.shape[1]
    group = leading_prototype(codes) + 1
    counts = sparse.vstack(
        [histories.batch(chunk).counts(histories.codes) for chunk in histories.in_chunks(rows)]
    )
    members = (1 / histories.lengths[rows], (group, np.arange(len(rows))))
    rate_sums = (sparse.csr_array(members, shape=(atoms + 1, len(rows))) @ counts).toarray()
    patients = np.bincount(group, minlength=atoms + 1)[1:]
    cohort_rate = rate_sums.sum(axis=0) / len(rows)
    probability = np.zeros((atoms, histories.codes))
    probability[:, known] = decode_atoms(model, codes)

    occurs = cohort_rate > 0
    numbers = np.arange(1, atoms + 1)
    table = pd.DataFrame({"prototype": numbers}).merge(cohort_codes[occurs], how="cross")
    table["probability"] = probability[:, occurs].ravel()
    table["cohort_rate"] = np.tile(cohort_rate[occurs], atoms)
    table["lift"] = table["probability"] / table["cohort_rate"]
    table["observed"] = (
        rate_sums[1:, occurs] / np.where(patients, patients, np.nan)[:, None]
    ).ravel()
    table = table.sort_values(["prototype", "probability"], ascending=[True, False], kind="stable")
    groups = pd.DataFrame(
        {"prototype": numbers, "patients": patients, "share": patients / len(rows)}
    )
    return table.reset_index(drop=True), groups
