import pandas as pd
import streamlit as st

from ddl_explore.figures.waveforms import strip
from ddl_explore.ui import open_data, results
from ddl_explore.ui.controls import Controls
from ddl_explore.ui.datasets import delete_button
from ddl_explore.ui.files import files_input
from ddl_explore.ui.relabelling import recordings_of
from ddl_explore.ui.session import choose, current, next_step, workspace
from ddl_explore.ui.text import notes, paragraph
from ddl_explore.waveforms.readers import locate
from ddl_explore.waveforms.settings import ReadSettings
from ddl_explore.workspace.recordings import import_recordings

st.title("Load recordings")
st.write(
    "WFDB records (with their `.hea`, signal and annotation files), EDF, CSV or NumPy files, "
    "or a zip of these."
)
dataset = current("recordings", "Dataset")
# A fresh key empties the form after each import.
key = f"recordings {st.session_state.setdefault('recording imports', 0)}"
given = files_input(
    key,
    "Upload the files",
    "a folder or file",
    "/data/mitdb",
    locate=locate,
    accept_multiple_files=True,
    help="Select all the files at once.",
)

if given:
    controls = Controls(ReadSettings, key)
    with st.expander("For CSV and NumPy files"):
        controls.grid("rate", "layout", "row_label")
    adding = (
        dataset
        and not dataset.synthetic
        and st.checkbox("Add them to the current dataset", help="Its review decisions carry over.")
    )
    if st.button("Load these recordings", type="primary"):
        with given.path() as path, open_data.page_progress() as progress:
            loaded = import_recordings(
                workspace(),
                path,
                ReadSettings(**controls.values),
                upload_name=given.name if given.uploads else "",
                add_to=dataset.id if dataset and adding else None,
                progress=progress,
            )
        choose("recordings", loaded)
        st.session_state["recording imports"] += 1
        st.rerun()
else:
    open_data.offer(
        "recordings",
        lambda folder, _, progress: import_recordings(
            workspace(), folder, ReadSettings(), progress=progress
        ),
        expanded=dataset is None,
    )
if dataset and not given:
    recordings, seconds = recordings_of(dataset.id), dataset.facts["seconds"]
    paragraph("is loaded.", lead=dataset.name)
    length = (
        "Unknown"
        if seconds is None
        else f"{seconds / 3600:,.1f} h"
        if seconds > 7200
        else f"{seconds / 60:,.1f} min"
    )
    results.counts(
        {"Records": len(recordings), "Channels": dataset.facts["channels"], "Length": length}
    )
    notes(dataset.facts["notes"])
    with st.container(horizontal=True):
        next_step("Next: build the map", "map")
        delete_button(dataset)
    left, right = st.columns([1, 3])
    record = recordings[
        left.selectbox("Record", [each.name for each in recordings], help="To look at.")
    ]
    span = min(record.seconds, 1000 / record.rate_hz if record.rate_hz < 20 else 10.0)
    start = 0.0
    if record.seconds > span:
        start = right.slider(
            "Start (s)" if record.timed else "First sample",
            0.0,
            record.seconds - span,
            format="%.0f",
            help="Only this stretch is read.",
        )
    results.chart(strip(record, start, start + span))
    overview = pd.DataFrame(
        {
            "record": each.name,
            "seconds": round(each.seconds, 1) if each.timed else None,
            "rate_hz": each.rate_hz if each.timed else None,
            "channels": ", ".join(channel.name for channel in each.channels),
            "annotations": len(each.annotations),
            "comments": " | ".join(each.comments),
        }
        for each in recordings
    )
    results.table(overview, "records.csv")
