"""From examples to a trained, tested and described model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from ddl_explore.core.device import pick_device
from ddl_explore.core.errors import InputError
from ddl_explore.core.metrics import compare_auroc
from ddl_explore.core.progress import SILENT, Progress
from ddl_explore.core.splits import SPLIT_NAMES, TEST, TRAIN, VALIDATION, split_groups
from ddl_explore.core.training import weights_of
from ddl_explore.ehr.cohort import Cohort
from ddl_explore.ehr.examples import Examples, Histories
from ddl_explore.ehr.models.fitting import encode, fit_ddl
from ddl_explore.ehr.models.logistic import fit_logistic, history_features
from ddl_explore.ehr.outcomes import no_outcome
from ddl_explore.ehr.prototypes import describe_prototypes, sort_atoms
from ddl_explore.ehr.results import FEW_EVENTS, Evaluation, Model, Study
from ddl_explore.ehr.settings import TrainSettings
from ddl_explore.ehr.times import format_times


def split_examples(examples: Examples, seed: int) -> np.ndarray:
    """Each example's part of a 7:1:2 split of patients, stratified by outcome."""
    highest = np.full(len(examples.cohort.patients), -2.0)
    np.maximum.at(highest, examples.patient, np.nan_to_num(examples.label, nan=-1))
    return split_groups(highest, (0.7, 0.1, 0.2), seed)[examples.patient]


def train(
    examples: Examples | Cohort,
    settings: TrainSettings | None = None,
    *,
    progress: Progress = SILENT,
) -> Study:
    """Train DDL, decode its prototypes, and test it beside logistic regression.

    Given a cohort with no outcome, it finds the prototypes alone.
    """
    settings = settings or TrainSettings()
    examples = no_outcome(examples) if isinstance(examples, Cohort) else examples
    cohort, labelled = examples.cohort, examples.labelled
    device = pick_device(settings.device)
    parts = split_examples(examples, settings.seed)
    splits = _count_splits(examples, parts, settings)
    used = labelled | (settings.use_unlabelled or not labelled.any())
    training, validation = (np.flatnonzero(used & (parts == part)) for part in (TRAIN, VALIDATION))

    everything = Histories(examples, settings.max_visits)
    known = everything.code_counts(training) > 0
    if not known.any():
        raise InputError("No training patient has a code before the prediction time.")
    vocabulary = cohort.codes[known].reset_index(drop=True)
    histories = Histories(examples, settings.max_visits, vocabulary["code"])
    network, history = fit_ddl(
        histories, examples.label, training, validation, settings, device, progress.part(0, 0.85)
    )

    progress.part(0.85, 0.9, "Decoding the prototypes")
    latest = np.flatnonzero(np.diff(examples.patient, append=-1))
    codes = sort_atoms(network, encode(network, histories, latest).cpu().numpy())
    if not codes.any():
        raise InputError(
            "No patient uses any prototype. Lower the sparsity (λ₁) or the penalty (λ₂)."
        )
    prototypes, groups = describe_prototypes(
        network, codes, everything, latest, cohort.codes, known
    )

    evaluation, scores = None, pd.DataFrame()
    if labelled.any():
        test = np.flatnonzero(labelled & (parts == TEST))
        baseline = fit_logistic(
            histories,
            examples.label,
            training[labelled[training]],
            validation[labelled[validation]],
            progress.part(0.9, 0.98, "Fitting logistic regression"),
        )
        with torch.no_grad():
            ours = network.predict(encode(network, histories, test)).sigmoid().cpu().numpy()
        theirs = baseline.predict_proba(history_features(histories, test))[:, 1]
        evaluation, scores = _evaluate(examples, test, ours, theirs, settings.seed)

    model = Model(settings, vocabulary, weights_of(network), examples.outcome, bool(labelled.any()))
    active = float(np.median(np.count_nonzero(codes, axis=1)))
    study = Study(
        model, prototypes, groups, splits, scores, evaluation, history, active, device.type, ()
    )
    progress(1.0)
    return replace(study, notes=(*examples.notes, *_cautions(study, everything, len(latest))))


def _count_splits(examples: Examples, parts: np.ndarray, settings: TrainSettings) -> pd.DataFrame:
    """Count each part, and refuse a split that cannot be trained or tested."""
    rows = pd.DataFrame({"patient": examples.patient, "label": examples.label}).groupby(parts)
    counts = rows.agg(
        patients=("patient", "nunique"),
        examples=("patient", "size"),
        labelled=("label", "count"),
        events=("label", "sum"),
    )
    counts = counts.reindex(range(3), fill_value=0).astype(int).set_axis(SPLIT_NAMES)
    events, others = counts["events"], counts["labelled"] - counts["events"]
    if examples.labelled.any() and min(*events, *others) == 0:
        raise InputError(
            f"The outcome is yes in {events.sum():,} examples and no in {others.sum():,}. "
            "Training, "
            "validation and test each need both, so at least three patients of each kind."
        )
    usable = counts["examples" if settings.use_unlabelled or not events.any() else "labelled"]
    if usable.iloc[TRAIN] < settings.atoms or not usable.all():
        raise InputError(
            f"{usable.iloc[TRAIN]} training examples are too few for {settings.atoms} prototypes. "
            "Use more patients or fewer prototypes."
        )
    return counts


def _evaluate(
    examples: Examples, test: np.ndarray, ddl: np.ndarray, logistic: np.ndarray, seed: int
) -> tuple[Evaluation, pd.DataFrame]:
    cohort, labels, patients = examples.cohort, examples.label[test], examples.patient[test]
    ours, theirs, difference = compare_auroc(labels, ddl, logistic, patients, seed)
    scores = pd.DataFrame(
        {
            "patient_id": cohort.patients["patient_id"].array[patients],
            "prediction_time": format_times(examples.time[test], cohort.time_kind),
            "label": labels.astype(int),
            "ddl": ddl,
            "logistic": logistic,
        }
    )
    return Evaluation(ddl=ours, logistic=theirs, difference=difference), scores


def _cautions(study: Study, histories: Histories, patients: int) -> list[str]:
    settings, tested = study.model.settings, study.splits.loc["test"]
    notes = []
    if (
        study.evaluation
        and min(tested["events"], tested["labelled"] - tested["events"]) < FEW_EVENTS
    ):
        notes.append(
            f"The test has only {tested['events']:,} events among {tested['labelled']:,} examples, "
            "so its AUROC is uncertain and changes with the seed. Report it with its interval."
        )
    if unseen := len(set(study.prototypes["code"]) - set(study.model.vocabulary["code"])):
        notes.append(
            f"{unseen:,} codes occur in no training patient. The model passes over them, and "
            "gives them the probability 0."
        )
    if long := int((histories.available > histories.lengths).sum()):
        notes.append(f"{long:,} histories were cut to their latest {settings.max_visits} visits.")
    if unled := patients - study.groups["patients"].sum():
        notes.append(f"{unled:,} patients resemble no prototype at this sparsity.")
    return notes
