"""Running many fits of one study."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd
import torch

from ddl_explore import __version__
from ddl_explore.core.hashing import digest
from ddl_explore.core.parallel import Result, started
from ddl_explore.core.progress import Progress
from ddl_explore.core.settings import Compute
from ddl_explore.ehr.examples import Examples
from ddl_explore.ehr.fitting import Trial, fit, results_of

# Each process holds its own copy of the cohort.
_EVENTS_IN_ALL = 60_000_000
# Below this, starting a process takes longer than the fits.
_WORTH_PROCESSES = 100_000


def _run_trial(examples: Examples, trial: Trial, progress: Progress) -> Result:
    return results_of(examples, trial, fit(examples, trial, progress))


def _fingerprint(examples: Examples) -> str:
    cohort, targets = examples.cohort, examples.targets
    columns = [
        column.to_numpy()
        for _, column in (*cohort.events.items(), *cohort.visits[["patient", "start"]].items())
    ]
    stored = (targets.values.data, targets.values.indices, targets.values.indptr, targets.labelled)
    return digest(
        __version__,
        targets.kind,
        cohort.codes["key"].tolist(),
        examples.patient,
        examples.time,
        *stored,
        *columns,
    )


@contextmanager
def running(
    examples: Examples, trials: Sequence[Trial], compute: Compute | None, keep: str | Path | None
) -> Iterator[Callable[[Progress], list[Result]]]:
    """Start the trials. Yields a function that awaits their results. Equal trials run once."""
    compute, data = compute or Compute(), _fingerprint(examples) if keep else ""
    keys = [digest(data, *vars(trial).values()) for trial in trials]
    if compute.workers is None:
        on_gpu = any(
            each.settings.device == "mps"
            or (each.settings.device != "cpu" and torch.cuda.is_available())
            for each in trials
        )
        brief = sum(len(trial.training) + 10_000 for trial in trials) < _WORTH_PROCESSES
        room = max(1, _EVENTS_IN_ALL // len(examples.cohort.events))
        compute = compute.but(workers=1 if on_gpu or brief else min(torch.get_num_threads(), room))
    # Workers need no ids or other columns, so none are sent.
    cohort = examples.cohort
    bare = replace(
        cohort,
        patients=cohort.patients[[]],
        visits=cohort.visits[["patient", "start"]],
        details=pd.DataFrame(),
        notes=(),
    )
    shared = replace(examples, cohort=bare, notes=())
    with started(
        _run_trial,
        shared,
        dict(zip(keys, trials, strict=True)),
        compute,
        Path(keep) if keep else None,
    ) as wait:

        def in_order(progress: Progress) -> list[Result]:
            results = wait(progress)
            return [results[key] for key in keys]

        yield in_order
