"""Experiments and runs as tables for reading."""

from collections.abc import Mapping

import pandas as pd

from ddl_explore.ehr.results import Experiment, Study
from ddl_explore.ehr.settings import READS, TITLES, TrainSettings


def experiment_table(experiment: Experiment) -> pd.DataFrame:
    """As in the paper: the mean ± the standard deviation over splits."""
    summary = experiment.summary
    if experiment.kind == "sweep":
        titles = {
            "atoms": "Prototypes",
            "lambda1": "λ₁",
            "active": "Active per patient",
            "stability": "Stability",
            "recommended": "Recommended",
        }
        return summary.round(3).rename(columns=titles)
    table = pd.DataFrame({"Model": summary["model"].map(TITLES)})
    if "share" in summary:
        table.insert(0, "Share", summary["share"].map(lambda share: f"{100 * share:g}%"))
    for name in (column for column in summary if f"{column} SD" in summary):
        title, spec = ("Training time (s)", "{:.1f}") if name == "seconds" else (name, "{:.3f}")
        table[title] = summary[name].map(spec.format) + (
            " ± " + summary[f"{name} SD"].map(spec.format)
        ).where(summary[f"{name} SD"].notna(), "")
    return table


def compare_studies(studies: Mapping[str, Study]) -> pd.DataFrame:
    """Studies side by side: their results, and the settings in which they differ."""
    settings = pd.DataFrame(
        {name: study.model.settings.model_dump() for name, study in studies.items()}
    ).map(str)
    read = {"seed", "max_visits", "prevalence"}.union(
        *(READS[study.model.settings.model] for study in studies.values())
    )
    differing = [
        name for name in settings.index if name in read and settings.loc[name].nunique() > 1
    ]

    def column(name: str, study: Study) -> dict[str, str]:
        model = study.model
        cells = {
            "Outcome": model.outcome,
            "Model": TITLES[model.settings.model],
            "Features": ", ".join(model.inputs.features or ()),
            "Grouping": model.inputs.grouping,
        }
        if tested := study.evaluation:
            cells |= {measure: str(value) for measure, value in tested.scores[tested.model].items()}
            cells["Test"] = tested.method
        if len(groups := study.groups):
            cells |= {
                "Active per patient": f"{study.median_active:g}",
                "Prototypes with a warning": str((groups["warning"] != "").sum()),
            }
            cells["Mean stability"] = f"{groups['stability'].mean():.2f}".replace(
                "nan", "not checked"
            )
        return cells | {
            str(TrainSettings.model_fields[each].title): settings.at[each, name]
            for each in differing
        }

    table = pd.DataFrame({name: column(name, study) for name, study in studies.items()})
    return table.fillna("").reset_index(names="Run")
