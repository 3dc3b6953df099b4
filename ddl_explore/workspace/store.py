"""The workspace: a folder of immutable datasets and runs."""

import json
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import platformdirs
from pydantic import BaseModel, Field, ValidationError

from ddl_explore.core.errors import DDLError
from ddl_explore.core.storage import FORMAT_VERSION, check_format, new_folder, replace_file
from ddl_explore.reports.provenance import versions

Kind = Literal[
    "visits", "recordings", "table", "study", "experiment", "stage", "relabelling", "comparison"
]


_ABANDONED_S = 3600


def new_id() -> str:
    return uuid.uuid4().hex[:12]


class Manifest(BaseModel):
    """What an item is and where it came from. A dataset is an item with no `dataset`.

    `parents` names other items by their role. `facts` holds what is particular to the kind.
    """

    id: str = Field(default_factory=new_id)
    kind: Kind
    name: str = ""
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))
    dataset: str | None = None
    parents: dict[str, str] = {}
    source: str = ""
    data_hash: str = ""
    synthetic: bool = False
    settings: dict[str, Any] = {}
    device: str = ""
    versions: dict[str, str] = Field(default_factory=versions)
    facts: dict[str, Any] = {}

    @property
    def source_in_python(self) -> str:
        """Synthetic data has no file: its source is the call that makes it."""
        return self.source if self.synthetic else repr(self.source)


class Workspace:
    """Stores and finds items: by default in `DDL_EXPLORE_HOME`, or the user's data folder."""

    def __init__(self, root: str | Path | None = None) -> None:
        root = (
            root or os.environ.get("DDL_EXPLORE_HOME") or platformdirs.user_data_dir("ddl-explore")
        )
        self.root = Path(root).expanduser().resolve()
        marker = self.root / "workspace.json"
        if marker.exists():
            try:
                check_format(json.loads(marker.read_bytes())["format"], self.root)
            except (ValueError, KeyError, TypeError) as error:
                raise DDLError(
                    f"{marker} is damaged. Delete that one file, and try again."
                ) from error
        else:
            self.root.mkdir(parents=True, exist_ok=True)
            self.root.chmod(0o700)
            replace_file(marker, json.dumps({"format": FORMAT_VERSION}).encode())

    def __repr__(self) -> str:
        return f"Workspace({str(self.root)!r})"

    @property
    def decisions(self) -> Path:
        """The database of what people decided, which cannot be made again."""
        return self.root / "decisions.sqlite"

    def folder(self, item_id: str) -> Path:
        if not item_id.isalnum():
            raise DDLError(f"'{item_id}' is not the id of a dataset or run.")
        return self.root / "items" / item_id

    def scratch(self, dataset_id: str) -> Path:
        """For what belongs to a dataset and changes: its study's design, and finished fits."""
        return self.root / "scratch" / self.folder(dataset_id).name

    def has(self, item_id: str) -> bool:
        return self.folder(item_id).is_dir()

    def manifest(self, item_id: str) -> Manifest:
        try:
            return Manifest.model_validate_json(
                (self.folder(item_id) / "manifest.json").read_bytes()
            )
        except (FileNotFoundError, ValidationError) as error:
            raise DDLError(f"The dataset or run {item_id} was deleted or is damaged.") from error

    def find(self, kind: Kind | None = None, dataset: str | None = None) -> list[Manifest]:
        """Items of one kind, or of one dataset, newest first."""
        found = []
        for path in self.root.glob("items/[!.]*/manifest.json"):
            try:
                found.append(self.manifest(path.parent.name))
            except DDLError:
                # One damaged item must not hide the rest. Opening it by id says what is wrong.
                continue
        chosen = [
            each for each in found if kind in (None, each.kind) and dataset in (None, each.dataset)
        ]
        return sorted(chosen, key=lambda each: each.created, reverse=True)

    @contextmanager
    def add(self, manifest: Manifest) -> Iterator[Path]:
        """Yield a folder to fill. The item appears only when the block has finished."""
        with new_folder(self.folder(manifest.id)) as folder:
            yield folder
            (folder / "manifest.json").write_text(
                manifest.model_dump_json(indent=1), encoding="utf-8"
            )

    def tidy(self) -> None:
        """Remove what killed processes left half written, which may hold patient data."""
        for draft in (*self.root.glob(".upload-*"), *self.root.glob("items/.draft-*")):
            with suppress(OSError):
                touched = max(each.stat().st_mtime for each in (draft, *draft.rglob("*")))
                if time.time() > touched + _ABANDONED_S:
                    shutil.rmtree(draft)

    def delete_dataset(self, dataset_id: str) -> None:
        """Remove a dataset and all that was made from it, except its reviewers' decisions."""
        for item in [*self.find(dataset=dataset_id), self.manifest(dataset_id)]:
            shutil.rmtree(self.folder(item.id))
        self.tidy()
        shutil.rmtree(self.scratch(dataset_id), ignore_errors=True)
        for step in self.root.glob("jobs/*/step.json"):
            if json.loads(step.read_bytes())["dataset"] == dataset_id:
                shutil.rmtree(step.parent, ignore_errors=True)
