"""Scoring patients with a saved model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ddl_explore.core.errors import InputError, counted, listed
from ddl_explore.core.tables import Source, Table
from ddl_explore.ehr.cohort import Cohort
from ddl_explore.ehr.examples import Examples, visits_before
from ddl_explore.ehr.features import add_features
from ddl_explore.ehr.grouping import group_codes
from ddl_explore.ehr.histories import Histories
from ddl_explore.ehr.models.base import PrototypeModel
from ddl_explore.ehr.models.catalogue import restore
from ddl_explore.ehr.outcomes import TIME_NAMES, locate_rows, read_labels_table
from ddl_explore.ehr.portraits import mixture_table
from ddl_explore.ehr.readers import TABLE, read_cohort, recognise
from ddl_explore.ehr.readers.mapping import PATIENT_NAMES, read_visit_table
from ddl_explore.ehr.results import Model
from ddl_explore.ehr.source_settings import ColumnMapping
from ddl_explore.ehr.targets import Targets, probabilities
from ddl_explore.ehr.vocabulary import code_count, first_tokens

_TOP_CODES = 10
_AT_ONCE = 20_000


@dataclass(frozen=True)
class Scores:
    """Both tables start with `patient_id` and `prediction_time`.

    `table` has the probabilities. `mixtures` has the sparse codes, if the model makes any.
    """

    table: pd.DataFrame
    mixtures: pd.DataFrame
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return "\n".join([repr(self.table), *self.notes])


def read_like(model: Model, source: Source, mapping: ColumnMapping | None = None) -> Cohort:
    """Read new visits as the model's own were read, as far as they have the same columns."""
    own, given = model.mapping, (mapping or ColumnMapping()).model_dump(exclude_unset=True)
    if not isinstance(source, pd.DataFrame) and recognise(source) != TABLE:
        return read_cohort(source, ColumnMapping(include=own.include).but(**given))
    table = read_visit_table(source)
    same = own.columns() and all(map(table.find, own.columns()))
    inherited = own.model_dump(
        exclude={"date_order"}, include=None if same else {"include", "code_system"}
    )
    return read_cohort(table, ColumnMapping(**inherited | given))


def as_inputs(model: Model, cohort: Cohort) -> Cohort:
    """The cohort with the model's own grouping and features."""
    features = model.inputs.features or ()
    if lacking := set(features) - {"age", "sex", *cohort.features()}:
        raise InputError(f"The model reads {listed(sorted(lacking))}, which these visits lack.")
    return add_features(group_codes(cohort, model.inputs.grouping, model.code_map)[0], features)


def predict(model: Model, cohort: Cohort, at: Source | Table | None = None) -> Scores:
    """Score each patient's whole history, or each row of `at` (`patient_id, prediction_time`).

    A row with nothing to go on gets no probability.
    """
    if at is None:
        table = cohort.patients[["patient_id"]].assign(prediction_time="")
        patient, time = np.arange(len(table)), np.full(len(table), np.inf)
    else:
        given = at if isinstance(at, Table) else read_labels_table(at)
        columns = [given.require(*PATIENT_NAMES, "id"), given.require(*TIME_NAMES)]
        table = (
            given.cells[columns]
            .set_axis(["patient_id", "prediction_time"], axis=1)
            .reset_index(drop=True)
        )
        patient, time = (column.to_numpy() for _, column in locate_rows(cohort, given).items())
    scorable = (patient >= 0) & (visits_before(cohort, patient.clip(0), time) > 0)
    inputs = as_inputs(model, cohort)
    unseen = first_tokens(inputs, model.vocabulary) < 0
    if unseen[: code_count(inputs.codes)].all():
        raise InputError("The model knows none of these codes. Are they spelt as in training?")
    if not scorable.any():
        raise InputError("No row names a patient who has a visit before its prediction time.")

    examples = Examples(inputs, patient[scorable], time[scorable], Targets.none(scorable.sum()), "")
    histories, predictor = (
        Histories.of(examples, model.settings.max_visits, model.vocabulary),
        restore(model),
    )
    rows, places = np.arange(len(examples)), np.flatnonzero(scorable)
    scores, mixtures = table, pd.DataFrame()
    if model.kind != "none":
        parts = (
            predictor.recalibrated(predictor.logits(histories, rows[first : first + _AT_ONCE]))
            for first in rows[::_AT_ONCE]
        )
        scores = table.join(
            pd.concat([_probability_table(model, part) for part in parts]).set_axis(places)
        )
    if isinstance(predictor, PrototypeModel):
        mixtures = table.join(
            mixture_table(predictor.mixtures(histories, rows))
            .astype({"prototype": "Int64"})
            .set_axis(places)
        )
    new_codes = counted(unseen.sum(), "code[s]")
    counts = {
        f"event[s] ({new_codes}) [is|are] new to the model, and passed over": unseen[
            inputs.events["code"]
        ].sum(),
        "row[s] name[s|] an unknown patient, and [has|have] no probability": (patient < 0).sum(),
        "row[s] [has|have] no visit before the prediction time, and no probability": (
            ~scorable & (patient >= 0)
        ).sum(),
    }
    notes = [counted(count, f"{what}.") for what, count in counts.items() if count]
    notes += [
        f"The model reads {name}, which these visits do not give. Its scores are less accurate."
        for name in model.inputs.features or ()
        if name not in cohort.features()
    ]
    return Scores(scores, mixtures, tuple(notes))


def _probability_table(model: Model, logits: np.ndarray) -> pd.DataFrame:
    chances = probabilities(model.kind, logits.astype(float))
    if model.kind != "codes":
        names = (
            ["probability"]
            if model.kind == "binary"
            else [f"probability_{name}" for name in model.outputs]
        )
        return pd.DataFrame(chances, columns=names)
    table, best = {}, np.argsort(-chances, axis=1, kind="stable")[:, :_TOP_CODES]
    for rank, column in enumerate(best.T, start=1):
        table[f"code_{rank}"] = np.array(model.outputs)[column]
        table[f"probability_{rank}"] = chances[np.arange(len(column)), column]
    return pd.DataFrame(table)
