"""The denoising bidirectional LSTM autoencoder (the paper's section 3.1)."""

import math
from collections.abc import Callable

import numpy as np
import torch
from sklearn.decomposition import PCA
from torch import Tensor, nn

from ddl_explore.core.device import limited_threads, pick_device
from ddl_explore.core.progress import SILENT, Progress
from ddl_explore.core.training import batch_size_for, batches, seeded, train, weights_of
from ddl_explore.waveforms.segments import Segments
from ddl_explore.waveforms.settings import AutoencoderSettings
from ddl_explore.waveforms.values import Encoding

CODE_SIZE = 32
_BATCH_SIZE = 64
_STEPS_PER_EPOCH = 30
# Keeps one huge artefact from dominating the loss and the map.
_CLIP = 4.0


def in_steps(values: Tensor, samples_per_step: int) -> Tensor:
    """Reshape (batch, channels, time) to (batch, steps, values per step), padding with zeros."""
    padded = nn.functional.pad(values, (0, -values.shape[2] % samples_per_step))
    return padded.transpose(1, 2).reshape(len(values), -1, values.shape[1] * samples_per_step)


def default_samples_per_step(length: int) -> int:
    return max(min(8, math.ceil(length / 16)), math.ceil(length / 128))


class Autoencoder(nn.Module):
    def __init__(self, channels: int, samples_per_step: int, hidden_units: int) -> None:
        super().__init__()
        self.samples_per_step = samples_per_step
        width = channels * samples_per_step
        self.encoder = nn.LSTM(width, hidden_units, batch_first=True, bidirectional=True)
        self.decoder = nn.LSTM(2 * hidden_units, hidden_units, batch_first=True, bidirectional=True)
        self.output = nn.Linear(2 * hidden_units, width)

    def encode(self, values: Tensor) -> Tensor:
        """Both directions' state at every step: (batch, steps, 2 * hidden units)."""
        return self.encoder(in_steps(values, self.samples_per_step))[0]

    def forward(self, values: Tensor) -> Tensor:
        count, channels, length = values.shape
        steps = self.output(self.decoder(self.encode(values))[0])
        return steps.reshape(count, -1, channels).transpose(1, 2)[:, :, :length]


def corrupt(values: Tensor, settings: AutoencoderSettings) -> Tensor:
    """Add Gaussian noise to a random share of the values, or set that share to zero."""
    hit = torch.rand_like(values) < settings.noise_share
    if settings.noise == "masking":
        return values * ~hit
    return values + hit * torch.randn_like(values) * math.sqrt(settings.noise_variance)


def squared_error(reconstructed: Tensor, clean: Tensor) -> Tensor:
    """Eq. 1, averaged over values."""
    return 0.5 * (reconstructed - clean).square().mean()


def feeder(values: np.ndarray, device: torch.device) -> Callable[[Tensor], Tensor]:
    """Gives the segments of any rows, as a model's input. On a GPU they are all sent once."""
    if device.type == "cpu":
        return lambda rows: torch.from_numpy(values[rows.numpy()]).clamp_(-_CLIP, _CLIP)
    held = torch.tensor(values, device=device).clamp_(-_CLIP, _CLIP)
    return lambda rows: held[rows]


def encode_segments(
    segments: Segments, settings: AutoencoderSettings | None = None, *, progress: Progress = SILENT
) -> Encoding:
    """Train the autoencoder, and reduce every segment to a short code."""
    settings = settings or AutoencoderSettings()
    device = pick_device(settings.device)
    _, channels, length = segments.values.shape
    per_step = settings.samples_per_step or default_samples_per_step(length)
    usable = np.flatnonzero(segments.usable)
    # Any part of a long window teaches as much about denoising as the whole, and sooner.
    stretch = min(length, max(256, 32 * per_step)) if segments.kind == "windows" else length

    load = feeder(segments.values, device)
    # A batch is too small to share between threads.
    with seeded(settings.seed) as rng, limited_threads(1):
        model = Autoencoder(channels, per_step, settings.hidden_units).to(device)
        stream = batches(usable, batch_size_for(device, _BATCH_SIZE, len(usable)), rng, device)

        def next_losses() -> dict[str, Tensor]:
            first = rng.integers(length - stretch + 1)
            clean = load(next(stream))[:, :, first : first + stretch]
            return {"training": squared_error(model(corrupt(clean, settings)), clean)}

        history = train(
            model,
            next_losses,
            epochs=settings.training_steps // _STEPS_PER_EPOCH,
            steps=_STEPS_PER_EPOCH,
            learning_rate=settings.learning_rate,
            anneal=settings.convergence is None,
            patience=None if settings.convergence is None else 1,
            min_gain=settings.convergence or 0.0,
            progress=progress.part(0, 0.8),
        )
        shown = rng.choice(usable, min(len(usable), 12), replace=False)
        with torch.no_grad():
            clean = load(torch.from_numpy(shown))
            noisy = corrupt(clean, settings)
            examples = torch.stack([clean, noisy, model(noisy)], dim=1).cpu().numpy()
    pooled = settings.latent == "pooled" or (settings.latent, segments.kind) == ("auto", "windows")

    @torch.no_grad()
    def latent(rows: np.ndarray) -> np.ndarray:
        # oneDNN is quick only where the units fill the processor's vectors.
        with torch.backends.mkldnn.flags(enabled=settings.hidden_units % 8 == 0, allow_tf32=None):
            states = model.encode(load(torch.from_numpy(rows)))
        if pooled:
            summaries = [states.mean(1), states.std(1, correction=0), *states.aminmax(dim=1)]
            states = torch.stack(summaries, dim=1)
        return states.flatten(1).cpu().numpy()

    def in_chunks(rows: np.ndarray) -> list[np.ndarray]:
        return np.array_split(rows, math.ceil(len(rows) * length / per_step / 30_000))

    sample = np.concatenate([latent(rows) for rows in in_chunks(rng.permutation(usable)[:8000])])
    reducer = PCA(
        min(CODE_SIZE, *sample.shape), svd_solver="randomized", random_state=settings.seed
    )
    # Identical segments leave no variance to share out, which is harmless here.
    with np.errstate(invalid="ignore", divide="ignore"):
        reducer.fit(sample)
    mean, axes = torch.tensor(reducer.mean_), torch.tensor(reducer.components_.T)
    codes = np.empty((len(segments), axes.shape[1]), np.float32)
    for rows in progress.part(0.8, 1).over(in_chunks(np.arange(len(segments)))):
        codes[rows] = ((torch.from_numpy(latent(rows)) - mean) @ axes).numpy()
    return Encoding(codes, shown, examples, weights_of(model), history, device.type)
