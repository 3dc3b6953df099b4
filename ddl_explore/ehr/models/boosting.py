"""Gradient boosting on the commonest tokens. For comparison only: saving it needs pickle."""

import numpy as np
from scipy import special
from sklearn.ensemble import HistGradientBoostingClassifier

from ddl_explore.core.progress import Progress
from ddl_explore.ehr.histories import Histories
from ddl_explore.ehr.models.base import Learned, Predictor, Problem
from ddl_explore.ehr.models.linear import history_features

_COLUMNS, _OUTPUTS, _ROWS = 300, 100, 200_000


class Boosting(Predictor):
    """One model for each of the commonest outputs. The rest keep their base rate."""

    def _inputs(self, histories: Histories, rows: np.ndarray) -> np.ndarray:
        return np.c_[
            history_features(histories, rows)[:, self._columns].toarray(), histories.lengths[rows]
        ]

    def learn(self, problem: Problem, progress: Progress) -> Learned:
        histories, targets, held_out = problem.histories, problem.targets, problem.held_out
        rows = np.sort(problem.rng.permutation(problem.labelled)[:_ROWS])
        uses = (history_features(histories, rows) > 0).sum(axis=0)
        self._columns = np.argsort(-uses, kind="stable")[: min(_COLUMNS, (uses >= 5).sum())]
        inputs, checks = (self._inputs(histories, each) for each in (rows, held_out))
        truth, answers = targets.dense(rows), targets.dense(held_out)
        self._base, self._trees = targets.base_logits(rows), {}
        for output in progress.over(
            np.argsort(-targets.counts(rows)[0], kind="stable")[:_OUTPUTS].tolist()
        ):
            known, checked = ~np.isnan(truth[:, output]), ~np.isnan(answers[:, output])
            if len(np.unique(truth[known, output])) == 2 and checked.any():
                self._trees[output] = HistGradientBoostingClassifier(
                    learning_rate=min(1.0, 20 * self.settings.learning_rate),
                    max_iter=1000,
                    max_leaf_nodes=12,
                    min_samples_leaf=int(np.clip(len(rows) // 30, 3, 40)),
                    l2_regularization=10,
                    max_features=0.3,
                    early_stopping=True,
                    random_state=self.settings.seed,
                ).fit(
                    inputs[known],
                    truth[known, output],
                    X_val=checks[checked],
                    y_val=answers[checked, output],
                )
        return Learned(self.logits(histories, held_out))

    def logits(self, histories: Histories, rows: np.ndarray) -> np.ndarray:
        inputs, logits = self._inputs(histories, rows), np.tile(self._base, (len(rows), 1))
        for output, trees in self._trees.items():
            odds = trees.decision_function(inputs)
            logits[:, output] = special.log_expit(odds) if self.shape.kind == "classes" else odds
        return logits
