"""Training a model, scoring patients with it, and running the experiments."""

from pathlib import Path
from typing import Annotated

import ddl_explore as ddl
from ddl_explore.cli.common import check_output, flags, print_notes
from ddl_explore.core.errors import InputError, counted
from ddl_explore.core.settings import Compute
from ddl_explore.ehr.design import Design
from ddl_explore.ehr.settings import ExperimentKind, ExperimentSettings, TrainSettings
from ddl_explore.ehr.source_settings import ColumnMapping

DesignFlags = Annotated[Design | None, flags("Outcome, patients and inputs")]
TrainFlags = Annotated[TrainSettings | None, flags("Training")]
ReadFlags = Annotated[ColumnMapping | None, flags("Reading")]
ComputeFlags = Annotated[Compute | None, flags("Where to run")]


def train(
    source: str,
    /,
    *,
    out: Path,
    labels: str | None = None,
    code_map: str | None = None,
    design: DesignFlags = None,
    settings: TrainFlags = None,
    mapping: ReadFlags = None,
    compute: ComputeFlags = None,
) -> None:
    """Train on coded visits, and write the model, its prototypes, its test scores and a report.

    Parameters
    ----------
    source
        A known layout's folder or zip, or a table such as patient_id,visit_id,time,code.
    out
        The folder to write.
    labels
        A table patient_id,label and, optionally, prediction_time.
    code_map
        A table code,group that merges codes.
    """
    from ddl_explore.reports.study_files import check_destination

    check_destination(out)
    examples = ddl.read_examples(source, labels, mapping, design, code_map)
    print_notes(examples.cohort.notes)
    print_notes(
        f"{step.words}: {counted(step.examples, 'example[s] [is|are]')} {step.role}."
        for step in examples.flow
        if step.role != "count" and step.examples
    )
    with ddl.progress_bar() as progress:
        study = ddl.train(examples, settings, compute=compute, progress=progress)
    ddl.save_study(study, out)
    print_notes(study.notes)
    print(f"Outcome: {study.model.outcome}.")
    if tested := study.evaluation:
        print(tested.method, tested.table().iloc[:, [0, 1, -1]].to_string(index=False), sep="\n")
        print(tested.verdict(), tested.unlabelled_verdict())
    print(
        f"Wrote the model{f', {len(study.groups)} prototypes' * bool(len(study.groups))} and "
        f"report.html to {out}."
    )


def predict(
    folder: str,
    source: str,
    /,
    *,
    out: Path,
    at: str | None = None,
    sparse_codes: Path | None = None,
    mapping: ReadFlags = None,
) -> None:
    """Give each patient's probability of the outcome or, with no outcome, the sparse code.

    Parameters
    ----------
    folder
        What train wrote.
    source
        Coded visits.
    out
        The CSV file to write.
    at
        A table patient_id,prediction_time. Only earlier codes are used.
    sparse_codes
        A second CSV file, for each patient's mixture of prototypes.
    """
    check_output(out, source, at)
    if sparse_codes:
        check_output(sparse_codes, source, at, out)
    model = ddl.load_study(folder).model
    cohort = ddl.read_like(model, source, mapping)
    scores = ddl.predict(model, cohort, at)
    if sparse_codes:
        if scores.mixtures.empty:
            raise InputError("This kind of model has no sparse codes.")
        ddl.write_csv(scores.mixtures, sparse_codes)
    ddl.write_csv(scores.mixtures if model.kind == "none" else scores.table, out)
    print_notes((*cohort.notes, *scores.notes))
    print(f"Wrote {len(scores.table):,} rows to {out}.")


def experiment(
    kind: ExperimentKind,
    source: str,
    /,
    *,
    out: Path,
    labels: str | None = None,
    code_map: str | None = None,
    plan: Annotated[ExperimentSettings | None, flags("Experiment")] = None,
    design: DesignFlags = None,
    settings: TrainFlags = None,
    mapping: ReadFlags = None,
    compute: ComputeFlags = None,
) -> None:
    """Run one of the DDL paper's experiments, or a sweep. Run again, it resumes.

    Parameters
    ----------
    kind
        models is Tables 1 to 3, unlabelled is Figure 2, labelled is Figure 3, and sweep tries
        dictionary sizes and sparsities.
    source
        Coded visits.
    out
        The folder for KIND.csv, KIND_runs.csv and the finished fits.
    labels
        A table patient_id,label and, optionally, prediction_time.
    code_map
        A table code,group that merges codes.
    """
    files = [out / f"{kind}.csv", out / f"{kind}_runs.csv"]
    for file in files:
        check_output(file, source, labels, code_map)
    examples = ddl.read_examples(source, labels, mapping, design, code_map)
    print_notes((*examples.cohort.notes, *examples.notes, *ddl.check_examples(examples)))
    with ddl.progress_bar() as progress:
        found = ddl.run_experiment(
            examples, kind, settings, plan, compute=compute, keep=out / "fits", progress=progress
        )
    ddl.write_csv(found.summary, files[0])
    ddl.write_csv(found.runs, files[1])
    print(ddl.experiment_table(found).to_string(index=False), found.verdict, sep="\n")
