"""Large inputs in every format, made from small ones."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import edfio
import numpy as np
import pandas as pd
import wfdb

import ddl_explore as ddl
from ddl_explore.core.table_files import TABLE_FILE

_IDS = (
    r"subject_id|hadm_id|person_id|visit_occurrence_id|uniquepid|patient.*stayid|id|patient"
    r"|encounter|desynpuf_id|clm_id"
)
_UUID = r"[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}"


def copy_extract(source: Path, folder: Path, copies: int) -> Path:
    """A hospital extract with each patient so many times, under new ids."""
    for file in (each for each in source.rglob("*") if each.is_file()):
        (out := folder / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        if file.suffix == ".json":
            text = file.read_text(encoding="utf-8")
            for copy in range(copies if '"Bundle"' in text else 1):
                name = out.with_stem(f"{out.stem}{copy or ''}")
                name.write_text(re.sub(_UUID, rf"\g<0>-{copy}", text), encoding="utf-8")
        elif file.suffix == ".parquet":
            table = pd.read_parquet(file)
            if "time" in table:
                table = table.filter(["subject_id", "time", "code"])
                ids = table["subject_id"] * copies
                table = pd.concat(table.assign(subject_id=ids + copy) for copy in range(copies))
            table.to_parquet(out, index=False)
        elif re.search(TABLE_FILE, file.name):
            table = pd.read_csv(file, dtype=str)
            ids = table.filter(regex=f"(?i)^({_IDS})$")
            with out.with_name(out.name.removesuffix(".gz")).open("w", encoding="utf-8") as lines:
                for copy in range(1 if ids.empty else copies):
                    renamed = table.assign(**ids + f"{copy:04}")
                    renamed.to_csv(lines, index=False, header=not copy, lineterminator="\n")
    return folder


def visit_tables(visits: pd.DataFrame, folder: Path) -> dict[str, Path]:
    writers: dict[str, Callable[..., None]] = {
        "csv": visits.to_csv,
        "csv.gz": partial(visits.to_csv, compression={"method": "gzip", "compresslevel": 1}),
        "parquet": visits.to_parquet,
    }
    for ending, write in writers.items():
        write(folder / f"visits.{ending}", index=False)
    return {ending: folder / f"visits.{ending}" for ending in writers}


def recording_files(seconds: int, folder: Path) -> dict[str, Path]:
    """One ECG lead at 250 Hz."""
    samples = np.tile(ddl.synthetic_ecg(1, 240).records[0].channels[0].samples[:], seconds // 240)
    wfdb.write_signals(
        folder / "a",
        samples[:, None].astype(float),
        fs=250,
        kind="physical",
        formats="16",
        channel_names=["II"],
        units=["mV"],
    )
    edfio.Edf([edfio.EdfSignal(samples.astype(float), 250, label="II")]).write(folder / "b.edf")
    pd.DataFrame({"II": samples.round(3)}).to_csv(folder / "c.csv", index=False)
    np.save(folder / "d.npy", samples)
    names = {"WFDB": "a.hea", "EDF": "b.edf", "CSV": "c.csv", "npy": "d.npy"}
    return {kind: folder / name for kind, name in names.items()}
