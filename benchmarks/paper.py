"""The DDL paper's tables and its few-labels experiment, on the UCI data."""

import ddl_explore as ddl
from benchmarks.common import uci_tasks
from ddl_explore.ehr.settings import ModelName

SETTINGS = ddl.TrainSettings(seed=1)


def show(title: str, experiment: ddl.Experiment) -> None:
    print(
        f"\n{title}\n",
        ddl.experiment_table(experiment).to_string(index=False),
        experiment.verdict,
        sep="\n",
        flush=True,
    )


def main() -> None:
    heart, _, codes = uci_tasks().values()
    few = ddl.ExperimentSettings(
        models=("logistic", "lstm", "daps", "ddl"),
        repeats=20,
        candidates=1,
        unlabelled_shares=(0, 1),
    )
    show("150 labels", ddl.run_experiment(heart, "unlabelled", SETTINGS, few))
    show("Tables 1 and 2", ddl.run_experiment(heart, "models", SETTINGS))
    own = ddl.ExperimentSettings(models=("ddl", "ddl-no-decoder"), candidates=1)
    show(
        "The paper's configuration",
        ddl.run_experiment(heart, "models", ddl.TrainSettings(preset="paper-hf", seed=1), own),
    )
    # Boosting's model per code is in the phenotyping benchmark.
    models: tuple[ModelName, ...] = (
        "logistic",
        "dictlearn",
        "daps",
        "lstm",
        "retain",
        "ddl",
        "ddl-no-decoder",
    )
    show(
        "Table 3",
        ddl.run_experiment(
            codes,
            "models",
            SETTINGS,
            ddl.ExperimentSettings(models=models, repeats=3, candidates=1),
        ),
    )


if __name__ == "__main__":
    main()
