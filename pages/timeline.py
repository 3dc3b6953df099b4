import streamlit as st

from ddl_explore.figures.labels import timeline
from ddl_explore.reports.relabelled import burden_table, final_labels
from ddl_explore.ui import results
from ddl_explore.ui.relabelling import require_desk
from ddl_explore.ui.text import notice
from ddl_explore.waveforms.episodes import episodes
from ddl_explore.waveforms.values import label_texts

PER_PAGE = 6

st.title("Timeline")
desk = require_desk()
review, segments = desk.review, desk.review.result.segments
labels = review.labels()

if segments.index["timed"].all():
    st.write("When was each patient in which state? Drag across the figure to zoom in.")
    names = review.record_names
    pages = [names[first : first + PER_PAGE] for first in range(0, len(names), PER_PAGE)]
    with st.columns(2)[0]:
        records = st.selectbox(
            "Records", pages, format_func=", ".join, help="Type a name to find it."
        )
    kinds = (
        {"given": label_texts(labels.original, labels.names)} if review.result.given.names else {}
    )
    merged = {
        kind: episodes(segments, texts)
        for kind, texts in (kinds | {"final": final_labels(review)}).items()
    }
    ribbons = {
        f"{name} · {kind}": table[table["record"] == name]
        for name in records
        for kind, table in merged.items()
    }
    results.chart(timeline(ribbons, desk.colours))
else:
    notice("These segments have no times, so there is no timeline.")

st.subheader("Burden")
per = st.radio(
    "Per",
    ["subject", "record"],
    format_func=str.capitalize,
    horizontal=True,
    help="A subject is one person's records.",
)
st.caption(
    "Shares are of the segments that were cut, by their final labels. The audit says how far "
    "those can be trusted."
)
percent = st.column_config.NumberColumn(format="percent")
formats = {
    "share_of_segments": percent,
    "share_of_time": percent,
    "seconds": st.column_config.NumberColumn(format="%.1f"),
}
results.table(burden_table(review, per), f"burden_per_{per}.csv", column_config=formats)
