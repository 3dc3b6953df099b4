import gzip
import shutil
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from hypothesis import settings

import ddl_explore as ddl
from benchmarks.common import DATA
from ddl_explore.workspace.open_data import OPEN_DATA

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def private_workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("DDL_EXPLORE_HOME", str(tmp_path / "workspace"))
    # No test may download from the real hosts.
    monkeypatch.setenv("DDL_EXPLORE_MIRROR", "unset://")


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("Set DDL_EXPLORE_DATA to a folder with the open data sets.")
    return DATA


@pytest.fixture
def mirror(data, tmp_path, monkeypatch, private_workspace):
    """The public data sets at their usual paths, served on loopback."""
    root = tmp_path / "served"
    uci, mimic, mitdb = (root / urlsplit(each.url).path[1:] for each in OPEN_DATA.values())
    shutil.copytree(data / "ehr" / "mimic4_demo", mimic, copy_function=shutil.copyfile)
    shutil.copytree(data / "waveforms" / "mitdb", mitdb, copy_function=shutil.copyfile)
    uci.parent.mkdir(parents=True)
    with zipfile.ZipFile(uci, "w") as archive:
        table = gzip.decompress(
            (data / "ehr" / "uci_diabetes130" / "diabetic_data.csv.gz").read_bytes()
        )
        archive.writestr("dataset_diabetes/diabetic_data.csv", table)
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("DDL_EXPLORE_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield root
        server.shutdown()


@pytest.fixture
def write(tmp_path):
    def write_file(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content.encode(encoding))
        return path

    return write_file


@pytest.fixture(scope="session")
def examples():
    return ddl.read_examples(*ddl.synthetic_visits(1500, 900))


@pytest.fixture(scope="session")
def study(examples):
    return ddl.train(examples, ddl.TrainSettings(atoms=8, baselines=("logistic",)))


@pytest.fixture(scope="session")
def ecg():
    return ddl.synthetic_ecg(records=8, seconds=120)


@pytest.fixture(scope="session")
def relabelling(ecg):
    """The synthetic ECG, with a fifth of its labels wrong."""
    return ddl.relabel(ecg, ddl.noisy_beat_labels(ecg), ddl.RelabelSettings(training_steps=300))


@pytest.fixture(scope="session")
def unlabelled(ecg):
    return ddl.relabel(ecg, None, ddl.RelabelSettings(training_steps=150, labels_from="none"))
