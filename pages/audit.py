import streamlit as st

from ddl_explore.ui import auditing
from ddl_explore.ui.relabelling import require_desk
from ddl_explore.ui.text import notice
from ddl_explore.waveforms.audit import draw_audit, latest_audit

st.title("Audit")
desk = require_desk()
audit = latest_audit(desk.review)
if audit is None:
    st.write(
        "How many of the final labels are wrong? Label a random sample without seeing them, and "
        "get the error rate with its interval. Do this when the review is finished."
    )
else:
    if not audit.current:
        notice(
            "The labels have changed since this sample was drawn, so its result is not the "
            "export's. Draw a new one.",
            "warning",
        )
    if audit.next_row(desk.reviewer) is None:
        auditing.show_result(desk, audit)
    else:
        auditing.ask_blind(desk)

with st.expander("Draw a new sample", expanded=audit is None):
    size = st.number_input(
        "Segments to check",
        10,
        5000,
        200,
        10,
        help="With no errors, 200 bound the rate below about 3%, and 600 below 1%.",
    )
    if st.button("Draw the sample", type="primary"):
        draw_audit(desk.review, size, reviewer=desk.reviewer)
        st.rerun()
