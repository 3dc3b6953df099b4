"""One patient's history before one prediction time, with what then happened."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ddl_explore.core.ranges import last_of_each
from ddl_explore.ehr.cohort import YEAR, Cohort
from ddl_explore.ehr.design import InputSettings
from ddl_explore.ehr.targets import Targets


class FlowStep(BaseModel):
    """A line of the flow diagram. An exclusion's `patients` are those left with no example."""

    role: Literal["count", "excluded", "unlabelled"]
    words: str
    examples: int | None
    patients: int


@dataclass(frozen=True)
class Examples:
    """Histories of a cohort's patients, each with an outcome if it is known.

    Attributes
    ----------
    cohort
        With the codes grouped, and the features added, as `inputs` and `code_map` say.
    patient : (n,)
        Rows of the cohort's patients. A patient may have several examples, in order of time.
    time : (n,)
        Inputs are strictly earlier. Infinity stands for the whole history.
    outcome
        What is predicted, and from when, in words.
    """

    cohort: Cohort
    patient: np.ndarray
    time: np.ndarray
    targets: Targets
    outcome: str
    flow: tuple[FlowStep, ...] = ()
    notes: tuple[str, ...] = ()
    inputs: InputSettings = field(default_factory=InputSettings)
    code_map: dict[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.patient)

    def __repr__(self) -> str:
        return f"Examples({len(self):,}, {self.labelled.sum():,} labelled: {self.outcome})"

    @property
    def labelled(self) -> np.ndarray:
        return self.targets.labelled

    def take(self, rows: np.ndarray) -> "Examples":
        return replace(
            self, patient=self.patient[rows], time=self.time[rows], targets=self.targets.take(rows)
        )

    def latest(self, rows: np.ndarray | None = None) -> np.ndarray:
        """Each patient's last example, of all or of these sorted rows."""
        return last_of_each(self.patient, np.arange(len(self)) if rows is None else rows)

    def describe(self) -> pd.DataFrame:
        """Each example's `patient_id`, `age`, `sex` and number of `visits`."""
        cohort, visits = self.cohort, visits_before(self.cohort, self.patient, self.time)
        table = cohort.patients[["patient_id", "sex"]].iloc[self.patient].reset_index(drop=True)
        return table.assign(age=age_at(cohort, self.patient, self.time, visits), visits=visits)


def visits_before(cohort: Cohort, patient: np.ndarray, time: np.ndarray) -> np.ndarray:
    """How many of each patient's visits start strictly before the time beside it."""
    offsets, starts = cohort.visit_offsets(), np.append(cohort.visits["start"], np.inf)
    low, high = offsets[patient], offsets[patient + 1]
    while (searching := low < high).any():
        middle = (low + high) // 2
        earlier = searching & (starts[middle] < time)
        low, high = np.where(earlier, middle + 1, low), np.where(earlier, high, middle)
    return low - offsets[patient]


def age_at(cohort: Cohort, patient: np.ndarray, time: np.ndarray, before: np.ndarray) -> np.ndarray:
    """The age at the last earlier visit, plus the years since then where dates give them."""
    last = cohort.visits.iloc[cohort.visit_offsets()[patient] + (before - 1).clip(0)]
    since = np.where(np.isfinite(time) & (cohort.time_kind == "date"), time - last["start"], 0)
    return last["age"].to_numpy() + since / YEAR


def first_times(cohort: Cohort, codes: np.ndarray) -> np.ndarray:
    """When each patient was first known to have one of these codes. Infinity if never."""
    events = cohort.events[np.isin(cohort.events["code"], codes)]
    first = np.full(len(cohort.patients), np.inf)
    np.minimum.at(
        first, cohort.visits["patient"].to_numpy()[events["visit"]], events["time"].to_numpy()
    )
    return first
