"""The DDL paper's experiments, and a sweep, on any cohort."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ddl_explore.core.errors import InputError
from ddl_explore.core.progress import SILENT, Progress
from ddl_explore.core.settings import Compute
from ddl_explore.ehr.checks import LEAST_PATIENTS, require_trainable
from ddl_explore.ehr.examples import Examples
from ddl_explore.ehr.findings import summarise, summarise_sweep
from ddl_explore.ehr.fitting import Trial
from ddl_explore.ehr.measures import measure_names, measured
from ddl_explore.ehr.prototypes import match_profiles
from ddl_explore.ehr.results import Experiment
from ddl_explore.ehr.settings import READS, ExperimentKind, ExperimentSettings, TrainSettings
from ddl_explore.ehr.splitting import Split, split_examples
from ddl_explore.ehr.study import half_trials
from ddl_explore.ehr.trials import running

_MODELS: dict[str, tuple[str, ...]] = {
    "models": (
        "logistic",
        "dictlearn",
        "nmf",
        "daps",
        "boosting",
        "lstm",
        "retain",
        "ddl",
        "ddl-no-decoder",
    ),
    "unlabelled": ("logistic", "lstm", "daps", "ddl"),
    "labelled": ("logistic", "daps", "lstm", "retain", "ddl"),
}


@dataclass(frozen=True)
class _Condition:
    """One point on an experiment's axis. The outcomes of the `hidden` rows are withheld."""

    amount: float
    training: np.ndarray
    validation: np.ndarray
    hidden: np.ndarray


def run_experiment(
    examples: Examples,
    kind: ExperimentKind,
    settings: TrainSettings | None = None,
    plan: ExperimentSettings | None = None,
    *,
    compute: Compute | None = None,
    keep: str | Path | None = None,
    progress: Progress = SILENT,
) -> Experiment:
    """Run one of the paper's experiments. Every choice is made on validation patients.

    Parameters
    ----------
    kind
        "models": every model on the labelled patients (Tables 1 to 3). "unlabelled": a few labels
        and more and more unlabelled patients (Figure 2). "labelled": a growing share of labels
        (Figure 3). "sweep": dictionary size × λ₁.
    keep
        A folder for finished fits. An interrupted experiment resumes from it.
    """
    settings, plan = (settings or TrainSettings()).but(model="ddl"), plan or ExperimentSettings()
    require_trainable(examples, settings)
    if examples.targets.kind == "none" and kind != "sweep":
        raise InputError("This experiment compares predictions, so it needs an outcome.")
    keys, trials = zip(
        *(
            _sweep(examples, settings, plan)
            if kind == "sweep"
            else _trials(examples, kind, settings, plan)
        ),
        strict=True,
    )
    with running(examples, trials, compute, keep) as wait:
        results = wait(progress.part(0, 1, f"Running {len(trials):,} fits"))
    rows = [
        key | {name: float(value) for name, value in result.items() if not value.ndim}
        for key, result in zip(keys, results, strict=True)
    ]
    for row, trial, result in zip(rows, trials, results, strict=True):
        if len(trial.scored):
            row |= measured(
                examples.targets,
                trial.scored,
                result["prototypes" if kind == "sweep" else "scores"],
            )
    measure = "" if examples.targets.kind == "none" else measure_names(examples.targets.kind)[0]
    if kind == "sweep":
        for place in range(0, len(rows), 3):
            rows[place]["stability"] = match_profiles(
                results[place + 1]["profiles"], results[place + 2]["profiles"]
            )[1].mean()
        return summarise_sweep(examples.outcome, measure, pd.DataFrame(rows[::3]))
    runs = pd.DataFrame(rows)
    runs = runs[runs.groupby("amount")["seed"].transform("nunique") == runs["seed"].nunique()]
    chosen = runs.groupby(["amount", "model", "seed"], sort=False)["validation_loss"].idxmin()
    found = summarise(
        kind,
        examples.outcome,
        measure_names(examples.targets.kind),
        runs.loc[chosen].reset_index(drop=True),
    )
    if kind == "labelled" and (skipped := sorted({*plan.labelled_shares} - {*runs["amount"]})):
        shares = " and ".join(f"{100 * share:g}%" for share in skipped)
        return replace(found, verdict=f"{found.verdict} Left out, for too few events: {shares}.")
    return found


def _seeds(settings: TrainSettings, count: int) -> list[int]:
    return [(settings.seed + step) % 2**31 for step in range(count)]


def _sweep(
    examples: Examples, settings: TrainSettings, plan: ExperimentSettings
) -> Iterator[tuple[dict[str, Any], Trial]]:
    """Each setting's fit, scored on validation, then its two halves. The test is not touched."""
    for seed in _seeds(settings, plan.repeats or 1):
        split = split_examples(examples, seed)
        scored = split.validation[examples.labelled[split.validation]]
        for atoms, lambda1 in product(sorted({*plan.sizes}), sorted({*plan.sparsities})):
            own = settings.but(seed=seed, atoms=atoms, lambda1=lambda1)
            if not (replicas := half_trials(examples, own, split)):
                raise InputError(
                    f"There are too few patients to fit {atoms} prototypes on each half."
                )
            whole = Trial("ddl", own, split.training, split.validation, scored, profiles=True)
            yield from (
                ({"atoms": atoms, "lambda1": lambda1, "seed": seed}, trial)
                for trial in (whole, *replicas)
            )


def _candidates(model: str, settings: TrainSettings, count: int) -> list[dict[str, Any]]:
    """The settings that a model tries. Logistic regression searches its penalty by itself."""
    slower = {"learning_rate": max(1e-4, settings.learning_rate / 2.5)}
    wider = {"hidden_units": min(512, 2 * settings.hidden_units)}
    tries: list[dict[str, Any]] = [
        {},
        slower,
        wider,
        {"dropout": 0.5 if settings.dropout < 0.4 else 0.2},
    ]
    if model in ("dictlearn", "nmf"):
        tries = [
            {},
            *({"atoms": min(64, max(2, round(times * settings.atoms)))} for times in (4, 2, 0.5)),
        ]
    elif model == "boosting":
        tries = [{}, slower, *({"learning_rate": rate} for rate in (0.001, 0.015))]
    return tries[: 1 if model == "logistic" else count]


def _trials(
    examples: Examples, kind: str, settings: TrainSettings, plan: ExperimentSettings
) -> Iterator[tuple[dict[str, Any], Trial]]:
    for seed in _seeds(settings, plan.repeats or (5 if kind == "models" else 3)):
        split = split_examples(examples, seed)
        conditions = _CONDITIONS[kind](examples, split, plan, seed)
        for each, model in product(conditions, plan.models or _MODELS[kind]):
            if "use_unlabelled" not in READS.get(model, ()):
                known = np.setdiff1d(each.training[examples.labelled[each.training]], each.hidden)
                each = replace(each, training=known, hidden=known[:0])
            own = settings.for_rival(model)
            for change in _candidates(model, own, plan.candidates):
                key = {
                    "amount": each.amount,
                    "model": model,
                    "seed": seed,
                    "chosen": ", ".join(f"{name}={value:g}" for name, value in change.items()),
                }
                yield (
                    key,
                    Trial(
                        model,
                        own.but(seed=seed, **change),
                        each.training,
                        each.validation,
                        split.test,
                        each.hidden,
                    ),
                )


def _supervised(examples: Examples, split: Split, *_: object) -> list[_Condition]:
    labelled = split.training[examples.labelled[split.training]]
    return [_Condition(1.0, labelled, split.validation, labelled[:0])]


def _few_labels(
    examples: Examples, split: Split, plan: ExperimentSettings, seed: int
) -> list[_Condition]:
    """One example a patient, so no history holds the visit that its own outcome is read from."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(split.training)
    rows = rows[np.argsort(~examples.labelled[rows], kind="stable")]
    rows = rng.permutation(rows[np.unique(examples.patient[rows], return_index=True)[1]])
    chosen = np.sort(rows[examples.labelled[rows]][: plan.labelled])
    if len(chosen) < plan.labelled:
        raise InputError(
            f"Only {len(chosen):,} training patients have a label. Ask for no more than that."
        )
    inner = _tuned_within(examples, chosen, seed)
    others = rows[~np.isin(rows, chosen)]
    added = [
        np.sort(others[: round(share * len(others))]) for share in sorted({*plan.unlabelled_shares})
    ]
    return [
        _Condition(share, np.union1d(inner.training, own), inner.validation, own)
        for share, own in zip(sorted({*plan.unlabelled_shares}), added, strict=True)
    ]


def _some_labels(
    examples: Examples, split: Split, plan: ExperimentSettings, seed: int
) -> list[_Condition]:
    """The labelled patients' number stays. A growing share keep their labels, for tuning too."""
    rows = np.union1d(split.training, split.validation)
    rows = rows[examples.labelled[rows]]
    patients = np.random.default_rng(seed).permutation(np.unique(examples.patient[rows]))
    conditions = []
    for share in sorted({*plan.labelled_shares}):
        shown = np.isin(examples.patient[rows], patients[: round(share * len(patients))])
        if (
            share < max(plan.labelled_shares)
            and examples.targets.events(rows[shown]) < LEAST_PATIENTS
        ):
            continue
        inner = _tuned_within(examples, rows[shown], seed)
        conditions.append(
            _Condition(
                share, np.union1d(inner.training, rows[~shown]), inner.validation, rows[~shown]
            )
        )
    return conditions


def _tuned_within(examples: Examples, rows: np.ndarray, seed: int) -> Split:
    if (events := examples.targets.events(rows)) < LEAST_PATIENTS:
        raise InputError(
            f"A draw of {len(rows):,} labelled examples has only {events} of the rarest "
            "outcome. Use more labels."
        )
    return split_examples(examples, seed, rows, test=False)


_CONDITIONS: dict[str, Callable[[Examples, Split, ExperimentSettings, int], list[_Condition]]] = {
    "models": _supervised,
    "unlabelled": _few_labels,
    "labelled": _some_labels,
}
