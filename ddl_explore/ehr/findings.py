"""Summing up an experiment's fits, in a table and a sentence."""

import numpy as np
import pandas as pd
from scipy import special

from ddl_explore.core.metrics import Estimate
from ddl_explore.ehr.results import Experiment, in_sentence
from ddl_explore.ehr.settings import ExperimentKind

_STABLE_ENOUGH, _MOST_ACTIVE = 0.9, 3
# Test patients for each other one, in a 7:1:2 split.
_OVERLAP = 0.25


def _interval(values: pd.Series, overlap: float) -> Estimate | None:
    """Student's interval, widened as Nadeau and Bengio advise where splits share their patients."""
    if (count := values.count()) < 2:
        return None
    half = special.stdtrit(count - 1, 0.975) * values.std() * np.sqrt(1 / count + overlap)
    return Estimate(value=values.mean(), low=values.mean() - half, high=values.mean() + half)


def _judged(
    differences: pd.Series, overlap: float, words: tuple[str, str, str], measure: str
) -> str:
    if (found := _interval(differences, overlap)) is None:
        return (
            f"{words[2]}: the {measure} differs by {differences.mean():+.3f}, and one split gives "
            "no interval."
        )
    return (
        f"{words[0 if found.low > 0 else 1 if found.high < 0 else 2]}: the {measure} differs by "
        f"{found:+.3f}."
    )


def summarise(
    kind: ExperimentKind, outcome: str, measures: list[str], runs: pd.DataFrame
) -> Experiment:
    # With few labels, each split trains on other patients.
    measure, overlap, rows = measures[0], 0.0 if kind == "unlabelled" else _OVERLAP, []
    for (amount, model), own in runs.groupby(["amount", "model"], sort=False):
        row = {"share": amount, "model": model}
        for name in (*measures, "seconds"):
            row |= {name: own[name].mean(), f"{name} SD": own[name].std()}
        found = _interval(own[measure], overlap)
        rows.append(
            row | {"low": found.low if found else np.nan, "high": found.high if found else np.nan}
        )
    table = runs.pivot(index="seed", columns=["amount", "model"], values=measure)
    least, most = runs["amount"].min(), runs["amount"].max()
    scores, sentences = table[least if kind == "labelled" else most], []
    rivals = [name for name in scores if not name.startswith("ddl")]
    if "ddl" in scores and rivals:
        rival = scores[rivals].mean().idxmax()
        when, best = (
            f"With {least:.0%} of the labels, " * (kind == "labelled"),
            f"the best baseline, {in_sentence(rival)}",
        )
        words = (
            f"{when}DDL beat {best}",
            f"{when}DDL did worse than {best}",
            f"{when}DDL did not clearly beat {best}",
        )
        sentences.append(_judged(scores["ddl"] - scores[rival], overlap, words, measure))
    if "ddl" in scores and kind == "unlabelled" and least < most:
        who = "The unlabelled patients"
        words = (f"{who} helped DDL", f"{who} did DDL harm", f"{who} did not clearly help DDL")
        sentences.append(_judged(table[most]["ddl"] - table[least]["ddl"], overlap, words, measure))
    summary = pd.DataFrame(rows)
    if kind == "models":
        summary, runs = summary.drop(columns="share"), runs.drop(columns="amount")
    return Experiment(
        kind,
        outcome,
        measure,
        runs.rename(columns={"amount": "share"}),
        summary,
        " ".join(sentences),
    )


def summarise_sweep(outcome: str, measure: str, runs: pd.DataFrame) -> Experiment:
    """Recommends the best validation score among the settings that are stable and sparse."""
    columns = [name for name in (measure, "active", "stability") if name]
    summary = runs.groupby(["atoms", "lambda1"], as_index=False)[columns].mean()
    fit = summary[
        summary["active"].between(1, _MOST_ACTIVE) & (summary["stability"] >= _STABLE_ENOUGH)
    ]
    sound = (
        f"a stability of at least {_STABLE_ENOUGH} and 1 to {_MOST_ACTIVE} active prototypes per "
        "patient"
    )
    if fit.empty:
        best, reason = (
            summary["stability"].idxmax(),
            f"No setting has {sound}. This one is the most stable.",
        )
    else:
        best = fit.sort_values([measure or "atoms", "stability"]).index[-1]
        reason = (
            f"Of the settings with {sound}, it "
            f"{'predicts best on validation' if measure else 'has the most prototypes'}."
        )
    summary["recommended"] = summary.index == best
    verdict = (
        f"Recommended: {summary.at[best, 'atoms']} prototypes with λ₁ = "
        f"{summary.at[best, 'lambda1']:g}. {reason}"
    )
    return Experiment("sweep", outcome, measure, runs, summary, verdict)
