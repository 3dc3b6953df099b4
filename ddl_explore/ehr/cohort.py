"""Patients, their visits and their codes, as columns."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from ddl_explore.ehr.source_settings import ColumnMapping

TimeKind = Literal["date", "hours", "order"]
HOUR = 3600.0
DAY = 24 * HOUR
YEAR = 365.25 * DAY


@dataclass(frozen=True)
class Cohort:
    """Coded visits. NaN and empty text mean unknown.

    Attributes
    ----------
    patients
        `patient_id`, sorted as text; `sex`; the time of `death`; and `followed_until`.
    visits
        `patient` (a row of `patients`); `visit_id`; the `start` and `end` times; the `age` at
        the start; whether the patient `died` in it (1 or 0); whether it is an `admission`; and a
        `row` of its table, for messages. Sorted by patient and start.
    details
        The source's other columns, as text, with one row per visit. Known at the visit's end.
    events
        `visit` and `code` (rows of `visits` and `codes`), the `time` at which the code was first
        known, and its `value`. Sorted by visit, with each code once in a visit.
    codes
        `code`, spelt as in the input; its `description`; its `kind` and `system`; and the `key`
        that all its spellings share.
    time_kind
        A "date" is seconds since 1970 (UTC). With "hours", times are seconds too, but only those
        within one visit can be subtracted. An "order" is a plain number.
    layout, mapping
        What the source was recognised as, and how it was read.
    notes
        What the reader left out or assumed.
    """

    patients: pd.DataFrame
    visits: pd.DataFrame
    details: pd.DataFrame
    events: pd.DataFrame
    codes: pd.DataFrame
    time_kind: TimeKind
    layout: str
    mapping: ColumnMapping
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return (
            f"Cohort({len(self.patients):,} patients, {len(self.visits):,} visits, "
            f"{len(self.events):,} events, {len(self.codes):,} codes)"
        )

    def summary(self) -> dict[str, Any]:
        return {
            "patients": len(self.patients),
            "visits": len(self.visits),
            "events": len(self.events),
            "codes": len(self.codes),
            "layout": self.layout,
            "time": self.time_kind,
            "features": self.features(),
            "notes": list(self.notes),
        }

    def features(self) -> list[str]:
        """What a model can be given besides the codes."""
        held = {"age": self.visits["age"].notna().any(), "sex": (self.patients["sex"] != "").any()}
        return [name for name in held if held[name]] + list(self.details.columns)

    def visit_offsets(self) -> np.ndarray:
        """Patient p's visits are rows `offsets[p]:offsets[p + 1]`."""
        return _offsets(self.visits["patient"], len(self.patients))

    def event_offsets(self) -> np.ndarray:
        """Visit v's events are rows `offsets[v]:offsets[v + 1]`."""
        return _offsets(self.events["visit"], len(self.visits))

    def code_counts(self) -> pd.DataFrame:
        """The codes, commonest first, with the number of `visits` that have each."""
        counts = np.bincount(self.events["code"], minlength=len(self.codes))
        table = self.codes[["code", "description", "kind"]].assign(visits=counts)
        return table.sort_values("visits", ascending=False, kind="stable")

    def timeline(self, patient: int) -> pd.DataFrame:
        """One patient's events: `visit` (from 1), `time`, `code`, `description` and `kind`."""
        first, stop = self.visit_offsets()[[patient, patient + 1]]
        events = self.events.iloc[slice(*np.searchsorted(self.events["visit"], [first, stop]))]
        named = self.codes.iloc[events["code"]][["code", "description", "kind"]]
        when = {"visit": events["visit"].to_numpy() - first + 1, "time": events["time"].to_numpy()}
        return named.assign(**when).reset_index(drop=True)


def _offsets(owner: pd.Series, owners: int) -> np.ndarray:
    return np.searchsorted(owner.to_numpy(), np.arange(owners + 1, dtype=owner.dtype))
