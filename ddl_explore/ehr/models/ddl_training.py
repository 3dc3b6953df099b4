"""Training DDL (the paper's Algorithm 1)."""

import math
import warnings
from collections.abc import Callable

import numpy as np
import torch
from scipy import special
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor
from torch.nn import functional

from ddl_explore.core.forest import Outcome
from ddl_explore.core.progress import Progress
from ddl_explore.core.training import train
from ddl_explore.ehr.models.base import Learned, Problem
from ddl_explore.ehr.models.ddl import DDL, DECODER_GAIN, reconstruction_loss
from ddl_explore.ehr.models.dictionaries import SAMPLE, factorise, loadings
from ddl_explore.ehr.models.forecast import forecast_directions
from ddl_explore.ehr.models.linear import Regression, history_features
from ddl_explore.ehr.models.steps import Step, step_stream, train_to_best, weighted
from ddl_explore.ehr.targets import Targets

_PRETRAINING_STEPS = 50
_SLIGHT = 1.25
# The outcome may lean on the prototypes only so much: more, and they decode to what no patient has.
_SHAPING = 0.2
_DECODER_VARIANCE = 20.0
_EVENTS_FOR_TREES, _EVIDENCE_FOR_TREES = 1000, 2.0
_BLENDS = np.linspace(0.1, 1, 10)


def fit_ddl(model: DDL, problem: Problem, progress: Progress) -> Learned:
    """Pre-train without the outcome, then train all parts together and stop early on validation."""
    histories, labelled, held_out = problem.histories, problem.labelled, problem.held_out
    direct = bool(model.settings.direct_path and len(labelled))
    anchors = _start(model, problem)
    _pretrain(model, problem, anchors, progress.part(0, 0.2, "Pre-training"))

    if len(labelled):
        examples = len(labelled)

        def validate() -> float:
            return problem.held_out_loss(model.over(model, histories, held_out)) / len(held_out)
    else:
        examples = min(len(problem.training), _PRETRAINING_STEPS * model.batch_size)
        stream = step_stream(model, problem, labelled, problem.validation, anchors)
        checks = [
            next(stream)
            for _ in range(min(8, math.ceil(len(problem.validation) / model.batch_size)))
        ]

        def validate() -> float:
            return sum(float(weighted(model.losses, step)["training"]) for step in checks) / len(
                checks
            )

    stream = step_stream(model, problem, labelled, problem.unlabelled, anchors)
    history = train_to_best(
        model,
        model.losses,
        stream,
        examples,
        validate,
        progress.part(0.2, 0.85 if direct else 1, "Training"),
    )
    if model.decodes:
        _finish_decoder(model, problem)
    logits = model.over(model, histories, held_out) if len(labelled) else np.zeros((0, 1))
    if direct:
        logits = _add_direct_path(
            model, problem, logits, progress.part(0.85, 1, "Weighing single codes")
        )
    return Learned(logits, history)


@torch.no_grad()
def _start(model: DDL, problem: Problem) -> np.ndarray | None:
    """Start the decoder and predictor at the cohort's rates, and find the anchors.

    The anchors, (examples, atoms), come from an NMF of the cohort. They say how close each
    embedding should lie to each atom.
    """
    settings, histories, targets = model.settings, problem.histories, problem.targets
    if len(problem.labelled):
        start = targets.base_logits(problem.labelled)
        model.predictor.bias.copy_(torch.from_numpy(start))
        model.prototype_scale = _SHAPING * len(problem.labelled) / (len(problem.labelled) + 5000)
        if len(start) > 1:
            rate = np.exp(start) if targets.kind == "classes" else special.expit(start)
            model.outcome_scale = 1 / max(1.0, float(special.entr(rate).sum()))
    if not model.decodes:
        return None
    rates = histories.rates(problem.one_each(SAMPLE))
    usual = (rates.sum(axis=0) + 0.5) / (rates.shape[0] + 1)
    model.decoder.bias.copy_(torch.from_numpy(special.logit(usual)))
    if not settings.eta_a:
        return None
    factors = factorise(rates, settings.atoms, settings.seed)
    sizes = np.linalg.norm(loadings(rates[:10_000], factors), axis=1)
    # A history that the factors barely describe stays far from every atom.
    slight = _SLIGHT * np.median(sizes[sizes > 0]) if sizes.any() else 1.0

    rows = np.union1d(problem.training, problem.validation)
    anchors = np.zeros((len(histories.lengths), settings.atoms), np.float32)
    for some in np.array_split(rows, len(rows) // 20_000 + 1):
        found = loadings(histories.rates(some), factors, iterations=20)
        anchors[some] = found / np.hypot(np.linalg.norm(found, axis=1, keepdims=True), slight)
    return anchors


def _pretrain(model: DDL, problem: Problem, anchors: np.ndarray | None, progress: Progress) -> None:
    """Eq. 8. Most atoms of a random dictionary are never active, and so never learn.

    Without anchors to make them so, the encoder first learns with the dictionary bypassed, and
    the atoms start at the k-means centres of its embeddings.
    """
    settings = model.settings
    stream = step_stream(model, problem, problem.training[:0], problem.one_each(SAMPLE), anchors)

    def run(losses: Callable[[Step], dict[str, Tensor]], part: Progress) -> None:
        if settings.pretrain_epochs:
            train(
                model,
                lambda: weighted(losses, next(stream)),
                epochs=settings.pretrain_epochs,
                steps=_PRETRAINING_STEPS,
                learning_rate=2 * settings.learning_rate,
                progress=part,
            )

    def bypassed(step: Step) -> dict[str, Tensor]:
        logits = model.decoder(model.embed(model.encoder(step.visits)))
        return {"training": reconstruction_loss(logits, step.visits)}

    if anchors is None:
        if model.decodes:
            run(bypassed, progress.part(0, 0.4, "Pre-training the encoder"))
        sample = model.embeddings(
            problem.histories, np.resize(problem.rng.permutation(problem.training), 5000)
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            means = KMeans(settings.atoms, n_init=3, random_state=settings.seed).fit(sample)
        model.directions.data.copy_(functional.normalize(torch.tensor(means.cluster_centers_)).T)
    run(
        model.losses, progress.part(0.4 if anchors is None else 0, 1, "Pre-training the dictionary")
    )


def _finish_decoder(model: DDL, problem: Problem) -> None:
    """Solve Eq. 4 for the likeliest codes' weights, with the sparse codes fixed.

    Training stops when the outcome is learned, which can leave probabilities well off.
    """
    rows = problem.one_each(15_000)
    mixtures = model.mixtures(problem.histories, rows)
    likeliest = np.argsort(-model.decoded(np.diag(mixtures.max(axis=0))).max(axis=0), kind="stable")
    chosen = likeliest[: min(400, 16 * model.settings.atoms)]
    rates = Targets(
        "codes",
        tuple(map(str, chosen)),
        problem.histories.rates(rows)[:, chosen],
        np.ones(len(rows), bool),
    )
    dictionary = model.dictionary.detach().cpu().numpy()
    basis = np.linalg.svd(dictionary, full_matrices=False)[0]
    weight, bias = Regression(mixtures @ dictionary.T @ basis, rates).solve(_DECODER_VARIANCE)
    model.decoder.weight.data[chosen] = model.slope.new_tensor((basis @ weight).T / DECODER_GAIN)
    model.decoder.bias.data[chosen] = model.slope.new_tensor(bias)


def _add_direct_path(
    model: DDL, problem: Problem, network: np.ndarray, progress: Progress
) -> np.ndarray:
    """Fit the regression on single tokens and the trees, and choose their share on validation."""
    direct = model.direct.learn(
        lambda rows: history_features(problem.histories, rows),
        problem,
        progress.part(0, 0.4),
        forecast_directions(problem),
    )
    events, shape = problem.targets.events(problem.labelled), problem.shape
    # With codes alone, trees found nothing that the LSTM had not.
    if shape.kind == "binary" and shape.tokens > shape.codes and events >= _EVENTS_FOR_TREES:
        direct = _add_trees(model, problem, direct, progress.part(0.4, 1, "Combining features"))
    # A network needs many events. Validation may overrule this guess, if it has the evidence.
    expected = 0.5 * events / (events + 200)
    costs = [
        problem.held_out_loss(share * network + (1 - share) * direct) + 20 * (share - expected) ** 2
        for share in _BLENDS.tolist()
    ]
    share = float(_BLENDS[np.argmin(costs)])
    model.blend.fill_(share)
    return share * network + (1 - share) * direct


def _add_trees(model: DDL, problem: Problem, linear: np.ndarray, progress: Progress) -> np.ndarray:
    """Trees start from half of the regression's effects. From all of them, they gain less."""
    head, base = model.direct, float(problem.targets.base_logits(problem.labelled)[0])
    histories, (grower, rows) = problem.histories, model.trees.prepare(problem)
    training, checked = (
        Outcome(
            problem.targets.dense(each)[:, 0],
            (head.logits(history_features(histories, each))[:, 0] + base) / 2,
        )
        for each in (rows, problem.held_out)
    )
    forest = grower.grow(training, checked, progress)
    added = forest.logits(model.trees.answers(histories, problem.held_out))
    if checked.loss(added) > problem.held_out_loss(linear) - _EVIDENCE_FOR_TREES:
        return linear
    model.trees.keep(forest)
    head.weight /= 2
    head.bias.add_(base).div_(2)
    return (checked.start + added)[:, None]
