"""The one training loop."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from ddl_explore.core.errors import DDLError
from ddl_explore.core.progress import Progress

Weights = dict[str, np.ndarray]
History = list[dict[str, float]]


@contextmanager
def seeded(seed: int) -> Iterator[np.random.Generator]:
    """Seed torch for the block, and give the caller's random state back afterwards."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield np.random.default_rng(seed)


def batches(
    rows: np.ndarray, size: int, rng: np.random.Generator, device: torch.device
) -> Iterator[Tensor]:
    """Shuffled batches for ever. A pass is sent at once, so no step waits for the host."""
    while True:
        yield from (
            torch.from_numpy(rng.permutation(rows))
            .to(device)
            .tensor_split(math.ceil(len(rows) / size))
        )


def batch_size_for(device: torch.device, usual: int, examples: int) -> int:
    """A GPU idles on small batches. They grow up to 16 times, while an epoch keeps 100 steps."""
    return usual if device.type == "cpu" else int(np.clip(examples // 100, usual, 16 * usual))


@contextmanager
def _swapped(weights: Sequence[Tensor], others: Sequence[Tensor]) -> Iterator[None]:
    own = [each.data for each in weights]
    for each, other in zip(weights, others, strict=False):
        each.data = other
    yield
    for each, data in zip(weights, own, strict=True):
        each.data = data


class _Adam:
    """torch's AdamW step without its optimiser class, which takes two seconds to load."""

    def __init__(self, weights: Sequence[Tensor], decay: dict[Tensor, float]) -> None:
        self._groups: dict[float, list[tuple[Tensor, ...]]] = {}
        for each in weights:
            state = (each, torch.zeros_like(each), torch.zeros_like(each), each.new_zeros(()))
            self._groups.setdefault(decay.get(each, 0.0), []).append(state)

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        for decay, group in self._groups.items():
            if used := [(*state, grad) for state in group if (grad := state[0].grad) is not None]:
                weights, means, squares, steps, gradients = map(list, zip(*used, strict=True))
                adamw(
                    weights,
                    gradients,
                    means,
                    squares,
                    [],
                    steps,
                    fused=True,
                    amsgrad=False,
                    beta1=0.9,
                    beta2=0.999,
                    lr=learning_rate,
                    weight_decay=decay,
                    eps=1e-8,
                    maximize=False,
                )


def train(
    model: nn.Module,
    next_losses: Callable[[], dict[str, Tensor]],
    *,
    epochs: int,
    steps: int,
    learning_rate: float,
    progress: Progress,
    decay: dict[Tensor, float] | None = None,
    averaging: float = 0.0,
    anneal: bool = False,
    validate: Callable[[], float] | None = None,
    patience: int | None = None,
    min_gain: float = 0.0,
    least_steps: int = 0,
) -> History:
    """Minimise a loss with Adam.

    Parameters
    ----------
    next_losses
        Computes the next batch's named losses. "training" is the one minimised.
    steps
        Batches per epoch.
    decay
        The weight decay of the parameters that have one.
    averaging
        Validate, and keep, a moving average of the weights that holds this share at each step.
    anneal
        Lower the learning rate to zero along a cosine.
    validate
        Gives a loss after each epoch. The model ends with its best epoch's weights.
    patience, min_gain, least_steps
        Stop when `patience` epochs in a row gain less than `min_gain`, on validation if
        there is one and else on training. Never stop before `least_steps`.

    Returns
    -------
    The mean of each loss in each epoch.
    """
    decay, weights = decay or {}, list(model.parameters())
    optimiser = _Adam(weights, decay)
    averages = [each.detach().clone() for each in weights] if averaging else []
    history: History = []
    best_loss, best_epoch, best_state = math.inf, 0, None
    for epoch in range(epochs):
        model.train()
        seen = []
        for step in range(steps):
            losses = next_losses()
            model.zero_grad()
            losses["training"].backward()
            nn.utils.clip_grad_norm_(weights, 5.0)
            done = (epoch + step / steps) / epochs
            optimiser.step(learning_rate * (1 + math.cos(math.pi * done * anneal)) / 2)
            for average, each in zip(averages, weights, strict=False):
                average.lerp_(each.detach(), 1 - averaging)
            # Kept as tensors: reading a number would make a GPU wait at every step.
            seen.append(torch.stack([loss.detach() for loss in losses.values()]))
            progress(done)
        means = dict(zip(losses, torch.stack(seen).mean(0).tolist(), strict=True))
        model.eval()
        state = None
        if validate:
            with torch.no_grad(), _swapped(weights, averages):
                means["validation"], state = validate(), copy.deepcopy(model.state_dict())
        if not all(map(math.isfinite, means.values())):
            raise DDLError(
                "Training broke down: the loss is no longer a number. Lower the learning rate."
            )
        history.append(means)
        progress((epoch + 1) / epochs, means)
        loss = means.get("validation", means["training"])
        if loss < best_loss - min_gain:
            best_loss, best_epoch, best_state = loss, epoch, state
        elif (
            patience is not None
            and epoch - best_epoch >= patience
            and (epoch + 1) * steps >= least_steps
        ):
            break
    if best_state is not None:
        model.load_state_dict(best_state)
    return history


def weights_of(model: nn.Module) -> Weights:
    """Copy a model's weights to NumPy, so that they open on any device."""
    return {name: value.cpu().numpy().copy() for name, value in model.state_dict().items()}


def load_weights(model: nn.Module, weights: Weights) -> None:
    """Put saved weights into a model, ready for use."""
    model.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    model.eval()
