import streamlit as st

from ddl_explore.core.errors import counted
from ddl_explore.ui.relabelling import require_desk
from ddl_explore.ui.text import notes
from ddl_explore.ui.workbench import workbench

desk = require_desk()
workbench(desk)

elsewhere = desk.review.left_behind()
carried = [counted(elsewhere, "decided segment[s] [is|are] not in this run. No decision is lost.")]
notes([*desk.review.result.notes, *(carried if elsewhere else [])])
with st.expander("How to review"):
    st.write(
        "The queue shows the look-alike segments whose answer should fix the most labels. A key or "
        "button decides **all the segments on screen**, and is saved at once. Similar segments "
        "then follow as suggestions.\n\n"
        "Click the map to open a segment and its cluster, or draw a lasso or box to select. Scroll "
        "to zoom. Under the cluster, the segment is shown in its strip and over its nearest "
        "neighbours. The ellipses are the mixture's components, at two standard deviations.\n\n"
        "**Covered** segments are decided, or very like a decided one. Confidence is the model's "
        "own opinion: only the audit measures the error rate."
    )
