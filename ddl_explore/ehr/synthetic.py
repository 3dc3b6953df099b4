"""A synthetic cohort with planted phenotypes. No real patient is in it."""

import numpy as np
import pandas as pd
from scipy.special import expit

# Each phenotype: its effect on the log odds of the outcome, and its ICD-9 codes.
PHENOTYPES = {
    "heart failure": (2.0, "428 425 427 424 416 511 514 402"),
    "coronary disease": (0.5, "414 411 413 410 412 272 440 433"),
    "kidney disease": (1.5, "585 403 584 285 588 583 275 586"),
    "lung disease": (0.8, "491 496 486 518 492 493 466 494"),
    "diabetic foot": (0.3, "707 682 730 357 443 681 785 362"),
    "cancer": (1.2, "162 197 198 196 288 263 284 338"),
    "liver disease": (0.0, "571 572 303 577 456 070 578 291"),
    "joint disease": (-1.5, "715 724 722 733 721 719 727 714"),
}
_BACKGROUND = ["401", "250", "530", "244", "311", "278", "599", "780", "564", "300", "477", "789"]


def synthetic_visits(
    patients: int = 3000, labelled: int = 900, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A long table of visits, and a labels table for the first `labelled` patients."""
    rng = np.random.default_rng(seed)
    effects = np.array([effect for effect, _ in PHENOTYPES.values()])
    codes = np.array([code for _, own in PHENOTYPES.values() for code in own.split()] + _BACKGROUND)
    has = np.eye(len(effects), dtype=bool)[rng.integers(len(effects), size=patients)]
    has |= rng.random(has.shape) < 0.03
    within = np.tile(np.linspace(0.6, 0.2, 8), len(effects))
    chance = np.c_[np.where(has.repeat(8, axis=1), within, 0.004), np.full((patients, 12), 0.08)]

    patient = np.repeat(np.arange(patients), 1 + rng.poisson(2.5, patients))
    days = pd.Series(rng.integers(14, 200, len(patient))).groupby(patient).cumsum().to_numpy()
    visit, code = np.nonzero(rng.random((len(patient), len(codes))) < chance[patient])
    ids = np.array([f"P{number + 1:05d}" for number in range(patients)])
    visits = pd.DataFrame(
        {
            "patient_id": ids[patient[visit]],
            "visit_id": visit + 1,
            "time": (np.datetime64("2020-01-01") + days[visit]).astype(str),
            "code": codes[code],
            "age": (rng.integers(35, 90, patients)[patient] + days // 365)[visit],
            "sex": rng.choice(["F", "M"], patients)[patient[visit]],
        }
    )
    outcome = rng.random(patients) < expit(1.5 * (has @ effects) - 1.8)
    labels = pd.DataFrame({"patient_id": ids, "label": outcome.astype(int)}).head(labelled)
    return visits, labels[labels["patient_id"].isin(visits["patient_id"])]


def visit_order_cohort(patients: int = 2000, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Visits and labels in which the outcome is that code A comes before code B."""
    rng = np.random.default_rng(seed)
    rows, labels = [], []
    for patient in range(patients):
        visits = int(rng.integers(3, 7))
        # Neither is in the last visit, which a bag-of-codes model is shown apart.
        a, b = rng.choice(visits - 1, 2, replace=False)
        rows += [(patient, a, "A"), (patient, b, "B")]
        rows += [(patient, time, f"other {rng.integers(30)}") for time in 2 * [*range(visits)]]
        labels.append((patient, int(a < b)))
    return pd.DataFrame(rows, columns=["patient_id", "time", "code"]), pd.DataFrame(
        labels, columns=["patient_id", "label"]
    )
