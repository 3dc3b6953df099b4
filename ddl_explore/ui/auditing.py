"""The parts of the audit page."""

from itertools import combinations

import streamlit as st

from ddl_explore.core.hashing import digest
from ddl_explore.core.metrics import binomial_interval
from ddl_explore.ui import bench, results
from ddl_explore.ui.relabelling import Desk
from ddl_explore.ui.review_view import label_buttons, strip_figure
from ddl_explore.ui.text import paragraph
from ddl_explore.waveforms.audit import Audit, answer_audit, kappa, latest_audit

_KEY = "audit-bench"
_OTHER = "(another label)"


def _token(desk: Desk, audit: Audit) -> str:
    return digest(
        audit.audit_id,
        desk.reviewer,
        audit.next_row(desk.reviewer),
        len(audit.answers_of(desk.reviewer)),
    )


@st.fragment
def ask_blind(desk: Desk) -> None:
    """One segment in its strip, with no label, record or cluster in sight."""
    audit, event = latest_audit(desk.review), bench.take_event(_KEY)
    if audit and event and event["token"] == _token(desk, audit):
        answered, row = audit.answers_of(desk.reviewer), audit.next_row(desk.reviewer)
        if event["action"] == "undo" and len(answered):
            answer_audit(desk.review, audit, int(answered.index[-1]), None, reviewer=desk.reviewer)
        elif event["action"] == "label" and row is not None:
            answer_audit(desk.review, audit, row, event["value"], reviewer=desk.reviewer)
        audit = latest_audit(desk.review)
    if audit is None or (row := audit.next_row(desk.reviewer)) is None:
        st.rerun()
    done = len(audit.answers_of(desk.reviewer))
    st.progress(done / len(audit.sample), f"{done} of {len(audit.sample)} checked")
    bench.draw(
        _KEY,
        _token(desk, audit),
        {"strip": strip_figure(desk, row, None, 170)},
        verdicts=[
            *label_buttons(desk),
            bench.button("None of these", "label", "W", value=_OTHER),
        ],
        tools=[bench.button("Undo", "undo", "Z", disabled=not done)],
        segment="What is the shaded segment?",
    )


def show_result(desk: Desk, audit: Audit) -> None:
    counts, rate = audit.by_class(desk.reviewer), audit.error_rate(desk.reviewer)
    if rate:
        results.estimate(
            "Error rate of the final labels",
            rate,
            ".1%",
            "Each label's rate, weighted by its share of the segments.",
        )
    paragraph(
        f"checked {counts['checked'].sum():,} of the {counts['segments'].sum():,} labelled "
        "segments "
        f"blind, and did not confirm {counts['wrong'].sum():,}. That includes "
        f"{counts['unsure'].sum():,} "
        "marked unsure, which count as wrong.",
        lead=desk.reviewer,
    )
    rates = [
        format(binomial_interval(*pair), ".1%") for pair in counts[["wrong", "checked"]].to_numpy()
    ]
    table = counts[["segments", "checked", "wrong", "unsure"]].assign(
        **{"error rate (95% interval)": rates}
    )
    results.table(table.reset_index(names="final label"), "audit.csv")

    st.subheader("Agreement between reviewers")
    finished = [name for name in audit.answers if audit.next_row(name) is None]
    if len(finished) < 2:
        st.write(
            "For a second opinion, change the reviewer's name in the sidebar. They get the "
            "same sample."
        )
        return
    for first, second in combinations(finished, 2):
        agreement = kappa(audit.answers[first], audit.answers[second])
        same = int((audit.answers[first] == audit.answers[second]).sum())
        value = (
            f"κ {agreement:.2f}, 95% interval in brackets"
            if agreement
            else "κ is undefined with one label"
        )
        paragraph(f"agree on {same} of {len(audit.sample)}: {value}.", lead=f"{first} and {second}")
    st.caption("κ is that of this sample, in which rare labels are more common than in the data.")
    answers = audit.answers[finished]
    differing = answers[answers.nunique(axis=1) > 1].add_prefix("by ")
    where = desk.review.result.segments.index.loc[differing.index, ["record", "sample", "time_s"]]
    results.table(where.assign(final_label=audit.sample).join(differing), "disagreements.csv")
