import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest

import ddl_explore as ddl
from ddl_explore.core.errors import CancelledError
from ddl_explore.ehr import experiments, trials
from ddl_explore.ehr.findings import summarise, summarise_sweep
from ddl_explore.ehr.splitting import split_examples
from tests.browser import free_port, is_listening

QUICK = ddl.TrainSettings(atoms=8, hidden_units=16, pretrain_epochs=1, epochs=2, batch_size=64)
PLAN = ddl.ExperimentSettings(models=("logistic", "lstm", "ddl"), repeats=2, candidates=2)


def figures(experiment):
    return experiment.runs.drop(columns="seconds")


@pytest.fixture(scope="module")
def tables(examples):
    return ddl.run_experiment(examples, "models", QUICK, PLAN, compute=ddl.Compute(workers=1))


def test_the_tables_have_each_model_once_a_split(tables):
    assert tables.runs[["model", "seed"]].to_numpy().tolist() == [
        [model, seed] for seed in (0, 1) for model in PLAN.models
    ]
    assert tables.summary["AUROC"].tolist() == pytest.approx(
        tables.runs.groupby("model", sort=False)["AUROC"].mean().tolist()
    )
    assert tables.summary["AUROC"].min() > 0.6 and "best baseline" in tables.verdict
    assert ddl.experiment_table(tables)["AUROC"].str.fullmatch(r"0\.\d{3} ± 0\.\d{3}").all()


def test_an_interrupted_experiment_resumes_with_the_same_result(
    examples, tables, tmp_path, monkeypatch
):
    def stop_after_three(_):
        if len(list(tmp_path.glob("*.safetensors"))) >= 3:
            raise CancelledError

    options = {"compute": ddl.Compute(workers=1), "keep": tmp_path}
    with pytest.raises(CancelledError):
        ddl.run_experiment(
            examples, "models", QUICK, PLAN, **options, progress=ddl.Progress(stop_after_three)
        )
    next(tmp_path.glob("*.safetensors")).write_bytes(b"damaged")
    fits, real = [], trials.fit
    monkeypatch.setattr(trials, "fit", lambda *given: fits.append(1) or real(*given))
    pd.testing.assert_frame_equal(
        figures(ddl.run_experiment(examples, "models", QUICK, PLAN, **options)),
        figures(tables),
        check_exact=True,
    )
    assert len(fits) == 10 - 2


def test_local_processes_give_the_same_result(examples, tables):
    found = ddl.run_experiment(examples, "models", QUICK, PLAN, compute=ddl.Compute(workers=2))
    pd.testing.assert_frame_equal(figures(found), figures(tables), check_exact=True)


def test_a_cluster_that_loses_a_worker_gives_the_same_result(examples, tables, tmp_path):
    dask, port = str(Path(sys.executable).with_name("dask")), free_port()
    address, local = (
        f"tcp://127.0.0.1:{port}",
        ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"],
    )
    with ExitStack() as stack:

        def launch(*words):
            process = stack.enter_context(
                subprocess.Popen([dask, *words, *local], cwd=tmp_path, stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)
            return process

        scheduler = launch("scheduler", f"--port={port}")
        workers = [launch("worker", address, "--nthreads=1", "--no-nanny") for _ in range(2)]
        while not is_listening(port):
            assert scheduler.poll() is None
            time.sleep(0.1)
        kill_one = ddl.Progress(lambda update: update.fraction >= 0.3 and workers[0].kill())
        found = ddl.run_experiment(
            examples,
            "models",
            QUICK,
            PLAN,
            compute=ddl.Compute(scheduler=address),
            progress=kill_one,
        )
        assert workers[0].poll() is not None
    pd.testing.assert_frame_equal(figures(found), figures(tables), check_exact=True)


def test_figure_2_shows_150_labels_and_no_target_visit():
    examples = ddl.read_examples(
        ddl.synthetic_visits(800)[0], design=ddl.Design(task="next-visit", codes=("428", "491"))
    )
    plan, test = (
        ddl.ExperimentSettings(repeats=1, unlabelled_shares=(0, 1)),
        split_examples(examples, 0).test,
    )
    sizes = set()
    for key, trial in experiments._trials(examples, "unlabelled", QUICK, plan):
        rows = np.r_[trial.training, trial.validation]
        assert examples.labelled[np.setdiff1d(rows, trial.hidden)].sum() == 150
        assert len(set(examples.patient[rows])) == len(rows)
        assert not set(examples.patient[rows]) & set(examples.patient[test])
        sizes.add((key["model"], len(rows) > 500))
    assert {model for model, large in sizes if large} == {"ddl", "daps"}


def test_more_labels_predict_better(examples):
    plan = ddl.ExperimentSettings(models=("logistic",), repeats=2, labelled_shares=(0.005, 0.05, 1))
    found = ddl.run_experiment(examples, "labelled", QUICK, plan)
    few, many = found.summary["AUROC"]
    assert list(go.Figure(ddl.experiment_figure(found).to_dict()).data[0].y) == [few, many]
    assert few + 0.03 < many and "Left out, for too few events" in found.verdict


def test_the_sweep_recommends_the_planted_size(examples):
    found = ddl.run_experiment(
        examples,
        "sweep",
        QUICK.but(hidden_units=32, pretrain_epochs=2),
        ddl.ExperimentSettings(sizes=(8, 16), sparsities=(0.2,)),
    )
    assert found.verdict.startswith("Recommended: 8 prototypes")
    assert [
        trace.text[0][0][-1] for trace in go.Figure(ddl.experiment_figure(found).to_dict()).data
    ] == ["★"] * 3
    assert found.summary["stability"][0] > 0.95 > found.summary["stability"][1]


def test_the_best_score_is_not_recommended_if_it_is_unstable():
    runs = pd.DataFrame(
        {
            "atoms": [4, 8, 16],
            "lambda1": 0.2,
            "AUROC": [0.7, 0.75, 0.8],
            "active": 2,
            "stability": [1, 0.95, 0.6],
        }
    )
    assert summarise_sweep("", "AUROC", runs).summary["recommended"].tolist() == [
        False,
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("gain", "words"), [(0.05, "DDL beat"), (0, "did not clearly beat"), (-0.05, "did worse than")]
)
def test_the_verdict_says_no_when_the_answer_is_no(gain, words):
    scores = {
        "lstm": [0.6, 0.6, 0.6],
        "logistic": [0.7, 0.72, 0.71],
        "ddl": np.array([0.705, 0.715, 0.711]) + gain,
    }
    runs = (
        pd.DataFrame(scores)
        .melt(var_name="model", value_name="AUROC", ignore_index=False)
        .reset_index(names="seed")
    )
    assert (
        f"{words} the best baseline, logistic"
        in summarise("models", "", ["AUROC"], runs.assign(amount=1, seconds=1)).verdict
    )
