"""Outcomes of every kind, in one shape."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import sparse, special

TargetKind = Literal["none", "binary", "classes", "labels", "codes"]
FEW_EVENTS = 100


@dataclass(frozen=True)
class Targets:
    """Each example's outcome.

    Attributes
    ----------
    kind
        "classes" exclude each other. "labels" do not, nor do the next visit's "codes".
    values : (examples, outputs)
        1 or 0, or NaN where one label of several is unknown.
    labelled : (examples,)
        The values of the other rows mean nothing.
    """

    kind: TargetKind
    names: tuple[str, ...]
    values: sparse.csr_array
    labelled: np.ndarray

    @classmethod
    def from_dense(cls, kind: TargetKind, names: tuple[str, ...], values: np.ndarray) -> "Targets":
        labelled = ~np.isnan(values).all(axis=1)
        stored = sparse.csr_array(np.where(labelled[:, None], values, 0).astype(np.float32))
        return cls(kind, names, stored, labelled)

    @classmethod
    def binary(cls, label: np.ndarray) -> "Targets":
        """From 1, 0 and NaN."""
        return cls.from_dense("binary", ("yes",), np.asarray(label, float)[:, None])

    @classmethod
    def none(cls, count: int) -> "Targets":
        return replace(cls.binary(np.full(count, np.nan)), kind="none")

    def dense(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(rows, outputs), with NaN for whatever is unknown."""
        values = self.values[rows].toarray()
        values[~self.labelled[rows]] = np.nan
        return values

    def take(self, rows: np.ndarray) -> "Targets":
        return replace(self, values=self.values[rows], labelled=self.labelled[rows])

    def hiding(self, hidden: np.ndarray) -> "Targets":
        """With the outcomes of the rows that `hidden` marks unknown."""
        return replace(self, labelled=self.labelled & ~hidden)

    def counts(self, rows: np.ndarray | slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """For each output, how many of these examples are yes, and how many no."""
        known = self.values[rows][self.labelled[rows]]
        yes, unknown = (
            np.bincount(known.indices, chosen, len(self.names)).astype(int)
            for chosen in (np.nan_to_num(known.data), np.isnan(known.data))
        )
        return yes, known.shape[0] - yes - unknown

    def events(self, rows: np.ndarray | slice = slice(None)) -> int:
        """The size of the rarest class, which limits what can be learned and tested."""
        yes, no = self.counts(rows)
        return int(self.labelled[rows].sum() if self.kind == "codes" else min(*yes, *no))

    def base_logits(self, rows: np.ndarray) -> np.ndarray:
        """What a model that sees nothing would say."""
        yes, no = self.counts(rows)
        rate = (yes + 0.5) / (yes + no + 1)
        return (np.log(rate) if self.kind == "classes" else special.logit(rate)).astype(np.float32)

    def strata(self) -> np.ndarray:
        """-1 for unlabelled examples. Higher for those that have a rarer outcome."""
        if self.kind == "codes":
            return self.labelled - 1
        rarity = 1 + np.argsort(np.argsort(-self.counts()[0], kind="stable"))
        return np.where(self.labelled, ((self.dense() == 1) * rarity).max(axis=1), -1)


def probabilities(kind: TargetKind, logits: np.ndarray) -> np.ndarray:
    """Eq. 5's softmax for classes, and sigmoids for the rest."""
    return special.softmax(logits, axis=1) if kind == "classes" else special.expit(logits)
