import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ddl_explore as ddl
from ddl_explore.reports.relabelled import final_labels
from ddl_explore.waveforms.values import label_texts
from ddl_explore.workspace.decision_log import DecisionLog

action = st.tuples(
    st.sampled_from(
        ["label", "accept", "split", "merge", "skip", "note", "undo", "undo", "redo", "repeat"]
    ),
    st.sets(st.integers(0, 11), min_size=1),
    st.sampled_from(["N", "new", "unsure", "artefact"]),
    st.integers(0, 1),
)


def replay(done):
    """The plain model: who decided what, and which segments were last grouped together."""
    decided, group = {}, {}
    for number, (kind, shown, label, reviewer) in enumerate(done):
        for row, suggestion in shown.items():
            if kind == "label" or (kind == "accept" and row not in decided):
                decided[row] = label if kind == "label" else suggestion, reviewer
            if kind in ("split", "merge"):
                group[row] = -1 - number
    return decided, group


@given(st.lists(action, max_size=20))
def test_two_tabs_and_a_full_replay_agree_with_a_plain_model(
    tmp_path_factory, relabelling, actions
):
    path = tmp_path_factory.mktemp("log") / "decisions.sqlite"
    tabs = [ddl.Review(relabelling, DecisionLog(path, "r"), name) for name in ("first", "second")]
    done, undone, last = [], [], None
    for number, (kind, rows, label, tab) in enumerate(actions):
        if kind == "repeat":
            if last:
                tabs[tab].record(*last[:2], **last[2])
            continue
        screen = None if kind in ("undo", "redo") else tabs[tab].select(np.array(list(rows)))
        last = kind, screen, {"action_id": str(number), "label": label if kind == "label" else ""}
        tabs[tab].record(*last[:2], **last[2])
        if kind == "undo":
            undone += [done.pop()] if done else []
        elif kind == "redo":
            done += [undone.pop()] if undone else []
        else:
            shown = dict(
                zip(screen.rows.tolist(), label_texts(screen.shown, screen.names), strict=True)
            )
            done, undone = [*done, (kind, shown, label, tabs[tab].reviewer)], []

    decided, group = replay(done)
    tables = [
        ddl.relabelled_table(each)
        for each in (*tabs, ddl.Review(relabelling, DecisionLog(path, "r")))
    ]
    assert tables[0].equals(tables[1]) and tables[0].equals(tables[2])
    reviewed = tables[0].query("source == 'reviewer'")
    assert {row.Index: (row.final_label, row.reviewer) for row in reviewed.itertuples()} == decided
    clusters = [group.get(row, first) for row, first in enumerate(relabelling.clustering.clusters)]
    assert (
        len(set(zip(clusters, tables[0]["cluster"], strict=True)))
        == len(set(clusters))
        == tables[0]["cluster"].nunique()
    )


def test_the_queue_finds_every_class_from_no_labels_in_a_few_answers(unlabelled):
    review, truth = ddl.Review(unlabelled), unlabelled.segments.index["symbol"]
    assert (final_labels(review) == "").all()
    for _ in range(12):
        screen = review.next()
        assert (review.labels().decided[screen.rows] < 0).all()
        review.label(screen, truth[screen.centre])
    assert (final_labels(review) != truth).mean() < 0.01
    assert (review.labels().decided >= 0).mean() < 0.5


def test_the_queue_ends_and_skipped_segments_come_last(unlabelled):
    review = ddl.Review(unlabelled)
    skipped = review.next()
    review.record("skip", skipped)
    while not np.isin((screen := review.next()).rows, skipped.rows).any():
        review.label(screen, "N")
    assert set(np.flatnonzero(review.labels().decided < 0)) == set(skipped.rows)
    review.accept(review.remaining())
    assert review.next() is None
    review.undo()
    assert len(review.remaining()) == len(skipped)


def test_a_correction_spreads_to_look_alikes_but_never_over_a_decision(relabelling):
    review, index = ddl.Review(relabelling), relabelling.segments.index
    alike = np.flatnonzero((index["record"] == "synthetic_4") & (index["symbol"] == "L"))
    cell = np.flatnonzero(
        relabelling.atlas.cells == np.bincount(relabelling.atlas.cells[alike]).argmax()
    )
    kept = np.setdiff1d(alike, cell)[:1]
    review.label(review.select(kept), "mine")
    assert (final_labels(review) == "mine").sum() == 1
    review.label(review.select(cell), "R")
    final = final_labels(review)
    assert (final == "R").sum() > 2 * len(cell)
    assert (index["symbol"][final == "R"] == "L").all()
    assert final[kept[0]] == "mine"


def test_a_stale_accept_confirms_what_was_shown_and_spares_later_decisions(relabelling):
    review = ddl.Review(relabelling)
    screen = review.cluster(0)
    review.label(review.select(screen.rows[::2]), "other")
    review.accept(screen)
    final = final_labels(review)
    assert (final[screen.rows[::2]] == "other").all()
    assert (
        final[screen.rows[1::2]].tolist() == label_texts(screen.shown[1::2], screen.names).tolist()
    )


def test_split_separates_two_kinds_that_were_merged(relabelling):
    review, truth = ddl.Review(relabelling), relabelling.segments.index["symbol"]
    normal, ectopic = (review.labels().clusters[truth == kind][0] for kind in "NV")
    both = review.to_merge(
        review.select(np.r_[review.cluster(normal).rows[:1], review.cluster(ectopic).rows[:1]])
    )
    review.record("merge", both)
    assert set(review.labels().clusters[both.rows]) == {len(relabelling.clustering)}
    odd = review.part_to_split(both).rows
    assert truth[odd].nunique() == truth[np.setdiff1d(both.rows, odd)].nunique() == 1


def test_an_empty_label_is_refused(relabelling):
    review = ddl.Review(relabelling)
    with pytest.raises(ddl.InputError, match="A label needs"):
        review.label(review.next(), "  ")
