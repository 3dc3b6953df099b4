import shutil
import zipfile

import edfio
import numpy as np
import pandas as pd
import pytest
import wfdb

import ddl_explore as ddl

SIGNAL = np.round(np.stack([np.sin(np.arange(1000) / 9), np.cos(np.arange(1000) / 5)]), 3)
TIME = np.arange(1000) / 250


def only(path, **settings):
    (record,) = ddl.read_recordings(path, ddl.ReadSettings(**settings))
    return record


def values(record):
    return np.stack([channel.samples[:] for channel in record.channels])


def test_every_wfdb_sample_equals_the_librarys_and_parts_are_not_records(data):
    folder = data / "waveforms" / "formats" / "wfdb"
    recordings = ddl.read_recordings(folder)
    assert len(recordings) == 20
    for record in recordings:
        header = (
            folder / record.name
            if "/" in record.name or "." in record.name
            else next(folder.rglob(f"{record.name}.hea"))
        )
        expected = wfdb.read_record(header, layout="expanded").signals.values
        for channel, samples in zip(record.channels, expected, strict=True):
            np.testing.assert_allclose(channel.samples[:], samples, rtol=1e-5, atol=1e-5)
            np.testing.assert_allclose(channel.samples[37:61], samples[37:61], rtol=1e-5, atol=1e-5)
    assert [channel.rate_hz for channel in recordings["03700181"].channels] == [500, 125, 125]


@pytest.mark.parametrize(
    ("path", "records", "channels", "seconds"),
    [
        ("mitdb", 48, 5, 48 * 650_000 / 360),
        ("mitdb/100", 1, 2, 650_000 / 360),
        ("challenge2015", 16, 5, 5040),
        ("formats/edf/r01.edf", 1, 5, 300),
        ("formats/csv/bidmc", 1, 5, 60_001 / 125),
        ("formats/csv/rdsamp", 1, 4, 60),
    ],
)
def test_real_files_have_their_documented_size(data, path, records, channels, seconds):
    summary = ddl.read_recordings(data / "waveforms" / path).summary()
    assert [summary[name] for name in ("records", "channels", "seconds")] == pytest.approx(
        [records, channels, seconds]
    )


def test_real_annotations_are_found_beside_csv_and_inside_edf(data):
    formats = data / "waveforms" / "formats"
    with pytest.raises(ddl.InputError, match="does not say its sampling rate"):
        only(formats / "csv" / "kaggle_record")
    from_text = only(formats / "csv" / "kaggle_record", rate=360).beats("atr")
    original = only(data / "waveforms" / "mitdb" / "100.hea").beats("atr")
    assert (
        from_text[["time_s", "symbol"]].to_numpy().tolist()
        == original[["time_s", "symbol"]].to_numpy().tolist()
    )
    assert len(only(formats / "edf" / "r01.edf").beats("edf")) == 644
    with pytest.raises(ddl.InputError, match="annotations but no signal"):
        only(formats / "edf" / "SC4001EC-Hypnogram.edf")


@pytest.mark.parametrize(
    ("name", "length", "first"),
    [("mitbih_187_derived.csv", 187, 0), ("mitbih_ucr_layout_derived.tsv", 140, 1)],
)
def test_real_rows_of_beats_keep_their_labels(data, name, length, first):
    record = only(data / "waveforms" / "formats" / "csv" / "beat_rows" / name)
    counts = record.annotations["note"].astype(float).value_counts().sort_index()
    assert (record.row_samples, counts.index[0], counts.tolist()) == (
        length,
        first,
        [300, 75, 100, 50, 75],
    )


@pytest.mark.parametrize(
    ("column", "times", "options"),
    [
        ("time", TIME, {}),
        ("Time [ms]", TIME * 1000, {"sep": ";", "decimal": ","}),
        ("time", np.round(TIME + 100, 2), {"sep": "\t"}),
        ("timestamp", pd.Timestamp("2024-01-01") + pd.to_timedelta(TIME, unit="s"), {}),
        ("Elapsed time", [f"0:{time:06.3f}" for time in TIME], {}),
    ],
)
def test_a_time_column_gives_the_rate(tmp_path, column, times, options):
    pd.DataFrame({column: times, "II (mV)": SIGNAL[0], "V": SIGNAL[1]}).to_csv(
        tmp_path / "r.csv", index=False, **options
    )
    record = only(tmp_path / "r.csv")
    assert (record.rate_hz, record.channels[0].name, record.channels[0].unit) == (250, "II", "mV")
    np.testing.assert_allclose(values(record), SIGNAL, atol=1e-6)


def test_rows_missing_from_a_csv_become_a_gap_and_shift_nothing(tmp_path):
    pd.DataFrame({"time": TIME, "II": SIGNAL[0]}).drop(range(300, 400)).to_csv(
        tmp_path / "r.csv", index=False
    )
    expected = np.where((TIME >= 1.2) & (TIME < 1.6), np.nan, SIGNAL[0])
    np.testing.assert_allclose(values(only(tmp_path / "r.csv"))[0], expected, atol=1e-6)


@pytest.mark.parametrize("end", ["\n", "\n\n"])
def test_a_blank_in_a_lone_column_is_a_missing_sample(write, end):
    path = write("r.csv", end.join(["II", "0.5", "1.5", "", "2.5", "3.5", ""]))
    np.testing.assert_array_equal(values(only(path, rate=100)), [[0.5, 1.5, np.nan, 2.5, 3.5]])


def test_whole_number_times_without_a_unit_are_not_guessed(tmp_path):
    pd.DataFrame({"time": np.arange(1000) * 4, "II": SIGNAL[0]}).to_csv(
        tmp_path / "r.csv", index=False
    )
    with pytest.raises(ddl.InputError, match="seconds, milliseconds or samples"):
        only(tmp_path / "r.csv")


def test_numpy_files_load_either_way_round_and_as_segments(tmp_path):
    np.save(tmp_path / "tall.npy", SIGNAL.T)
    np.savez(tmp_path / "named.npz", II=SIGNAL[0], V=SIGNAL[1], fs=250)
    np.savez(tmp_path / "rows.npz", X=SIGNAL.reshape(20, 100), y=np.arange(20) % 2)
    np.save(tmp_path / "objects.npy", np.array([{}]))
    tall, named = only(tmp_path / "tall.npy", rate=250), only(tmp_path / "named.npz")
    np.testing.assert_allclose([values(tall), values(named)], [SIGNAL, SIGNAL], atol=1e-6)
    assert (named.rate_hz, named.channels[1].name) == (250, "V")
    rows = only(tmp_path / "rows.npz")
    assert (rows.row_samples, rows.timed, rows.annotations["note"].tolist()[:2]) == (
        100,
        False,
        ["0", "1"],
    )
    with pytest.raises(ddl.InputError, match="Python objects"):
        only(tmp_path / "objects.npy")


@pytest.fixture
def night(tmp_path):
    signals = [
        edfio.EdfSignal(SIGNAL[0], 250, label="EEG"),
        edfio.EdfSignal(SIGNAL[1, :4], 1, label="SpO2"),
    ]
    edfio.Edf(signals).write(tmp_path / "n1-PSG.edf")
    edfio.Edf([], annotations=[edfio.EdfAnnotation(0, 2, "Wake")]).write(
        tmp_path / "n1-Hypnogram.edf"
    )
    return tmp_path


def test_edf_keeps_each_channels_rate_and_takes_its_hypnogram(night):
    record = only(night)
    assert [channel.rate_hz for channel in record.channels] == [250, 1]
    np.testing.assert_allclose(record.channels[0].samples[333:777], SIGNAL[0, 333:777], atol=1e-4)
    assert record.annotations[["note", "duration_s"]].to_numpy().tolist() == [["Wake", 2]]


def test_truncated_files_are_refused(night):
    edf = night / "n1-PSG.edf"
    edf.write_bytes(edf.read_bytes()[:-600])
    wfdb.write_signals(
        night / "r",
        SIGNAL.T,
        fs=250,
        kind="physical",
        formats="16",
        channel_names=["II", "V"],
        units=["mV", "mV"],
    )
    (night / "r.dat").write_bytes((night / "r.dat").read_bytes()[:-600])
    for path, message in ((edf, "cut short"), (night / "r.hea", "incomplete")):
        with pytest.raises(ddl.InputError, match=message):
            only(path)


def test_a_zip_reads_like_its_folder_and_a_copy_keeps_its_own_identity(night, tmp_path):
    shutil.copy(night / "n1-PSG.edf", night / "z.edf")
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name in ("n1-PSG.edf", "z.edf"):
            archive.write(night / name, f"deep/{name}")
        archive.writestr("__MACOSX/deep/._z.edf", "junk")
    first, copy = ddl.read_recordings(tmp_path / "all.zip")
    assert first.content_hash == only(night / "z.edf").content_hash != copy.content_hash
