"""The LSTM over a patient's visits (Eq. 1)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from ddl_explore.core.ranges import expand_ranges
from ddl_explore.ehr.examples import Batch


@dataclass(frozen=True)
class Visits:
    """A `Batch` as tensors. Packing is worked out on the host, so a GPU never waits for it."""

    code: Tensor
    example: Tensor
    visit_offsets: Tensor
    lengths: Tensor
    packed_order: Tensor
    batch_sizes: Tensor
    rank: Tensor

    @classmethod
    def from_batch(cls, batch: Batch, device: torch.device) -> "Visits":
        lengths = batch.lengths
        by_length = np.argsort(-lengths, kind="stable")
        batch_sizes = len(lengths) - np.bincount(lengths).cumsum()[:-1]
        place, step = expand_ranges(np.zeros_like(batch_sizes), batch_sizes)
        first_visit = lengths.cumsum() - lengths

        def send(values: np.ndarray) -> Tensor:
            return torch.from_numpy(values).to(device, non_blocking=device.type == "cuda")

        return cls(
            code=send(batch.code),
            example=send(batch.example),
            visit_offsets=send(np.searchsorted(batch.visit, np.arange(lengths.sum()))),
            lengths=send(lengths),
            packed_order=send(first_visit[by_length[place]] + step),
            batch_sizes=torch.from_numpy(batch_sizes),
            rank=send(np.argsort(by_length)),
        )


class VisitEncoder(nn.Module):
    """Reads each visit's multi-hot vector, without ever building it, and returns the last state."""

    def __init__(self, codes: int, hidden_units: int, dropout: float) -> None:
        super().__init__()
        self.codes = nn.EmbeddingBag(codes, hidden_units, mode="sum")
        nn.init.normal_(self.codes.weight, std=0.1)
        self.dropout = nn.Dropout(dropout)
        self.lstm = nn.LSTM(hidden_units, hidden_units)

    def forward(self, visits: Visits) -> Tensor:
        inputs = self.dropout(self.codes(visits.code, visits.visit_offsets))
        packed = PackedSequence(inputs[visits.packed_order], visits.batch_sizes)
        return self.lstm(packed)[1][0][0][visits.rank]
