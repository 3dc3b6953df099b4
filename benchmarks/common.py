"""Data, labels and tables that the benchmarks share."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

import ddl_explore as ddl

T = TypeVar("T")
DATA = Path(os.environ.get("DDL_EXPLORE_DATA", Path(__file__).parents[2] / "shared" / "data"))
MITDB = DATA / "waveforms" / "mitdb"
UCI = DATA / "ehr" / "uci_diabetes130"
SEVERITY = ("N", "R", "L", "/", "V")
# Defaults were chosen with seed 0, and for phenotyping on the splits of seeds 100 to 107.
SEEDS = (1, 2, 3, 4, 5)


def timed(work: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def true_beats(recordings: ddl.Recordings) -> pd.DataFrame:
    """The cardiologists' labels of the five classes, as `record, sample, label`."""
    beats = ddl.noisy_beat_labels(recordings, 0.0)
    return beats[beats["label"].isin(SEVERITY)].reset_index(drop=True)


def worst_per_strip(beats: pd.DataFrame, length: int, rate_hz: float = 360) -> pd.DataFrame:
    """One `record, start, end, label` row for every `length` beats: the most severe of them."""
    strips = beats.assign(
        rank=beats["label"].map(SEVERITY.index), strip=beats.groupby("record").cumcount() // length
    ).groupby(["record", "strip"], as_index=False)
    table = strips.agg(first=("sample", "min"), last=("sample", "max"), rank=("rank", "max"))
    table["start"] = (table["first"] / rate_hz - 0.1).clip(lower=0)
    table["end"] = table.groupby("record")["start"].shift(-1).fillna(table["last"] / rate_hz + 0.1)
    return table.assign(label=np.array(SEVERITY)[table["rank"]])[
        ["record", "start", "end", "label"]
    ]


def error_and_recall(labels: Any, truth: pd.Series) -> tuple[float, float]:
    """The error in percent, and the lowest recall of any class."""
    right = truth == np.asarray(labels)
    return 100 * (1 - right.mean()), right.groupby(truth).mean().min()


def report(title: str, rows: list[dict[str, Any]]) -> None:
    """Print a Markdown table. Rows of one `case` become its mean and, in brackets, its range."""

    def summary(values: pd.Series) -> str:
        if values.isna().all():
            return ""
        spread = f" ({values.min():.4g} to {values.max():.4g})" if values.nunique() > 1 else ""
        return f"{values.mean():.4g}{spread}"

    table = pd.DataFrame(rows).groupby("case", sort=False).agg(summary).reset_index()
    lines = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    print(f"\n{title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)


def tenfold(recordings: ddl.Recordings) -> ddl.Recordings:
    """Ten copies of each record, each with noise of its own, so that no two beats are equal."""
    rng, copies = np.random.default_rng(0), []
    for record in recordings:
        lead = record.main_lead()
        for copy in range(10):
            samples = lead.samples[:] + 0.02 * rng.standard_normal(len(lead.samples), np.float32)
            name, content = f"{record.name}-{copy}", f"{copy}{record.content_hash[1:]}"
            copies.append(
                replace(
                    record,
                    name=name,
                    content_hash=content,
                    channels=(replace(lead, samples=samples),),
                )
            )
    return ddl.Recordings(tuple(copies))


def uci_tasks() -> dict[str, ddl.Examples]:
    cohort = ddl.read_cohort(UCI)
    return {
        name: ddl.make_examples(cohort, design)
        for name, design in ddl.published_designs(cohort).items()
    }


def measured_command(*words: str) -> dict[str, float]:
    """The wall time and peak memory of a Python process. Linux starts its peak at this one's."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *words], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, words)
    return {"seconds": time.perf_counter() - start, "peak GB": usage.ru_maxrss / 1e6}
