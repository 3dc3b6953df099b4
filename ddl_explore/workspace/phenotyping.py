"""The steps of phenotyping, in a workspace."""

from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from ddl_explore.core.hashing import digest
from ddl_explore.core.progress import SILENT, Progress
from ddl_explore.core.settings import Compute
from ddl_explore.core.storage import load_value, replace_file, save_value
from ddl_explore.core.table_files import read_table
from ddl_explore.core.tables import Table
from ddl_explore.ehr.cohort import Cohort
from ddl_explore.ehr.design import Design
from ddl_explore.ehr.examples import Examples
from ddl_explore.ehr.results import Experiment, Study
from ddl_explore.ehr.settings import TITLES, ExperimentKind, ExperimentSettings, TrainSettings
from ddl_explore.reports.provenance import call, command_line
from ddl_explore.workspace.store import Kind, Manifest, Workspace
from ddl_explore.workspace.tables import add_table, frame_hash, load_table

EXPERIMENTS: dict[ExperimentKind, str] = {
    "models": "Every model (Tables 1 to 3)",
    "unlabelled": "More unlabelled patients (Figure 2)",
    "labelled": "More labels (Figure 3)",
    "sweep": "Dictionary size × sparsity",
}


def add_visits(
    workspace: Workspace,
    cohort: Cohort,
    name: str,
    *,
    source: str = "",
    reading: dict[str, Any] | None = None,
    synthetic: bool = False,
) -> str:
    """Store a cohort as a dataset. Returns its id, which a second import repeats.

    `source` and `reading`, the `ColumnMapping` that was given, say how to read it again.
    """
    frames = (cohort.patients, cohort.visits, cohort.details, cohort.events, cohort.codes)
    content = digest(*map(frame_hash, frames))
    manifest = Manifest(
        id=digest(name, content, cohort.mapping.model_dump()),
        kind="visits",
        name=name,
        source=source or name,
        data_hash=content,
        synthetic=synthetic,
        settings=cohort.mapping.changed() if reading is None else reading,
        facts=cohort.summary(),
    )
    with workspace.add(manifest) as folder:
        save_value(cohort, folder / "cohort")
    return manifest.id


def load_cohort(workspace: Workspace, dataset: str) -> Cohort:
    return load_value(Cohort, workspace.folder(dataset) / "cohort")


def open_study(workspace: Workspace, run: str) -> Study:
    return load_value(Study, workspace.folder(run) / "study")


def open_experiment(workspace: Workspace, run: str) -> Experiment:
    return load_value(Experiment, workspace.folder(run) / "experiment")


class Protocol(BaseModel):
    """A study's design on a dataset. `labels` and `code_map` are ids of stored tables."""

    dataset: str
    design: Design = Design()
    labels: str | None = None
    code_map: str | None = None

    @classmethod
    def last(cls, workspace: Workspace, dataset: str) -> "Protocol | None":
        """The one that the user set up last for this dataset."""
        try:
            return Protocol.model_validate_json(
                (workspace.scratch(dataset) / "protocol.json").read_bytes()
            )
        except (FileNotFoundError, ValidationError):
            return None

    @property
    def protocol(self) -> "Protocol":
        return Protocol(**{name: getattr(self, name) for name in Protocol.model_fields})

    def remember(self, workspace: Workspace) -> None:
        if self.protocol != self.last(workspace, self.dataset):
            replace_file(
                workspace.scratch(self.dataset) / "protocol.json",
                self.protocol.model_dump_json().encode(),
            )

    def examples(self, workspace: Workspace, cohort: Cohort | None = None) -> Examples:
        from ddl_explore.ehr.definition import make_examples

        labels, code_map = (
            load_table(workspace, item) if item else None for item in (self.labels, self.code_map)
        )
        return make_examples(
            cohort or load_cohort(workspace, self.dataset), self.design, labels, code_map
        )

    def _store(
        self,
        workspace: Workspace,
        kind: Kind,
        name: str,
        value: Study | Experiment,
        device: str = "",
    ) -> str:
        manifest = Manifest(
            kind=kind,
            name=name,
            dataset=self.dataset,
            parents={
                role: item for role in ("labels", "code_map") if (item := getattr(self, role))
            },
            data_hash=workspace.manifest(self.dataset).data_hash,
            settings=self.model_dump(),
            device=device,
        )
        with workspace.add(manifest) as folder:
            save_value(value, folder / kind)
        return manifest.id

    def _recipe(
        self, workspace: Workspace, words: list[str], flags: dict[str, Any], last_line: str
    ) -> tuple[str, str]:
        """The command and the Python that give a result from the user's own files."""
        dataset = workspace.manifest(self.dataset)
        labels, groups = (
            workspace.manifest(item) if item else None for item in (self.labels, self.code_map)
        )
        files = {"labels": labels and labels.source, "code_map": groups and groups.source}
        python = [
            "import ddl_explore as ddl",
            f"mapping = {call('ddl.ColumnMapping', **dataset.settings)}",
            f"design = {call('ddl.Design', **self.design.changed())}",
            f"visits, labels = {dataset.source_in_python}, {labels and labels.source_in_python}",
            "examples = ddl.read_examples(visits, labels, mapping, "
            f"design{f', {groups.source!r}' if groups else ''})",
            last_line,
        ]
        command = command_line(
            [*words, dataset.source, "--out", "results"],
            files | dataset.settings | self.design.changed() | flags,
        )
        return "" if dataset.synthetic else command, "\n".join(python)


class TrainStep(Protocol):
    """Train one model, and test it beside its baselines."""

    kind: Literal["study"] = "study"
    settings: TrainSettings = TrainSettings()

    def run(self, workspace: Workspace, progress: Progress = SILENT) -> str:
        from ddl_explore.ehr.study import train

        keep = workspace.scratch(self.dataset) / "fits"
        study = train(self.examples(workspace), self.settings, keep=keep, progress=progress)
        if self.last(workspace, self.dataset) is None:
            self.remember(workspace)
        return self._store(
            workspace,
            self.kind,
            f"{TITLES[self.settings.model]}: {study.model.outcome}",
            study,
            study.device,
        )

    def recipe(self, workspace: Workspace) -> tuple[str, str]:
        changed = self.settings.changed()
        return self._recipe(
            workspace,
            ["train"],
            changed,
            f"study = ddl.train(examples, {call('ddl.TrainSettings', **changed)})",
        )


class ExperimentStep(Protocol):
    """Run one of the paper's experiments, or a sweep. Started again, it resumes."""

    kind: Literal["experiment"] = "experiment"
    experiment: ExperimentKind
    settings: TrainSettings = TrainSettings()
    plan: ExperimentSettings = ExperimentSettings()
    compute: Compute = Compute()

    def run(self, workspace: Workspace, progress: Progress = SILENT) -> str:
        from ddl_explore.ehr.experiments import run_experiment

        keep = workspace.scratch(self.dataset) / "fits"
        found = run_experiment(
            self.examples(workspace),
            self.experiment,
            self.settings,
            self.plan,
            compute=self.compute,
            keep=keep,
            progress=progress,
        )
        return self._store(workspace, self.kind, EXPERIMENTS[self.experiment], found)

    def recipe(self, workspace: Workspace) -> tuple[str, str]:
        settings, plan = self.settings.changed(), self.plan.changed()
        arguments = (
            "examples",
            repr(self.experiment),
            call("ddl.TrainSettings", **settings),
            call("ddl.ExperimentSettings", **plan),
        )
        return self._recipe(
            workspace,
            ["experiment", self.experiment],
            settings | plan,
            f"result = {call('ddl.run_experiment', *arguments)}",
        )


def demo_step(workspace: Workspace) -> TrainStep:
    """Store the synthetic cohort, and say how to train on it."""
    from ddl_explore.ehr.readers import read_cohort
    from ddl_explore.ehr.synthetic import PHENOTYPES, synthetic_visits

    visits, labels = synthetic_visits()
    dataset = add_visits(
        workspace,
        read_cohort(visits),
        "Synthetic cohort",
        source="ddl.synthetic_visits()[0]",
        reading={},
        synthetic=True,
    )
    table = Table("the synthetic labels", read_table(labels).cells)
    stored = add_table(workspace, dataset, table, "ddl.synthetic_visits()[1]", synthetic=True)
    return TrainStep(dataset=dataset, labels=stored, settings=TrainSettings(atoms=len(PHENOTYPES)))
