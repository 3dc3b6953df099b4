"""Table 1: who is in each group."""

import numpy as np
import pandas as pd

from ddl_explore.ehr.examples import Examples
from ddl_explore.ehr.histories import Histories


def outcome_groups(examples: Examples) -> dict[str, np.ndarray]:
    """Marks for the examples with each outcome."""
    targets = examples.targets
    groups = {"All": np.ones(len(examples), bool)}
    if targets.kind == "codes":
        groups["Labelled"] = targets.labelled
    elif targets.kind != "none":
        values = targets.dense()
        if targets.kind == "binary":
            groups |= {"With the outcome": values[:, 0] == 1, "Without": values[:, 0] == 0}
        else:
            groups |= {
                f"Outcome {name}": own == 1
                for name, own in zip(targets.names, values.T, strict=True)
            }
    if 0 < targets.labelled.sum() < len(examples):
        groups["Unlabelled"] = ~targets.labelled
    return groups


def table_one(
    examples: Examples, groups: dict[str, np.ndarray] | None = None, top: int = 10
) -> pd.DataFrame:
    """Describe each group of examples as it was at the prediction time. By default, by outcome."""
    groups = groups or outcome_groups(examples)
    about, histories = examples.describe(), Histories.of(examples)
    has = histories.counts(np.arange(len(examples)))[:, : histories.codes] > 0
    commonest = np.argsort(-has.sum(axis=0), kind="stable")[:top]
    spreads = {
        "Age in years": about["age"].to_numpy(),
        "Visits": about["visits"].to_numpy(),
        "Different codes": has.sum(axis=1),
    }
    marks = {}
    if about["age"].isna().all():
        del spreads["Age in years"]
    elif about["age"].isna().any():
        marks["Age unknown"] = about["age"].isna().to_numpy()
    if (about["sex"] != "").any():
        marks |= {
            f"Sex: {sex or 'unknown'}": (about["sex"] == sex).to_numpy()
            for sex in about["sex"].value_counts().index[:5]
        }
    for (code, name), column in zip(
        examples.cohort.codes.iloc[commonest, :2].to_numpy(),
        has[:, commonest].toarray().T,
        strict=True,
    ):
        marks[f"{code} {name}".strip()] = column

    def column_of(members: np.ndarray) -> dict[str, str]:
        count = members.sum()
        cells = {"Patients": f"{len(np.unique(examples.patient[members])):,}"}
        if len(examples.latest()) < len(examples):
            cells["Examples, which the rows below count"] = f"{count:,}"
        cells |= {
            f"{name}, median (IQR)": _spread(values[members]) for name, values in spreads.items()
        }
        for name, marked in marks.items():
            cells[f"{name}, n (%)"] = (
                f"{marked[members].sum():,} ({100 * marked[members].mean():.1f})" if count else ""
            )
        return cells

    return pd.DataFrame({name: column_of(members) for name, members in groups.items()}).reset_index(
        names="Characteristic"
    )


def _spread(values: np.ndarray) -> str:
    known = values[~np.isnan(values)]
    return (
        "{:.0f} ({:.0f} to {:.0f})".format(*np.percentile(known, [50, 25, 75], method="nearest"))
        if len(known)
        else ""
    )


def what_sets_apart(examples: Examples, chosen: np.ndarray, others: np.ndarray) -> pd.DataFrame:
    """The share of the `chosen` rows, and of the `others`, that has each code. Widest gap first."""
    histories = Histories.of(examples)
    inside, outside = (
        (histories.rates(rows) > 0).mean(axis=0) if len(rows) else np.nan
        for rows in (chosen, others)
    )
    table = (
        examples.cohort.codes[["code", "description"]]
        .head(histories.codes)
        .assign(selected=inside, others=outside)
    )
    return table.loc[
        (table["selected"] - table["others"].fillna(0))
        .abs()
        .sort_values(ascending=False, kind="stable")
        .index
    ]
