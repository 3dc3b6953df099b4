"""Time in atrial fibrillation on CPSC 2021, from one label per record."""

import pandas as pd

import ddl_explore as ddl
from benchmarks.common import DATA, SEEDS, report
from ddl_explore.reports.relabelled import final_labels
from ddl_explore.waveforms.labels import assign_labels
from ddl_explore.waveforms.settings import Amount, LabelSettings
from ddl_explore.waveforms.values import label_texts

FOLDER = DATA / "waveforms" / "cpsc2021"
PAROXYSMAL = "paroxysmal atrial fibrillation"
AMOUNTS: dict[str, Amount] = {
    "non atrial fibrillation": "none",
    PAROXYSMAL: "some",
    "persistent atrial fibrillation": "all",
}


def main() -> None:
    recordings, rows = ddl.read_recordings(FOLDER), []
    for seed in SEEDS:
        settings = ddl.RelabelSettings(window=10, amounts=AMOUNTS, finding="AF", seed=seed)
        result = ddl.relabel(recordings, FOLDER / "labels.csv", settings)
        marks = assign_labels(
            recordings, result.segments, None, LabelSettings(labels_from="rhythms")
        )
        truth = label_texts(marks.labels, marks.names).isin(["AFIB", "AFL"])
        scored = label_texts(result.given.labels, result.given.names) == PAROXYSMAL
        found = final_labels(ddl.Review(result)) == "AF"
        for case, said in {"Never AF": found & False, "DDL Explore": found}.items():
            windows = pd.DataFrame({"said": said, "truth": truth})[scored]
            shares = windows.groupby(result.segments.index["record"]).mean()
            rows.append(
                {
                    "case": case,
                    "error in points": 100 * (shares["said"] - shares["truth"]).abs().mean(),
                    "sensitivity": said[scored & truth].mean(),
                    "specificity": 1 - said[scored & ~truth].mean(),
                }
            )
    report("The paroxysmal records' 10 s windows", rows)


if __name__ == "__main__":
    main()
