"""Describing each prototype by its codes, its patients and their outcomes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse, special
from sklearn.metrics.pairwise import cosine_similarity

from ddl_explore.core.errors import InputError
from ddl_explore.core.metrics import binomial_interval
from ddl_explore.ehr.description import table_one
from ddl_explore.ehr.examples import Examples
from ddl_explore.ehr.fitting import Fit
from ddl_explore.ehr.histories import Histories
from ddl_explore.ehr.models.base import PrototypeModel
from ddl_explore.ehr.prototypes import decode_atoms, leading_prototype, replication, typical_weights
from ddl_explore.ehr.results import DUPLICATE, RARE, STABLE, WIDE_GAP, telling_codes
from ddl_explore.ehr.targets import probabilities
from ddl_explore.ehr.vocabulary import first_tokens


def mixture_table(mixtures: np.ndarray) -> pd.DataFrame:
    """The leading `prototype`, or 0 for none, and each prototype's weight."""
    weights = pd.DataFrame(
        mixtures, columns=[f"weight_{number + 1}" for number in range(mixtures.shape[1])]
    )
    return pd.concat(
        [pd.Series(leading_prototype(mixtures) + 1, name="prototype"), weights], axis=1
    )


@dataclass(frozen=True)
class Portraits:
    """A dictionary model, with the sparse code of each patient's `latest` example."""

    examples: Examples
    fitted: Fit
    model: PrototypeModel
    latest: np.ndarray
    mixtures: np.ndarray

    @classmethod
    def of(cls, examples: Examples, fitted: Fit, model: PrototypeModel) -> "Portraits":
        """Renumbers the model's atoms by how many patients they lead."""
        latest = examples.latest()
        mixtures = model.mixtures(fitted.problem.histories, latest)
        if not mixtures.any():
            raise InputError(
                "No patient uses any prototype. Lower the sparsity (λ₁) or the penalty (λ₂)."
            )
        led = np.bincount(leading_prototype(mixtures) + 1, minlength=mixtures.shape[1] + 1)[1:]
        model.reorder(order := np.argsort(-led, kind="stable").tolist())
        return cls(examples, fitted, model, latest, mixtures[:, order])

    @property
    def numbers(self) -> np.ndarray:
        return np.arange(1, self.mixtures.shape[1] + 1)

    @property
    def leading(self) -> np.ndarray:
        return leading_prototype(self.mixtures) + 1

    def codes(self) -> pd.DataFrame:
        """`Study.prototypes`, for every code of the cohort. Its index is the code's row there."""
        cohort, count = self.examples.cohort, len(self.latest)
        rates = Histories.of(self.examples, self.model.settings.max_visits).rates(self.latest)
        members = sparse.csr_array(
            (np.ones(count), (self.leading, np.arange(count))), shape=(len(self.numbers) + 1, count)
        )
        sums, patients = (members @ rates).toarray(), members.sum(axis=1)
        token = first_tokens(cohort, self.fitted.vocabulary)[: rates.shape[1]]
        probability = np.where(
            token >= 0, decode_atoms(self.model, self.mixtures)[:, token], 0
        ).astype(float)
        named = cohort.codes[["code", "description"]].head(len(token))
        table = pd.DataFrame({"prototype": self.numbers}).merge(named.reset_index(), how="cross")
        table["probability"] = probability.ravel()
        table["cohort_rate"] = np.tile(sums.sum(axis=0) / count, len(self.numbers))
        table["lift"] = table["probability"] / table["cohort_rate"].where(table["cohort_rate"] > 0)
        table["observed"] = (sums / np.where(patients, patients, np.nan)[:, None])[1:].ravel()
        return table.set_index("index")

    def groups(self, codes: pd.DataFrame, halves: list[np.ndarray]) -> pd.DataFrame:
        """`Study.groups`. `halves` has the profiles of two fits that share no patient, or none."""
        about = self.examples.take(self.latest).describe()
        about["female"] = (about["sex"] == "Female").astype(float).where(about["sex"] != "")
        groups = about.groupby(self.leading).agg(
            patients=("sex", "size"), median_age=("age", "median"), share_female=("female", "mean")
        )
        groups = groups.reindex(self.numbers).fillna({"patients": 0}).astype({"patients": int})
        groups.insert(1, "share", groups["patients"] / len(about))
        groups["typical_weight"] = typical_weights(self.mixtures)
        profiles = (codes["probability"] - codes["cohort_rate"]).to_numpy().reshape(len(groups), -1)
        groups["stability"] = replication(profiles, *halves) if halves else np.nan
        top = telling_codes(codes.reset_index(), 6)
        groups["gap"] = (
            (top["probability"] - top["observed"]).abs().groupby(top["prototype"]).mean()
        )
        alike = np.tril(cosine_similarity(profiles), -1)

        def warning(number: int) -> str:
            group, twin = groups.loc[number], alike[number - 1].argmax()
            faults = {
                "rare": group["share"] < RARE,
                f"duplicate of {twin + 1}": alike[number - 1, twin] > DUPLICATE,
                "unstable": group["stability"] < STABLE,
                "unlike its patients": group["gap"] > WIDE_GAP,
            }
            return (
                ", ".join(fault for fault in faults if faults[fault])
                if group["patients"]
                else "dead"
            )

        return groups.assign(warning=[warning(number) for number in self.numbers]).reset_index(
            names="prototype"
        )

    def outcomes(self, held_out: np.ndarray) -> pd.DataFrame:
        """`Study.outcomes`, from one example of each held-out patient, drawn at random."""
        targets = self.examples.targets
        if targets.kind in ("none", "codes"):
            return pd.DataFrame()
        rows = np.random.default_rng(self.model.settings.seed).permutation(held_out)
        rows = rows[np.unique(self.examples.patient[rows], return_index=True)[1]]
        leading = leading_prototype(self.model.mixtures(self.fitted.problem.histories, rows)) + 1
        alone = self.model.prototype_logits(
            np.vstack([0 * self.mixtures[0], np.diag(typical_weights(self.mixtures))])
        )
        odds = special.logit(probabilities(targets.kind, alone.astype(float)))
        found = []
        for number in self.numbers:
            for name, yes, no, change in zip(
                targets.names,
                *targets.counts(rows[leading == number]),
                odds[number] - odds[0],
                strict=True,
            ):
                rate = (
                    binomial_interval(yes, yes + no).model_dump().values()
                    if yes + no
                    else [np.nan] * 3
                )
                found.append((number, name, yes + no, yes, *rate, np.exp(change)))
        return pd.DataFrame(
            found,
            columns=[
                "prototype",
                "outcome",
                "held_out",
                "events",
                "rate",
                "low",
                "high",
                "odds_ratio",
            ],
        )

    def table_one(self) -> pd.DataFrame:
        groups = {
            f"Prototype {number}" if number else "None": self.leading == number
            for number in np.roll(np.unique(np.r_[0, self.leading]), -1)
        }
        return table_one(self.examples.take(self.latest), {"All": self.leading >= 0} | groups)
