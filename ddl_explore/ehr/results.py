"""What training produces. Kept apart so that showing it needs no torch."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ddl_explore.core.metrics import Estimate
from ddl_explore.ehr.design import InputSettings
from ddl_explore.ehr.examples import FlowStep
from ddl_explore.ehr.settings import TITLES, ExperimentKind, TrainSettings
from ddl_explore.ehr.source_settings import ColumnMapping
from ddl_explore.ehr.targets import TargetKind

STABLE, DUPLICATE, RARE, WIDE_GAP = 0.8, 0.5, 0.01, 0.1


@dataclass(frozen=True)
class Model:
    """A trained model, with all that scoring a new file needs."""

    settings: TrainSettings
    vocabulary: pd.DataFrame
    weights: dict[str, np.ndarray]
    outcome: str
    kind: TargetKind
    outputs: tuple[str, ...]
    inputs: InputSettings
    code_map: dict[str, str]
    mapping: ColumnMapping

    def __repr__(self) -> str:
        return (
            f"Model({TITLES[self.settings.model]}, {len(self.vocabulary):,} inputs: {self.outcome})"
        )


def in_sentence(model: str) -> str:
    return TITLES[model].lower() if model in ("logistic", "boosting") else TITLES[model]


class Evaluation(BaseModel):
    """Figures on unseen patients, with 95% intervals from a paired bootstrap of patients.

    `scores` is by model and measure. `differences` has `model` minus each other one, in `measure`.
    """

    model: str
    measure: str
    method: str
    scores: dict[str, dict[str, Estimate]]
    differences: dict[str, Estimate]

    def score(self, model: str | None = None) -> Estimate:
        return self.scores[model or self.model][self.measure]

    @property
    def best_baseline(self) -> str | None:
        rivals = [
            name for name in self.differences if name not in ("prototypes", "ddl-labelled-only")
        ]
        return max(rivals, key=lambda name: self.score(name).value, default=None)

    def verdict(self) -> str:
        """Whether anything was learned, and whether the model beat the best baseline."""
        rival, own = self.best_baseline, TITLES[self.model]
        if "AUROC" in self.measure and max(self.score().low, self.score(rival).low) <= 0.5:
            return (
                "No model did clearly better than chance: nothing was learned about this outcome."
            )
        if rival is None:
            return f"{own} was compared with no baseline."
        difference, best = self.differences[rival], f"the best baseline, {in_sentence(rival)}"
        if difference.low > 0:
            return f"{own} beat {best}."
        if difference.high < 0:
            return f"{own} did worse than {best}."
        return f"{own} did not clearly beat {best}: this test cannot tell them apart."

    def unlabelled_verdict(self) -> str:
        if (gain := self.differences.get("ddl-labelled-only")) is None:
            return "Whether unlabelled patients help was not tested."
        effect = (
            "helped" if gain.low > 0 else "did harm" if gain.high < 0 else "did not clearly help"
        )
        return f"The unlabelled patients {effect}: they changed the {self.measure} by {gain:+.3f}."

    def table(self) -> pd.DataFrame:
        rows = [
            {"Model": TITLES[name]}
            | {measure: str(value) for measure, value in scores.items()}
            | {
                f"{TITLES[self.model]} minus this": f"{self.differences[name]:+.3f}"
                if name in self.differences
                else ""
            }
            for name, scores in self.scores.items()
        ]
        return pd.DataFrame(rows)


@dataclass(frozen=True)
class Study:
    """A model, its prototypes, and how well it predicts.

    A patient's leading prototype has the largest weight in the sparse code of the latest history.

    Attributes
    ----------
    prototypes
        One row per prototype (from 1, largest first) and code: `description`; the decoded
        `probability` per visit; its `lift` over the `cohort_rate`; and the rate `observed` in
        the patients whom that prototype leads.
    groups
        One row per prototype: the `patients` that it leads and their `share`, `median_age` and
        `share_female`; its `typical_weight`; its `stability`; the mean `gap` between decoded and
        observed on its top codes; and a `warning` if it is dead, rare, duplicate, unstable
        or unlike its patients.
    outcomes
        One row per prototype and output: `events` among `held_out` patients, their `rate` from
        `low` to `high`, and the `odds_ratio` that the predictor gives it at its typical weight.
    patients
        One row per patient: `part`, `age`, `sex`, `visits`, the leading `prototype` (0 for none)
        and each prototype's weight.
    splits
        Patients, examples, labelled examples and events in training, validation and test.
    test_scores
        Each model's probability for each tested example and output.
    """

    model: Model
    prototypes: pd.DataFrame
    groups: pd.DataFrame
    outcomes: pd.DataFrame
    patients: pd.DataFrame
    splits: pd.DataFrame
    test_scores: pd.DataFrame
    subgroups: pd.DataFrame
    evaluation: Evaluation | None
    cross_validated: bool
    flow: tuple[FlowStep, ...]
    table_one: pd.DataFrame
    table_by_prototype: pd.DataFrame
    history: list[dict[str, float]]
    device: str
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        scores = self.evaluation
        tested = f", test {scores.measure} {scores.score()}" if scores else ""
        return f"Study({TITLES[self.model.settings.model]}, {len(self.groups)} prototypes{tested})"

    @property
    def mixtures(self) -> np.ndarray:
        """Each patient's sparse code: (patients, prototypes)."""
        return self.patients.filter(regex=r"^weight_").to_numpy()

    @property
    def median_active(self) -> float:
        return float(np.median(np.count_nonzero(self.mixtures, axis=1)))

    def top_codes(self, count: int = 6) -> pd.DataFrame:
        return telling_codes(self.prototypes, count)

    def typical_patients(self, prototype: int, count: int = 5) -> pd.DataFrame:
        """Those with the most of this prototype and the least of the others."""
        lead = 2 * self.mixtures[:, prototype - 1] - self.mixtures.sum(axis=1)
        ranked = self.patients.iloc[np.argsort(-lead, kind="stable")]
        return ranked[ranked["prototype"] == prototype].head(count)


def telling_codes(prototypes: pd.DataFrame, count: int) -> pd.DataFrame:
    """The codes that set each prototype apart: the highest probability × log lift."""
    raised = prototypes[prototypes["lift"] > 1]
    telling = raised["probability"] * np.log(raised["lift"])
    ranked = raised.loc[telling.sort_values(ascending=False, kind="stable").index]
    return ranked.groupby("prototype").head(count).sort_values("prototype", kind="stable")


@dataclass(frozen=True)
class Experiment:
    """`runs` has one row per fit. `summary` has their means, and `verdict` says what they show."""

    kind: ExperimentKind
    outcome: str
    measure: str
    runs: pd.DataFrame
    summary: pd.DataFrame
    verdict: str

    def __repr__(self) -> str:
        return f"{self.summary.round(3).to_string(index=False)}\n{self.verdict}"
