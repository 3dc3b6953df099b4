"""What makes two spellings one code."""

import numpy as np
import pandas as pd

from ddl_explore.ehr.code_names import ICD9, ICD10, describe_codes
from ddl_explore.ehr.source_settings import Kind

IDENTITY = ["kind", "system", "key"]
_DOTTED = r"(\d{3}|V\d\d)\.\d{1,2}|E\d{3}\.\d|[A-Z]\d[0-9A-Z]\.[0-9A-Z]{1,4}"


def code_keys(codes: pd.Series, systems: pd.Series, kind: Kind) -> pd.Series:
    """Upper case, without an ICD code's dot, and with the zeros that a spreadsheet drops."""
    keys = codes.str.upper()
    digits = 3 if kind == "diagnoses" else 2
    short = (systems == "icd9") & keys.str.fullmatch(rf"\d{{1,{digits - 1}}}(\.\d+)?")
    keys = (
        keys.mask(short, "00" + keys)
        .str.replace(rf"^0*(\d{{{digits}}})(\.|$)", r"\1\2", regex=True)
        .where(short, keys)
    )
    is_icd = systems.str.startswith("icd") | keys.str.fullmatch(_DOTTED)
    return keys.mask(is_icd, keys.str.replace(".", "")).astype(str)


def systems_of(codes: pd.Series, declared: str, kind: Kind) -> pd.Series:
    """Each code's system, where a column does not give it.

    A V or E code that both ICD versions use, and whose dot does not tell, stays "icd9+10".
    """
    codes, systems = codes.str.upper(), pd.Series("other", codes.index, dtype=str)
    if declared == "other" or kind == "drugs":
        return systems
    shapes = (ICD9, ICD10) if kind == "diagnoses" else (r"\d{1,2}\.?\d{0,2}", r"[0-9A-Z]{7}")
    nine, ten = (codes.str.fullmatch(shape) for shape in shapes)
    if declared != "icd9+10":
        return systems.mask(nine if declared == "icd9" else ten, declared)
    systems = systems.mask(nine, "icd9").mask(ten, "icd10")
    either = codes[nine & ten].str.replace(".", "")
    in_nine, in_ten = (describe_codes(either, system, kind) != "" for system in ("icd9", "icd10"))
    systems[either.index] = np.select([in_nine == in_ten, in_nine], ["icd9+10", "icd9"], "icd10")
    return systems


def system_named(names: pd.Series) -> pd.Series:
    """'9', 'ICD9CM' and FHIR's address for it are all "icd9"."""
    plain = names.str.lower().str.replace(r"^.*/|\.0$|[\W_]", "", regex=True)
    plain = plain.mask(plain.str.fullmatch(r"(icd)?0?9(cm)?(proc|pcs)?"), "icd9")
    plain = plain.mask(plain.str.fullmatch(r"(icd)?10(cm|pcs)?"), "icd10")
    return plain.replace({"sct": "snomed", "": "other"})


def distinct_names(codes: pd.DataFrame) -> pd.Series:
    """Codes that are spelt alike get their system, or else their kind, in front."""
    names = codes["code"]
    for label in ("system", "kind"):
        alike = codes[label].groupby(names.str.upper()).transform("nunique") > 1
        names = names.mask(alike, codes[label] + ":" + names)
    return names


def match_codes(known: pd.DataFrame, wanted: pd.DataFrame) -> np.ndarray:
    """The row of `known` for each row of `wanted`, or -1.

    A small file may not show its system, so a code of no clear system matches by its key.
    """
    places = _places(known, wanted, IDENTITY)
    by_key = _places(known, wanted, ["kind", "key"])
    unclear = ("other", "icd9+10")
    loose = (
        wanted["system"].isin(unclear).to_numpy() | known["system"].isin(unclear).to_numpy()[by_key]
    )
    return np.where((places < 0) & loose, by_key, places)


def _places(known: pd.DataFrame, wanted: pd.DataFrame, columns: list[str]) -> np.ndarray:
    single = known[columns].assign(place=np.arange(len(known))).drop_duplicates(columns, keep=False)
    return wanted[columns].merge(single, how="left")["place"].fillna(-1).to_numpy(np.int64)


def categories(codes: pd.DataFrame) -> pd.Series:
    """The three-character category of ICD diagnoses. ICD-9's E codes have four."""
    keys = codes["key"]
    return keys.str[:3].mask((codes["system"] == "icd9") & keys.str.startswith("E"), keys.str[:4])
