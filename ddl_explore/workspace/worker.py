"""Runs one job: `python -m ddl_explore.workspace.worker JOB_FOLDER`."""

import contextlib
import sys
import time
import traceback
from pathlib import Path

from filelock import FileLock

from ddl_explore.core.errors import CancelledError, DDLError, explain
from ddl_explore.core.process import collect_garbage_rarely
from ddl_explore.core.progress import Progress, Update
from ddl_explore.workspace.jobs import Job, Status
from ddl_explore.workspace.store import Workspace

_REPORT_EVERY_S = 0.25


def _run_in_turn(job: Job, status: Status) -> str:
    workspace = Workspace(job.folder.parents[1])
    last_report = 0.0

    def listen(update: Update) -> None:
        nonlocal last_report
        status.stage, status.fraction = update.stage, max(status.fraction, update.fraction)
        if update.losses:
            status.curves.setdefault(update.stage, []).append(update.losses)
        if time.monotonic() > last_report + _REPORT_EVERY_S or update.losses:
            if job.is_cancelled:
                raise CancelledError("Cancelled.")
            # Windows refuses to replace a file that is being read. The next report will do.
            with contextlib.suppress(PermissionError):
                job.report(status)
            last_report = time.monotonic()

    turn = FileLock(workspace.root / "jobs" / ".turn.lock")
    while True:
        with contextlib.suppress(TimeoutError):
            turn.acquire(timeout=_REPORT_EVERY_S)
            break
        listen(Update("Waiting for another job to finish", 0.0))
    try:
        status.state, status.since = "running", time.time()
        listen(Update("Loading", 0.0))
        return job.step.run(workspace, Progress(listen))
    finally:
        turn.release()


def work(job: Job) -> None:
    with job.life:
        status = Status(state="waiting")
        try:
            status.result, status.state = _run_in_turn(job, status), "finished"
        except CancelledError:
            status.state = "cancelled"
        except Exception as error:
            status.state, status.message = "failed", explain(error)
            if not isinstance(error, DDLError):
                # The frames alone, since an error's text may quote patient data.
                traceback.print_tb(error.__traceback__)
        job.report(status)


if __name__ == "__main__":
    collect_garbage_rarely()
    work(Job(Path(sys.argv[1])))
