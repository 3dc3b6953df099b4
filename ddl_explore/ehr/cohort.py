"""Patients, their visits and their codes, as columns."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

TimeKind = Literal["date", "order"]


@dataclass(frozen=True)
class Cohort:
    """Coded visits. A time is seconds since 1970 (UTC), or an order number.

    Attributes
    ----------
    patients
        `patient_id`, sorted as text.
    visits
        `patient` (a row of `patients`), `visit_id`, and the `start` and `end` times. Sorted by
        patient and start.
    events
        `visit` and `code` (rows of `visits` and `codes`), and the `time` at which the code was
        first known. Sorted by visit, with each code once in a visit.
    codes
        `code`, spelt as in the input, and its `description`, which may be empty.
    notes
        What the reader left out or assumed.
    """

    patients: pd.DataFrame
    visits: pd.DataFrame
    events: pd.DataFrame
    codes: pd.DataFrame
    time_kind: TimeKind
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
            "time": self.time_kind,
            "notes": list(self.notes),
        }

    def visit_offsets(self) -> np.ndarray:
        """Patient p's visits are rows `offsets[p]:offsets[p + 1]`."""
        return np.searchsorted(self.visits["patient"], np.arange(len(self.patients) + 1))

    def event_offsets(self) -> np.ndarray:
        """Visit v's events are rows `offsets[v]:offsets[v + 1]`."""
        return np.searchsorted(self.events["visit"], np.arange(len(self.visits) + 1))

    def code_counts(self) -> pd.DataFrame:
        """The codes, commonest first, with the number of `visits` that have each."""
        counts = np.bincount(self.events["code"], minlength=len(self.codes))
        return self.codes.assign(visits=counts).sort_values(
            "visits", ascending=False, kind="stable"
        )


def code_key(codes: pd.Series) -> pd.Series:
    """One key for the spellings of a code."""
    return codes.str.upper()
