"""Age, sex, measurements and other columns, as events that a model can read."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ddl_explore.core.errors import InputError, listed
from ddl_explore.core.tables import name_key, to_numbers
from ddl_explore.ehr.cohort import Cohort
from ddl_explore.ehr.design import ALL_FEATURES
from ddl_explore.ehr.vocabulary import FEATURE

# A number in such a column names a category. It measures nothing.
_NAMES_A_CATEGORY = r"(?i)(^|[\W_])(id|cd|code|type)$"


def find_columns(known: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """The columns of these names, however they are capitalised or spaced."""
    by_key = {name_key(name): name for name in known} | {name: name for name in known}
    found = [by_key.get(name) or by_key.get(name_key(name), "") for name in wanted]
    if not all(found):
        raise InputError(
            f"There is no column '{wanted[found.index('')]}' with one value for each visit, "
            f"besides the ids, times and codes. There are {listed(known, 12)}."
        )
    return found


def choose_features(
    cohort: Cohort, wanted: Sequence[str] | None, outcomes: Sequence[str]
) -> tuple[str, ...]:
    held = cohort.features()
    if wanted is None:
        return tuple(name for name in held if name in ("age", "sex"))
    if tuple(wanted) == (ALL_FEATURES,):
        return tuple(name for name in held if name not in outcomes)
    chosen = [] if tuple(wanted) == ("none",) else find_columns(held, wanted)
    if both := set(chosen) & set(outcomes):
        raise InputError(f"{listed(both)} is the outcome. As a feature it would give itself away.")
    return tuple(name for name in held if name in chosen)


def _columns(cohort: Cohort, features: Sequence[str]) -> Iterator[tuple[str, pd.Series, str]]:
    """Each feature's cells, one per visit, and whether it is known at the start or the end."""
    for name in features:
        if name == "age":
            yield name, cohort.visits["age"], "start"
        elif name == "sex":
            yield (
                name,
                cohort.patients["sex"].astype("category").iloc[cohort.visits["patient"]],
                "start",
            )
        else:
            yield name, cohort.details[name], "end"


def add_features(cohort: Cohort, features: Sequence[str]) -> Cohort:
    """Each number becomes an event with a value, and each text a code such as sex=Female."""
    keys: list[str] = []
    parts = []

    def add(
        visit: np.ndarray,
        time: np.ndarray,
        names: Sequence[str],
        place: np.ndarray,
        value: np.ndarray,
    ) -> None:
        which, distinct = pd.factorize(pd.Series(names))
        code = (len(cohort.codes) + len(keys) + which[place]).astype(np.int32)
        events = {
            "visit": visit.astype(np.int32),
            "code": code,
            "time": time,
            "value": value.astype(np.float32),
        }
        parts.append(pd.DataFrame(events))
        keys.extend(distinct)

    for name, cells, when in _columns(cohort, features):
        place, values = pd.factorize(cells, sort=True)
        texts = pd.Series(values).astype(str)
        numbers = to_numbers(texts) * (np.nan if re.search(_NAMES_A_CATEGORY, name) else 1)
        numbers = numbers.where(np.isfinite(numbers))
        visit = np.flatnonzero((place >= 0) & np.append(texts != "", False)[place])
        names = (name + "=" + texts).mask(numbers.notna(), name)
        add(
            visit,
            cohort.visits[when].to_numpy()[visit],
            names,
            place[visit],
            numbers.to_numpy()[place[visit]],
        )
    if len(measured := cohort.events[cohort.events["value"].notna()]):
        visit, code, time, value = (
            measured[name].to_numpy() for name in ("visit", "code", "time", "value")
        )
        add(visit, time, "value of " + cohort.codes["code"], code, value)
    if not parts:
        return cohort
    added = pd.DataFrame({"code": keys, "description": "", "kind": FEATURE, "system": FEATURE})
    codes = pd.concat([cohort.codes, added.assign(key=added["code"])], ignore_index=True)
    events = pd.concat([cohort.events, *parts]).sort_values(
        "visit", kind="stable", ignore_index=True
    )
    return replace(cohort, codes=codes, events=events)
