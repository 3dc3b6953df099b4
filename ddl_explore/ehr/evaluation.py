"""Comparing models on the patients that they did not see."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from ddl_explore.core.metrics import Measure, average_precision, bootstrap, estimate, mean_of
from ddl_explore.ehr.examples import Examples
from ddl_explore.ehr.measures import measure_names, measures
from ddl_explore.ehr.results import Evaluation
from ddl_explore.ehr.settings import TrainSettings
from ddl_explore.ehr.splitting import FOLDS, REPEATS
from ddl_explore.ehr.times import format_times

_AGE_BANDS = {"under 18": 0, "18 to 49": 18, "50 to 64": 50, "65 to 79": 65, "80 or over": 80}
_LEAST_EVENTS = 10


@dataclass(frozen=True)
class Tested:
    """The tested `rows` of every fold, end to end, with each model's `scores` for them.

    `raw` holds the main model's scores before recalibration.
    """

    examples: Examples
    settings: TrainSettings
    rows: np.ndarray
    folds: np.ndarray
    scores: Mapping[str, np.ndarray]
    raw: np.ndarray

    @property
    def once(self) -> np.ndarray:
        """Marks the first repeat, which holds each example once."""
        return self.folds < FOLDS

    def population_weights(self) -> np.ndarray:
        """Weights that give the tested examples the true prevalence, where that was stated."""
        if not (true := self.settings.prevalence):
            return np.ones(len(self.rows))
        label = self.examples.targets.dense(self.rows)[:, 0]
        return np.where(label == 1, true / label.mean(), (1 - true) / (1 - label.mean()))

    def _measures(self, scores: np.ndarray) -> dict[str, Measure]:
        targets = self.examples.targets
        found = dict(
            zip(
                measure_names(targets.kind),
                measures(targets, self.rows, scores, self.folds),
                strict=True,
            )
        )
        if targets.kind == "binary":
            label, scale = targets.dense(self.rows)[:, 0], self.population_weights()
            precision, brier = (
                average_precision(label, scores[:, 0]),
                mean_of((scores[:, 0] - label) ** 2),
            )
            found["Average precision"] = lambda weights: precision(weights * scale)
            found["Brier score"] = lambda weights: brier(weights * scale)
        return found

    def _resampled(self, wanted: Sequence[Measure]) -> np.ndarray:
        return bootstrap(wanted, self.examples.patient[self.rows], self.settings.seed).T

    def evaluation(self) -> Evaluation | None:
        """None if the test lacks one of the classes."""
        own, measure = self.settings.model, measure_names(self.examples.targets.kind)[0]
        wanted = {
            (model, name): each
            for model, scores in self.scores.items()
            for name, each in self._measures(scores).items()
        }
        found = dict(zip(wanted, self._resampled(list(wanted.values())), strict=True))
        if np.isnan(found[own, measure][0]):
            return None
        scores: dict[str, dict] = {model: {} for model in self.scores}
        for (model, name), column in found.items():
            scores[model][name] = estimate(column)
        differences: dict = {
            model: estimate(found[own, measure] - found[model, measure])
            for model in scores
            if model != own
        }
        return Evaluation(
            model=own,
            measure=measure,
            method=self._method(),
            scores=scores,
            differences=differences,
        )

    def _method(self) -> str:
        rows, targets = self.rows[self.once], self.examples.targets
        size = (
            f"{len(rows):,} examples from {len(np.unique(self.examples.patient[rows])):,} patients"
        )
        if targets.kind == "binary":
            size += f", with {targets.counts(rows)[0][0]:,} events"
        elif targets.kind != "codes":
            size += f", with {targets.events(rows):,} of the rarest outcome"
        if self.folds.max() == 0:
            return f"Tested on {size}. No model saw these patients."
        return (
            f"Tested by {FOLDS}-fold cross-validation, done {REPEATS} times, on {size}. All "
            "tuning was inside the folds."
        )

    def table(self) -> pd.DataFrame:
        examples, targets = self.examples, self.examples.targets
        about = pd.DataFrame(
            {
                "patient_id": examples.cohort.patients["patient_id"].array[
                    examples.patient[self.rows]
                ],
                "prediction_time": format_times(
                    examples.time[self.rows], examples.cohort.time_kind
                ),
            }
        )
        if self.folds.max():
            about = about.assign(repeat=self.folds // FOLDS + 1, fold=self.folds % FOLDS + 1)
        if self.settings.prevalence:
            about["weight"] = self.population_weights()
        columns = dict(self.scores)
        names, heading = measure_names(targets.kind), "measure"
        if targets.kind != "codes":
            columns = {
                "label": targets.dense(self.rows),
                **columns,
                "before_recalibration": self.raw,
            }
            names, heading = list(targets.names), "outcome"
        parts = [
            about.assign(
                **{heading: name}, **{model: values[:, place] for model, values in columns.items()}
            )
            for place, name in enumerate(names)
        ]
        return (
            parts[0].drop(columns=heading)
            if len(parts) == 1
            else pd.concat(parts, ignore_index=True)
        )

    def subgroups(self) -> pd.DataFrame:
        """The main model by sex and age. A group with too few events gets no figure."""
        about, targets = self.examples.take(self.rows).describe(), self.examples.targets
        bands = pd.cut(
            about["age"], [*_AGE_BANDS.values(), np.inf], right=False, labels=list(_AGE_BANDS)
        )
        marks = {sex: about["sex"] == sex for sex in about["sex"].value_counts().index[:5] if sex}
        marks |= {f"Age {band}": bands == band for band in _AGE_BANDS if (bands == band).any()}
        if not marks:
            return pd.DataFrame()
        scores = self.scores[self.settings.model]
        main = measures(targets, self.rows, scores, self.folds)[0]
        members = [marked.to_numpy() for marked in marks.values()]
        resampled = self._resampled([partial(_within, main, marked) for marked in members])
        rows = []
        for name, marked, column in zip(marks, members, resampled, strict=True):
            own = self.rows[marked & self.once]
            found = estimate(column) if targets.events(own) >= _LEAST_EVENTS else None
            row = {
                "Group": name,
                "Examples": len(own),
                measure_names(targets.kind)[0]: str(found or "too few events"),
            }
            if targets.kind == "binary":
                weights, label = self.population_weights() * marked, targets.dense(self.rows)[:, 0]
                row |= {
                    "Events": int(targets.counts(own)[0][0]),
                    "Observed risk": f"{mean_of(label)(weights):.1%}",
                    "Mean predicted risk": f"{mean_of(scores[:, 0])(weights):.1%}",
                }
            rows.append(row)
        return pd.DataFrame(rows)


def _within(measure: Measure, marked: np.ndarray, weights: np.ndarray) -> float:
    return measure(weights * marked)
