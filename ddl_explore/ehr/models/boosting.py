"""Gradient boosting alone, for comparison."""

import numpy as np
from scipy import special

from ddl_explore.core.forest import Outcome
from ddl_explore.core.progress import Progress
from ddl_explore.ehr.histories import Histories
from ddl_explore.ehr.models.base import Learned, Predictor, Problem
from ddl_explore.ehr.models.trees import Trees
from ddl_explore.ehr.targets import probabilities

_OUTPUTS = 100


class Boosting(Predictor):
    """One forest for each of the commonest outputs. The rest keep their base rate."""

    def learn(self, problem: Problem, progress: Progress) -> Learned:
        targets, self._trees = problem.targets, Trees()
        grower, rows = self._trees.prepare(problem, min(1.0, 20 * self.settings.learning_rate))
        self._start = special.logit(probabilities(targets.kind, targets.base_logits(rows)[None]))
        truths = [targets.dense(each) for each in (rows, problem.held_out)]
        commonest = np.argsort(-targets.counts(rows)[0], kind="stable")[:_OUTPUTS].tolist()
        self._forests = {}
        for place, output in enumerate(commonest):
            training, checked = (
                Outcome(truth[:, output], np.full(len(truth), self._start[0, output]))
                for truth in truths
            )
            share = progress.part(place / len(commonest), (place + 1) / len(commonest))
            self._forests[output] = grower.grow(training, checked, share)
        return Learned(self.logits(problem.histories, problem.held_out))

    def logits(self, histories: Histories, rows: np.ndarray) -> np.ndarray:
        answers, logits = self._trees.answers(histories, rows), self._start.repeat(len(rows), 0)
        for output, forest in self._forests.items():
            logits[:, output] += forest.logits(answers)
        return special.log_expit(logits) if self.shape.kind == "classes" else logits
