"""The sets of codes that users name, for an outcome or a criterion."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ddl_explore.core.errors import InputError, counted, listed
from ddl_explore.ehr.code_names import describe_codes, icd_equivalents
from ddl_explore.ehr.codes import categories

_VERSIONS = {"icd9": "ICD-9", "icd10": "ICD-10"}


def find_code(codes: pd.DataFrame, term: str) -> np.ndarray:
    """The rows that a term such as 428.0, 428* or icd10:V45* names. Diagnoses come first."""
    exact = np.flatnonzero(codes["code"].str.upper() == term.upper())
    if len(exact):
        return exact
    label, _, spelt = term.rpartition(":")
    pool = codes[
        (codes["system"] == label.lower()) | (codes["kind"] == label.lower()) | (not label)
    ]
    key = spelt.upper().removesuffix("*").replace(".", "")
    if spelt.endswith("*"):
        found = pool[pool["key"].str.startswith(key)]
    else:
        found = pool[pool["key"].isin([key, spelt.upper()])]
    if (found["kind"] == "diagnoses").any():
        found = found[found["kind"] == "diagnoses"]
    if found["system"].nunique() > 1:
        choices = [f"{system}:{spelt}" for system in sorted(found["system"].unique())]
        raise InputError(f"'{term}' is in several code systems. Write one of {listed(choices)}.")
    return found.index.to_numpy()


def find_codes(codes: pd.DataFrame, terms: Sequence[str]) -> np.ndarray:
    """The rows that any term names. A term that names none is an error."""
    found = [find_code(codes, term) for term in terms]
    if absent := [term for term, rows in zip(terms, found, strict=True) if not len(rows)]:
        raise InputError(
            f"The cohort does not have the code {listed(absent)}. To take every code that "
            f"starts so, add a star: {absent[0].removesuffix('*')}*"
        )
    return np.unique(np.concatenate(found))


def code_set_words(codes: pd.DataFrame, terms: Sequence[str]) -> str:
    """The terms with their names, for a sentence."""

    def words(term: str) -> str:
        found = codes.loc[find_code(codes, term)]
        name = found["description"].iloc[0]
        if term.endswith("*"):
            stem = pd.Series([term.rpartition(":")[2][:-1].replace(".", "").upper()])
            name = describe_codes(stem, found["system"].iloc[0], found["kind"].iloc[0]).iloc[0]
        return f"{name} ({term})" if name else term

    return " or ".join(map(words, terms))


def searchable_codes(codes: pd.DataFrame, visits: np.ndarray) -> dict[str, str]:
    """Terms for a search box, with their words: each family of diagnoses, and each code."""
    table = codes.assign(visits=visits)
    icd = table[table["system"].isin(["icd9", "icd10"]) & (table["kind"] == "diagnoses")]
    families = icd.groupby(["system", categories(icd).rename("stem")])["visits"].agg(
        ["size", "sum"]
    )
    shared = families.index.get_level_values("stem").str.match("[VE]") & (
        icd["system"].nunique() > 1
    )
    found = []
    for ((system, stem), size, total), both in zip(families.itertuples(), shared, strict=True):
        if size > 1:
            term = f"{system}:{stem}*" if both else f"{stem}*"
            name = describe_codes(pd.Series([stem]), system, "diagnoses").iloc[0]
            found.append((total, term, f"{term}  {name}  (all {size} codes)"))
    for code, name, count in table[["code", "description", "visits"]].to_numpy():
        found.append((count, code, f"{code}  {name}  ({counted(count, 'visit[s]')})"))
    return {term: words for _, term, words in sorted(found, key=lambda each: -each[0])}


def _terms_for(codes: pd.DataFrame, marked: pd.Series) -> list[str]:
    """The marked codes, with a star for each category that is marked throughout."""
    family = marked.groupby(stem := categories(codes))
    whole = family.transform("all") & (family.transform("size") > 1)
    return list(codes["code"].mask(whole, stem + "*")[marked].unique())


def check_code_set(codes: pd.DataFrame, terms: Sequence[str]) -> list[str]:
    """Refuse a set that is blind to one ICD version, and note near codes that it leaves out.

    A term with its version in front, such as icd9:428*, is taken to be meant for that alone.
    """
    if not terms:
        return []
    icd = codes[codes["system"].isin(list(_VERSIONS)) & (codes["kind"] == "diagnoses")]
    inside = icd.index.isin(find_codes(codes, terms))
    chosen, others, notes = icd[inside], icd[~inside], []
    for version, own in chosen.groupby("system"):
        stems, other = tuple(own["key"]), next(name for name in _VERSIONS if name != version)
        same, crossed = (others[others["system"] == name] for name in (version, other))
        if len(children := same.loc[same["key"].str.startswith(stems), "code"]):
            notes.append(
                f"{listed(terms)} leaves out the subcodes {listed(children, 4)}. A star after a "
                "code takes them too."
            )
        if crossed.empty:
            continue
        pairs = icd_equivalents()
        twins = pairs.loc[pairs[version].str.startswith(stems), other]
        parents = {twin[:length] for twin in twins for length in range(3, len(twin) + 1)}
        if not (missed := _terms_for(crossed, crossed["key"].isin(parents))):
            continue
        if other not in set(chosen["system"]) and not all(":" in term for term in terms):
            raise InputError(
                f"These visits have both ICD versions, and {listed(terms)} is in "
                f"{_VERSIONS[version]} only. Patients coded in {_VERSIONS[other]} would count as "
                f"not having it. Add its codes there too, such as {listed(missed, 6)}."
            )
        notes.append(
            f"{listed(terms)} leaves out {listed(missed, 6)}, which CMS's mappings link to it in "
            f"{_VERSIONS[other]}. Add those that belong."
        )
    return notes
