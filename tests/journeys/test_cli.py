import json
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ddl_explore as ddl
from ddl_explore.cli import commands, main
from tests.browser import ROOT, App, Server

FLAGS = {
    name
    for command in ("app", "inspect", "train", "predict", "experiment", "relabel", "compare")
    for argument in commands[command].assemble_argument_collection()
    for name in argument.names
} | {"--help"}


@pytest.fixture
def files(tmp_path, monkeypatch, ecg):
    visits, labels = ddl.synthetic_visits(400, 300)
    visits.to_csv(tmp_path / "visits.csv", index=False)
    labels.to_csv(tmp_path / "labels.csv", index=False)
    (tmp_path / "ecg").mkdir()
    for record in ecg.records[:2]:
        np.savez(tmp_path / "ecg" / record.name, II=record.channels[0].samples, fs=250)
    ddl.noisy_beat_labels(ddl.Recordings(ecg.records[:2])).to_csv(
        tmp_path / "beats.csv", index=False
    )
    monkeypatch.chdir(tmp_path)
    return visits


def run(line):
    return main(line.split())


def test_inspect_prints_json_alone(files, capsys):
    assert run("inspect visits.csv --json") == 0
    summary = json.loads(capsys.readouterr().out)
    expected = [
        files["patient_id"].nunique(),
        files["visit_id"].nunique(),
        len(files),
        files["code"].nunique(),
    ]
    assert [summary[name] for name in ("patients", "visits", "events", "codes")] == expected
    assert run("inspect ecg --json") == 0
    summary = json.loads(capsys.readouterr().out)
    assert [summary[name] for name in ("records", "channels", "seconds")] == [2, 1, 240]


def test_train_then_predict_from_a_moved_folder(files):
    assert (
        run(
            "train visits.csv --labels labels.csv --out a --model ddl --atoms 4 --lambda1 "
            "0.3 --lambda2 0 --seed 1 --device cpu"
        )
        == 0
    )
    prototypes = pd.read_csv("a/prototypes.csv", dtype={"code": str})
    assert list(prototypes) == ["prototype", "code", "description", "probability", "lift"]
    assert prototypes.groupby("prototype")["code"].agg(set).tolist() == [set(files["code"])] * 4
    shutil.move("a", "b")
    Path("at.csv").write_text("patient_id,prediction_time\nP00002,2030-01-01\nP00001,2020-12-01\n")
    assert (
        run("predict b visits.csv --out all.csv")
        == run("predict b visits.csv --out at_.csv --at at.csv")
        == 0
    )
    everyone, some = pd.read_csv("all.csv", index_col=0), pd.read_csv("at_.csv")
    assert list(some) == ["patient_id", "prediction_time", "probability"]
    assert len(everyone) == files["patient_id"].nunique()
    assert some["probability"][0] == pytest.approx(everyone["probability"]["P00002"], abs=1e-5)


def test_the_paper_preset_gives_each_cluster_one_label(files):
    assert (
        run(
            "relabel ecg --out o.csv --beats detect --labels beats.csv --preset paper "
            "--iterations 100 --training-steps 30"
        )
        == 0
    )
    assert (pd.read_csv("o.csv").groupby("cluster")["final_label"].nunique() == 1).all()


def test_compare_refuses_to_claim_anything_without_a_reference(files, capsys):
    assert run("compare ecg --labels beats.csv --split segment --epochs 1 --training-steps 30") == 0
    assert "no claim can be made" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("inspect missing.csv --json", "no file or folder"),
        ("train visits.csv --labels beats.csv --out o", "no column 'patient_id'"),
        ("train visits.csv --out o --atoms 0", "atoms"),
        ("train visits.csv --out labels.csv", "is a file"),
        ("train visits.csv", "--out"),
        ("predict ecg visits.csv --out o.csv", "no trained model"),
        ("relabel ecg --out beats.csv --labels beats.csv", "one of the inputs"),
        ("relabel ecg --out o.csv --beats atr", "no beats annotated"),
        ("relabel ecg --out o.csv --beats detect --window 2", "not both"),
        ("relabel ecg --out o.csv --labels beats.csv --severity N,L", "lacks the label 'V'"),
        ("relabel visits.csv --out o.csv", "not a signal"),
    ],
)
def test_bad_input_is_one_message_and_writes_nothing(files, capsys, line, message):
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert run(line) == 1
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("Error:")) == ("", 1)
    assert message in printed.err and "unexpected" not in printed.err
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


def test_importing_loads_no_torch_and_writes_nothing(tmp_path):
    code = (
        "import sys, ddl_explore, ddl_explore.cli; print({'torch', 'streamlit', 'pandas'} & "
        "{*sys.modules})"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True, cwd=ROOT).strip()
        == "set()"
    )
    assert not list(tmp_path.iterdir())


def test_the_manuals_python_runs(files):
    (code,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL
    )
    exec(code, {})
    assert pd.read_csv("prototypes.csv")["prototype"].max() == 10
    assert set(pd.read_csv("relabelled.csv")["final_label"]) == {"N", "V"}


@pytest.mark.parametrize("page", sorted((ROOT / "docs").glob("*.md")), ids=lambda page: page.stem)
def test_the_manuals_commands_run_and_its_links_and_flags_exist(files, page):
    text = page.read_text(encoding="utf-8")
    for line in re.findall(r"(?m)^ddl-explore (?!app)(.*)", text):
        assert main(shlex.split(line, comments=True)) == 0, line
    for link in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (page.parent / link).exists()
    for flag in re.findall(r"`(--[a-z0-9-]+)", text):
        assert flag in FLAGS


def test_the_api_page_names_the_whole_api_and_nothing_else():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    named = set(re.findall(r"`ddl\.(\w+)", text))
    assert named == set(ddl.__all__) and all(getattr(ddl, name) for name in named)


def test_a_known_layout_with_lists_and_accents_in_its_paths(data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    source = shutil.make_archive("données d'essai", "zip", data / "ehr" / "mimic4_demo")
    flags = [
        "--task=readmission",
        "--include",
        "diagnoses,procedures",
        "--grouping=ccs",
        "--model=nmf",
        "--baselines=logistic",
    ]
    assert main(["train", source, "--out", "résultats 1", *flags]) == 0
    assert "cross-validation" in capsys.readouterr().out
    assert (
        main(
            [
                "predict",
                "résultats 1",
                str(data / "ehr" / "meds_mimic4_demo"),
                "--out",
                "stream.csv",
            ]
        )
        == 0
    )
    assert (
        main(
            ["predict", "résultats 1", source, "--out", "tables.csv", "--sparse-codes", "codes.csv"]
        )
        == 0
    )
    tables = pd.read_csv("tables.csv")
    assert len(tables) == len(pd.read_csv("codes.csv")) == 100
    assert tables["probability"].corr(pd.read_csv("stream.csv")["probability"]) > 0.8
    assert any(code.startswith("CCS") for code in pd.read_csv("résultats 1/prototypes.csv")["code"])


def test_a_wheel_from_a_git_url_works_outside_the_checkout(files, tmp_path, browser):
    source, wheels, home = tmp_path / "source", tmp_path / "wheels", tmp_path / "environment"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache"))
    for step in (
        "init -q",
        "add -A",
        "-c user.name=test -c user.email=test@localhost commit -qm copy",
    ):
        subprocess.run(["git", *step.split()], cwd=source, check=True)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "-w", wheels, f"git+{source.as_uri()}"], check=True)
    (wheel,) = wheels.iterdir()
    kinds = {
        Path(name).suffix for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name
    }
    assert kinds == {".py", ".pyi", ".typed", ".toml", ".svg", ".css", ".js", ".html"}

    # A new environment that borrows this one's dependencies, but not its editable package.
    venv.create(home)
    paths = sysconfig.get_paths("venv", vars={"base": home, "platbase": home})
    subprocess.run([*pip, "--python", home, "install", "--no-deps", wheel], check=True)
    Path(paths["purelib"], "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    command = str(Path(paths["scripts"], "ddl-explore"))
    for line in (
        "train visits.csv --labels labels.csv --out o --epochs 1 --baselines none",
        "relabel ecg --out o.csv --window 2 --training-steps 30",
    ):
        subprocess.run([command, *line.split()], check=True)
    assert (len(pd.read_csv("o.csv")), pd.read_csv("o/prototypes.csv")["prototype"].max()) == (
        120,
        10,
    )
    with Server(tmp_path, [command, "app", "--no-browser", "--port"]) as server:
        app = App(browser, server)
        app.open("train")
        app.go("Home")
        app.click("Try a synthetic ECG")
        app.ready()
        assert "Cluster" in app.part("heading")
    assert app.outside_requests() == []
    assert f"URL: {server.url}" in (tmp_path / "server.log").read_text()
    assert "Network URL" not in (tmp_path / "server.log").read_text()
