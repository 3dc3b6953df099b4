"""Past a limit, a file is refused quickly, under a cap on memory and time."""

import gzip
import os
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

import ddl_explore as ddl
from ddl_explore.core import limits
from ddl_explore.core.paths import unpacked

CAPPED = """
import resource, sys
from ddl_explore.cli import main
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for source in sys.argv[1:]:
    main(["inspect", source])
"""


def claiming(path, gigabytes):
    """A zip whose members each claim to unpack to a gigabyte."""
    with zipfile.ZipFile(path, "w") as archive:
        for number in range(gigabytes):
            archive.writestr(f"{number}.csv", "x")
    path.write_bytes(
        path.read_bytes().replace(struct.pack("<II", 1, 1), struct.pack("<II", 1, 2**30))
    )


@pytest.mark.skipif(os.name != "posix", reason="The caps are POSIX's.")
def test_oversized_files_are_refused_within_the_caps(tmp_path):
    claiming(tmp_path / "bomb.zip", 101)
    claiming(tmp_path / "bomb.xlsx", 5)
    (tmp_path / "line.csv.gz").write_bytes(gzip.compress(b"a" * 2**24, 1) * 400)
    (tmp_path / "rows.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 2**22) * 400)
    (tmp_path / "deep.json").write_text("[" * 10**6)
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.MAX_TABLE_BYTES + 1)
    np.savez(
        tmp_path / "wide.npz",
        fs=100,
        **{f"c{n}": np.arange(2000.0) for n in range(limits.MAX_CHANNELS + 1)},
    )
    expected = {
        "bomb.zip": "unpacks to over 100 GB",
        "bomb.xlsx": "unpacks to over 4 GB",
        "line.csv.gz": "a line of over 16 MB",
        "rows.csv.gz": "over 500,000,000 rows",
        "deep.json": "nested too deeply",
        "huge.csv": "is over 64 GB",
        "wide.npz": "the limit is 1,024",
    }
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, *expected],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    (tmp_path / "huge.csv").unlink()
    for line, words in zip(done.stderr.splitlines(), expected.values(), strict=True):
        assert words in line


def test_too_many_rows_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 5)
    table = pd.DataFrame({"patient_id": range(9), "time": 1, "code": "x"})
    table.to_csv(tmp_path / "t.csv", index=False)
    table.to_parquet(tmp_path / "t.parquet")
    for name in ("t.csv", "t.parquet"):
        with pytest.raises(ddl.InputError, match="over 5 rows"):
            ddl.read_cohort(tmp_path / name)


def test_a_zip_cannot_write_outside_its_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        for name in (f"{'../' * 12}{tmp_path}/up.csv", str(tmp_path / "absolute.csv")):
            archive.writestr(name, "x")
    with unpacked(tmp_path / "t.zip") as folder:
        assert len(list(folder.rglob("*.csv"))) == 2
    assert not folder.exists() and not list(tmp_path.glob("*.csv"))
