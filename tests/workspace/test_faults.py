"""Whatever goes wrong, nothing that was saved is lost, and the message says what happened."""

import ast
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
import torch

import ddl_explore as ddl
from ddl_explore.core.errors import explain
from ddl_explore.workspace.jobs import start_job
from tests.browser import ROOT
from tests.workspace.test_jobs import wait

MAP = ddl.RelabelSettings(training_steps=30, iterations=50)
MODEL = ddl.TrainSettings(
    atoms=4, hidden_units=8, epochs=1, pretrain_epochs=1, baselines=("none",), check_stability=False
)
posix_only = pytest.mark.skipif(os.name != "posix", reason="The fault is staged with POSIX calls.")


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """A workspace with a study, a named prototype, a map and a decision. Its source is deleted."""
    folder = tmp_path_factory.mktemp("filled")
    workspace, (visits, labels) = (
        ddl.Workspace(folder / "workspace"),
        ddl.synthetic_visits(400, 400),
    )
    visits.to_csv(folder / "visits.csv", index=False)
    dataset = ddl.add_visits(workspace, ddl.read_cohort(folder / "visits.csv"), "visits")
    (folder / "visits.csv").unlink()
    run = ddl.TrainStep(
        dataset=dataset, labels=ddl.add_table(workspace, dataset, labels), settings=MODEL
    ).run(workspace)
    ddl.name_prototype(workspace, run, 1, "mine")
    dataset = ddl.add_recordings(workspace, ddl.synthetic_ecg(2, 60), "ecg")
    review = ddl.open_review(
        workspace, ddl.RelabelStep(dataset=dataset, settings=MAP).run(workspace)
    )
    review.label(review.cluster(0), "mine")
    return workspace


@pytest.fixture
def workspace(filled, tmp_path):
    return ddl.Workspace(shutil.copytree(filled.root, tmp_path / "Données de l'étude 1"))


def review_of(workspace):
    return ddl.open_review(workspace, workspace.find("relabelling")[-1].id)


def saved(workspace):
    run = workspace.find("study")[-1].id
    return (
        ddl.open_study(workspace, run).test_scores.to_csv(),
        ddl.prototype_notes(workspace, run),
        ddl.relabelled_table(review_of(workspace)).to_csv(),
    )


def step_of(workspace, kind, **changes):
    step = {"study": ddl.TrainStep, "relabelling": ddl.RelabelStep}[kind](
        **workspace.find(kind)[-1].settings
    )
    return step.model_copy(update={"settings": step.settings.but(**changes)})


def test_a_workspace_moved_to_a_path_with_spaces_and_accents_opens_and_repeats_its_result(
    filled, workspace
):
    assert saved(workspace) == saved(filled)
    status = wait(
        start_job(workspace, step_of(workspace, "study")), lambda status: not status.is_active
    )
    assert ddl.open_study(workspace, status.result).test_scores.to_csv() == saved(filled)[0]


def test_a_changed_source_is_a_new_dataset_and_leaves_the_old(filled, workspace):
    ddl.add_visits(workspace, ddl.read_cohort(ddl.synthetic_visits(300)[0]), "visits")
    assert len(workspace.find("visits")) == 2 and saved(workspace) == saved(filled)


KILLED = """
import os, sys, ddl_explore as ddl
from ddl_explore.workspace import relabelling
workspace, real = ddl.Workspace(sys.argv[1]), relabelling.save_value
step = ddl.RelabelStep.model_validate_json(sys.argv[2])
written = []
def save_and_die(value, folder):
    real(value, folder)
    if written:
        os._exit(9)
    written.append(value)
relabelling.save_value = save_and_die
# Each child finishes one more stage, and is killed while it writes the next.
while (child := os.fork()) and os.waitpid(child, 0)[1]:
    print("killed", flush=True)
if not child:
    step.run(workspace)
"""


@posix_only
def test_a_worker_killed_at_each_stage_loses_nothing_and_the_next_one_goes_on(filled, workspace):
    step = step_of(workspace, "relabelling", seed=1, rhythm=False)
    printed = subprocess.check_output(
        [sys.executable, "-c", KILLED, workspace.root, step.model_dump_json()], text=True
    )
    drafts = list(workspace.root.glob("items/.draft-*"))
    assert printed.count("killed") == len(drafts) >= 5
    assert saved(workspace) == saved(filled)
    resumed = ddl.open_review(workspace, workspace.find("relabelling")[0].id).result
    assert (
        resumed.embedding.points
        == ddl.relabel(ddl.synthetic_ecg(2, 60), None, step.settings).embedding.points
    ).all()
    for path in (path for draft in drafts[1:] for path in (draft, *draft.rglob("*"))):
        os.utime(path, (0, time.time() - 7200))
    workspace.tidy()
    assert list(workspace.root.glob("items/.draft-*")) == drafts[:1]


@contextmanager
def full_disk():
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def failures(*actions):
    messages = []
    for action in actions:
        with pytest.raises((OSError, ddl.DDLError)) as caught:
            action()
        messages.append(explain(caught.value))
    return messages


@posix_only
def test_a_full_disk(filled, workspace, tmp_path):
    review, table, out = (
        review_of(workspace),
        pd.DataFrame({"x": range(5000)}),
        tmp_path / "out.csv",
    )
    out.write_text("earlier")
    with full_disk():
        *files, decision = failures(
            lambda: step_of(workspace, "study").run(workspace),
            lambda: step_of(workspace, "relabelling", seed=1).run(workspace),
            lambda: ddl.write_csv(table, out),
            lambda: review.label(review.cluster(1), "lost"),
        )
    assert (
        all(message.startswith("The disk is full") for message in files)
        and "cannot be read or saved" in decision
    )
    assert saved(workspace) == saved(filled) and out.read_text() == "earlier"
    assert "lost" not in review.labels().names and not list(tmp_path.rglob(".draft-*"))


@posix_only
def test_a_read_only_workspace_can_be_read_and_says_why_it_cannot_be_written(filled):
    expected, user = saved(filled), os.geteuid()
    with tempfile.TemporaryDirectory() as folder:
        workspace = ddl.Workspace(shutil.copytree(filled.root, Path(folder, "copy")))
        for path in (Path(folder), *Path(folder).rglob("*")):
            path.chmod(0o555)
        # Root may write anywhere, so it stands aside.
        os.seteuid(user or 65534)
        try:
            review, found = review_of(workspace), saved(workspace)
            job, decision = failures(
                lambda: start_job(workspace, step_of(workspace, "study")),
                lambda: review.label(review.cluster(1), "x"),
            )
        finally:
            os.seteuid(user)
    assert found == expected and "Permission denied" in job and "readonly" in decision


def test_a_damaged_stage_is_explained_and_is_made_again(filled, workspace):
    stage = workspace.find("relabelling")[0].parents["Embedding"]
    (workspace.folder(stage) / "points.npy").write_bytes(b"oops")
    with pytest.raises(ddl.DDLError, match="damaged or incomplete"):
        review_of(workspace)
    step_of(workspace, "relabelling").run(workspace)
    assert saved(workspace) == saved(filled)


def test_a_loss_that_turns_nan_stores_no_run(workspace, monkeypatch):
    monkeypatch.setattr(
        "ddl_explore.ehr.models.ddl.projection_loss", lambda *_: torch.tensor(float("nan"))
    )
    with pytest.raises(ddl.DDLError, match="no longer a number"):
        step_of(workspace, "study").run(workspace)
    assert len(workspace.find("study")) == 1


DECIDE = """
import sys, numpy as np, ddl_explore as ddl
workspace = ddl.Workspace(sys.argv[1])
review = ddl.open_review(workspace, workspace.find("relabelling")[0].id, sys.argv[2])
for row in range(40):
    review.label(review.select(np.array([row])), sys.argv[2])
"""


def test_two_processes_at_once_lose_and_double_nothing(workspace):
    others = [
        subprocess.Popen([sys.executable, "-c", DECIDE, workspace.root, name]) for name in "ab"
    ]
    cohort = ddl.read_cohort(ddl.synthetic_visits(50)[0])
    with ThreadPoolExecutor(4) as pool:
        (dataset,) = set(pool.map(lambda _: ddl.add_visits(workspace, cohort, "same"), range(12)))
    assert [other.wait() for other in others] == [0, 0]
    review = review_of(workspace)
    assert review.labels().version == 81 and len(ddl.load_cohort(workspace, dataset).patients) == 50


def test_deleting_a_dataset_removes_its_copies_and_its_review_returns_with_the_data(
    filled, workspace
):
    run = workspace.find("relabelling")[0]
    wait(
        start_job(workspace, step_of(workspace, "study", baselines=("logistic",))),
        lambda status: not status.is_active,
    )
    for dataset in (run.dataset, workspace.find("visits")[0].id):
        workspace.delete_dataset(dataset)
    assert {
        path.name for path in workspace.root.rglob("*") if path.is_file() and path.stat().st_size
    } == {"workspace.json", "decisions.sqlite"}
    with pytest.raises(ddl.DDLError, match="was deleted"):
        ddl.open_review(workspace, run.id)
    ddl.RelabelStep(
        dataset=ddl.add_recordings(workspace, ddl.synthetic_ecg(2, 60), "again"), settings=MAP
    ).run(workspace)
    assert ddl.relabelled_table(review_of(workspace)).to_csv() == saved(filled)[2]


@posix_only
def test_only_its_owner_can_read_a_workspace(tmp_path):
    assert ddl.Workspace(tmp_path / "new").root.stat().st_mode & 0o077 == 0


def test_the_product_needs_nothing_that_only_posix_has():
    posix = {
        "fcntl",
        "resource",
        "pwd",
        "grp",
        "termios",
        "fork",
        "killpg",
        "setsid",
        "getuid",
        "geteuid",
        "SIGKILL",
        "symlink_to",
    }
    for path in (ROOT / "ddl_explore").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            assert (
                node.name if isinstance(node, ast.alias) else getattr(node, "attr", None)
            ) not in posix, path
            if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in (
                "read_text",
                "write_text",
            ):
                assert "encoding" in {each.arg for each in node.keywords}, path


def test_running_out_of_memory_says_what_to_lower():
    for error in (torch.OutOfMemoryError("CUDA out of memory."), MemoryError()):
        assert "Lower the batch size" in explain(error)
