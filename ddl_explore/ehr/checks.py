"""What to know about a study before training."""

import numpy as np
from scipy import sparse

from ddl_explore.core.errors import InputError, counted, listed
from ddl_explore.core.metrics import auroc
from ddl_explore.ehr.cohort import DAY, Cohort
from ddl_explore.ehr.examples import Examples
from ddl_explore.ehr.histories import Histories
from ddl_explore.ehr.settings import TITLES, WITH_PROTOTYPES, TrainSettings
from ddl_explore.ehr.targets import FEW_EVENTS
from ddl_explore.ehr.vocabulary import code_count, fit_vocabulary

LEAST_PATIENTS = 5
_SAMPLE = 200_000


def require_trainable(examples: Examples, settings: TrainSettings) -> None:
    """Refuse what cannot be trained and tested. Every fold needs every class."""
    targets, patients = examples.targets, len(examples.latest())
    if targets.kind == "none" and settings.model not in WITH_PROTOTYPES:
        raise InputError(f"{TITLES[settings.model]} needs an outcome to predict.")
    if settings.prevalence and targets.kind != "binary":
        raise InputError("A true prevalence can be given only for a yes/no outcome.")
    if patients < 2 * LEAST_PATIENTS or (
        settings.model in WITH_PROTOTYPES and patients < settings.atoms
    ):
        raise InputError(
            f"{patients} patients are too few. Training needs {2 * LEAST_PATIENTS}, and one "
            "for each prototype."
        )
    if targets.kind in ("none", "codes"):
        return
    for name, values in zip(targets.names, targets.dense().T, strict=True):
        yes, no = (len(np.unique(examples.patient[values == answer])) for answer in (1, 0))
        if min(yes, no) < LEAST_PATIENTS:
            which = "" if targets.kind == "binary" else f" '{name}'"
            raise InputError(
                f"The outcome{which} is yes in {yes:,} patients and no in {no:,}. Training and "
                f"testing need at least {LEAST_PATIENTS} of each. The outcome is: "
                f"{examples.outcome}."
            )


def check_examples(examples: Examples) -> list[str]:
    """Warn of codes that give the outcome away, events after death, and too few events."""
    warnings, targets = _after_death(examples.cohort), examples.targets
    if targets.kind == "none":
        return warnings
    if (events := targets.events()) < FEW_EVENTS:
        warnings.append(
            f"The rarest outcome has only {events:,} examples. Under {FEW_EVENTS}, little can be "
            "learned and every figure is uncertain, so the study is cross-validated."
        )
    rows = np.flatnonzero(examples.labelled)
    rows = rows[:: 1 + len(rows) // _SAMPLE]
    histories = Histories.of(examples)
    vocabulary = fit_vocabulary(examples.cohort, histories.seen_events(rows))
    has = (Histories.of(examples, vocabulary=vocabulary).counts(rows) > 0).astype(np.float32)
    if (empty := (has[:, : code_count(vocabulary)].sum(axis=1) == 0).mean()) > 0.05:
        warnings.append(
            f"{empty:.0%} of the labelled examples have no code yet at their prediction time. "
            "Codes that are assigned at discharge are not known before it."
        )
    if targets.kind == "codes" or not events:
        return warnings
    for name, values in zip(targets.names, targets.dense(rows).T, strict=True):
        outcome = "the outcome" if targets.kind == "binary" else f"'{name}'"
        cases, controls = ((values == answer).astype(np.float32) for answer in (1, 0))
        if len(found := _telltales(has, cases, controls, examples.patient[rows])):
            names = (vocabulary["name"] + " " + vocabulary["description"]).str.strip()[found]
            warnings.append(
                f"{listed(names, 5)} nearly gives {outcome} away. If it is recorded because of the "
                "outcome, or after it, the result will be too good: predict from an earlier time."
            )
        if (
            events >= 10
            and abs(auroc(values, histories.lengths[rows])(np.ones(len(rows))) - 0.5) > 0.4
        ):
            warnings.append(
                f"The number of visits alone nearly gives {outcome} away. Check that the histories "
                "of cases and controls end by the same rule."
            )
    return warnings


def _telltales(
    has: sparse.csr_array, cases: np.ndarray, controls: np.ndarray, patient: np.ndarray
) -> np.ndarray:
    """Tokens that separate the classes, or mark much of the rarer one and little else."""
    rarer, commoner = sorted((cases, controls), key=np.sum)
    in_rarer, in_commoner = rarer @ has, commoner @ has
    share, other = in_rarer / max(rarer.sum(), 1), in_commoner / commoner.sum()
    # Patients are counted, since one patient's many visits are no evidence.
    rows = np.flatnonzero(rarer)
    by_patient = sparse.csr_array(
        (rarer[rows], (patient[rows], rows)), (patient.max() + 1, len(rarer))
    )
    separates = (np.abs(share - other) >= 0.8) & (len(np.unique(patient[rows])) >= 10)
    marks = (share >= 0.2) & (in_commoner <= 0.03 * in_rarer)
    found = np.flatnonzero(separates | (marks & ((by_patient @ has > 0).sum(axis=0) >= 10)))
    return found[np.argsort(-np.abs(share - other)[found])]


def _after_death(cohort: Cohort) -> list[str]:
    visits, events = cohort.visits, cohort.events
    fatal = visits["end"].where(visits["died"] == 1).groupby(visits["patient"]).transform("min")
    death = cohort.patients["death"].to_numpy()[visits["patient"]]
    late = ((visits["start"] > fatal) | (visits["start"] // DAY > death // DAY)).to_numpy()
    if not late.any():
        return []
    patients = counted(visits["patient"][late].nunique(), "patient[s]")
    codes = (late[events["visit"]] & (events["code"] < code_count(cohort.codes))).sum()
    return [
        counted(late.sum(), f"visit[s] of {patients}, with {counted(codes, 'code[s]')}, begin[s|]")
        + " after the patient's death. Check the dates or the ids."
    ]
