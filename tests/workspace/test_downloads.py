"""Downloads, from a server of the test's own on loopback."""

import gzip
import shutil
import zipfile

import pytest

import ddl_explore as ddl
from tests.browser import free_port


@pytest.mark.parametrize(
    ("name", "count"), [("uci-diabetes", 1), ("mimic-iv-demo", 9), ("mit-bih", 145)]
)
def test_a_download_is_checked_reports_progress_and_then_works_offline(
    mirror, monkeypatch, name, count
):
    seen = []
    folder = ddl.download(name, progress=ddl.Progress(seen.append))
    assert sum(file.is_file() for file in folder.rglob("*")) == count
    assert len({update.fraction for update in seen}) > 5 and seen[-1].fraction == pytest.approx(1)
    monkeypatch.setenv("DDL_EXPLORE_MIRROR", f"http://127.0.0.1:{free_port()}")
    assert ddl.download(name) == folder


def test_a_changed_file_or_list_of_checksums_is_refused(mirror):
    served = mirror / "files" / "mimic-iv-demo" / "2.2"
    (served / "hosp" / "patients.csv.gz").write_bytes(gzip.compress(b"changed"))
    with pytest.raises(ddl.DDLError, match="does not match its checksum"):
        ddl.download("mimic-iv-demo")
    assert not list(ddl.Workspace().root.rglob("patients.csv.gz"))
    shutil.rmtree(ddl.Workspace().root / "downloads")
    (served / "SHA256SUMS.txt").write_text(f"{'0' * 64} hosp/patients.csv.gz")
    with zipfile.ZipFile(next(mirror.rglob("*.zip")), "w") as archive:
        archive.writestr("diabetic_data.csv", "changed")
    for name in ("mimic-iv-demo", "uci-diabetes"):
        with pytest.raises(ddl.DDLError, match="does not match its checksum"):
            ddl.download(name)


def test_offline_it_says_which_files_to_put_where(data, monkeypatch):
    monkeypatch.setenv("DDL_EXPLORE_MIRROR", f"http://127.0.0.1:{free_port()}")
    folder = ddl.Workspace().root / "downloads" / "mimic-iv-demo"
    with pytest.raises(ddl.DDLError, match="the folder hosp from https://physionet") as refused:
        ddl.download("mimic-iv-demo")
    assert f"put that in {folder}" in str(refused.value)
    shutil.copytree(data / "ehr" / "mimic4_demo", folder, dirs_exist_ok=True)
    assert len(ddl.read_cohort(ddl.download("mimic-iv-demo")).visits) == 275
