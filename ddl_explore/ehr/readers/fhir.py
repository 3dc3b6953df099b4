"""FHIR R4, as bundles or as the NDJSON files of a bulk export. A visit is an Encounter."""

import gzip
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ddl_explore.core.errors import InputError, counted
from ddl_explore.core.limits import MAX_JSON_BYTES
from ddl_explore.core.paths import open_bytes
from ddl_explore.core.tables import Table
from ddl_explore.ehr.readers.assembly import Extract
from ddl_explore.ehr.readers.folder import Columns, Folder, add_events, usable_visits
from ddl_explore.ehr.source_settings import Kind

FILE = r"(?i)\.(nd)?json(\.gz)?$"
_KINDS: dict[str, Kind] = {
    "Condition": "diagnoses",
    "Procedure": "procedures",
    "MedicationRequest": "drugs",
    "MedicationAdministration": "drugs",
    "MedicationStatement": "drugs",
}
# When it was written down comes first: an onset may be dated back by years.
_TIMES = (
    *("recordedDate", "authoredOn", "dateAsserted", "onsetDateTime", "onsetPeriod.start"),
    *("performedDateTime", "performedPeriod.start", "effectiveDateTime", "effectivePeriod.start"),
)
_UNTRUE = {"entered-in-error", "refuted", "not-done", "not-taken", "cancelled"}
_UNUSED_EXPORT = (
    r"(?i)(Observation|Claim|ExplanationOfBenefit|DiagnosticReport|DocumentReference|Provenance)"
    r"\b.*\.ndjson"
)


def read(folder: Folder) -> Extract:
    found: dict[str, list[dict[str, str]]] = defaultdict(list)
    aliases, untrue = {}, Counter[str]()
    for file in folder.files:
        if not re.search(FILE, file.name) or re.match(_UNUSED_EXPORT, file.name):
            continue
        for address, resource in _resources(file):
            type_, own_id = (
                _text(resource, "resourceType"),
                _text(resource, "id") or _target(address),
            )
            if {
                _text(resource, "status"),
                _text(resource, "verificationStatus.coding.code"),
            } & _UNTRUE:
                untrue[type_] += 1
            elif type_ in ("Patient", "Encounter", "Medication"):
                aliases[_target(address) or own_id] = own_id
                found[type_].append(_row(resource) | {"id": own_id})
            elif _KINDS.get(type_) in folder.mapping.include:
                found[_KINDS[type_]].append(_row(resource))
    for type_ in sorted(untrue.keys() & {"Encounter", *_KINDS}):
        folder.notes.append(
            counted(untrue[type_], f"{type_} resource[s] [is|are] refuted, cancelled or in error")
            + ", and so left out."
        )
    if not found["Patient"]:
        raise InputError("These JSON files hold no FHIR Patient resource.")

    def columns(name: str) -> Columns:
        cells = pd.DataFrame(found[name], columns=["id", *_row({})], dtype=str).fillna("")
        for link in ("patient", "encounter", "medication"):
            cells[link] = cells[link].map(aliases).fillna(cells[link]).astype(str)
        return Columns(Table(f"FHIR {name}", cells.set_axis(cells.index + 1)), folder.mapping)

    rows = columns("Patient")
    patients = pd.DataFrame(
        {
            "patient_id": rows["id"],
            "sex": rows["gender"],
            "birth": rows.dates("birth"),
            "death": rows.dates("death"),
        }
    )
    rows = columns("Encounter")
    visits = pd.DataFrame(
        {
            "patient_id": rows["patient"],
            "visit_id": rows["id"],
            "start": rows.dates("start"),
            "end": rows.dates("end"),
            "admission": rows["class"].isin(["IMP", "ACUTE", "NONAC"]),
        }
    )
    extract = Extract(usable_visits(visits, folder.notes), patients, notes=folder.notes)
    medications = columns("Medication").table.cells.drop_duplicates("id").set_index("id")
    for kind in folder.mapping.include:
        rows = columns(kind)
        code, system, name = (
            rows[part]
            .where(rows["code"] != "", rows["medication"].map(medications[part]))
            .fillna("")
            .astype(str)
            for part in ("code", "system", "name")
        )
        add_events(
            extract,
            kind,
            rows["encounter"],
            code,
            time=rows.dates("time") if len(code) else np.zeros(0),
            at_discharge=kind == "diagnoses",
            patient_id=rows["patient"],
            system=system,
            name=name,
        )
    return extract


def _resources(file: Path) -> Iterator[tuple[str, Any]]:
    """Each resource, with the address that its bundle gives it."""
    by_line, line = ".ndjson" in file.name.lower(), 0
    try:
        with open_bytes(file) as stream:
            # In pieces, since one read would reserve all the memory that it may need.
            pieces = islice(iter(partial(stream.read, 2**20), b""), MAX_JSON_BYTES // 2**20)
            while text := stream.readline(MAX_JSON_BYTES) if by_line else b"".join(pieces):
                line += 1
                if len(text) == MAX_JSON_BYTES:
                    raise ValueError(f"it is over {MAX_JSON_BYTES // 2**20:,} MB")
                document = json.loads(text) if text.strip() else {}
                entries = (
                    document.get("entry") if _text(document, "resourceType") == "Bundle" else None
                )
                for entry in entries if isinstance(entries, list) else [{"resource": document}]:
                    yield _text(entry, "fullUrl"), _at(entry, "resource")
    except (ValueError, RecursionError, EOFError, gzip.BadGzipFile) as error:
        where = f"{file.name}, line {line}," if by_line else file.name
        reason = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise InputError(f"{where} is not readable JSON: {reason}.") from error


def _at(value: Any, path: str) -> Any:
    """Follow a dotted path, through the first item of any list."""
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
        value = value[0] if isinstance(value, list) and value else value
    return value


def _text(resource: Any, *paths: str) -> str:
    for path in paths:
        if isinstance(value := _at(resource, path), str | int) and value != "":
            return str(value).strip()
    return ""


def _target(reference: str) -> str:
    """'Patient/7/_history/2' and 'urn:uuid:7' both point at 7."""
    return re.sub(r"^.*[/:]", "", reference.partition("/_history")[0])


def _date(text: str) -> str:
    """FHIR allows a year or a month alone. Take its end, so that nothing shows too early."""
    return text + {4: "-12-31", 7: "-28"}.get(len(text), "")


def _row(resource: Any) -> dict[str, str]:
    concept = _at(resource, "code") or _at(resource, "medicationCodeableConcept")
    return {
        "patient": _target(_text(resource, "subject.reference", "patient.reference")),
        "encounter": _target(_text(resource, "encounter.reference", "context.reference")),
        "medication": _target(_text(resource, "medicationReference.reference")),
        "code": _text(concept, "coding.code", "text"),
        "system": _text(concept, "coding.system"),
        "name": _text(concept, "coding.display", "text"),
        "time": _date(_text(resource, *_TIMES)),
        "start": _date(_text(resource, "period.start")),
        "end": _date(_text(resource, "period.end")),
        "class": _text(resource, "class.code"),
        "gender": _text(resource, "gender"),
        "birth": _date(_text(resource, "birthDate")),
        "death": _date(_text(resource, "deceasedDateTime")),
    }
