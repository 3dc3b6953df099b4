"""The steps of relabelling, in a workspace."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, TypeVar, get_type_hints

from pydantic import BaseModel

from ddl_explore.core.errors import DDLError
from ddl_explore.core.hashing import digest
from ddl_explore.core.progress import SILENT, Progress
from ddl_explore.core.settings import Settings
from ddl_explore.core.storage import load_value, save_value
from ddl_explore.core.table_files import read_table
from ddl_explore.core.tables import Table
from ddl_explore.reports.provenance import call, command_line, versions
from ddl_explore.reports.relabelled import review_summary
from ddl_explore.waveforms.comparison import Comparison
from ddl_explore.waveforms.review import Review
from ddl_explore.waveforms.settings import ComparisonSettings, RelabelSettings
from ddl_explore.waveforms.values import GivenLabels, Relabelling
from ddl_explore.workspace.decision_log import DecisionLog
from ddl_explore.workspace.recordings import add_recordings, load_recordings
from ddl_explore.workspace.store import Manifest, Workspace
from ddl_explore.workspace.tables import add_table, load_table

T = TypeVar("T")


class RelabelStep(BaseModel):
    """Map a dataset's segments and suggest labels. `labels` is the id of a stored labels table."""

    kind: Literal["relabelling"] = "relabelling"
    dataset: str
    labels: str | None = None
    settings: RelabelSettings = RelabelSettings()

    def run(self, workspace: Workspace, progress: Progress = SILENT) -> str:
        """Each stage is an item of its own, so a change reruns only the stages after it."""
        from ddl_explore.waveforms.pipeline import relabel

        stages: dict[str, str] = {}

        def keep(
            kind: type[T], settings: Settings, after: tuple[type, ...], compute: Callable[[], T]
        ) -> T:
            parents = {earlier.__name__: stages[earlier.__name__] for earlier in after}
            parents |= {"labels": self.labels} if kind is GivenLabels and self.labels else {}
            inputs = (kind.__name__, self.dataset, parents, settings.model_dump(), versions())
            stages[kind.__name__] = stage = digest(*inputs)
            # A stage that is absent or damaged is made again.
            with suppress(DDLError):
                return load_value(kind, workspace.folder(stage))
            value = compute()
            manifest = Manifest(
                id=stage,
                kind="stage",
                name=kind.__name__,
                dataset=self.dataset,
                parents=parents,
                settings=settings.model_dump(),
            )
            with workspace.add(manifest) as folder:
                save_value(value, folder)
            return load_value(kind, workspace.folder(stage))

        labels = load_table(workspace, self.labels) if self.labels else None
        recordings = load_recordings(workspace, self.dataset)
        result = relabel(recordings, labels, self.settings, progress=progress, keep=keep)
        manifest = Manifest(
            kind=self.kind,
            name=result.size,
            dataset=self.dataset,
            parents=stages,
            data_hash=workspace.manifest(self.dataset).data_hash,
            settings=self.model_dump(),
            device=result.encoding.device,
        )
        with workspace.add(manifest):
            return manifest.id

    def recipe(self, workspace: Workspace) -> tuple[str, str]:
        """The command and the Python that give these suggestions from the user's own files."""
        dataset, changed = workspace.manifest(self.dataset), self.settings.changed()
        labels = workspace.manifest(self.labels) if self.labels else None
        reading = [call("ddl.ReadSettings", **dataset.settings)] if dataset.settings else []
        read = call("ddl.read_recordings", dataset.source_in_python, *reading)
        python = [
            "import ddl_explore as ddl",
            f"recordings = {dataset.source if dataset.synthetic else read}",
            f"settings = {call('ddl.RelabelSettings', **changed)}",
            f"result = ddl.relabel(recordings, {labels and labels.source_in_python}, settings)",
            "table = ddl.relabelled_table(ddl.Review(result))",
        ]
        flags = {"labels": labels and labels.source, **dataset.settings, **changed}
        command = command_line(["relabel", dataset.source, "--out", "relabelled.csv"], flags)
        return "" if dataset.synthetic else command, "\n".join(python)


def load_relabelling(workspace: Workspace, run: str) -> Relabelling:
    stages = workspace.manifest(run).parents
    kinds = get_type_hints(Relabelling).values()
    return Relabelling(
        *(load_value(kind, workspace.folder(stages[kind.__name__])) for kind in kinds)
    )


def open_review(workspace: Workspace, run: str, reviewer: str = "") -> Review:
    """A run's suggestions, under every decision made on its dataset."""
    dataset = workspace.manifest(str(workspace.manifest(run).dataset))
    log = DecisionLog(workspace.decisions, dataset.facts["review"])
    return Review(load_relabelling(workspace, run), log, reviewer)


def provenance(workspace: Workspace, run: str, review: Review) -> dict[str, Any]:
    """How an export was made, and how far it was reviewed."""
    manifest = workspace.manifest(run)
    step = RelabelStep(**manifest.settings)
    dataset = workspace.manifest(step.dataset)
    return {
        "dataset": dataset.name,
        "synthetic": dataset.synthetic,
        "data_hash": dataset.data_hash,
        "labels_hash": workspace.manifest(step.labels).data_hash if step.labels else None,
        "reading_notes": dataset.facts["notes"],
        "made": manifest.created.isoformat(),
        "settings": step.settings.model_dump(),
        "device": manifest.device,
        "map_threads": review.result.embedding.threads,
        "versions": manifest.versions,
        "command": step.recipe(workspace)[0],
        **review_summary(review),
    }


class CompareStep(BaseModel):
    """Test whether a run's final labels train a better classifier.

    `reference` is the id of a stored labels table, or "annotations" for the recordings' own.
    """

    kind: Literal["comparison"] = "comparison"
    dataset: str
    relabelling: str
    reference: str | None = None
    settings: ComparisonSettings = ComparisonSettings()

    def run(self, workspace: Workspace, progress: Progress = SILENT) -> str:
        from ddl_explore.waveforms.evaluation import compare_labels, reference_labels

        review, reference = open_review(workspace, self.relabelling), None
        if self.reference:
            table = (
                None if self.reference == "annotations" else load_table(workspace, self.reference)
            )
            reference = reference_labels(
                load_recordings(workspace, self.dataset), review.result, table
            )
        version = review.labels().version
        comparison = compare_labels(review, reference, self.settings, progress=progress)
        manifest = Manifest(
            kind=self.kind,
            dataset=self.dataset,
            parents={"relabelling": self.relabelling},
            settings=self.model_dump(),
            device=comparison.device,
            facts={"log_entries": version},
        )
        with workspace.add(manifest) as folder:
            save_value(comparison, folder)
        return manifest.id


def load_comparison(workspace: Workspace, run: str) -> Comparison:
    return load_value(Comparison, workspace.folder(run))


def demo_step(workspace: Workspace) -> RelabelStep:
    """Store the synthetic ECG with a fifth of its labels wrong, and say how to relabel it."""
    from ddl_explore.waveforms.synthetic import noisy_beat_labels, synthetic_ecg

    recordings = synthetic_ecg()
    dataset = add_recordings(
        workspace, recordings, "Synthetic ECG", source="ddl.synthetic_ecg()", synthetic=True
    )
    labels = Table("synthetic labels, 20% wrong", read_table(noisy_beat_labels(recordings)).cells)
    settings = RelabelSettings(beats="atr", training_steps=300)
    table = add_table(
        workspace, dataset, labels, "ddl.noisy_beat_labels(recordings)", synthetic=True
    )
    return RelabelStep(dataset=dataset, labels=table, settings=settings)
