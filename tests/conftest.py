import pytest
from hypothesis import settings

import ddl_explore as ddl
from benchmarks.common import DATA

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def private_workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("DDL_EXPLORE_HOME", str(tmp_path / "workspace"))


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("Set DDL_EXPLORE_DATA to a folder with the open data sets.")
    return DATA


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
    return ddl.train(examples, ddl.TrainSettings(atoms=8))


@pytest.fixture(scope="session")
def ecg():
    return ddl.synthetic_ecg(records=8, seconds=120)


@pytest.fixture(scope="session")
def relabelling(ecg):
    """The synthetic ECG, with a fifth of its labels wrong."""
    return ddl.relabel(ecg, ddl.noisy_beat_labels(ecg), ddl.RelabelSettings(training_steps=150))


@pytest.fixture(scope="session")
def unlabelled(ecg):
    return ddl.relabel(ecg, None, ddl.RelabelSettings(training_steps=150, labels_from="none"))
