"""A trained study as a self-contained folder."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from ddl_explore.core.errors import InputError
from ddl_explore.core.paths import local_path
from ddl_explore.core.storage import load_value, save_value
from ddl_explore.ehr.results import Study
from ddl_explore.ehr.settings import TITLES
from ddl_explore.reports.provenance import versions
from ddl_explore.reports.spreadsheet import write_csv
from ddl_explore.reports.study_report import study_report

_OWN_NAMES = (
    "study",
    "prototypes.csv",
    "test_scores.csv",
    "patients.csv",
    "report.html",
    "summary.json",
)


def prototype_table(study: Study) -> pd.DataFrame:
    """The rows of `prototypes.csv`."""
    if study.prototypes.empty:
        raise InputError(f"{TITLES[study.model.settings.model]} has no prototypes.")
    return study.prototypes[["prototype", "code", "description", "probability", "lift"]]


def study_summary(study: Study) -> dict[str, Any]:
    return {
        "outcome": study.model.outcome,
        "test": study.evaluation.model_dump() if study.evaluation else None,
        "verdict": study.evaluation.verdict() if study.evaluation else None,
        "splits": study.splits.to_dict("index"),
        "notes": list(study.notes),
        "settings": study.model.settings.model_dump(),
        "device": study.device,
    }


def check_destination(folder: Path) -> None:
    """Refuse to write over files that are not an earlier study's."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the results.")
    taken = [name for name in _OWN_NAMES if (folder / name).exists()]
    if taken and not (folder / "study" / "value.json").exists():
        raise InputError(f"{folder} already has its own '{taken[0]}'. Choose another folder.")


def save_study(study: Study, folder: str | Path) -> None:
    """Write the model, its tables as CSV, `report.html` and `summary.json`.

    An earlier study in the folder is replaced once the new one is whole.
    """
    folder = Path(folder)
    check_destination(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as name:
        draft = Path(name)
        save_value(study, draft / "study")
        if len(study.groups):
            write_csv(prototype_table(study), draft / "prototypes.csv")
        write_csv(study.patients, draft / "patients.csv")
        (draft / "report.html").write_text(study_report(study), encoding="utf-8")
        if study.evaluation:
            write_csv(study.test_scores, draft / "test_scores.csv")
        summary = json.dumps(study_summary(study) | {"versions": versions()}, indent=1)
        (draft / "summary.json").write_text(summary, encoding="utf-8")
        for own in _OWN_NAMES:
            if (folder / own).exists():
                shutil.move(folder / own, draft / f"old-{own}")
            if (draft / own).exists():
                shutil.move(draft / own, folder / own)


def load_study(folder: str | Path) -> Study:
    """Open what `save_study` or `ddl-explore train` wrote."""
    path = local_path(folder)
    if not (path / "study").is_dir():
        raise InputError(f"{path} holds no trained model. Give the folder that training wrote.")
    return load_value(Study, path / "study")
