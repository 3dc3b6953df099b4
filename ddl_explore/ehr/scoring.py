"""Scoring patients with a saved model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from ddl_explore.core.errors import InputError
from ddl_explore.core.tables import Source
from ddl_explore.core.training import load_weights, seeded
from ddl_explore.ehr.cohort import Cohort, code_key
from ddl_explore.ehr.examples import Examples, Histories, visits_before
from ddl_explore.ehr.models.ddl import DDL
from ddl_explore.ehr.models.fitting import encode
from ddl_explore.ehr.outcomes import TIME_NAMES, locate_rows, read_labels_table
from ddl_explore.ehr.readers.mapping import PATIENT_NAMES
from ddl_explore.ehr.results import Model
from ddl_explore.ehr.settings import DateOrder


@dataclass(frozen=True)
class Scores:
    """`table` has `patient_id`, `prediction_time` and the `probability` of the outcome."""

    table: pd.DataFrame
    notes: tuple[str, ...]


def predict(
    model: Model, cohort: Cohort, at: Source | None = None, *, date_order: DateOrder | None = None
) -> Scores:
    """Score each patient's whole history, or each row of `at` (`patient_id, prediction_time`).

    A row with nothing to go on gets no probability.
    """
    if not model.predicts:
        raise InputError("This model was trained without an outcome, so it has none to predict.")
    if at is None:
        table = cohort.patients.assign(prediction_time="")
        patient, time = np.arange(len(table)), np.full(len(table), np.inf)
    else:
        given = read_labels_table(at)
        columns = [given.require(*PATIENT_NAMES, "id"), given.require(*TIME_NAMES)]
        table = given.cells[columns].set_axis(["patient_id", "prediction_time"], axis=1)
        rows = locate_rows(cohort, given, date_order)
        patient, time = rows["patient"].to_numpy(), rows["time"].to_numpy()
    scorable = (patient >= 0) & (visits_before(cohort, patient.clip(0), time) > 0)
    unseen = ~code_key(cohort.codes["code"]).isin(code_key(model.vocabulary["code"])).to_numpy()
    if unseen.all():
        raise InputError("The model knows none of these codes. Are they spelt as in training?")
    if not scorable.any():
        raise InputError("No row names a patient who has a visit before its prediction time.")

    examples = Examples(cohort, patient[scorable], time[scorable], time[scorable] * np.nan, "")
    histories = Histories(examples, model.settings.max_visits, model.vocabulary["code"])
    with seeded(0), torch.no_grad():
        network = DDL(len(model.vocabulary), model.settings)
        load_weights(network, model.weights)
        codes = encode(network, histories, np.arange(len(examples)))
        probability = np.full(len(table), np.nan)
        probability[scorable] = network.predict(codes).sigmoid().numpy()

    counts = {
        f"events ({unseen.sum():,} codes) are new to the model, and are passed over": int(
            unseen[cohort.events["code"]].sum()
        ),
        "rows name an unknown patient, and have no probability": int((patient < 0).sum()),
        "rows have no visit before their time, and no probability": int(
            (~scorable & (patient >= 0)).sum()
        ),
    }
    notes = tuple(f"{count:,} {what}." for what, count in counts.items() if count)
    return Scores(table.assign(probability=probability).reset_index(drop=True), notes)
