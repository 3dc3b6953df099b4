"""From what any reader found to a `Cohort`."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ddl_explore.core.errors import InputError, counted, listed
from ddl_explore.core.tables import as_categories, is_blank, per_value, to_numbers
from ddl_explore.ehr.code_names import describe_codes
from ddl_explore.ehr.codes import IDENTITY, code_keys, distinct_names, system_named, systems_of
from ddl_explore.ehr.cohort import DAY, YEAR, Cohort, TimeKind
from ddl_explore.ehr.source_settings import CodeSystem, ColumnMapping, Kind

_SEXES = dict.fromkeys(("f", "female", "w", "woman"), "Female")
_SEXES |= dict.fromkeys(("m", "male", "man"), "Male")
_SEXES |= dict.fromkeys(("unknown", "unknown/invalid", "u"), "")


@dataclass(frozen=True)
class Coded:
    """Events of one kind. The arrays and columns have one entry per event.

    `visit` is a row of the extract's visits. `system` is a column of names, or holds for all.
    """

    kind: Kind
    visit: np.ndarray
    time: np.ndarray
    code: pd.Series
    system: pd.Series | CodeSystem = "other"
    name: pd.Series | None = None
    value: np.ndarray | None = None


@dataclass
class Extract:
    """What a reader has found, in any order.

    Attributes
    ----------
    visits
        `patient_id`, `visit_id`, `start`, `end`; optionally `age`, `died`, `admission`, `row`.
    patients
        `patient_id`; optionally `sex`, `birth`, `death` and `followed_until`.
    names
        The source's own dictionaries: `kind`, `system`, `key` and `description`.
    """

    visits: pd.DataFrame
    patients: pd.DataFrame | None = None
    details: pd.DataFrame = field(default_factory=pd.DataFrame)
    coded: list[Coded] = field(default_factory=list)
    names: list[pd.DataFrame] = field(default_factory=list)
    time_kind: TimeKind = "date"
    notes: list[str] = field(default_factory=list)


def ages(cells: pd.Series) -> pd.Series:
    """Years, from numbers, from bands such as [70-80) by their middle, and from '> 89'."""

    def convert(texts: pd.Series) -> pd.Series:
        band = texts.str.extract(r"^\W?(\d+)\s*[-–]\s*(\d+)\W?$").astype(float).mean(axis=1)
        over = texts.str.extract(r"^>\s*(\d+)$")[0].astype(float) + 1
        plain = to_numbers(texts.str.replace(r"^>=|\+$", "", regex=True).str.strip())
        return plain.fillna(band).fillna(over)

    return per_value(cells, convert)


def assemble(extract: Extract, layout: str, mapping: ColumnMapping) -> Cohort:
    notes = extract.notes
    patient = as_categories(extract.visits["patient_id"]).array
    patients = _patients(extract, patient.categories)
    given = extract.visits.reset_index(drop=True).assign(patient=patient.codes.astype(np.int64))
    given["visit_id"] = as_categories(given["visit_id"])
    given = given.sort_values(["patient", "start", "visit_id"], kind="stable")
    order = given.index.to_numpy()
    visits = _visits(given.reset_index(drop=True), patients, extract)
    codes, events = _events(extract, np.argsort(order).astype(np.int32))
    if ties := int(visits.duplicated(["patient", "start"]).sum()):
        notes.append(
            f"{counted(ties, 'visit[s] start[s|]')} at the same time as another. Neither is used "
            "to predict the "
            "other, and a history lists them by id."
        )
    if empty := int((np.bincount(events["visit"], minlength=len(visits)) == 0).sum()):
        notes.append(counted(empty, "visit[s] [has|have] no code, and [is|are] kept."))
    details = extract.details.rename(columns=lambda name: name + "_" * (name in ("age", "sex")))
    details = details.iloc[order].reset_index(drop=True) if len(details.columns) else pd.DataFrame()
    patients = patients.drop(columns="birth")
    return Cohort(
        patients, visits, details, events, codes, extract.time_kind, layout, mapping, tuple(notes)
    )


def _patients(extract: Extract, ids: pd.Index) -> pd.DataFrame:
    given = extract.patients if extract.patients is not None else pd.DataFrame({"patient_id": ids})
    given = given.astype({"patient_id": str}).drop_duplicates("patient_id").set_index("patient_id")
    if unseen := int((ids.get_indexer(given.index) < 0).sum()):
        extract.notes.append(
            counted(unseen, "patient[s] [has|have] no visit, and [is|are] left out.")
        )
    patients = given.reindex(ids, columns=["sex", "birth", "death", "followed_until"])
    sex = patients.pop("sex").astype(str).fillna("").astype("category")
    sex = per_value(
        sex, lambda texts: texts.str.lower().map(_SEXES).fillna(texts.mask(is_blank(texts), ""))
    )
    patients = patients.astype(float).assign(sex=sex.astype(str))
    return patients.rename_axis("patient_id").reset_index()


def _visits(given: pd.DataFrame, patients: pd.DataFrame, extract: Extract) -> pd.DataFrame:
    visits = given.reindex(columns=["patient", "visit_id", "start", "end", "age", "died"])
    visits["visit_id"] = visits["visit_id"].astype(str)
    visits["row"] = given.get("row", visits.index + 1)
    visits["admission"] = given.get("admission", True)
    if backwards := int((visits["end"] < visits["start"]).sum()):
        extract.notes.append(
            counted(
                backwards, "visit[s] end[s|] before [it starts|they start], and get[s|] no length."
            )
        )
    visits["end"] = np.fmax(visits["start"], visits["end"])
    birth, death = (patients[name].to_numpy()[visits["patient"]] for name in ("birth", "death"))
    visits["age"] = visits["age"].astype(float).fillna((visits["start"] - birth) / YEAR)
    # De-identified data moves the births of the oldest patients back by centuries.
    if hidden := int((visits["age"] > 125).sum()):
        extract.notes.append(
            f"{counted(hidden, 'visit[s] [has|have]')} an age over 125, which is read as 90."
        )
    # Up to a year is allowed for, since a birth may be known only by its year.
    if (unborn := visits["age"] <= -1).any():
        words = "visit[s] [has|have] a negative age, which is read as unknown. Check the births."
        extract.notes.append(counted(unborn.sum(), words))
    visits["age"] = visits["age"].mask(visits["age"] > 125, 90).mask(unborn).clip(lower=0)
    if "died" not in given and not np.isnan(death).all():
        # By whole days, since a death often has no hour, or is recorded just after discharge.
        visits["died"] = pd.Series(death // DAY).between(
            visits["start"] // DAY, visits["end"] // DAY
        )
    return visits.astype({"died": float})


def _spellings(coded: Coded) -> tuple[np.ndarray, pd.DataFrame]:
    """Each event's spelling, and the spellings with their identities, names and uses."""
    code = as_categories(coded.code).array
    place, spelt = code.codes, pd.Series(code.categories, dtype=str)
    if isinstance(coded.system, str):
        systems = systems_of(spelt, coded.system, coded.kind)
    else:
        system = per_value(as_categories(coded.system), system_named).array
        place, pairs = pd.factorize(place.astype(np.int64) * len(system.categories) + system.codes)
        spelling, named = np.divmod(pairs, len(system.categories))
        spelt, systems = (
            spelt.iloc[spelling].reset_index(drop=True),
            pd.Series(system.categories[named]),
        )
    table = pd.DataFrame({"code": spelt, "description": "", "kind": coded.kind, "system": systems})
    table["key"] = code_keys(spelt, systems, coded.kind)
    table["uses"] = np.bincount(place, minlength=len(table))
    if coded.name is not None:
        name = as_categories(coded.name).array
        last = np.zeros(len(table), np.int64)
        np.maximum.at(last, place, name.codes)
        table["description"] = name.categories[last]
    return place, table


def _codes(spellings: pd.DataFrame, extract: Extract) -> pd.DataFrame:
    """One row for each identity, under its commonest spelling."""
    uses = spellings.groupby([*IDENTITY, "code"], as_index=False)["uses"].sum()
    codes = (
        uses.sort_values("uses", ascending=False, kind="stable").groupby(IDENTITY)["code"].first()
    )
    if respelt := len(uses) - len(codes):
        extract.notes.append(
            counted(
                respelt,
                "code[s] respell[s|] another, and count[s|] as it.",
            )
        )
    names = pd.concat([spellings, *extract.names])
    names = names[names["description"] != ""].drop_duplicates(IDENTITY)
    codes = codes.reset_index().merge(names[[*IDENTITY, "description"]], how="left")
    for (kind, system), unnamed in codes[codes["description"].isna()].groupby(["kind", "system"]):
        codes.loc[unnamed.index, "description"] = describe_codes(unnamed["key"], system, kind)
    if len(unclear := codes.loc[codes["system"] == "icd9+10", "code"]):
        extract.notes.append(
            f"{counted(len(unclear), 'code[s] mean[s|]')} one thing in ICD-9 and another in "
            "ICD-10, so no "
            f"name is shown: {listed(unclear, 3)}. A column with the ICD version would keep them "
            "apart."
        )
    return codes.assign(code=distinct_names(codes))[["code", "description", *IDENTITY]]


def _events(extract: Extract, visit_place: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    sources = [each for each in extract.coded if len(each.visit)]
    if not sources:
        raise InputError(
            " ".join(["The source holds no codes of the chosen kinds.", *extract.notes])
        )
    places, tables = zip(*map(_spellings, sources), strict=True)
    codes = _codes(pd.concat(tables), extract)
    identities = pd.MultiIndex.from_frame(codes[IDENTITY])
    keys = np.concatenate(
        [
            visit_place[each.visit].astype(np.int64) * len(codes)
            + identities.get_indexer(pd.MultiIndex.from_frame(table[IDENTITY]))[place]
            for each, place, table in zip(sources, places, tables, strict=True)
        ]
    )
    order = np.argsort(keys)
    keys = keys[order]
    firsts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
    times = np.concatenate([each.time for each in sources])[order]
    earliest = np.minimum.reduceat(times, firsts)
    value = np.full(len(firsts), np.nan, np.float32)
    if any(each.value is not None for each in sources):
        given = [
            np.full(len(each.time), np.nan) if each.value is None else each.value
            for each in sources
        ]
        # A later measurement was not known at the code's first time.
        is_first = times == earliest.repeat(np.diff(firsts, append=len(times)))
        value[:] = np.fmax.reduceat(
            np.where(is_first, np.concatenate(given)[order], np.nan), firsts
        )
    if repeats := len(keys) - len(firsts):
        extract.notes.append(
            counted(repeats, "code[s] repeat[s|] within a visit, and count[s|] once.")
        )
    del order, times
    keys = keys[firsts]
    visit, code = (keys // len(codes)).astype(np.int32), (keys % len(codes)).astype(np.int32)
    events = {"visit": visit, "code": code, "time": earliest, "value": value}
    return codes, pd.DataFrame(events, copy=False)
