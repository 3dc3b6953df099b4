import streamlit as st

from ddl_explore.ui.jobs import start
from ddl_explore.ui.session import go_to, workspace
from ddl_explore.ui.text import paragraph
from ddl_explore.workspace import phenotyping, relabelling

st.title("DDL Explore")
st.write("For much patient data and few good labels. Nothing that you load leaves this machine.")

left, right = st.columns(2, border=True)
with left:
    st.subheader("Phenotyping")
    st.write(
        "**Which kinds of patient are in my cohort, and who will have this outcome?**\n\n"
        "Bring a hospital extract or a table of coded visits. Deep Dictionary Learning finds "
        "prototypes that you can read, and a risk model that is tested beside its rivals."
    )
    with st.container(horizontal=True):
        if st.button("Load my visits", type="primary"):
            go_to("visits")
        if st.button("Try a synthetic cohort", help="3,000 made-up patients of eight kinds."):
            start(phenotyping.demo_step(workspace()), "prototypes")
with right:
    st.subheader("Relabelling")
    st.write(
        "**My recordings have one label each. What happens in each segment?**\n\n"
        "Bring ECG or other waveforms. Look-alike segments are grouped on a map, you review the "
        "groups, and you leave with a label for every segment and a measured error rate."
    )
    with st.container(horizontal=True):
        if st.button("Load my recordings", type="primary"):
            go_to("recordings")
        if st.button(
            "Try a synthetic ECG", help="Eight made-up records, with 20% of labels wrong."
        ):
            start(relabelling.demo_step(workspace()), "review")

paragraph(str(workspace().root), lead="Your work is saved in")
st.caption("For research only. This is not a medical device.")
