"""Scoring the two classifiers of `evaluation`. Kept apart so that showing it needs no torch."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ddl_explore.core.errors import counted
from ddl_explore.core.metrics import Estimate, resampled_counts
from ddl_explore.waveforms.settings import ComparisonSettings

# A bootstrap of fewer subjects gives intervals that are far too narrow.
FEW_SUBJECTS = 5
ALL_LABELS = "All (accuracy)"


@dataclass(frozen=True)
class Comparison:
    """How classifiers trained on the original and on the final labels do on the test part.

    Attributes
    ----------
    tested
        Per test segment: its `subject`; its `original`, `final` and `reference` labels; and the
        classifiers' answers, `from_original` and `from_final`.
    self_agreement
        The paper's figure: each classifier's accuracy on the kind of label that it learned from.
    scores
        Against the reference: accuracy, then each label's recall, for "original", "final" and
        their "difference". The intervals come from a paired bootstrap of subjects.
    """

    settings: ComparisonSettings
    tested: pd.DataFrame
    self_agreement: dict[str, Estimate]
    scores: dict[str, dict[str, Estimate]]
    device: str

    def __repr__(self) -> str:
        return f"Comparison({self.verdict()})"

    @property
    def subjects(self) -> int:
        scored = self.tested[self.tested["reference"] != ""] if self.scores else self.tested
        return int(scored["subject"].nunique())

    def verdict(self) -> str:
        if not self.scores:
            return (
                "The test has no reference labels, so no claim can be made that relabelling "
                "helped. Self-agreement also rises when labels merely become smoother."
            )
        if self.subjects < FEW_SUBJECTS:
            return counted(
                self.subjects, "test subject[s] [is|are] too few to say if relabelling helped."
            )
        gain = self.scores[ALL_LABELS]["difference"]
        if gain.low > 0:
            return (
                "Relabelling helped: the classifier trained on the final labels is more accurate."
            )
        if gain.high < 0:
            return (
                "Relabelling did harm: the classifier trained on the final labels is less accurate."
            )
        return "This test cannot tell whether relabelling helped."

    def confusion(self, trained_on: str) -> pd.DataFrame:
        """Reference labels (rows) against the answers of the "original" or "final" classifier."""
        scored = self.tested[self.tested["reference"] != ""]
        counts = pd.crosstab(scored["reference"], scored[f"from_{trained_on}"])
        return counts.reindex(columns=counts.index.union(counts.columns), fill_value=0)


def _rates(hits: pd.DataFrame, subjects: pd.Series, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean, and its means over resamples of subjects."""
    grouped = hits.groupby(subjects)
    right, total = grouped.sum().to_numpy(float), grouped.size().to_numpy()
    if len(total) < FEW_SUBJECTS:
        # So few people bound nothing: the interval is the whole range.
        bounds = np.array([np.where(hits.columns == "difference", -1, 0), np.ones(hits.shape[1])])
        return right.sum(axis=0) / total.sum(), bounds.repeat(2, axis=0)
    draws = np.array(list(resampled_counts(len(total), seed)))
    return right.sum(axis=0) / total.sum(), draws @ right / (draws @ total)[:, None]


def score_classifiers(
    tested: pd.DataFrame, settings: ComparisonSettings, device: str
) -> Comparison:
    self_agreement = {}
    for name in ("original", "final"):
        if len(own := tested[tested[name] != ""]):
            hits = (own[name] == own[f"from_{name}"]).to_frame()
            value, resampled = _rates(hits, own["subject"], settings.seed)
            self_agreement[name] = Estimate.from_resamples(value[0], resampled)
    scored = tested[tested["reference"] != ""]
    scores = {}
    for label, rows in [(ALL_LABELS, scored), *scored.groupby("reference")] if len(scored) else []:
        hits = rows[["from_original", "from_final"]].eq(rows["reference"], axis=0).astype(int)
        hits["difference"] = hits["from_final"] - hits["from_original"]
        values, resampled = _rates(hits, rows["subject"], settings.seed)
        estimates = map(Estimate.from_resamples, values, resampled.T)
        scores[str(label)] = dict(zip(("original", "final", "difference"), estimates, strict=True))
    return Comparison(settings, tested.reset_index(drop=True), self_agreement, scores, device)
