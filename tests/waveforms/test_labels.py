from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ddl_explore as ddl
from ddl_explore.waveforms.labels import assign_labels
from ddl_explore.waveforms.recordings import Channel, Recording, annotation_table
from ddl_explore.waveforms.segmenting import cut_segments
from ddl_explore.waveforms.settings import LabelSettings, SegmentSettings
from ddl_explore.waveforms.values import label_texts

MARKS = pd.concat(
    [
        annotation_table("atr", np.arange(1, 21), list("NNVN" * 5)),
        annotation_table("atr", [2.5, 4], "+", ["(AFIB", "(N"]),
    ]
)
LEAD = Channel("II", "mV", 100, np.random.default_rng(0).normal(size=2200))
FIRST = Recording("100", "01", 100, (LEAD,), MARKS, ("sepsis", "7.5"))
RECORDINGS = ddl.Recordings(
    (FIRST, replace(FIRST, name="b", content_hash="02", comments=("well", "2")))
)


def assign(write, text=None, window=None, **settings):
    segments = cut_segments(RECORDINGS, SegmentSettings(window=window, rhythm=False))
    return assign_labels(
        RECORDINGS, segments, text and write("labels.csv", text), LabelSettings(**settings)
    )


def texts(given):
    return label_texts(given.labels, given.names).tolist()


def test_a_label_per_record_covers_it_as_one_bag(write):
    given = assign(write, "Record;Label;Subject\ndata/100.hea;AF;p1\nB;af;p1\nnobody;x;p2\n")
    assert texts(given) == ["AF"] * 40
    assert (len(set(given.bags)), given.are_coarse, given.subjects) == (
        2,
        True,
        {"100": "p1", "b": "p1"},
    )
    assert "labels.csv: 1 row matches no record: 'nobody'. Such rows are left out." in given.notes


def test_an_interval_includes_its_start_but_not_its_end_and_symbols_inform_nothing(write):
    given = assign(write, "record,start,end,label\n100,1,3,a\n100,3,4,A\n100,5.5,6.0000001,c\n")
    assert texts(given) == ["a", "a", "A", "", "", "c"] + [""] * 34
    assert "36 segments have no label, and stay in, unlabelled." in given.notes


def test_a_window_belongs_where_its_centre_falls(write):
    assert texts(assign(write, "record,start,end,label\n100,0.9,3.1,x\n", window=2))[:3] == [
        "x",
        "x",
        "",
    ]


def test_a_sample_labels_the_beat_within_150_ms(write):
    given = assign(write, "record,sample,label\n100,100,1.0\n100,212,0\n100,340,1\n")
    assert texts(given)[:4] == ["1", "0", "", ""]
    assert "labels.csv: 1 label covers no segment." in given.notes


def test_the_recordings_own_labels(write):
    assert texts(assign(write))[:4] == list("NNVN")
    assert texts(assign(write, window=1))[1:6] == ["", "AFIB", "AFIB", "N", "N"]
    assert texts(assign(write, labels_from="rhythms"))[:4] == ["", "", "AFIB", "N"]
    assert texts(assign(write, labels_from="comments"))[::20] == ["sepsis", "well"]
    assert texts(assign(write, labels_from="comments", comment_line=2, threshold=7.5))[::20] == [
        "7.5 or more",
        "below 7.5",
    ]
    assert assign(write, labels_from="none").names == ()


def test_a_table_of_subjects_alone_joins_records_and_keeps_their_labels(write):
    given = assign(write, "record,subject\n100,p\nb,p\n")
    assert (texts(given)[:4], set(given.subjects.values())) == (list("NNVN"), {"p"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("record,label\nzz,a\n", "matches no record"),
        ("record,a,b\n100,x,y\n", "no column 'label'"),
        ("record,label\n100,a\n100,b\n", "rows 2 and 3: .* labelled both 'a' and 'b'"),
        ("record,start,end,label\n100,5,2,a\n", "row 2: '2' is before the start"),
        ("record,start,end,label\n100,900,1000,a\n", "covers any segment"),
        ("record,start,label\n100,5,a\n", "no column 'end'"),
        ("record,start_ms,stop_ms,label\n100,5,9,a\n", "Name the columns"),
        ("record,sample,label\n100,1.5,a\n", "not a sample number"),
        ("record,subject,label\n100,p,a\n100,q,a\n", "second subject"),
    ],
)
def test_unusable_labels_are_explained(write, text, message):
    with pytest.raises(ddl.InputError, match=message):
        assign(write, text)
