"""Outcomes that are worked out from the visits. An unknown outcome is never a negative."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse

from ddl_explore.core.errors import InputError
from ddl_explore.ehr.code_sets import code_set_words, find_codes
from ddl_explore.ehr.cohort import DAY, HOUR, Cohort
from ddl_explore.ehr.design import Design, Task
from ddl_explore.ehr.examples import first_times
from ddl_explore.ehr.selection import Candidates
from ddl_explore.ehr.targets import Targets

MAX_NEXT_CODES = 2000


def just_after(cohort: Cohort, time: pd.Series) -> np.ndarray:
    """A prediction time that lets in `time` itself, also once it is written to a file and read."""
    step = 1e-6 if cohort.time_kind == "order" else 1e-3
    return np.maximum(time.to_numpy() + step, np.nextafter(time.to_numpy(), np.inf))


def no_outcome(cohort: Cohort) -> Candidates:
    count = len(cohort.patients)
    return Candidates(
        "Whole histories",
        "No outcome",
        np.arange(count),
        np.full(count, np.inf),
        Targets.none(count),
    )


def _next_visits(
    cohort: Cohort, outcome: str, targets_of: Callable[[sparse.csr_array], Targets]
) -> Candidates:
    """Before each return visit. The whole history, whose next visit is unknown, is unlabelled."""
    starts = cohort.visits[["patient", "start"]]
    moment = (~starts.duplicated()).to_numpy().cumsum() - 1
    starts = starts.drop_duplicates()
    cells = (moment[cohort.events["visit"]], cohort.events["code"].to_numpy())
    has = sparse.csr_array(
        (np.ones(len(cells[0]), bool), cells), shape=(len(starts), len(cohort.codes))
    )
    is_last = ~starts["patient"].duplicated(keep="last").to_numpy()
    following = np.minimum(np.arange(len(starts)) + 1, len(starts) - 1)
    targets = targets_of(has[following])
    return Candidates(
        "Histories up to each visit",
        outcome,
        starts["patient"].to_numpy(),
        np.where(is_last, np.inf, starts["start"].to_numpy()[following]),
        targets,
        unknown={"No later visit": is_last, "The next visit has no code": ~targets.labelled},
    )


def _code_set(cohort: Cohort, design: Design) -> tuple[np.ndarray, str]:
    if not design.codes:
        raise InputError("Choose the codes that make the outcome (--codes).")
    return find_codes(cohort.codes, design.codes), code_set_words(cohort.codes, design.codes)


def next_visit(cohort: Cohort, design: Design) -> Candidates:
    places, words = _code_set(cohort, design)
    is_new = set(design.codes) <= set(design.exclude_codes)
    before = "for the first time" if is_new else "whether or not it was coded before"
    outcome = f"{words} at the next visit, {before}"
    return _next_visits(cohort, outcome, lambda has: Targets.binary(has[:, places].sum(axis=1) > 0))


def next_codes(cohort: Cohort, _: Design) -> Candidates:
    if len(cohort.codes) > MAX_NEXT_CODES:
        raise InputError(
            f"There are {len(cohort.codes):,} codes, and at most {MAX_NEXT_CODES:,} can be "
            "predicted at once. Group them (--grouping), or read fewer kinds."
        )
    names = tuple(cohort.codes["code"])
    return _next_visits(
        cohort,
        "The codes of the next visit",
        lambda has: Targets("codes", names, has.astype(np.float32), has.sum(axis=1) > 0),
    )


def _within(
    cohort: Cohort,
    design: Design,
    visits: pd.DataFrame,
    event: np.ndarray,
    *,
    days: int,
    what: str,
    each: str,
    excluded: dict[str, np.ndarray],
) -> Candidates:
    """Whether `event`, a time for each visit, comes within `days` of the visit's end."""
    if cohort.time_kind != "date":
        raise InputError("An outcome in days needs dates, and these visits have only an order.")
    patient, deadline = visits["patient"].to_numpy(), visits["end"].to_numpy() + days * DAY
    rule = design.follow_up or ("last-record" if design.task == "onset" else "end-of-data")
    last = cohort.visits.groupby("patient")["end"].max()
    stated = cohort.patients["followed_until"]
    until = stated.fillna(last if rule == "last-record" else last.max()).to_numpy()[patient]
    happened = event <= deadline
    unknown = {
        f"Died within {days} days": ~happened
        & (cohort.patients["death"].to_numpy()[patient] <= deadline),
        f"Followed for under {days} days": ~happened & (until < deadline),
    }
    excluded = {"Died in the visit": (visits["died"] == 1).to_numpy(), **excluded}
    until_words = {
        "last-record": "each patient's last record",
        "end-of-data": "the latest date in the data",
    }
    notes = [f"Follow-up lasts until {until_words[rule]}."] if stated.isna().any() else []
    if each == "Admissions" and cohort.mapping.patient_column:
        notes.append("Every visit in this table counts as an admission.")
    if (visits["start"] == visits["end"]).all():
        notes.append("Each visit has one date, so the days are counted from that.")
    eligible = ~np.any(list(excluded.values()), axis=0)
    if (lost := np.any(list(unknown.values()), axis=0) & eligible).sum() > 0.1 * eligible.sum():
        notes.append(
            f"{lost.sum() / eligible.sum():.0%} of outcomes are unknown. An event can be seen in a "
            "short follow-up and its absence cannot, so the share of events is overstated."
        )
    outcome = (
        f"{what} within {days} days, predicted at the end of each "
        f"{'visit' if each == 'Visits' else 'admission'}"
    )
    return Candidates(
        each,
        outcome,
        patient,
        just_after(cohort, visits["end"]),
        Targets.binary(happened),
        excluded,
        unknown,
        tuple(notes),
    )


def _admissions(cohort: Cohort) -> pd.DataFrame:
    if not cohort.visits["admission"].any():
        raise InputError("No visit of this cohort is a hospital admission.")
    return cohort.visits[cohort.visits["admission"]].reset_index(drop=True)


def _repeats(visits: pd.DataFrame) -> dict[str, np.ndarray]:
    return {"Ends at the same time as another": visits.duplicated(["patient", "end"]).to_numpy()}


def onset(cohort: Cohort, design: Design) -> Candidates:
    (places, words), visits = _code_set(cohort, design), cohort.visits
    first = first_times(cohort, places)[visits["patient"]]
    excluded = {f"Already had {words}": first <= visits["end"].to_numpy(), **_repeats(visits)}
    return _within(
        cohort,
        design,
        visits,
        first,
        days=design.days or 365,
        what=f"First-coded {words}",
        each="Visits",
        excluded=excluded,
    )


def readmission(cohort: Cohort, design: Design) -> Candidates:
    stays = _admissions(cohort)
    others = stays[["patient", "start"]].assign(latest_end=stays.groupby("patient")["end"].cummax())
    ends, others = (
        stays[["patient", "end"]].sort_values("end"),
        others.sort_values("start", kind="stable"),
    )

    def nearest(column: str, direction: str) -> np.ndarray:
        found = pd.merge_asof(
            ends,
            others,
            left_on="end",
            right_on="start",
            by="patient",
            direction=direction,
            allow_exact_matches=direction == "backward",
        )
        return found[column].set_axis(ends.index).sort_index().to_numpy()

    transferred = nearest("latest_end", "backward") > stays["end"].to_numpy()
    excluded = {"Transferred, or still in another stay": transferred, **_repeats(stays)}
    again = nearest("start", "forward")
    return _within(
        cohort,
        design,
        stays,
        again,
        days=design.days or 30,
        what="Readmission",
        each="Admissions",
        excluded=excluded,
    )


def mortality(cohort: Cohort, design: Design) -> Candidates:
    stays, death = _admissions(cohort), cohort.patients["death"]
    if design.days:
        if death.isna().all():
            raise InputError("This cohort has no dates of death (--death-column).")
        event = death.to_numpy()[stays["patient"]]
        return _within(
            cohort,
            design,
            stays,
            event,
            days=design.days,
            what="Death",
            each="Admissions",
            excluded=_repeats(stays),
        )
    if stays["died"].isna().all():
        raise InputError(
            "This cohort does not say who died in hospital (--died-column or --death-column)."
        )
    if design.hours and cohort.time_kind == "order":
        raise InputError("Hours after admission need times, and these visits have only an order.")
    time = (stays["start"] + design.hours * HOUR).to_numpy()
    excluded = {
        "Starts at the same time as another": stays.duplicated(
            ["patient", "start"], keep=False
        ).to_numpy(),
        f"Over within {design.hours:g} hours": (stays["end"].to_numpy() <= time)
        & (design.hours > 0),
    }
    when = (
        f"{design.hours:g} hours after admission"
        if design.hours
        else "at admission, from earlier visits"
    )
    targets = Targets.binary(stays["died"].to_numpy())
    return Candidates(
        "Admissions",
        f"Death in hospital, predicted {when}",
        stays["patient"].to_numpy(),
        time,
        targets,
        excluded,
    )


TASKS: dict[Task, Callable[[Cohort, Design], Candidates]] = {
    "next-visit": next_visit,
    "onset": onset,
    "readmission": readmission,
    "mortality": mortality,
    "next-codes": next_codes,
}
