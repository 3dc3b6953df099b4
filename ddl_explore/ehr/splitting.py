"""Which examples train, tune and test. A patient's examples always stay together."""

from dataclasses import dataclass

import numpy as np

from ddl_explore.core.splits import TEST, TRAIN, VALIDATION, fold_groups, split_groups
from ddl_explore.ehr.examples import Examples

FOLDS, REPEATS = 5, 2
_WITH_TEST, _WITHOUT_TEST = (0.7, 0.1, 0.2), (0.875, 0.125, 0.0)


@dataclass(frozen=True)
class Split:
    """Sorted rows. `test` has the labelled test examples only."""

    training: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def _strata(examples: Examples, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The stratum of each patient of these rows, by the rarest outcome, and each row's patient."""
    patients, patient = np.unique(examples.patient[rows], return_inverse=True)
    strata = np.full(len(patients), -1)
    np.maximum.at(strata, patient, examples.targets.take(rows).strata())
    return strata, patient


def split_examples(
    examples: Examples, seed: int, rows: np.ndarray | None = None, *, test: bool = True
) -> Split:
    """7:1:2, stratified by outcome. Without a test part, 7:1."""
    rows = np.arange(len(examples)) if rows is None else rows
    strata, patient = _strata(examples, rows)
    parts = split_groups(strata, _WITH_TEST if test else _WITHOUT_TEST, seed)[patient]
    return Split(
        rows[parts == TRAIN],
        rows[parts == VALIDATION],
        rows[(parts == TEST) & examples.labelled[rows]],
    )


def deal(examples: Examples, rows: np.ndarray, parts: int, seed: int) -> np.ndarray:
    """Each row's part, of `parts` stratified ones."""
    strata, patient = _strata(examples, rows)
    return fold_groups(strata, parts, seed)[patient]


def halves(examples: Examples, rows: np.ndarray, seed: int) -> list[np.ndarray]:
    half = deal(examples, rows, 2, seed)
    return [rows[half == 0], rows[half == 1]]


def cross_validation(examples: Examples, seed: int) -> list[Split]:
    """Repeated stratified folds, each with a validation part of its own for all tuning."""
    rows, splits = np.arange(len(examples)), []
    for repeat in range(REPEATS):
        fold = deal(examples, rows, FOLDS, seed + repeat)
        for each in range(FOLDS):
            inner = split_examples(examples, seed + repeat, rows[fold != each], test=False)
            splits.append(
                Split(inner.training, inner.validation, rows[(fold == each) & examples.labelled])
            )
    return splits
