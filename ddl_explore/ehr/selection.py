"""From every possible prediction time to the study's examples, with each exclusion counted."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ddl_explore.core.errors import InputError
from ddl_explore.ehr.code_sets import code_set_words, find_codes
from ddl_explore.ehr.cohort import DAY, Cohort
from ddl_explore.ehr.design import InclusionSettings
from ddl_explore.ehr.examples import Examples, FlowStep, age_at, first_times, visits_before
from ddl_explore.ehr.features import find_columns
from ddl_explore.ehr.targets import Targets


@dataclass(frozen=True)
class Candidates:
    """What a task proposes. `excluded` and `unknown` mark rows by their reasons, in order.

    `each` says what one candidate is, such as "Discharges".
    """

    each: str
    outcome: str
    patient: np.ndarray
    time: np.ndarray
    targets: Targets
    excluded: dict[str, np.ndarray] = field(default_factory=dict)
    unknown: dict[str, np.ndarray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def _criteria(cohort: Cohort, found: Candidates, rules: InclusionSettings) -> dict[str, np.ndarray]:
    patient, time = found.patient, found.time
    before = visits_before(cohort, patient, time)
    death = cohort.patients["death"].to_numpy()[patient]
    failed = {
        "No visit before the prediction time": before == 0,
        "Prediction time after the day of death": np.isfinite(time)
        & (time >= (death // DAY + 1) * DAY),
        f"Fewer than {rules.min_visits} visits": before < rules.min_visits,
    }
    if rules.min_age is not None or rules.max_age is not None:
        age = age_at(cohort, patient, time, before)
        failed["Age unknown"] = np.isnan(age)
        if rules.min_age is not None:
            failed[f"Younger than {rules.min_age:g}"] = age < rules.min_age
        if rules.max_age is not None:
            failed[f"Older than {rules.max_age:g}"] = np.floor(age) > rules.max_age
    for terms, wanted in ((rules.require_codes, True), (rules.exclude_codes, False)):
        if terms:
            had = first_times(cohort, find_codes(cohort.codes, terms))[patient] < time
            words = code_set_words(cohort.codes, terms)
            failed[f"{'Never had' if wanted else 'Already had'} {words}"] = had != wanted
    by_column: dict[str, list[str]] = {}
    for rule in rules.exclude_values:
        name, _, value = rule.partition("=")
        by_column.setdefault(find_columns(list(cohort.details), [name])[0], []).append(
            value.strip()
        )
    for column, values in by_column.items():
        last = cohort.visit_offsets()[patient] + before - 1
        under_way = cohort.visits["end"].to_numpy()[last] >= time
        has = (
            cohort.details[column].str.lower().isin([value.lower() for value in values]).to_numpy()
        )
        failed[f"Last visit's {column} is {' or '.join(values)}"] = has[last - under_way] & (
            before > under_way
        )
    return failed


def select(cohort: Cohort, found: Candidates, rules: InclusionSettings) -> Examples:
    """Apply the task's exclusions and the user's criteria, the same way to cases and controls."""

    def patients(rows: np.ndarray) -> int:
        return int(np.count_nonzero(np.bincount(found.patient[rows])))

    flow = [
        FlowStep(
            role="count",
            words="Patients with a visit",
            examples=None,
            patients=len(cohort.patients),
        )
    ]
    kept = np.ones(len(found.patient), bool)
    if absent := len(cohort.patients) - patients(kept):
        flow.append(
            FlowStep(
                role="excluded", words=f"No {found.each.lower()}", examples=None, patients=absent
            )
        )

    def count(words: str, rows: np.ndarray) -> None:
        flow.append(
            FlowStep(role="count", words=words, examples=rows.sum(), patients=patients(rows))
        )

    def without(
        rows: np.ndarray, role: Literal["excluded", "unlabelled"], reasons: dict[str, np.ndarray]
    ) -> np.ndarray:
        for reason, marked in reasons.items():
            if (lost := rows & marked).any():
                gone = patients(rows) - patients(rows & ~lost)
                flow.append(FlowStep(role=role, words=reason, examples=lost.sum(), patients=gone))
                rows = rows & ~lost
        return rows

    count(found.each, kept)
    kept = known = without(kept, "excluded", found.excluded | _criteria(cohort, found, rules))
    count("Included", kept)
    if found.targets.kind != "none":
        reasons = found.unknown | {"Outcome not given": ~found.targets.labelled}
        known = without(kept, "unlabelled", reasons)
        count("Labelled", known)
    if not known.any():
        losses = [
            f"{step.words}: {step.examples or step.patients:,}."
            for step in flow
            if step.role != "count"
        ]
        raise InputError(
            " ".join(["No patient has both a history and a known outcome.", *losses, *found.notes])
        )
    targets = found.targets.hiding(~known)
    everything = Examples(
        cohort, found.patient, found.time, targets, found.outcome, tuple(flow), found.notes
    )
    order = np.lexsort((found.time, found.patient))
    return everything.take(order[kept[order]])
