"""Training a network on histories: its batches, and when it stops."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from ddl_explore.core.progress import Progress
from ddl_explore.core.training import History, train
from ddl_explore.ehr.models.base import USUAL_BATCH, Predictor, Problem
from ddl_explore.ehr.models.visits import Visits

# A small cohort would otherwise get too few steps for anything to be learned.
_LEAST_STEPS = 20
# An outcome that lies in the order of visits shows no gain at first.
_PLATEAU_STEPS = 140
# After this many full batches, one epoch without a gain is no longer chance.
_LONG_EPOCH = 60
_AVERAGING = 0.97
_KEPT_EVENTS = 100_000_000


@dataclass(frozen=True)
class Step:
    """One batch. `truth` belongs to its first examples. `weight` is below 1 for a small one."""

    visits: Visits
    truth: Tensor
    weight: float
    anchors: Tensor | None


def plan_batches(
    rows: np.ndarray, lengths: np.ndarray, size: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Shuffled batches, short histories first. A batch takes as long as its longest history."""
    if not len(rows):
        return [rows]
    rows = rng.permutation(rows)
    usual = np.quantile(lengths[rows], 0.9)
    group = np.searchsorted(
        [usual if len(rows) >= 8 * size else 8 * usual, 8 * usual], lengths[rows]
    )
    parts = [rows[group == each] for each in np.unique(group)]
    return [batch for part in parts for batch in np.array_split(part, math.ceil(len(part) / size))]


def step_stream(
    model: Predictor,
    problem: Problem,
    labelled: np.ndarray,
    unlabelled: np.ndarray,
    anchors: np.ndarray | None = None,
) -> Iterator[Step]:
    """Batches for ever, each with labelled examples if there are any.

    A batch is cut once and stays on the device, unless the cohort is too large for that.
    """
    histories, size, device = problem.histories, model.batch_size, model.slope.device
    with_label = plan_batches(labelled, histories.lengths, size, problem.rng)
    without = plan_batches(
        unlabelled, histories.lengths, max(size // 4, size - len(labelled)), problem.rng
    )
    count = max(len(with_label), min(len(without), 200)) if len(labelled) else len(without)
    kept: dict[int, Step] = {}
    room = _KEPT_EVENTS

    def cut(place: int) -> Step:
        first, second = (
            batches[place * len(batches) // count] for batches in (with_label, without)
        )
        rows, main = np.r_[first, second], first if len(first) else second
        return Step(
            Visits.of(histories.batch(rows), histories.codes, device),
            torch.from_numpy(problem.targets.dense(first)).to(device),
            min(1.0, 2 * len(main) / min(size, len(labelled) or len(unlabelled))),
            None if anchors is None else torch.from_numpy(anchors[rows]).to(device),
        )

    while True:
        for place in problem.rng.permutation(count):
            if (step := kept.get(place)) is None:
                step = cut(place)
                if (room := room - len(step.visits.token) - step.truth.numel() // 4) > 0:
                    kept[place] = step
            yield step


def train_to_best(
    model: Predictor,
    losses: Callable[[Step], dict[str, Tensor]],
    stream: Iterator[Step],
    examples: int,
    validate: Callable[[], float],
    progress: Progress,
) -> History:
    """Train until validation no longer gains. All networks share these guards on overfitting."""
    settings = model.settings
    bags: Sequence[nn.EmbeddingBag] = [
        each for each in model.modules() if isinstance(each, nn.EmbeddingBag)
    ]
    steps = max(_LEAST_STEPS, math.ceil(examples / model.batch_size))
    return train(
        model,
        lambda: weighted(losses, next(stream)),
        epochs=settings.epochs,
        steps=steps,
        learning_rate=settings.learning_rate,
        decay={bag.weight: model.token_decay for bag in bags},
        averaging=_AVERAGING,
        validate=validate,
        patience=settings.patience
        or (1 if steps >= _LONG_EPOCH and model.batch_size >= USUAL_BATCH else 2),
        least_steps=_PLATEAU_STEPS,
        progress=progress,
    )


def weighted(losses: Callable[[Step], dict[str, Tensor]], step: Step) -> dict[str, Tensor]:
    """A few very long histories, in a batch of their own, must not count as a full batch."""
    terms = losses(step)
    return terms if step.weight == 1 else terms | {"training": terms["training"] * step.weight}
