"""One fit of one model, the same way in a study, an experiment or a worker on another machine."""

import time
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import torch
from scipy import special

from ddl_explore.core.convex import minimise
from ddl_explore.core.device import limited_threads, pick_device
from ddl_explore.core.errors import InputError
from ddl_explore.core.progress import SILENT, Progress
from ddl_explore.core.training import History, batch_size_for, seeded
from ddl_explore.ehr.examples import Examples
from ddl_explore.ehr.histories import Histories
from ddl_explore.ehr.measures import scores_of
from ddl_explore.ehr.models.base import (
    USUAL_BATCH,
    Predictor,
    Problem,
    PrototypeModel,
    outcome_loss,
)
from ddl_explore.ehr.models.catalogue import MODELS
from ddl_explore.ehr.prototypes import decode_atoms
from ddl_explore.ehr.settings import TrainSettings
from ddl_explore.ehr.vocabulary import code_count, first_tokens, fit_vocabulary

_NO_ROWS = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Trial:
    """A model, and the sorted rows that it trains on, is tuned on, and scores.

    The outcomes of the `hidden` rows are withheld. With `profiles`, the prototypes are wanted.
    """

    model: str
    settings: TrainSettings
    training: np.ndarray
    validation: np.ndarray
    scored: np.ndarray = field(default_factory=lambda: _NO_ROWS)
    hidden: np.ndarray = field(default_factory=lambda: _NO_ROWS)
    profiles: bool = False


@dataclass(frozen=True)
class Fit:
    predictor: Predictor
    vocabulary: pd.DataFrame
    problem: Problem
    history: History
    validation_loss: float
    seconds: float


def fit(examples: Examples, trial: Trial, progress: Progress = SILENT) -> Fit:
    """The vocabulary, the bins and the weights all come from the training rows alone."""
    started, settings = time.perf_counter(), trial.settings
    targets = examples.targets.hiding(np.isin(np.arange(len(examples)), trial.hidden))
    training = trial.training
    if targets.kind != "none" and (
        trial.model == "ddl-labelled-only" or not settings.use_unlabelled
    ):
        training = training[targets.labelled[training]]
    vocabulary = fit_vocabulary(
        examples.cohort, Histories.of(examples, settings.max_visits).seen_events(training)
    )
    if not code_count(vocabulary):
        raise InputError("No training patient has a code before the prediction time.")
    histories = Histories.of(examples, settings.max_visits, vocabulary)
    # Small matrices gain nothing from threads, and one thread gives the same result anywhere.
    with seeded(settings.seed) as rng, limited_threads(1 if histories.tokens < 5000 else None):
        problem = Problem(histories, targets, training, trial.validation, rng)
        if not len(problem.held_out if targets.kind != "none" else trial.validation):
            raise InputError("There are too few patients to keep some for validation.")
        predictor = MODELS[trial.model](problem.shape, settings).to(
            device := pick_device(settings.device)
        )
        predictor.batch_size = settings.batch_size or batch_size_for(
            device, USUAL_BATCH, len(problem.labelled) or len(training)
        )
        learned = predictor.learn(problem, progress)
        loss = np.nan
        if targets.kind != "none":
            loss = problem.held_out_loss(learned.held_out) / len(problem.held_out)
            _recalibrate(predictor, problem, learned.held_out)
    return Fit(
        predictor.eval(), vocabulary, problem, learned.history, loss, time.perf_counter() - started
    )


def _recalibrate(predictor: Predictor, problem: Problem, logits: np.ndarray) -> None:
    """Platt scaling on validation, held near no change unless there is evidence for one."""
    targets, prevalence = problem.targets, predictor.settings.prevalence
    if targets.kind == "codes":
        return
    centre = torch.from_numpy(logits.mean(axis=0))
    spread, truth = (
        torch.from_numpy(logits) - centre,
        torch.from_numpy(targets.dense(problem.held_out)),
    )

    def evaluate(change: torch.Tensor) -> tuple[float, torch.Tensor]:
        change = change.detach().requires_grad_()
        loss = outcome_loss(targets.kind, spread * change[0].exp() + centre + change[1:], truth)
        loss = (loss + 10 * change.square().sum()) / len(truth)
        return loss.item(), torch.autograd.grad(loss, change)[0]

    change = minimise(evaluate, torch.zeros(1 + len(centre)), 1e-8)
    slope = change[0].exp()
    predictor.slope.fill_(slope)
    predictor.shift.copy_(centre * (1 - slope) + change[1:])
    if prevalence:
        seen = targets.base_logits(np.union1d(problem.labelled, problem.held_out))
        predictor.prior_shift.fill_(float(special.logit(prevalence) - seen[0]))
        predictor.shift += predictor.prior_shift


def results_of(examples: Examples, trial: Trial, fitted: Fit) -> dict[str, np.ndarray]:
    """What is kept of a fit: its scores on the scored rows, and how its prototypes look."""
    predictor, histories = fitted.predictor, fitted.problem.histories
    found = {
        "seconds": np.array(fitted.seconds),
        "validation_loss": np.array(fitted.validation_loss),
    }
    if len(rows := trial.scored):
        logits = predictor.logits(histories, rows)
        found["raw"] = scores_of(examples.targets, rows, logits)
        found["scores"] = scores_of(examples.targets, rows, predictor.recalibrated(logits))
        if trial.model == "ddl" and isinstance(predictor, PrototypeModel):
            alone = predictor.prototype_logits(predictor.mixtures(histories, rows))
            found["prototypes"] = scores_of(
                examples.targets, rows, alone + predictor.prior_shift.item()
            )
    if trial.profiles and isinstance(predictor, PrototypeModel):
        rows = examples.latest(fitted.problem.training)[:50_000]
        mixtures = predictor.mixtures(histories, rows)
        raised = decode_atoms(predictor, mixtures) - histories.rates(rows).mean(axis=0)
        token = first_tokens(examples.cohort, fitted.vocabulary)[
            : code_count(examples.cohort.codes)
        ]
        found["profiles"] = (
            np.where(token >= 0, raised[:, token], 0) * (mixtures.max(axis=0) > 0)[:, None]
        )
        found["active"] = np.array(np.median(np.count_nonzero(mixtures, axis=1)))
    return found
