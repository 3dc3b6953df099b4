"""The steps of phenotyping, in a workspace."""

from typing import Literal

from pydantic import BaseModel

from ddl_explore.core.progress import SILENT, Progress
from ddl_explore.core.storage import load_value, save_value
from ddl_explore.core.tables import Table, read_table
from ddl_explore.ehr.cohort import Cohort
from ddl_explore.ehr.examples import Examples
from ddl_explore.ehr.outcomes import choose_outcome
from ddl_explore.ehr.readers.mapping import complete_mapping
from ddl_explore.ehr.readers.table import cohort_from_table
from ddl_explore.ehr.settings import ColumnMapping, OutcomeSettings, TrainSettings
from ddl_explore.ehr.synthetic import PHENOTYPES, synthetic_visits
from ddl_explore.reports.provenance import call, command_line
from ddl_explore.reports.study_files import save_study
from ddl_explore.workspace.store import Manifest, Workspace
from ddl_explore.workspace.tables import add_table, digest, load_table, table_hash


def add_visits(
    workspace: Workspace,
    table: Table,
    mapping: ColumnMapping,
    *,
    source: str = "",
    synthetic: bool = False,
) -> str:
    """Store a table of visits as a dataset. Returns its id, which a second import repeats."""
    mapping, content = complete_mapping(table, mapping), table_hash(table)
    dataset = digest(table.name, content, mapping.model_dump())
    if not workspace.has(dataset):
        cohort = cohort_from_table(table, mapping)
        manifest = Manifest(
            id=dataset,
            kind="visits",
            name=table.name,
            source=source or table.name,
            data_hash=content,
            synthetic=synthetic,
            settings=mapping.model_dump(),
            facts=cohort.summary(),
        )
        with workspace.add(manifest) as folder:
            save_value(table, folder / "table")
            save_value(cohort, folder / "cohort")
    return dataset


def load_cohort(workspace: Workspace, dataset: str) -> Cohort:
    return load_value(Cohort, workspace.folder(dataset) / "cohort")


class TrainStep(BaseModel):
    """Train DDL on a dataset. `labels` is the id of a stored labels table."""

    kind: Literal["study"] = "study"
    dataset: str
    labels: str | None = None
    outcome: OutcomeSettings = OutcomeSettings()
    settings: TrainSettings = TrainSettings()

    def examples(self, workspace: Workspace) -> Examples:
        mapping = ColumnMapping(**workspace.manifest(self.dataset).settings)
        return choose_outcome(
            load_cohort(workspace, self.dataset),
            load_table(workspace, self.dataset) if self.outcome.outcome_column else None,
            mapping,
            load_table(workspace, self.labels) if self.labels else None,
            self.outcome,
        )

    def run(self, workspace: Workspace, progress: Progress = SILENT) -> str:
        from ddl_explore.ehr.study import train

        study = train(self.examples(workspace), self.settings, progress=progress)
        manifest = Manifest(
            kind=self.kind,
            name=study.model.outcome,
            dataset=self.dataset,
            parents={"labels": self.labels} if self.labels else {},
            data_hash=workspace.manifest(self.dataset).data_hash,
            settings=self.model_dump(),
            device=study.device,
        )
        with workspace.add(manifest) as folder:
            save_study(study, folder)
        return manifest.id

    def recipe(self, workspace: Workspace) -> tuple[str, str]:
        """The command and the Python that give this result from the user's own files."""
        dataset = workspace.manifest(self.dataset)
        mapping = ColumnMapping(**dataset.settings)
        labels = workspace.manifest(self.labels) if self.labels else None
        # An empty flag says "no such column", where a missing one would let it be guessed.
        columns = dict.fromkeys(("visit_column", "time_column"), "") | mapping.changed()
        flags = {
            "labels": labels and labels.source,
            **columns,
            **self.outcome.changed(),
            **self.settings.changed(),
        }
        settings = call("ddl.TrainSettings", **self.settings.changed())
        python = [
            "import ddl_explore as ddl",
            f"mapping = {call('ddl.ColumnMapping', **columns)}",
            f"outcome = {call('ddl.OutcomeSettings', **self.outcome.changed())}",
            f"visits, labels = {dataset.source_in_python}, {labels and labels.source_in_python}",
            "examples = ddl.read_examples(visits, labels, mapping, outcome)",
            f"study = ddl.train(examples, {settings})",
        ]
        command = command_line(["train", dataset.source, "--out", "results"], flags)
        return "" if dataset.synthetic else command, "\n".join(python)


def demo_step(workspace: Workspace) -> TrainStep:
    """Store the synthetic cohort, and say how to train on it."""
    visits, labels = (read_table(frame).cells for frame in synthetic_visits())
    table = Table("Synthetic cohort", visits)
    dataset = add_visits(
        workspace, table, ColumnMapping(), source="ddl.synthetic_visits()[0]", synthetic=True
    )
    return TrainStep(
        dataset=dataset,
        labels=add_table(
            workspace,
            dataset,
            Table("the synthetic labels", labels),
            "ddl.synthetic_visits()[1]",
            synthetic=True,
        ),
        settings=TrainSettings(atoms=len(PHENOTYPES)),
    )
