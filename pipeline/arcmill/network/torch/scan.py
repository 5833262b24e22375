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
        on_cpu = stream.device.type == "cpu"
        mix, scan = (compiled_mix, compiled_scan) if on_cpu else (plain_mix, parallel_scan)
        mixed = mix(self.norm(stream), self.before, self.after, layout)
        # The scan's sums need float32, whatever the precision of the products.
        states = scan(self.gates(mixed).float(), layout)
        added: Tensor = self.projection(self.dropout(states, layout.lengths))
        return added


def plain_mix(own: Tensor, before: Tensor, after: Tensor, layout: Layout) -> Tensor:
    """`u` for each word, in plain torch operations, for a GPU."""
    mixed = own.addcmul(own.roll(1, 0) * layout.has_before, before)
    return mixed.addcmul(own.roll(-1, 0) * layout.has_after, after)


def parallel_scan(gates: Tensor, layout: Layout) -> Tensor:
    """`h * silu(o)` for each word, in plain torch operations, for a GPU.

    With h[t] = kept[t] * h[t-1] + states[t], each round doubles how far back a row has summed.
    """
    rates, values, outputs = gates.chunk(3, dim=1)
    rates, half = rates.sigmoid(), rates.shape[1] // 2

    def all_forwards(forwards: Tensor, backwards: Tensor) -> Tensor:
        return torch.cat([forwards, backwards.flip(0)], dim=1)

    forwards, backwards = (1 - rates).split(half, dim=1)
    kept = all_forwards(forwards * layout.has_before, backwards * layout.has_after)
    states = all_forwards(*(rates * values).split(half, dim=1))
    for doubling in range(int(layout.lengths.max() - 1).bit_length()):
        # The rows that roll around are multiplied by 0, as those of other sentences are.
        states = states.addcmul(kept, states.roll(1 << doubling, 0))
        kept = kept * kept.roll(1 << doubling, 0)
    return all_forwards(*states.split(half, dim=1)) * functional.silu(outputs)


def compiled_mix(own: Tensor, before: Tensor, after: Tensor, layout: Layout) -> Tensor:
    """`plain_mix` in numba, for the CPU."""
    inputs = own.contiguous(), before, after, offsets_of(layout.lengths)
    mixed: Tensor = _CompiledMix.apply(*inputs)  # type: ignore[no-untyped-call]
    return mixed


def compiled_scan(gates: Tensor, layout: Layout) -> Tensor:
    """`parallel_scan` in numba, for the CPU."""
    inputs = gates.contiguous(), offsets_of(layout.lengths)
    states: Tensor = _CompiledScan.apply(*inputs)  # type: ignore[no-untyped-call]
    return states


class _CompiledMix(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, own: Tensor, before: Tensor, after: Tensor, offsets: Offsets) -> Any:
        mixed = torch.empty_like(own)
        _mix(offsets, *_arrays(own, before, after, mixed))
        context.save_for_backward(own, before, after)
        context.offsets = offsets
        return mixed

    @staticmethod
    @once_differentiable
    def backward(context: Any, given: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        (own, before, after), given = context.saved_tensors, given.contiguous()
        found = torch.empty_like(own), torch.zeros_like(before), torch.zeros_like(after)
        # A word's gradient is the same mix of its neighbours', with the sides swapped.
        _mix(context.offsets, *_arrays(given, after, before, found[0]))
        _mix_gradients(context.offsets, *_arrays(own, given, *found[1:]))
        return *found, None


class _CompiledScan(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, gates: Tensor, offsets: Offsets) -> Tensor:
        parts = gates.unflatten(1, (3, -1))
        squashed = parts[:, ::2].sigmoid().contiguous()
        states, gated = (torch.empty(parts[:, 0].shape) for _ in range(2))
        _scan(offsets, *_by_way(parts.shape[2] // 2, gates, squashed, states, gated))
        context.save_for_backward(gates, squashed, states)
        context.offsets = offsets
        return gated

    @staticmethod
    @once_differentiable
    def backward(context: Any, given: Tensor) -> tuple[Tensor, None]:
        found = torch.empty_like(context.saved_tensors[0])
        tensors = *context.saved_tensors, given.contiguous(), found
        _scan_gradients(context.offsets, *_by_way(given.shape[1] // 2, *tensors))
        return found, None


def _arrays(*tensors: Tensor) -> list[Scores]:
    return [each.detach().numpy() for each in tensors]


def _by_way(units: int, *tensors: Tensor) -> list[Scores]:
    """Each as [words, 2 * part + direction, units], in the same memory."""
    return [each.reshape(len(each), -1, units) for each in _arrays(*tensors)]


@kernel
def _mix(offsets: Offsets, own: Scores, before: Scores, after: Scores, mixed: Scores) -> None:
    nothing = np.zeros(own.shape[1], np.float32)
    for sentence in range(len(offsets) - 1):
        start, end = offsets[sentence], offsets[sentence + 1]
        for word in range(start, end):
            left = own[word - 1] if word > start else nothing
            right = own[word + 1] if word + 1 < end else nothing
            row, out = own[word], mixed[word]
            for unit in range(len(out)):
                out[unit] = row[unit] + before[unit] * left[unit] + after[unit] * right[unit]


@kernel
def _mix_gradients(
    offsets: Offsets, own: Scores, given: Scores, of_before: Scores, of_after: Scores
) -> None:
    for sentence in range(len(offsets) - 1):
        for word in range(offsets[sentence] + 1, offsets[sentence + 1]):
            left, right, of_left, of_right = own[word - 1], own[word], given[word - 1], given[word]
            for unit in range(len(left)):
                of_before[unit] += of_right[unit] * left[unit]
                of_after[unit] += of_left[unit] * right[unit]


@kernel
def _scan(offsets: Offsets, gates: Scores, squashed: Scores, states: Scores, gated: Scores) -> None:
    """`squashed` holds the sigmoids of `z` and `o`."""
    state = np.empty(gates.shape[2], np.float32)
    for sentence in range(len(offsets) - 1):
        start, end = offsets[sentence], offsets[sentence + 1]
        for way in range(2):
            state[:] = 0
            for step in range(end - start):
                word = end - 1 - step if way else start + step
                rates, opened = squashed[word, way], squashed[word, 2 + way]
                values, outputs = gates[word, 2 + way], gates[word, 4 + way]
                kept, out = states[word, way], gated[word, way]
                for unit in range(len(state)):
                    state[unit] += rates[unit] * (values[unit] - state[unit])
                for unit in range(len(state)):
                    kept[unit], out[unit] = state[unit], state[unit] * outputs[unit] * opened[unit]


@kernel
def _scan_gradients(
    offsets: Offsets, gates: Scores, squashed: Scores, states: Scores, given: Scores, found: Scores
) -> None:
    """Fill in the gradient of the gates, given that of the gated states."""
    carried, one = np.empty(gates.shape[2], np.float32), np.float32(1)
    for sentence in range(len(offsets) - 1):
        start, end = offsets[sentence], offsets[sentence + 1]
        for way in range(2):
            carried[:] = 0
            for step in range(end - start - 1, -1, -1):
                word = end - 1 - step if way else start + step
                rates, opened = squashed[word, way], squashed[word, 2 + way]
                values, outputs = gates[word, 2 + way], gates[word, 4 + way]
                state, above = states[word, way], given[word, way]
                of_rates, of_values = found[word, way], found[word, 2 + way]
                of_outputs = found[word, 4 + way]
                # Short loops, so that the compiler can check their arrays apart and vectorise.
                for unit in range(len(carried)):
                    slope = opened[unit] * (one + outputs[unit] * (one - opened[unit]))
                    of_outputs[unit] = above[unit] * state[unit] * slope
                for unit in range(len(carried)):
                    total = carried[unit] + above[unit] * outputs[unit] * opened[unit]
                    of_values[unit] = of_value = total * rates[unit]
                    carried[unit] = total - of_value
                # c - h[t] is (1 - rate) * (c - h[t-1]).
                for unit in range(len(carried)):
                    of_rates[unit] = of_values[unit] * (values[unit] - state[unit])
