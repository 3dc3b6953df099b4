"""From examples to a trained, tested and described model."""

from pathlib import Path

import numpy as np
import pandas as pd

from ddl_explore.core.device import pick_device
from ddl_explore.core.errors import counted
from ddl_explore.core.parallel import Result
from ddl_explore.core.progress import SILENT, Progress
from ddl_explore.core.settings import Compute
from ddl_explore.core.splits import SPLIT_NAMES
from ddl_explore.core.training import weights_of
from ddl_explore.ehr.checks import check_examples, require_trainable
from ddl_explore.ehr.cohort import Cohort
from ddl_explore.ehr.definition import make_examples
from ddl_explore.ehr.description import table_one
from ddl_explore.ehr.evaluation import Tested
from ddl_explore.ehr.examples import Examples
from ddl_explore.ehr.fitting import Fit, Trial, fit, results_of
from ddl_explore.ehr.models.base import PrototypeModel
from ddl_explore.ehr.portraits import Portraits, mixture_table
from ddl_explore.ehr.results import Model, Study
from ddl_explore.ehr.settings import WITH_PROTOTYPES, TrainSettings
from ddl_explore.ehr.splitting import Split, cross_validation, halves, split_examples
from ddl_explore.ehr.targets import FEW_EVENTS
from ddl_explore.ehr.trials import running
from ddl_explore.ehr.vocabulary import code_count

_LEAST_TO_HALVE = 40


def train(
    examples: Examples | Cohort,
    settings: TrainSettings | None = None,
    *,
    compute: Compute | None = None,
    keep: str | Path | None = None,
    progress: Progress = SILENT,
) -> Study:
    """Train a model, describe its prototypes, and test it beside the baselines.

    Given a cohort with no outcome, it finds the prototypes alone. With under 100 events the
    model trains on every patient, and the figures come from cross-validation.

    Parameters
    ----------
    compute, keep
        Where the baselines, folds and halves are fitted, and a folder that keeps those fits.
    """
    settings = settings or TrainSettings()
    examples = make_examples(examples) if isinstance(examples, Cohort) else examples
    targets, device = examples.targets, pick_device(settings.device)
    require_trainable(examples, settings)
    predicts = targets.kind != "none"
    small = predicts and targets.events() < FEW_EVENTS
    split = split_examples(examples, settings.seed, test=predicts and not small)
    folds = cross_validation(examples, settings.seed) if small else [split]
    main = Trial(settings.model, settings, split.training, split.validation, split.test)
    others = [*([settings.model] if small else []), *_baselines(examples, settings)]
    compared = [
        Trial(
            name,
            settings if name == settings.model else settings.for_rival(name),
            *vars(fold).values(),
        )
        for name in others
        for fold in folds
    ]
    checks = settings.check_stability and settings.model in WITH_PROTOTYPES
    replicas = half_trials(examples, settings, split) if checks else []

    own_share = 0.9 / (1 + 0.25 * len(compared + replicas))
    with running(examples, replicas + compared, compute, keep) as wait:
        fitted = fit(examples, main, progress.part(0, own_share, "Training"))
        results = wait(progress.part(own_share, 0.92, "Fitting the baselines and checks"))

    progress.part(0.92, 1, "Describing the result")
    tested = None
    if predicts:
        by_model: dict[str, list[Result]] = (
            {} if small else {settings.model: [results_of(examples, main, fitted)]}
        )
        for trial, result in zip(compared, results[len(replicas) :], strict=True):
            by_model.setdefault(trial.model, []).append(result)
        tested = _tested(examples, settings, folds, by_model)
    held_out = np.flatnonzero(examples.labelled) if small else split.test
    portraits = _portraits(
        examples, fitted, [each["profiles"] for each in results[: len(replicas)]], held_out, split
    )
    model = Model(
        settings,
        fitted.vocabulary,
        weights_of(fitted.predictor),
        examples.outcome,
        targets.kind,
        targets.names,
        examples.inputs,
        examples.code_map,
        examples.cohort.mapping,
    )
    return Study(
        model=model,
        **portraits,
        splits=_count_parts(examples, split),
        test_scores=tested.table() if tested else pd.DataFrame(),
        subgroups=tested.subgroups() if tested else pd.DataFrame(),
        evaluation=tested.evaluation() if tested else None,
        cross_validated=small,
        flow=examples.flow,
        table_one=table_one(examples),
        history=fitted.history,
        device=device.type,
        notes=(*examples.notes, *check_examples(examples), *_cautions(examples, fitted, split)),
    )


def half_trials(examples: Examples, settings: TrainSettings, split: Split) -> list[Trial]:
    """Two fits that share no patient and no seed. None where a half would be too small."""
    first, second = (
        halves(examples, rows, settings.seed) for rows in (split.training, split.validation)
    )
    checkable = examples.targets.kind == "none" or all(
        examples.labelled[rows].any() for rows in first + second
    )
    if (
        len(examples.latest(split.training)) < max(_LEAST_TO_HALVE, 2 * settings.atoms)
        or not checkable
    ):
        return []
    return [
        Trial(
            settings.model,
            settings.but(seed=(settings.seed + 1 + half) % 2**31),
            training,
            validation,
            profiles=True,
        )
        for half, (training, validation) in enumerate(zip(first, second, strict=True))
    ]


def _baselines(examples: Examples, settings: TrainSettings) -> list[str]:
    if examples.targets.kind == "none":
        return []
    names: list[str] = [name for name in settings.baselines or () if name != "none"]
    unlabelled = (~examples.labelled).mean() * settings.use_unlabelled * (settings.model == "ddl")
    if settings.baselines is None:
        names = [
            "logistic",
            *["boosting"] * (len(examples.targets.names) <= 10),
            *["ddl-labelled-only"] * int(unlabelled > 0.5),
        ]
    return [
        name
        for name in dict.fromkeys(names)
        if name != settings.model and (unlabelled or name != "ddl-labelled-only")
    ]


def _tested(
    examples: Examples,
    settings: TrainSettings,
    folds: list[Split],
    results: dict[str, list[Result]],
) -> Tested:
    def joined(model: str, name: str) -> np.ndarray:
        return np.concatenate([each[name] for each in results[model]])

    scores = {model: joined(model, "scores") for model in results}
    if settings.model == "ddl" and settings.direct_path:
        scores["prototypes"] = joined("ddl", "prototypes")
    rows = np.concatenate([fold.test for fold in folds])
    fold = np.repeat(np.arange(len(folds)), [len(each.test) for each in folds])
    return Tested(examples, settings, rows, fold, scores, joined(settings.model, "raw"))


def _portraits(
    examples: Examples, fitted: Fit, profiles: list[np.ndarray], held_out: np.ndarray, split: Split
) -> dict[str, pd.DataFrame]:
    latest = examples.latest()
    part = np.select(
        [np.isin(latest, split.training), np.isin(latest, split.validation)],
        SPLIT_NAMES[:2],
        SPLIT_NAMES[2],
    )
    patients = examples.take(latest).describe().assign(part=part)
    if (
        not isinstance(fitted.predictor, PrototypeModel)
        or fitted.predictor.settings.model not in WITH_PROTOTYPES
    ):
        return dict.fromkeys(
            ("prototypes", "groups", "outcomes", "table_by_prototype"), pd.DataFrame()
        ) | {"patients": patients}
    portraits = Portraits.of(examples, fitted, fitted.predictor)
    codes = portraits.codes()
    ranked = codes[codes["cohort_rate"] > 0].sort_values(
        ["prototype", "probability"], ascending=[True, False], kind="stable"
    )
    return {
        "prototypes": ranked.reset_index(drop=True),
        "groups": portraits.groups(codes, profiles),
        "outcomes": portraits.outcomes(held_out),
        "patients": patients.join(mixture_table(portraits.mixtures)),
        "table_by_prototype": portraits.table_one(),
    }


def _count_parts(examples: Examples, split: Split) -> pd.DataFrame:
    test = np.setdiff1d(
        np.arange(len(examples)), np.r_[split.training, split.validation], assume_unique=True
    )
    counts = {
        name: {
            "patients": len(examples.latest(rows)),
            "examples": len(rows),
            "labelled": examples.labelled[rows].sum(),
        }
        | (
            {"events": examples.targets.counts(rows)[0][0]}
            if examples.targets.kind == "binary"
            else {}
        )
        for name, rows in zip(SPLIT_NAMES, (split.training, split.validation, test), strict=True)
    }
    return pd.DataFrame(counts).T


def _cautions(examples: Examples, fitted: Fit, split: Split) -> list[str]:
    histories, settings, notes = fitted.problem.histories, fitted.predictor.settings, []
    if len(split.test) and (events := examples.targets.events(split.test)) < FEW_EVENTS:
        notes.append(
            f"The test has only {events:,} examples of its rarest outcome, so its figures change "
            "with the seed. Report them with their intervals."
        )
    if unseen := code_count(examples.cohort.codes) - histories.codes:
        notes.append(
            f"{counted(unseen, 'code[s] [is|are]')} in no training history. The model passes over "
            "such codes."
        )
    if long := int((histories.available > histories.lengths).sum()):
        notes.append(
            f"{counted(long, '[history was|histories were] cut to the')} latest "
            f"{settings.max_visits} visits."
        )
    if settings.prevalence:
        notes.append(
            f"Risks, calibration and precision are for a prevalence of {settings.prevalence:.1%}. "
            "Table 1 and the prototypes' outcome rates describe the labelled charts as they are."
        )
    return notes
