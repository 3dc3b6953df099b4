"""A small classifier of segments that never judges a segment by its own label."""

import numpy as np
import torch
from torch import Tensor, nn

from ddl_explore.core.progress import Progress
from ddl_explore.core.training import train

_FOLDS = 3
_WIDTH = 96
_BATCH_SIZE = 192
# Blurring the inputs makes look-alike segments get the same answer.
_INPUT_NOISE = 0.35


class Learner(nn.Module):
    """One network per fold, trained side by side. Each answers for the fold that it never saw.

    It is small enough that a GPU would not help. Use it inside `seeded`.

    Parameters
    ----------
    features : (n, d)
    """

    def __init__(self, features: np.ndarray, classes: int, rng: np.random.Generator) -> None:
        super().__init__()
        self._features, self._rng = torch.from_numpy(features), rng
        self._fold = rng.permutation(len(features)) % _FOLDS
        shapes = [(features.shape[1], _WIDTH), (_WIDTH, _WIDTH), (_WIDTH, classes)]
        self.weights = nn.ParameterList(
            torch.randn(_FOLDS, inputs, outputs) / inputs**0.5 / 2 for inputs, outputs in shapes
        )
        self.biases = nn.ParameterList(torch.zeros(_FOLDS, 1, outputs) for _, outputs in shapes)

    def forward(self, features: Tensor, folds: slice = slice(None)) -> Tensor:
        """From (folds, batch, d) features to (folds, batch, classes) logits."""
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            features = torch.baddbmm(
                bias[folds], features.relu() if layer else features, weight[folds]
            )
        return features

    def fit(
        self, targets: np.ndarray, balance: float, steps: int, progress: Progress
    ) -> np.ndarray:
        """Train further on (n, classes) soft targets. A row of zeros teaches nothing.

        A class is drawn in proportion to its size to the power `1 - balance`. Returns how much
        that favours each class, for callers that want the natural frequencies back.
        """
        favour = np.maximum(targets.sum(axis=0), 1.0) ** -balance
        weight = targets @ favour
        draws = []
        for fold in range(_FOLDS):
            # A fold that holds every labelled segment has to learn from itself.
            own = np.where(self._fold == fold, 1e-12, 1.0) * weight.astype(np.float64)
            picks = self._rng.random(steps * _BATCH_SIZE) * own.sum()
            draws.append(np.searchsorted(own.cumsum(), picks).reshape(steps, _BATCH_SIZE))
        stream = iter(torch.from_numpy(np.stack(draws, axis=1).clip(max=len(targets) - 1)))
        soft = torch.from_numpy(targets * favour / np.maximum(weight, 1e-30)[:, None]).float()

        def next_losses() -> dict[str, Tensor]:
            rows = next(stream)
            features = self._features[rows]
            logits = self(features + _INPUT_NOISE * torch.randn_like(features))
            return {"training": -(logits.log_softmax(2) * soft[rows]).sum(2).mean()}

        quiet = Progress(lambda update: progress(update.fraction))
        train(
            self,
            next_losses,
            epochs=1,
            steps=steps,
            learning_rate=0.008,
            anneal=True,
            progress=quiet,
        )
        return favour

    @torch.no_grad()
    def probabilities(self) -> np.ndarray:
        """Each segment's (n, classes) probabilities, from the network that did not see it."""
        found = np.empty((len(self._fold), self.biases[-1].shape[-1]))
        for fold in range(_FOLDS):
            rows = np.flatnonzero(self._fold == fold)
            for chunk in np.array_split(rows, len(rows) // 20_000 + 1):
                logits = self(self._features[chunk][None], slice(fold, fold + 1))
                found[chunk] = logits[0].double().softmax(1).numpy()
        return found
