"""The relabelling paper's ECG experiment, and the same test on coarse labels and new patients."""

from typing import Any

import ddl_explore as ddl
from benchmarks.common import MITDB, SEVERITY, report, true_beats, worst_per_strip
from ddl_explore.waveforms.comparison import ALL_LABELS

SEED = 1


def score(
    case: str, recordings: ddl.Recordings, result: ddl.Relabelling, **settings: Any
) -> dict[str, Any]:
    reference = ddl.reference_labels(recordings, result)
    comparison = ddl.compare_labels(
        ddl.Review(result), reference, ddl.ComparisonSettings(seed=SEED, **settings)
    )
    accuracy = comparison.scores[ALL_LABELS]
    print(f"{case}: difference {accuracy['difference']}. {comparison.verdict()}", flush=True)
    return {
        "case": case,
        **{
            f"self-agreement, {name}": rate.value
            for name, rate in comparison.self_agreement.items()
        },
        **{f"true accuracy, {name}": accuracy[name].value for name in ("original", "final")},
    }


def main() -> None:
    recordings = ddl.read_recordings(MITDB)
    # The paper's 10,000 map iterations and 3,000 classifier epochs would take days on two cores.
    paper = ddl.RelabelSettings(
        preset="paper", beats="detect", symbols=SEVERITY, iterations=400, seed=SEED
    )
    result = ddl.relabel(recordings, None, paper)
    rows = [score("The paper's experiment", recordings, result, split="segment", epochs=8)]
    # Records 201 and 202 are one person.
    strips = worst_per_strip(true_beats(recordings), 12)
    strips["subject"] = strips["record"].replace("202", "201")
    result = ddl.relabel(
        recordings, strips, ddl.RelabelSettings(symbols=SEVERITY, severity=SEVERITY, seed=SEED)
    )
    rows.append(score("Worst of 12, split by subject", recordings, result, epochs=8))
    report("The LSTM classifier's test accuracy", rows)


if __name__ == "__main__":
    main()
