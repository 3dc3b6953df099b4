"""Batches of histories as tensors, and the LSTM that reads them (Eq. 1)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from ddl_explore.core.ranges import expand_ranges
from ddl_explore.ehr.histories import Batch


@dataclass(frozen=True)
class Visits:
    """A `Batch` on a device. Packing is worked out on the host, so a GPU never waits for it.

    Attributes
    ----------
    token, visit_offsets
        Every visit's tokens, end to end.
    cell, share
        For each event that is a code: its place in a flat (examples, codes) array, and one over
        its example's number of visits.
    forwards, backwards, batch_sizes, slot
        The visits in packed order, from the first or from the latest; the number of examples at
        each step; and each packed visit's example.
    rank
        Each example's place among the packed ones.
    """

    token: Tensor
    visit_offsets: Tensor
    cell: Tensor
    share: Tensor
    forwards: Tensor
    backwards: Tensor
    batch_sizes: Tensor
    slot: Tensor
    rank: Tensor

    def __len__(self) -> int:
        return len(self.rank)

    @classmethod
    def of(cls, batch: Batch, codes: int, device: torch.device) -> "Visits":
        lengths, is_code = batch.lengths, batch.token < codes
        by_length = np.argsort(-lengths, kind="stable")
        batch_sizes = len(lengths) - np.bincount(lengths).cumsum()[:-1]
        place, step = expand_ranges(np.zeros_like(batch_sizes), batch_sizes)
        slot, stop = by_length[place], lengths.cumsum()

        def send(values: np.ndarray, kind: type = np.int64) -> Tensor:
            return torch.from_numpy(values.astype(kind, copy=False)).to(device)

        return cls(
            token=send(batch.token, np.int32),
            visit_offsets=send(np.searchsorted(batch.visit, np.arange(lengths.sum())), np.int32),
            cell=send((batch.example * codes + batch.token)[is_code]),
            share=send((1 / lengths)[batch.example[is_code]], np.float32),
            forwards=send((stop - lengths)[slot] + step),
            backwards=send(stop[slot] - 1 - step),
            batch_sizes=torch.from_numpy(batch_sizes),
            slot=send(slot),
            rank=send(np.argsort(by_length)),
        )


class VisitVectors(nn.Module):
    """Multiplies each visit's multi-hot vector by a matrix, without ever building the vector."""

    def __init__(self, tokens: int, width: int, dropout: float) -> None:
        super().__init__()
        self.tokens = nn.EmbeddingBag(tokens, width, mode="sum")
        nn.init.normal_(self.tokens.weight, std=0.1)
        self.dropout = nn.Dropout(dropout)

    def forward(self, visits: Visits, order: Tensor) -> PackedSequence:
        vectors = self.dropout(self.tokens(visits.token, visits.visit_offsets))
        return PackedSequence(vectors.index_select(0, order), visits.batch_sizes)


class VisitEncoder(nn.Module):
    """The LSTM's state after the last visit."""

    def __init__(self, tokens: int, hidden_units: int, dropout: float) -> None:
        super().__init__()
        self.vectors = VisitVectors(tokens, hidden_units, dropout)
        self.lstm = nn.LSTM(hidden_units, hidden_units)

    def forward(self, visits: Visits) -> Tensor:
        return self.lstm(self.vectors(visits, visits.forwards))[1][0][0].index_select(
            0, visits.rank
        )
