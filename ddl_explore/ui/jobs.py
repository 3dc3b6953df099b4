"""Starting background jobs, and watching them."""

from typing import NoReturn

import streamlit as st

from ddl_explore.figures.training import loss_curves
from ddl_explore.ui.results import chart
from ddl_explore.ui.session import choose, current, go_to, stop_with, workspace
from ddl_explore.ui.text import notice
from ddl_explore.workspace.jobs import Job, Step, list_jobs, start_job
from ddl_explore.workspace.store import Kind, Manifest


def start(step: Step, page: str) -> NoReturn:
    """Start a job, and go to the page that will show its result."""
    job = start_job(workspace(), step)
    st.session_state[f"watching {step.kind}"] = job.folder.name
    choose(workspace().manifest(step.dataset).kind, step.dataset)
    go_to(page)


def latest_job(kind: Kind, dataset: str) -> Job | None:
    jobs = (job for job in reversed(list_jobs(workspace())))
    return next((job for job in jobs if (job.step.kind, job.step.dataset) == (kind, dataset)), None)


def watch(kind: Kind, dataset: str) -> bool:
    """Show the dataset's latest job, or why it ended badly. True while it is at work."""
    job = latest_job(kind, dataset)
    if job is None:
        return False
    status, watching = job.status(), f"watching {kind}"
    if status.is_active:
        st.session_state[watching] = job.folder.name
        _progress(job)
        return True
    watched = st.session_state.pop(watching, None) == job.folder.name
    if status.state == "finished" and watched:
        choose(kind, status.result)
    elif status.state == "failed":
        notice(f"The last run failed. {status.message}", "error")
    elif status.state == "cancelled" and watched:
        notice("The run was cancelled.")
    return False


@st.fragment(run_every=0.6)
def _progress(job: Job) -> None:
    status = job.status()
    if not status.is_active:
        st.rerun()
    left = status.seconds_left()
    time_left = "" if left is None else f"{left / 60:.0f} min" if left > 90 else f"{left:.0f} s"
    with st.container(border=True):
        stage = "Cancelling" if job.is_cancelled else status.stage
        st.progress(
            status.fraction,
            f"{stage}…" + (f" About {time_left} left, or less." if time_left else ""),
        )
        if status.curves:
            chart(loss_curves(list(status.curves.values())[-1]), key="live losses")
        st.caption("You can close this tab. The work goes on, and you will find it here.")
        st.button("Cancel", on_click=job.cancel, disabled=job.is_cancelled)


def require_run(kind: Kind, dataset: Manifest, label: str, page: str) -> Manifest:
    """The chosen run. While a job is making one, its progress takes the page."""
    if watch(kind, dataset.id):
        st.stop()
    run = current(kind, "Run", dataset.id)
    if run is None:
        stop_with("There is no result for this dataset yet.", label, page)
    return run
