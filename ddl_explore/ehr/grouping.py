"""Merging codes into groups: three characters, CCS, or the user's own map."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from ddl_explore.core.table_files import read_table
from ddl_explore.core.tables import Source, Table, is_blank
from ddl_explore.ehr.code_names import describe_codes, icd_equivalents, published_table
from ddl_explore.ehr.codes import IDENTITY, categories, distinct_names
from ddl_explore.ehr.cohort import Cohort

_GROUP_NAMES = ("group", "category", "class", "label")


def read_map_table(source: Source) -> Table:
    return read_table(source, known_names=("code", *_GROUP_NAMES))


def read_code_map(source: Source | Table) -> dict[str, str]:
    """From a table `code, group`. A code may end in a star, or start with its system."""
    table = source if isinstance(source, Table) else read_map_table(source)
    column = table.require(*_GROUP_NAMES)
    codes, groups = table.identifiers(table.require("code")), table.cells[column]
    keys = codes.str.upper().str.replace(".", "")
    table.refuse(column, is_blank(groups) & (codes != ""), "is no group")
    differs = groups != groups.groupby(keys).transform("first")
    table.refuse(column, differs, "contradicts an earlier row for the same code")
    return dict(zip(keys, groups, strict=True))


def _by_map(codes: pd.DataFrame, code_map: dict[str, str]) -> pd.Series:
    def group(system: str, key: str, spelt: str) -> str | None:
        key = key.replace(".", "")
        terms = [
            key,
            spelt.upper().replace(".", ""),
            *(f"{key[:length]}*" for length in range(len(key), 0, -1)),
        ]
        named = (each for term in terms for each in (f"{system.upper()}:{term}", term))
        return next((code_map[term] for term in named if term in code_map), None)

    found = [group(*row) for row in codes[["system", "key", "code"]].to_numpy()]
    return pd.Series(found, codes.index, dtype=str)


@cache
def _ccs() -> tuple[dict[str, dict[str, str]], dict[str, str]]:
    """Each system's codes with their CCS categories, and the categories' names.

    ICD-10 goes through CMS's General Equivalence Mappings. A parent, or a code with several
    equivalents, has a category only if they all agree.
    """
    text = published_table("CCS-SingleDiagnosisGrouper.txt")
    blocks = re.findall(r"(?m)^(\d+) +(\S.*)\n((?: +\S.*\n?)+)", text)
    nine = pd.Series({code: number for number, _, codes in blocks for code in codes.split()})
    ten = icd_equivalents().set_index("icd10")["icd9"].map(nine).dropna()

    def with_parents(leaves: pd.Series) -> dict[str, str]:
        stems = [
            pd.DataFrame({"stem": leaves.index.str[:length], "ccs": leaves.array})
            for length in range(3, 8)
        ]
        agreed = pd.concat(stems).drop_duplicates().drop_duplicates("stem", keep=False)
        return dict(agreed.to_numpy())

    names = {f"CCS {number}": name.strip() for number, name, _ in blocks}
    return {"icd9": with_parents(nine), "icd10": with_parents(ten)}, names


def group_codes(
    cohort: Cohort, grouping: str, code_map: dict[str, str]
) -> tuple[Cohort, list[str]]:
    """The cohort with its codes grouped, and a note of the coverage. The user's map comes first."""
    if grouping == "none" and not code_map:
        return cohort, []
    codes = cohort.codes.copy()
    own = _by_map(codes, code_map).dropna()
    icd = codes[(codes["kind"] == "diagnoses") & ~codes.index.isin(own.index)]
    groups = [pd.DataFrame({"key": own, "description": "", "system": "group"})]
    for system in ("icd9", "icd10") if grouping != "none" else ():
        members = icd[icd["system"] == system]
        if grouping == "ccs":
            key = "CCS " + members["key"].map(_ccs()[0][system]).dropna().astype(str)
            names, system = key.map(_ccs()[1]), "ccs"
        else:
            names = describe_codes(key := categories(members), system)
        groups.append(pd.DataFrame({"key": key, "description": names, "system": system}))
    grouped = pd.concat(groups).astype(str)
    codes.update(grouped.assign(code=grouped["key"]))
    place = codes.groupby(IDENTITY).ngroup().to_numpy(np.int32)
    merged = codes.groupby(IDENTITY, as_index=False).first()[codes.columns]
    events = cohort.events.assign(code=place[cohort.events["code"]])
    events = events.sort_values(["visit", "code", "time"]).drop_duplicates(["visit", "code"])
    among = codes.index if code_map else codes.index[codes["kind"] == "diagnoses"]
    uses = np.bincount(cohort.events["code"], minlength=len(codes))
    covered = uses[grouped.index].sum() / max(uses[among].sum(), 1)
    note = (
        f"Grouping covers {len(grouped):,} of {len(among):,} "
        f"{'codes' if code_map else 'diagnosis codes'} and {covered:.1%} of their "
        f"uses. The others stay as they are, which leaves {len(merged):,} codes and groups."
    )
    merged["code"] = distinct_names(merged)
    return replace(cohort, codes=merged, events=events.reset_index(drop=True)), [note]
