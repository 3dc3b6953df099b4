"""Seeded property tests of the waveform readers' own parsing."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ddl_explore as ddl
from ddl_explore.core.training import batches
from ddl_explore.waveforms.autoencoder import Autoencoder, corrupt, feeder, squared_error
from ddl_explore.waveforms.evaluation import Classifier

CELLS = st.sampled_from(
    ["time", "II", "mV", "0", "0.004", "1,5", "-2", "N", "", "1e999", "0:01.5", "é"]
)
GRIDS = st.lists(st.lists(CELLS, min_size=1, max_size=3).map(";".join), max_size=6).map("\n".join)


@given(
    st.lists(st.integers(-999, 999), min_size=30, max_size=60),
    st.sampled_from([50, 125, 360]),
    st.sampled_from(",;\t"),
)
def test_any_signal_and_rate_come_back_from_csv(tmp_path_factory, values, rate, separator):
    path, samples = tmp_path_factory.mktemp("signal") / "a.csv", np.array(values) / 100
    pd.DataFrame({"time": np.arange(len(samples)) / rate, "II": samples}).to_csv(
        path, sep=separator, index=False
    )
    (record,) = ddl.read_recordings(path)
    assert record.rate_hz == pytest.approx(rate)
    np.testing.assert_allclose(record.channels[0].samples[:], samples, rtol=1e-6)


@given(GRIDS, GRIDS)
def test_any_signal_table_and_annotation_text_is_read_or_explained(tmp_path_factory, signal, marks):
    folder = tmp_path_factory.mktemp("any")
    (folder / "a.csv").write_text(signal, encoding="utf-8")
    (folder / "b.csv").write_text("II\n" + "1\n2\n" * 50)
    (folder / "bannotations.txt").write_text(marks, encoding="utf-8")
    for name in ("a.csv", "b.csv"):
        try:
            (record,) = ddl.read_recordings(folder / name, ddl.ReadSettings(rate=250))
        except ddl.InputError as error:
            assert name[0] in str(error)
        else:
            assert all(len(channel.samples) for channel in record.channels)


def test_the_networks_steps_stay_on_their_device():
    """The meta device stands in for a GPU: a stray CPU array, or a read back, would raise."""
    device = torch.device("meta")
    rows = next(batches(np.arange(50), 8, np.random.default_rng(0), device))
    clean = feeder(np.zeros((50, 2, 32), np.float32), device)(rows)
    denoised = Autoencoder(2, 4, 5).to(device)(corrupt(clean, ddl.RelabelSettings()))
    loss = squared_error(denoised, clean) + Classifier(2, 4, 3).to(device)(clean).sum()
    loss.backward()
    assert rows.device == loss.device == device


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="Needs a CUDA device.")
def test_a_gpu_suggests_and_classifies_as_the_cpu_does(ecg, relabelling):
    result = ddl.relabel(
        ecg, ddl.noisy_beat_labels(ecg), ddl.RelabelSettings(training_steps=300, device="cuda")
    )
    assert (result.suggestions.labels == relabelling.suggestions.labels).mean() > 0.97
    on_cpu, on_gpu = (
        ddl.compare_labels(
            ddl.Review(result), None, ddl.ComparisonSettings(split="segment", device=device)
        )
        .self_agreement["final"]
        .value
        for device in ("cpu", "cuda")
    )
    assert on_gpu == pytest.approx(on_cpu, abs=0.05)
