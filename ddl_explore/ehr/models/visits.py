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
        self.kept = 1 - dropout

    def forward(self, visits: Visits, order: Tensor) -> PackedSequence:
        vectors = self.tokens(visits.token, visits.visit_offsets)
        if self.training:
            # Dropout, from uniform numbers, which a CPU draws far faster than Bernoulli ones.
            vectors = vectors * torch.rand_like(vectors).lt_(self.kept).div_(self.kept)
        return PackedSequence(vectors.index_select(0, order), visits.batch_sizes)


class VisitEncoder(nn.Module):
    """The LSTM's state after the last visit."""

    def __init__(self, tokens: int, hidden_units: int, dropout: float) -> None:
        super().__init__()
        self.vectors = VisitVectors(tokens, hidden_units, dropout)
        self.lstm = nn.LSTM(hidden_units, hidden_units)

    def forward(self, visits: Visits) -> Tensor:
        packed = self.vectors(visits, visits.forwards)
        on_cpu = packed.data.device.type == "cpu"
        last = _last_states(self.lstm, packed) if on_cpu else self.lstm(packed)[1][0][0]
        return last.index_select(0, visits.rank)


def _last_states(lstm: nn.LSTM, packed: PackedSequence) -> Tensor:
    """What the LSTM itself gives. On a CPU its gradient fills a whole batch for every visit."""
    weights: dict[str, Tensor] = dict(lstm.named_parameters())
    bias, sizes = weights["bias_ih_l0"] + weights["bias_hh_l0"], packed.batch_sizes.tolist()
    inputs = torch.addmm(bias, packed.data, weights["weight_ih_l0"].T).split(sizes)
    recurrent, finished = weights["weight_hh_l0"].T, []
    state = cell = None
    for gates, going_on in zip(inputs, [*sizes[1:], 0], strict=True):
        gates = gates if state is None else torch.addmm(gates, state, recurrent)
        enter, keep, new, show = gates.chunk(4, dim=1)
        added = enter.sigmoid() * new.tanh()
        cell = added if cell is None else torch.addcmul(added, keep.sigmoid(), cell[: len(added)])
        state, ended = (show.sigmoid() * cell.tanh()).split([going_on, len(cell) - going_on])
        finished.append(ended)
    return torch.cat(finished[::-1])
