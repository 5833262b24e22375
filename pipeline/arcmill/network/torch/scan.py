"""The gated scan encoder, in the family of minGRU (Feng et al. 2024) and SRU (Lei et al. 2018).

A layer adds to the residual stream x:

    y[t]    = LayerNorm(x[t])
    u[t]    = y[t] + before * y[t-1] + after * y[t+1]
    z, c, o = split(gates(u[t]))
    h[t]    = h[t-1] + sigmoid(z) * (c - h[t-1])    the second half of the channels runs backwards
    x[t]   += projection(h[t] * silu(o))

No product is recurrent, so the words of all sentences go through each matrix with no padding.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional

from arcmill.arrays import Offsets, Scores, kernel, offsets_of
from arcmill.network.encoders import EncoderConfig
from arcmill.network.torch.bilstm import SentenceDropout
from arcmill.network.torch.devices import to_device


class Layout(NamedTuple):
    """Where the sentences are among the concatenated words."""

    lengths: Offsets
    # [words, 1]: 0 at a sentence's first word, or its last, and else 1.
    has_before: Tensor
    has_after: Tensor

    @classmethod
    def of(cls, lengths: Offsets, device: torch.device) -> "Layout":
        joined = np.ones((lengths.sum() + 1, 1), np.float32)
        joined[offsets_of(lengths)] = 0
        flags = to_device(joined, device)
        return cls(lengths, flags[:-1], flags[1:])


class ScanEncoder(nn.Module):
    def __init__(self, config: EncoderConfig, inputs: int, dropout: float) -> None:
        super().__init__()
        self.size, self.dropout = config.width, SentenceDropout(dropout)
        self.entry = nn.Linear(inputs, config.width)
        self.layers = nn.ModuleList(ScanLayer(config, self.dropout) for _ in range(config.layers))
        self.norm = nn.LayerNorm(config.width)

    def forward(self, words: Tensor, lengths: Offsets) -> Tensor:
        """[words, inputs] to [words, size], for sentences of these lengths."""
        layout = Layout.of(lengths, words.device)
        stream = self.entry(self.dropout(words, lengths)).float()
        for layer in self.layers:
            stream = stream + layer(stream, layout)
        output: Tensor = self.norm(stream)
        return output


class ScanLayer(nn.Module):
    def __init__(self, config: EncoderConfig, dropout: SentenceDropout) -> None:
        super().__init__()
        self.norm, self.dropout = nn.LayerNorm(config.width), dropout
        self.before, self.after = (nn.Parameter(0.5 * torch.randn(config.width)) for _ in range(2))
        self.gates = nn.Linear(config.width, 6 * config.hidden)
        self.projection = nn.Linear(2 * config.hidden, config.width)

    def forward(self, stream: Tensor, layout: Layout) -> Tensor:
        own = self.norm(stream)
        mixed = own.addcmul(own.roll(1, 0) * layout.has_before, self.before)
        mixed = mixed.addcmul(own.roll(-1, 0) * layout.has_after, self.after)
        # The scan's sums need float32, whatever the precision of the products.
        rates, values, outputs = self.gates(mixed).float().chunk(3, dim=1)
        scan = compiled_scan if stream.device.type == "cpu" else parallel_scan
        states = scan(rates.sigmoid(), values, layout) * functional.silu(outputs)
        added: Tensor = self.projection(self.dropout(states, layout.lengths))
        return added


def parallel_scan(rates: Tensor, values: Tensor, layout: Layout) -> Tensor:
    """[words, channels]: `h` for each word, in plain torch operations, for a GPU.

    With h[t] = kept[t] * h[t-1] + states[t], each round doubles how far back a row has summed.
    """
    half = rates.shape[1] // 2

    def all_forwards(forwards: Tensor, backwards: Tensor) -> Tensor:
        return torch.cat([forwards, backwards.flip(0)], dim=1)

    forwards, backwards = (1 - rates).split(half, dim=1)
    kept = all_forwards(forwards * layout.has_before, backwards * layout.has_after)
    states = all_forwards(*(rates * values).split(half, dim=1))
    for doubling in range(int(layout.lengths.max() - 1).bit_length()):
        # The rows that roll around are multiplied by 0, as those of other sentences are.
        states = states.addcmul(kept, states.roll(1 << doubling, 0))
        kept = kept * kept.roll(1 << doubling, 0)
    return all_forwards(*states.split(half, dim=1))


def compiled_scan(rates: Tensor, values: Tensor, layout: Layout) -> Tensor:
    """The same in numba, for the CPU."""
    inputs = rates.contiguous(), values.contiguous(), offsets_of(layout.lengths)
    states: Tensor = _CompiledScan.apply(*inputs)  # type: ignore[no-untyped-call]
    return states


class _CompiledScan(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rates: Tensor, values: Tensor, offsets: Offsets) -> Tensor:
        states = torch.empty_like(rates)
        _scan(offsets, *_halves(rates, values, states))
        context.save_for_backward(rates, values, states)
        context.offsets = offsets
        return states

    @staticmethod
    @once_differentiable
    def backward(context: Any, given: Tensor) -> tuple[Tensor, Tensor, None]:
        rates, values, states = context.saved_tensors
        found = torch.empty_like(rates), torch.empty_like(rates)
        _scan_gradients(
            context.offsets, *_halves(rates, values, states, given.contiguous(), *found)
        )
        return *found, None


def _halves(*tensors: Tensor) -> list[Scores]:
    """Each as [words, direction, channels], in the same memory."""
    return [each.detach().unflatten(1, (2, -1)).numpy() for each in tensors]


@kernel
def _scan(offsets: Offsets, rates: Scores, values: Scores, states: Scores) -> None:
    state = np.empty(rates.shape[2], np.float32)
    for sentence in range(len(offsets) - 1):
        start, end = offsets[sentence], offsets[sentence + 1]
        for way in range(2):
            state[:] = 0
            for step in range(end - start):
                word = end - 1 - step if way else start + step
                for unit in range(len(state)):
                    state[unit] += rates[word, way, unit] * (values[word, way, unit] - state[unit])
                    states[word, way, unit] = state[unit]


@kernel
def _scan_gradients(
    offsets: Offsets,
    rates: Scores,
    values: Scores,
    states: Scores,
    of_states: Scores,
    of_rates: Scores,
    of_values: Scores,
) -> None:
    """Fill in the gradients of the rates and the values, given that of the states."""
    carried = np.empty(rates.shape[2], np.float32)
    for sentence in range(len(offsets) - 1):
        start, end = offsets[sentence], offsets[sentence + 1]
        for way in range(2):
            carried[:] = 0
            for step in range(end - start - 1, -1, -1):
                word = end - 1 - step if way else start + step
                previous, has_previous = word + (2 * way - 1) * (step > 0), np.float32(step > 0)
                for unit in range(len(carried)):
                    total = carried[unit] + of_states[word, way, unit]
                    change = values[word, way, unit] - has_previous * states[previous, way, unit]
                    of_value = total * rates[word, way, unit]
                    of_rates[word, way, unit], of_values[word, way, unit] = total * change, of_value
                    carried[unit] = total - of_value
