"""A million patients, beside a tenth of them, and the time of one epoch beside a plain LSTM's."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

import ddl_explore as ddl
from benchmarks.common import SEEDS, measured_command, report, uci_tasks
from ddl_explore.core.progress import Update
from ddl_explore.ehr.fitting import Trial, fit
from ddl_explore.ehr.splitting import split_examples

CODES, VISITS, PER_VISIT = 20_000, 5, 10


def generate(folder: Path, patients: int) -> None:
    """Visits with 50 distinct events a patient, of Zipf-distributed codes, and their labels."""
    rng, at_once = np.random.default_rng(0), 50_000
    schema = pa.schema(
        dict.fromkeys(("patient_id", "visit_id", "code"), pa.int64()) | {"time": pa.date32()}
    )
    with csv.CSVWriter(folder / "visits.csv", schema) as writer:
        for first in range(0, patients, at_once):
            visit = np.arange(first * VISITS, (first + at_once) * VISITS).repeat(PER_VISIT)
            rank = np.exp(rng.random(len(visit)) * np.log(CODES / PER_VISIT + 1)).astype(int) - 1
            code = rank * PER_VISIT + np.arange(len(visit)) % PER_VISIT
            day = (15_000 + visit // VISITS % 1000 + visit % VISITS * 90).astype("datetime64[D]")
            writer.write(pa.table([visit // VISITS, visit, code, day], schema=schema))
    csv.write_csv(
        pa.table({"patient_id": np.arange(patients), "label": rng.integers(2, size=patients)}),
        folder / "labels.csv",
    )


def import_and_one_epoch(folder: Path) -> None:
    examples = ddl.read_examples(folder / "visits.csv", folder / "labels.csv")
    split = split_examples(examples, 0)
    fit(examples, Trial("ddl", ddl.TrainSettings(epochs=1), split.training, split.validation))


def epoch_seconds(examples: ddl.Examples, model: str, seed: int) -> float:
    """The median of the epochs after the first, with their validation."""
    ends: list[float] = []

    def note(update: Update) -> None:
        if "validation" in update.losses:
            ends.append(time.perf_counter())

    split = split_examples(examples, seed)
    settings = ddl.TrainSettings(seed=seed, epochs=4, patience=4)
    fit(examples, Trial(model, settings, split.training, split.validation), ddl.Progress(note))
    return float(np.median(np.diff(ends)))


def main() -> None:
    heart = next(iter(uci_tasks().values()))
    models = ("lstm", "ddl-labelled-only", "ddl")
    report(
        "Seconds an epoch",
        [
            {"case": model, "seconds": epoch_seconds(heart, model, seed)}
            for seed in SEEDS[:3]
            for model in models
        ],
    )
    rows = []
    for patients in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            generate(Path(folder), patients)
            rows.append(
                {
                    "case": f"{patients:,} patients",
                    **measured_command("-m", "benchmarks.scale", folder),
                }
            )
    report("From CSV through one epoch and the direct path", rows)


if __name__ == "__main__":
    import_and_one_epoch(Path(sys.argv[1])) if sys.argv[1:] else main()
