"""Long work as a detached process, which outlives the tab and the server."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field, TypeAdapter

from ddl_explore.core.storage import new_folder, replace_file
from ddl_explore.workspace.phenotyping import ExperimentStep, TrainStep
from ddl_explore.workspace.relabelling import CompareStep, RelabelStep
from ddl_explore.workspace.store import Workspace, new_id

Step = TrainStep | ExperimentStep | RelabelStep | CompareStep
_STEP: TypeAdapter[Step] = TypeAdapter(Annotated[Step, Field(discriminator="kind")])
# How long a new worker may take to load Python and take its lock.
_START_S = 120
_KEPT_S = 7 * 86_400


class Status(BaseModel):
    """`curves` holds each stage's losses by epoch, and `result` the id of the finished run."""

    state: Literal["starting", "waiting", "running", "finished", "failed", "cancelled"] = "starting"
    stage: str = "Starting"
    fraction: float = 0.0
    since: float = Field(default_factory=time.time)
    curves: dict[str, list[dict[str, float]]] = {}
    result: str = ""
    message: str = ""

    @property
    def is_active(self) -> bool:
        return self.state in ("starting", "waiting", "running")

    def seconds_left(self) -> float | None:
        """At the pace so far. Stopping early can only shorten it."""
        if self.state != "running" or self.fraction < 0.03:
            return None
        return (time.time() - self.since) * (1 - self.fraction) / self.fraction


@dataclass(frozen=True)
class Job:
    """A folder with a step to run, its status, and a lock that its worker holds while it lives."""

    folder: Path

    @property
    def step(self) -> Step:
        return _STEP.validate_json((self.folder / "step.json").read_bytes())

    @property
    def life(self) -> FileLock:
        return FileLock(self.folder / "alive.lock")

    @property
    def is_cancelled(self) -> bool:
        return (self.folder / "cancel").exists()

    def cancel(self) -> None:
        (self.folder / "cancel").touch()

    def report(self, status: Status) -> None:
        replace_file(self.folder / "status.json", status.model_dump_json().encode())

    def _reported(self) -> Status:
        return Status.model_validate_json((self.folder / "status.json").read_bytes())

    def status(self) -> Status:
        status = self._reported()
        if not status.is_active or (
            status.state == "starting" and time.time() < status.since + _START_S
        ):
            return status
        try:
            # A process id cannot tell a dead worker from a zombie. Its lock can.
            with self.life.acquire(blocking=False):
                status = self._reported()
        except Timeout:
            return status
        if status.is_active:
            status.state = "failed"
            status.message = (
                "The work stopped without a word. The computer may have been restarted, or have "
                "run out of memory or disk space. Nothing that you saved is lost: start it again."
            )
        return status


def start_job(workspace: Workspace, step: Step) -> Job:
    workspace.tidy()
    for old in list_jobs(workspace):
        if not (status := old.status()).is_active and time.time() > status.since + _KEPT_S:
            shutil.rmtree(old.folder, ignore_errors=True)
    job = Job(workspace.root / "jobs" / f"{time.time_ns()}-{new_id()}")
    with new_folder(job.folder) as draft:
        (draft / "step.json").write_text(step.model_dump_json(), encoding="utf-8")
        Job(draft).report(Status())
    # A checkout need not be installed, so the worker is told where the package is.
    search = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    detached: dict[str, Any] = {"start_new_session": True}
    if sys.platform == "win32":
        detached = {
            "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
        }
    with (job.folder / "worker.log").open("wb") as log:
        subprocess.Popen(
            [sys.executable, "-P", "-m", "ddl_explore.workspace.worker", str(job.folder)],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(search)},
            **detached,
        )
    return job


def list_jobs(workspace: Workspace) -> list[Job]:
    """Oldest first."""
    return [Job(folder) for folder in sorted(workspace.root.glob("jobs/[!.]*"))]
