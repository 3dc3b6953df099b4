"""The tokens that a model knows: codes, features, and bins of numbers."""

from itertools import pairwise

import numpy as np
import pandas as pd

from ddl_explore.ehr.codes import match_codes
from ddl_explore.ehr.cohort import Cohort

FEATURE = "features"
# Finer at the top, where counts such as earlier admissions carry the risk.
_CUTS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.995)
_LEAST_PER_BIN = 30


def code_count(codes: pd.DataFrame) -> int:
    return int((codes["kind"] != FEATURE).sum())


def fit_vocabulary(cohort: Cohort, seen: np.ndarray) -> pd.DataFrame:
    """The cohort's codes that the `seen` events have, with a row for each bin of a number.

    A bin holds the values from `low` up to the next bin's. `name` is the token in words.
    """
    code, value = cohort.events["code"].to_numpy()[seen], cohort.events["value"].to_numpy()[seen]
    tokens = cohort.codes.assign(low=np.nan, name=cohort.codes["code"])
    tokens = tokens[np.bincount(code, minlength=len(tokens)) > 0]
    numeric = ~np.isnan(value) & (code >= code_count(cohort.codes))
    bins = []
    for place, values in pd.Series(value[numeric]).groupby(code[numeric]):
        count = len(values) // _LEAST_PER_BIN
        cuts = _CUTS if count > len(_CUTS) else np.linspace(0, 1, max(count, 2), endpoint=False)[1:]
        edges = np.unique(np.quantile(values, cuts, method="higher"))
        above = np.unique(values[values > values.min()])[:1]
        edges = np.union1d(edges[edges > values.min()], above if edges[0] == values.min() else [])
        bins.append(
            tokens.loc[[place] * (len(edges) + 1)].assign(
                low=[-np.inf, *edges], name=_bin_names(tokens.at[place, "code"], edges)
            )
        )
        tokens = tokens.drop(place)
    return pd.concat([tokens, *bins]).sort_index(kind="stable").reset_index(drop=True)


def _bin_names(name: str, edges: np.ndarray) -> list[str]:
    if not len(edges):
        return [f"{name} is recorded"]
    between = [f"{name} {low:.4g} to under {high:.4g}" for low, high in pairwise(edges)]
    return [f"{name} under {edges[0]:.4g}", *between, f"{name} {edges[-1]:.4g} or more"]


def first_tokens(cohort: Cohort, vocabulary: pd.DataFrame) -> np.ndarray:
    """The first token of each of the cohort's codes, or -1."""
    firsts = vocabulary[~(vocabulary["low"] > -np.inf)]
    return np.append(firsts.index, -1).astype(np.int32)[match_codes(firsts, cohort.codes)]


def tokens_of(cohort: Cohort, vocabulary: pd.DataFrame) -> np.ndarray:
    """Each event's token, or -1 where the vocabulary lacks it."""
    token = first_tokens(cohort, vocabulary)[cohort.events["code"].to_numpy()]
    value = cohort.events["value"].to_numpy()
    numeric = np.flatnonzero(~np.isnan(value))
    places = pd.Series(numeric).groupby(token[numeric]).indices
    for _, bins in vocabulary["low"].dropna().groupby(vocabulary["key"]):
        events = numeric[places.get(bins.index[0], [])]
        token[events] += (np.searchsorted(bins.to_numpy(), value[events], "right") - 1).astype(
            np.int32
        )
    return token
