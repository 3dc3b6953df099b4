"""Each reader, task, model, bootstrap, report and export, on an input and on ten times as much."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import ddl_explore as ddl
from benchmarks.common import DATA, report, timed
from benchmarks.enlarging import copy_extract, recording_files, visit_tables
from ddl_explore.ehr.evaluation import Tested
from ddl_explore.ehr.fitting import Trial, fit
from ddl_explore.ehr.models.catalogue import MODELS
from ddl_explore.ehr.splitting import split_examples
from ddl_explore.reports import relabelled
from ddl_explore.waveforms.segmenting import cut_segments
from ddl_explore.waveforms.settings import SegmentSettings

Steps = Iterator[tuple[str, Callable[[], object]]]
# How many copies of each extract make the small input.
COPIES = {
    "mimic3_demo": 30,
    "mimic4_demo": 30,
    "eicu_demo": 5,
    "omop_mimic4_demo": 10,
    "meds_mimic4_demo": 5,
    "synthea_csv": 30,
    "fhir_bundles": 30,
    "desynpuf": 1,
}
HEART = ("428*",)
DESIGNS = {
    "a code at the next visit": ddl.Design(task="next-visit", codes=HEART),
    "onset": ddl.Design(task="onset", codes=HEART),
    "mortality": ddl.Design(task="mortality", days=365),
    "the next visit's CCS groups": ddl.Design(task="next-codes", grouping="ccs"),
    "readmission": ddl.Design(task="readmission"),
}


def extracts(times: int, folder: Path) -> Steps:
    everything = ddl.ColumnMapping(include=("diagnoses", "procedures", "drugs"))
    for name, copies in COPIES.items():
        path = copy_extract(DATA / "ehr" / name, folder / name, copies * times)
        mapping = None if name == "desynpuf" else everything
        yield f"Read {name}", partial(ddl.read_cohort, path, mapping)
    claims = ddl.read_cohort(folder / "desynpuf")
    for name, design in DESIGNS.items():
        yield f"Task: {name}", partial(ddl.make_examples, claims, design)
    examples = ddl.make_examples(claims, DESIGNS["readmission"])
    yield "Check for leaks", partial(ddl.check_examples, examples)
    yield "Table 1", partial(ddl.table_one, examples)


def studies(times: int, folder: Path) -> Steps:
    visits, labels = ddl.synthetic_visits(10_000 * times, 10_000 * times, seed=7)
    for ending, path in visit_tables(visits, folder).items():
        yield f"Read a long table, {ending}", partial(ddl.read_cohort, path)
    cohort = ddl.read_cohort(visits)
    yield "Task: a labels table", partial(ddl.make_examples, cohort, None, labels)
    examples, settings = ddl.make_examples(cohort, None, labels), ddl.TrainSettings()
    split = split_examples(examples, 0)
    for model in MODELS:
        trial = Trial(model, settings, split.training, split.validation)
        yield f"Fit {model}", partial(fit, examples, trial)
    noise = np.random.default_rng(0).random((4, len(split.test), 1))
    scores = dict(zip(("ddl", "logistic", "boosting", "prototypes"), noise, strict=True))
    tested = Tested(examples, settings, split.test, np.zeros_like(split.test), scores, noise[0])
    yield "Bootstrap four models", tested.evaluation
    yield "Bootstrap by sex and age", tested.subgroups
    study = ddl.train(examples, settings.but(baselines=("logistic",), check_stability=False))
    yield "Report", partial(ddl.study_report, study)
    yield "Save the study", partial(ddl.save_study, study, folder / "study")
    yield "Score every patient", partial(ddl.predict, study.model, cohort)


def waveforms(times: int, folder: Path) -> Steps:
    def read_and_cut(path: Path) -> object:
        recordings = ddl.read_recordings(path, ddl.ReadSettings(rate=250))
        return cut_segments(recordings, SegmentSettings(beats="detect"))

    for kind, path in recording_files(8640 * times, folder).items():
        yield f"Read {kind}, detect and cut beats", partial(read_and_cut, path)
    recordings = ddl.synthetic_ecg(5 * times, 1800, seed=7)
    review = ddl.Review(ddl.relabel(recordings, ddl.noisy_beat_labels(recordings)))
    yield "Export the CSV", lambda: ddl.write_csv(ddl.relabelled_table(review), folder / "out.csv")
    yield "Export it with the samples", partial(relabelled.csv_with_samples, review)
    yield "Export WFDB annotations", partial(relabelled.wfdb_annotations, review)
    yield "Export episodes", partial(ddl.episode_table, review)
    yield "Export burden", partial(ddl.burden_table, review)
    yield "Draw an audit", partial(ddl.draw_audit, review)


def seconds(steps: Callable[[int, Path], Steps], times: int) -> dict[str, float]:
    """The small input is timed twice, since the first call loads libraries."""
    with tempfile.TemporaryDirectory() as folder:
        return {
            case: min(timed(work)[1] for _ in range(2 if times == 1 else 1))
            for case, work in steps(times, Path(folder))
        }


def main() -> None:
    for steps in (extracts, studies, waveforms):
        if steps.__name__ in (sys.argv[1:] or [steps.__name__]):
            small, large = seconds(steps, 1), seconds(steps, 10)
            rows = [
                {"case": case, "small": took, "large": large[case], "ratio": large[case] / took}
                for case, took in small.items()
            ]
            report(f"Seconds: {steps.__name__}", rows)


if __name__ == "__main__":
    main()
