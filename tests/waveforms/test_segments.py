from dataclasses import replace

import numpy as np
import pytest

import ddl_explore as ddl
from ddl_explore.waveforms.detection import detect_beats, match_beats
from ddl_explore.waveforms.recordings import Channel, Recording
from ddl_explore.waveforms.segmenting import cut_segments
from ddl_explore.waveforms.segments import Flag
from ddl_explore.waveforms.settings import SegmentSettings


def cut(*records, **settings):
    return cut_segments(ddl.Recordings(records), SegmentSettings(**settings))


def record(name, *channels):
    return Recording(name, name.encode().hex(), channels[0].rate_hz, channels)


def test_mitdb_has_the_104513_whole_beats_at_their_annotated_samples(data):
    recordings = ddl.read_recordings(data / "waveforms" / "mitdb")
    segments = cut(*recordings, symbols=tuple("NLRV/"))
    assert segments.values.shape == (104_513, 1, 216)
    assert segments.ids().is_unique
    # Record 114 has MLII as its second channel.
    row = segments.index.query("record == '114'").index[5]
    sample = segments.index["sample"][row]
    expected = recordings["114"].channels[1].samples[sample - 108 : sample + 108]
    np.testing.assert_allclose(segments.physical(np.array([row]))[0, 0], expected, atol=1e-5)


def test_windows_of_mixed_rates_line_up_in_time():
    def wave(name, rate):
        return Channel(name, "", rate, np.sin(2 * np.pi * np.arange(60 * rate) / rate))

    segments = cut(
        record("a", wave("x", 250), wave("y", 50)),
        record("b", wave("Y", 100), wave("X", 100)),
        window=4,
        stride=2.5,
    )
    assert segments.index.groupby("record")["sample"].agg(list).map(
        lambda starts: starts[:2]
    ).tolist() == [[0, 625], [0, 250]]
    time = (segments.index["start"] / segments.index["rate_hz"]).to_numpy()[:, None] + np.arange(
        500
    ) / 125
    inner = np.flatnonzero((time[:, 0] > 0) & (time[:, -1] < 59))
    expected = np.sin(2 * np.pi * time[inner])[:, None].repeat(2, axis=1)
    np.testing.assert_allclose(segments.physical(inner), expected, atol=0.03)


def test_scaling_keeps_a_level_but_not_an_ecgs_units(ecg):
    lead = ecg.records[0].channels[0]
    records = [
        record(
            name,
            replace(lead, unit=unit, samples=lead.samples * gain + 3),
            Channel("SpO2", "%", 1, np.full(120, level)),
        )
        for name, unit, gain, level in (("a", "mV", 1, 98.0), ("b", "uV", 1000, 85.0))
    ]
    segments = cut(*records, window=5)
    first, second = np.split(segments.values, 2)
    np.testing.assert_allclose(first[:, 0], second[:, 0], atol=1e-3)
    assert first[:, 1].mean() > second[:, 1].mean() + 1
    assert not segments.index["flags"].any()


def test_gaps_flat_lines_and_dead_channels_are_flagged_and_counted(ecg):
    lead = ecg.records[0].channels[0]
    damaged = lead.samples.copy()
    damaged[1300:1400], damaged[2600:3000], damaged[5000:6250] = np.nan, 0.5, np.nan
    dead = Channel("ABP", "mmHg", 250, np.full(len(damaged), 40.0))
    segments = cut(record("a", replace(lead, samples=damaged), dead), window=5)
    expected = [0, Flag.GAP, Flag.FLAT, 0, Flag.GAP | Flag.NO_SIGNAL]
    assert segments.index["flags"].tolist()[:5] == [flag | Flag.DEAD_CHANNEL for flag in expected]
    assert np.isfinite(segments.values).all()
    assert "2 segments have a gap, and are kept and flagged." in segments.notes


def test_rhythm_features_tell_an_early_beat(ecg):
    segments = cut(*ecg)
    early = segments.features[:, 0] < -0.2
    assert (early == (segments.index["symbol"] == "V")).mean() > 0.99
    assert cut(*ecg, rhythm=False).features.shape[1] == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"beats": "qrs"}, "no beats annotated as 'qrs'"),
        ({"channels": ("V9",)}, "No record has a channel 'V9'"),
        ({"window": 100}, "at least 20"),
    ],
)
def test_an_impossible_cut_is_explained(ecg, settings, message):
    with pytest.raises(ddl.InputError, match=message):
        cut(*ecg, **settings)


def test_detected_beats_take_the_symbols_of_their_annotations(ecg):
    detected, annotated = cut(*ecg, beats="detect").index, cut(*ecg).index
    assert detected["symbol"].tolist() == annotated["symbol"].tolist()
    assert (detected["sample"] - annotated["sample"]).abs().max() < 0.06 * 250


@pytest.fixture(scope="module")
def real(data):
    return ddl.read_recordings(data / "waveforms" / "mitdb" / "119").records[0]


def test_real_beats_are_found_whatever_the_units_or_polarity(real):
    lead = real.main_lead()
    found, marked = detect_beats(lead), real.beats("atr")["time_s"].to_numpy()
    hits = (match_beats(found, marked) >= 0).sum()
    assert hits > 0.995 * max(len(found), len(marked))
    np.testing.assert_array_equal(
        detect_beats(replace(lead, samples=5 - 1024 * lead.samples[:].astype(float))), found
    )


@pytest.mark.parametrize("filler", [np.nan, 0.0, 5.0])
def test_a_gap_or_flat_line_causes_no_false_beat(real, filler):
    lead = real.main_lead()
    damaged = lead.samples[:108_000].copy()
    for start in range(3000, 100_000, 9001):
        damaged[start : start + 2000] = filler
    found = detect_beats(replace(lead, samples=damaged))
    assert len(found) > 220
    assert (match_beats(found, real.beats("atr")["time_s"].to_numpy()) >= 0).all()
    assert not len(detect_beats(replace(lead, samples=np.full(5000, filler))))
