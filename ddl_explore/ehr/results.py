"""What training produces. Kept apart so that showing it needs no torch."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ddl_explore.core.metrics import Estimate
from ddl_explore.ehr.settings import TrainSettings

FEW_EVENTS = 100


@dataclass(frozen=True)
class Model:
    """A trained DDL. `vocabulary` has the `code` and `description` of each of its inputs."""

    settings: TrainSettings
    vocabulary: pd.DataFrame
    weights: dict[str, np.ndarray]
    outcome: str
    predicts: bool


class Evaluation(BaseModel):
    """AUROC on the test patients, with 95% intervals from a paired bootstrap of patients."""

    ddl: Estimate
    logistic: Estimate
    difference: Estimate

    def verdict(self) -> str:
        if max(self.ddl.low, self.logistic.low) <= 0.5:
            return (
                "Neither model did clearly better than chance: nothing was learned about this "
                "outcome."
            )
        if self.difference.low > 0:
            return "DDL predicted this outcome better than logistic regression."
        if self.difference.high < 0:
            return "Logistic regression predicted this outcome better than DDL."
        return "This test cannot tell DDL and logistic regression apart."


@dataclass(frozen=True)
class Study:
    """A model, its prototypes, and how well it predicts.

    Attributes
    ----------
    prototypes
        One row per prototype (from 1, largest first) and code: `description`; the decoded
        `probability` per visit; its `lift` over the `cohort_rate`; and the rate `observed` in
        the patients whom that prototype leads.
    groups
        One row per prototype: the `patients` that it leads, and their `share`.
    splits
        Patients, examples, labelled examples and events in training, validation and test.
    test_scores
        Both models' probabilities for each labelled test example.
    """

    model: Model
    prototypes: pd.DataFrame
    groups: pd.DataFrame
    splits: pd.DataFrame
    test_scores: pd.DataFrame
    evaluation: Evaluation | None
    history: list[dict[str, float]]
    median_active: float
    device: str
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        scores = self.evaluation
        auroc = f", test AUROC {scores.ddl}, logistic {scores.logistic}" if scores else ""
        return f"Study({len(self.groups)} prototypes{auroc})"

    def top_codes(self, count: int = 6) -> pd.DataFrame:
        """The codes that set each prototype apart: the highest probability × log lift."""
        raised = self.prototypes[self.prototypes["lift"] > 1]
        telling = raised["probability"] * np.log(raised["lift"])
        ranked = raised.loc[telling.sort_values(ascending=False, kind="stable").index]
        return ranked.groupby("prototype").head(count).sort_values("prototype", kind="stable")
