"""Looking inside a dictionary model: one patient, any mixture, and the map of patients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ddl_explore.core.embedding import embed
from ddl_explore.core.errors import InputError
from ddl_explore.core.maps import MapSettings
from ddl_explore.ehr.cohort import Cohort
from ddl_explore.ehr.examples import Examples
from ddl_explore.ehr.histories import Histories
from ddl_explore.ehr.models.base import PrototypeModel
from ddl_explore.ehr.models.catalogue import restore
from ddl_explore.ehr.models.ddl import DDL
from ddl_explore.ehr.results import Model
from ddl_explore.ehr.settings import TITLES, WITH_PROTOTYPES
from ddl_explore.ehr.targets import Targets, probabilities

MAP_PATIENTS = 4000
_USUAL = "Values that nearly every visit has"


@dataclass(frozen=True)
class Explanation:
    """One patient's history, as the model reads it.

    Attributes
    ----------
    visits
        After each `visit`: the `risk`, and each prototype's weight.
    contributions
        Each `term`, its `kind`, and its `log_odds`. They sum to the last visit's logit.
    """

    visits: pd.DataFrame
    contributions: pd.DataFrame

    def __repr__(self) -> str:
        return self.contributions.round(3).to_string(index=False)


def _nearly_everywhere(cohort: Cohort, histories: Histories) -> np.ndarray:
    """Marks features such as a rare drug's "No". Their weights only count the visits."""
    uses = np.bincount(histories.event_token + 1, minlength=histories.tokens + 1)[1:]
    is_feature = np.arange(histories.tokens) >= histories.codes
    return is_feature & (uses > max(100, 0.95 * len(cohort.visits)))


class Explainer:
    """A saved dictionary model, opened once. Cohorts are those of `Examples`, or of `as_inputs`."""

    def __init__(self, model: Model) -> None:
        predictor = restore(model)
        if model.settings.model not in WITH_PROTOTYPES or not isinstance(predictor, PrototypeModel):
            raise InputError(f"{TITLES[model.settings.model]} has no prototypes to explain.")
        self._model, self._predictor = model, predictor

    def _histories(self, examples: Examples) -> Histories:
        return Histories.of(examples, self._model.settings.max_visits, self._model.vocabulary)

    def mix(self, weights: Sequence[float]) -> tuple[pd.DataFrame, np.ndarray]:
        """A sparse code's `probability` per visit for each code, and its risk for each output."""
        mixture = np.array([weights], np.float32)
        decoded = self._predictor.decoded(mixture)[0]
        codes = (
            self._model.vocabulary[["code", "description"]]
            .head(len(decoded))
            .assign(probability=decoded)
        )
        return codes, probabilities(
            self._model.kind,
            self._predictor.prototype_logits(mixture) + self._predictor.prior_shift.item(),
        )[0]

    def explain(
        self, cohort: Cohort, patient_id: str, until: float = np.inf, output: int = 0
    ) -> Explanation:
        """What was known of a patient before the time `until`, for one of the model's outputs."""
        patient = pd.Index(cohort.patients["patient_id"]).get_indexer([patient_id])[0]
        if patient < 0:
            raise InputError(f"There is no patient '{patient_id}'.")
        starts = cohort.visits["start"].to_numpy()[
            slice(*cohort.visit_offsets()[[patient, patient + 1]])
        ]
        times = np.append(np.unique(starts[starts < until])[1:], until)
        histories = self._histories(
            Examples(cohort, np.full(len(times), patient), times, Targets.none(len(times)), "")
        )
        rows, predictor = np.arange(len(times)), self._predictor
        visits = pd.DataFrame(predictor.mixtures(histories, rows)).rename(
            columns=lambda atom: f"weight_{atom + 1}"
        )
        visits.insert(0, "visit", histories.available)
        if self._model.kind == "none":
            return Explanation(visits, pd.DataFrame())
        visits.insert(
            1,
            "risk",
            probabilities(
                self._model.kind, predictor.recalibrated(predictor.logits(histories, rows))
            )[:, output],
        )
        vocabulary = self._model.vocabulary
        names = {
            "start": ["Starting point, the same for everyone"],
            "prototypes": [f"Prototype {atom + 1}" for atom in range(self._model.settings.atoms)],
            "sequence": ["Order and combinations"],
            "tokens": (vocabulary["name"] + " " + vocabulary["description"]).str.strip(),
        }
        terms = pd.concat(
            [
                pd.DataFrame(
                    {
                        "term": names[kind],
                        "kind": kind,
                        "log_odds": predictor.slope.item() * values[0, :, output].astype(float),
                    }
                )
                for kind, values in predictor.contributions(histories, rows[-1:]).items()
            ],
            ignore_index=True,
        )
        if (single := terms["kind"] == "tokens").any():
            terms.loc[terms.index[single][_nearly_everywhere(cohort, histories)], "term"] = _USUAL
            terms = terms.groupby(["term", "kind"], sort=False, as_index=False).sum()
        terms.loc[0, "log_odds"] += predictor.shift[output].item()
        return Explanation(
            visits, terms[(terms["log_odds"] != 0) | (terms.index == 0)].reset_index(drop=True)
        )

    def patient_map(self, examples: Examples, settings: MapSettings | None = None) -> pd.DataFrame:
        """`x` and `y` for a random sample of patients. The index is the row of `Study.patients`."""
        latest, predictor = examples.latest(), self._predictor
        chosen = np.sort(
            np.random.default_rng(self._model.settings.seed).permutation(len(latest))[:MAP_PATIENTS]
        )
        describe = predictor.embeddings if isinstance(predictor, DDL) else predictor.mixtures
        points = embed(
            describe(self._histories(examples), latest[chosen]),
            settings or MapSettings(perplexity=30),
        ).points
        return pd.DataFrame(points, chosen, ["x", "y"])
