"""Heart failure at the next visit in the UCI diabetes data: DDL beside logistic regression."""

from functools import partial

import ddl_explore as ddl
from benchmarks.common import SEEDS, UCI, report, timed


def main() -> None:
    examples = ddl.next_visit_outcome(ddl.read_cohort(UCI), "428")
    rows = []
    for seed in SEEDS:
        study, seconds = timed(partial(ddl.train, examples, ddl.TrainSettings(seed=seed)))
        assert study.evaluation
        top = study.top_codes(6)
        rows.append(
            {
                "case": "Heart failure at the next visit",
                **{name: estimate.value for name, estimate in study.evaluation},
                "median active": study.median_active,
                "smallest share": study.groups["share"].min(),
                "decoded − observed": (top["probability"] - top["observed"]).abs().mean(),
                "seconds": seconds,
            }
        )
    report("Test AUROC, prototypes and time", rows)


if __name__ == "__main__":
    main()
