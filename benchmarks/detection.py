"""Beat detection on MIT-BIH and CPSC 2021, beside sleepecg and wfdb's XQRS."""

from collections.abc import Callable
from functools import partial

import numpy as np
import sleepecg
from wfdb import processing

import ddl_explore as ddl
from benchmarks.common import DATA, MITDB, report, timed
from ddl_explore.waveforms.detection import detect_beats
from ddl_explore.waveforms.recordings import Channel

DETECTORS: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "DDL Explore": lambda values, rate: rate * detect_beats(Channel("II", "mV", rate, values)),
    "sleepecg": sleepecg.detect_heartbeats,
    "XQRS": partial(processing.xqrs_detect, verbose=False),
}


def main() -> None:
    mitdb = ddl.read_recordings(MITDB).records
    sets = {
        "MIT-BIH": mitdb,
        "MIT-BIH, the half not tuned on": mitdb[1::2],
        "CPSC 2021": ddl.read_recordings(DATA / "waveforms" / "cpsc2021").records,
    }
    rows = []
    for name, records in sets.items():
        for detector, detect in DETECTORS.items():
            totals = np.zeros(4)
            for record in records:
                values, rate = record.main_lead().samples[:].astype(float), record.rate_hz
                found, seconds = timed(partial(detect, values, rate))
                marked = np.rint(record.beats("atr")["time_s"].to_numpy() * rate).astype(int)
                match = processing.compare_annotations(
                    marked, np.rint(found).astype(int), int(0.15 * rate)
                )
                totals += (match.tp, match.fn, match.fp, seconds)
            hits, missed, false, seconds = totals
            shares = {
                "sensitivity": 100 * hits / (hits + missed),
                "precision": 100 * hits / (hits + false),
            }
            rows.append({"case": f"{name}: {detector}", **shares, "seconds": seconds})
    report("Beats found within 150 ms, in percent", rows)


if __name__ == "__main__":
    main()
