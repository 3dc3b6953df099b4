import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ddl_explore as ddl
from ddl_explore.waveforms.coarse_labels import given_worst
from ddl_explore.waveforms.settings import SuggestionSettings
from ddl_explore.waveforms.suggestions import suggest_labels
from ddl_explore.waveforms.values import label_texts


@pytest.fixture(scope="module")
def truth(relabelling):
    return relabelling.segments.index["symbol"]


@pytest.fixture(scope="module")
def strips(relabelling):
    index = relabelling.segments.index
    return index.groupby(["record", index.groupby("record").cumcount() // 10]).ngroup().to_numpy()


def suggest(result, texts, bags=None, **settings):
    labels, names = pd.factorize(texts.mask(texts == ""))
    bags = np.where(labels < 0, -1, np.arange(len(labels)) if bags is None else bags)
    given = replace(result.given, names=tuple(names), labels=labels, bags=bags)
    found = suggest_labels(
        result.segments,
        given,
        result.encoding,
        result.embedding,
        result.clustering,
        SuggestionSettings(**settings),
    )
    return label_texts(found.labels, found.names), found


def test_noisy_labels_are_repaired(relabelling, truth):
    given, found = relabelling.given, relabelling.suggestions
    assert (label_texts(given.labels, given.names) != truth).mean() > 0.15
    assert (label_texts(found.labels, found.names) != truth).mean() < 0.01
    assert ((found.confidence > 1 / 3) & (found.confidence <= 1)).all()


def test_clean_labels_stay_even_for_a_rare_class_that_looks_like_another(relabelling, truth):
    labels = truth.copy()
    labels[truth[truth == "N"].index[[3, 200, 500]]] = "rare"
    assert suggest(relabelling, labels)[0].tolist() == labels.tolist()


def test_labels_that_looks_cannot_predict_are_left_alone(relabelling, truth):
    labels = pd.Series(np.random.default_rng(0).choice(["died", "lived"], len(truth), p=[0.3, 0.7]))
    assert suggest(relabelling, labels)[0].tolist() == labels.tolist()


def test_clean_real_labels_of_overlapping_classes_are_left_alone(data):
    beats = ddl.read_recordings(data / "waveforms/formats/csv/beat_rows/mitbih_187_derived.csv")
    result = ddl.relabel(beats, None, ddl.RelabelSettings(training_steps=150))
    assert (result.suggestions.labels != result.given.labels).mean() < 0.005


def test_the_papers_mode_labels_whole_clusters_and_says_when_it_absorbs_a_class(relabelling, truth):
    labels = truth.mask(truth.index == 3, "rare")
    texts, found = suggest(relabelling, labels, rule="mode")
    expected = labels.groupby(relabelling.clustering.clusters).transform(lambda own: own.mode()[0])
    assert texts.tolist() == expected.tolist()
    assert "Only 0 of the 1 segments labelled 'rare'" in found.notes[0]


def test_partial_labels_spread_to_the_rest(relabelling, truth):
    assert (suggest(relabelling, truth.where(truth.index % 7 == 0, ""))[0] != truth).mean() < 0.02


def test_the_worst_of_a_strip_becomes_a_label_for_each_beat(relabelling, truth, strips):
    worst = truth.map("NLV".index).groupby(strips).transform("max").map("NLV".__getitem__)
    assert (worst != truth).mean() > 0.25
    assert (suggest(relabelling, worst, strips, severity=tuple("NLV"))[0] != truth).mean() < 0.02


def test_a_bag_keeps_a_witness_even_when_nothing_in_it_stands_out(relabelling, strips):
    labels = pd.Series(np.where(strips % 40 == 0, "ill", "well"))
    texts, _ = suggest(relabelling, labels, strips, severity=("well", "ill"))
    assert (texts == "ill").groupby(strips).any().equals((labels == "ill").groupby(strips).any())


def test_most_of_a_strip_leaves_room_for_its_exceptions(relabelling, truth, strips):
    bags = strips.copy()
    bags[truth[truth == "V"].index[::2]] = strips.max() + 1
    most = truth.groupby(bags).transform(lambda own: own.mode()[0])
    texts, found = suggest(relabelling, most, bags)
    assert found.meaning == "most"
    assert (texts != truth).mean() < 0.3 * (most != truth).mean()


def test_none_or_some_of_a_finding_is_located(relabelling, truth, strips):
    amount = (
        (truth == "V").groupby(strips).transform("any").map({True: "paroxysmal", False: "never"})
    )
    texts, _ = suggest(
        relabelling, amount, strips, amounts={"never": "none", "paroxysmal": "some"}, finding="V"
    )
    assert (texts != truth.where(truth == "V", "no V")).mean() < 0.02


def test_a_severity_order_must_name_every_label(relabelling, truth):
    with pytest.raises(ddl.InputError, match="lacks the label 'L'"):
        suggest(relabelling, truth, severity=("N", "V"))


def test_the_posterior_of_a_bag_matches_enumeration():
    looks = np.random.default_rng(0).dirichlet(np.ones(4), size=4)
    expected = np.zeros_like(looks)
    for labels in itertools.product(range(4), repeat=4):
        if max(labels) == 2:
            expected[range(4), labels] += looks[range(4), labels].prod()
    found = given_worst(looks, np.zeros(4, int), np.full(4, 2), np.zeros(4, int))
    np.testing.assert_allclose(found, expected / expected.sum(axis=1, keepdims=True))


def test_intensive_care_windows_with_dead_channels_run_end_to_end(data):
    folder = data / "waveforms" / "challenge2015"
    settings = ddl.RelabelSettings(
        window=200 / 60,
        resample=60,
        channels=("II", "ABP", "PLETH"),
        noise="masking",
        label_column="true_alarm",
        severity=("0", "1"),
        training_steps=150,
    )
    result = ddl.relabel(ddl.read_recordings(folder), folder / "labels.csv", settings)
    table = ddl.relabelled_table(ddl.Review(result))
    assert result.segments.values.shape[1:] == (3, 200)
    assert table[["confidence", "x", "y"]].notna().all(axis=None)
    assert (
        table.groupby("record")["final_label"]
        .max()
        .equals(table.groupby("record")["original_label"].max())
    )
    assert any("dead or absent channel" in note for note in result.notes)
