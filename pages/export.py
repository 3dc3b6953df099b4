import json

import numpy as np
import streamlit as st

from ddl_explore.reports import relabelled
from ddl_explore.ui import results
from ddl_explore.ui.relabelling import require_desk
from ddl_explore.ui.session import workspace
from ddl_explore.ui.text import notice
from ddl_explore.waveforms.audit import latest_audit
from ddl_explore.workspace.relabelling import RelabelStep, provenance

st.title("Export")
desk = require_desk()
review, home = desk.review, workspace()
labels, audit = review.labels(), latest_audit(review)
results.counts(
    {
        "Segments": len(labels.final),
        "Decided by a reviewer": int(np.count_nonzero(labels.decided >= 0)),
        "Differ from the given label": int(np.count_nonzero(labels.final != labels.original)),
        "Without a label": int(np.count_nonzero(labels.final < 0)),
    }
)
rates = audit.error_rates() if audit and audit.current else {}
for name, rate in rates.items():
    notice(f"Audited by {name}: {rate:.1%} of these labels are wrong (95% interval in brackets).")
if not rates:
    notice("The error rate of these labels has not been measured. The audit does that.", "warning")

st.subheader("Labels")
st.caption(
    "One row per segment. The final label is the reviewer's, or else the suggestion. The "
    "file can be loaded again as labels."
)
with st.container(horizontal=True):
    results.download(
        "Download the labels (CSV)",
        "relabelled.csv",
        lambda: relabelled.relabelled_table(review),
        type="primary",
    )
    results.download(
        "With the samples (CSV)",
        "relabelled_with_samples.csv",
        lambda: relabelled.csv_with_samples(review),
    )
    results.download(
        "As WFDB annotations (zip)", "annotations.zip", lambda: relabelled.wfdb_annotations(review)
    )

st.subheader("Episodes and burden")
with st.container(horizontal=True, vertical_alignment="bottom"):
    if timed := review.result.segments.index["timed"].all():
        shortest = st.number_input(
            "Shortest episode (s)",
            0.0,
            step=5.0,
            width=180,
            help="An episode is a run of one label. Shorter ones are left out of the episodes, "
            "but not of the burden.",
        )
        results.download(
            "Episodes (CSV)", "episodes.csv", lambda: relabelled.episode_table(review, shortest)
        )
    results.download(
        "Burden per subject (CSV)", "burden.csv", lambda: relabelled.burden_table(review)
    )
if timed and shortest:
    durations = relabelled.episode_table(review)["duration_s"]
    st.caption(
        f"{(durations < shortest).sum():,} of {len(durations):,} episodes are shorter, and "
        "are left out."
    )

st.subheader("For your methods section")
with st.container(horizontal=True):
    results.download(
        "Decision log (CSV)", "decisions.csv", lambda: relabelled.decision_table(review)
    )
    results.download(
        "Provenance (JSON)",
        "provenance.json",
        lambda: json.dumps(provenance(home, desk.run.id, review), indent=1).encode(),
    )
results.recipe(*RelabelStep(**desk.run.settings).recipe(home))
