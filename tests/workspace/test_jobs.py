import subprocess
import time

import pytest

import ddl_explore as ddl
from ddl_explore.workspace.jobs import list_jobs, start_job
from ddl_explore.workspace.phenotyping import demo_step


def wait(job, condition):
    for _ in range(1200):
        if condition(status := job.status()):
            return status
        time.sleep(0.1)
    pytest.fail(f"The job stayed at {status}")


def with_settings(step, **settings):
    return step.model_copy(update={"settings": ddl.TrainSettings(**settings)})


@pytest.fixture
def endless():
    return with_settings(demo_step(ddl.Workspace()), epochs=500, patience=100, pretrain_epochs=0)


def test_jobs_take_turns_report_losses_and_can_be_cancelled(endless):
    workspace = ddl.Workspace()
    first = start_job(workspace, endless)
    running = wait(first, lambda status: status.curves.get("Training"))
    assert "validation" in running.curves["Training"][0]
    assert running.seconds_left() > 0
    second = start_job(
        workspace, with_settings(endless, epochs=1, pretrain_epochs=0, baselines=("none",))
    )
    wait(second, lambda status: status.stage.startswith("Waiting"))
    first.cancel()
    finished = wait(second, lambda status: not status.is_active)
    assert [job.status().state for job in list_jobs(workspace)] == ["cancelled", "finished"]
    assert [run.id for run in workspace.find("study")] == [finished.result]


def test_a_killed_worker_is_noticed(endless, monkeypatch):
    workers, start = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *given, **options: workers.append(start(*given, **options))
    )
    job = start_job(ddl.Workspace(), endless)
    wait(job, lambda status: status.state == "running")
    workers[0].kill()
    status = wait(job, lambda status: not status.is_active)
    assert status.state == "failed"
    assert "stopped without a word" in status.message


def test_a_failed_job_says_why(endless):
    step = endless.model_copy(
        update={"labels": None, "design": ddl.Design(task="next-visit", codes=("nope",))}
    )
    status = wait(start_job(ddl.Workspace(), step), lambda status: not status.is_active)
    assert status.state == "failed"
    assert status.message.startswith("The cohort does not have the code 'nope'.")
