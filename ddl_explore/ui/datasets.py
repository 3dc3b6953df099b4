"""What the two loading pages share."""

import streamlit as st

from ddl_explore.core.errors import DDLError
from ddl_explore.ui.session import workspace
from ddl_explore.workspace.jobs import list_jobs
from ddl_explore.workspace.store import Manifest


def delete_button(dataset: Manifest) -> None:
    with st.popover("Delete this dataset"):
        st.write(
            "This removes the app's copy of the data and every result made from it. Your own "
            "files stay, and so do review decisions, which return if you load the data again."
        )
        if st.button("Delete it"):
            jobs = [job for job in list_jobs(workspace()) if job.step.dataset == dataset.id]
            if any(job.status().is_active for job in jobs):
                raise DDLError("A run is using this dataset. Cancel it first.")
            workspace().delete_dataset(dataset.id)
            st.cache_resource.clear()
            st.rerun()
