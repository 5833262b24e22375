"""The BiLSTM encoder, over sentences that are concatenated in one tensor."""

from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from arcmill.arrays import Offsets, offsets_of, ranges
from arcmill.network.batching import longest_first
from arcmill.network.encoders import EncoderConfig
from arcmill.network.torch.devices import to_device


def packs(device: torch.device) -> bool:
    """cuDNN runs sequences of unequal length unpadded. On a CPU, only padded ones are fused."""
    return device.type == "cuda"


class TimeSteps:
    """Where each item goes among the rows of all time steps, read forwards and backwards.

    Each sequence is reversed on its own, so in both directions any padding comes after the
    items and cannot reach them.
    """

    def __init__(self, lengths: Offsets, device: torch.device) -> None:
        self.sequences, longest = len(lengths), int(lengths.max())
        sequence = np.repeat(np.arange(len(lengths)), lengths)
        step = ranges(np.zeros_like(lengths), lengths)
        # The rows of each step, and each item's place among them.
        sizes, slot = np.full(longest, len(lengths)), sequence
        self.packed_sizes = None
        if packs(device):
            sizes, slot = np.bincount(step), np.argsort(longest_first(lengths))[sequence]
            self.packed_sizes = torch.from_numpy(sizes)
        firsts = offsets_of(sizes)
        self.rows = int(firsts[-1])
        self.cells = [
            to_device(firsts[steps] + slot, device)
            for steps in (step, lengths[sequence] - 1 - step)
        ]


class BiLSTM(nn.Module):
    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.directions = nn.ModuleList(nn.LSTM(inputs, hidden) for _ in range(2))

    def forward(self, items: Tensor, steps: TimeSteps) -> Tensor:
        """[items, inputs] to [items, 2 * hidden]."""
        states, size = [], items.shape[1]
        for lstm, cells in zip(self.directions, steps.cells, strict=True):
            grid = items.new_zeros(steps.rows, size).index_copy_(0, cells, items)
            if steps.packed_sizes is None:
                output = lstm(grid.view(-1, steps.sequences, size))[0].flatten(0, 1)
            else:
                output = lstm(PackedSequence(grid, steps.packed_sizes))[0].data
            states.append(output.index_select(0, cells))
        return torch.cat(states, dim=1)


class SentenceDropout(nn.Module):
    """Drops the same features from every word of a sentence, which suits recurrent layers."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.keep = 1 - rate

    def forward(self, words: Tensor, lengths: Offsets) -> Tensor:
        if not self.training or self.keep == 1:
            return words
        masks = words.new_empty(len(lengths), words.shape[1]).bernoulli_(self.keep) / self.keep
        sentence_of_word = np.repeat(np.arange(len(lengths)), lengths)
        return words * masks.index_select(0, to_device(sentence_of_word, words.device))


class Layer(nn.Module):
    """A BiLSTM that replaces its input or, given a `width`, adds to it."""

    def __init__(self, inputs: int, hidden: int, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(inputs) if width else nn.Identity()
        self.lstm = BiLSTM(inputs, hidden)
        self.projection = nn.Linear(2 * hidden, width) if width else None

    def merge(self, stream: Tensor, states: Tensor) -> Tensor:
        return states if self.projection is None else stream + self.projection(states)


class BiLSTMEncoder(nn.Module):
    def __init__(self, config: EncoderConfig, inputs: int, dropout: float) -> None:
        super().__init__()
        self.entry = nn.Linear(inputs, config.width) if config.width else nn.Identity()
        self.dropout = SentenceDropout(dropout)
        self.size = config.width or inputs
        layers = []
        for _ in range(config.layers):
            layers.append(Layer(self.size, config.hidden, config.width))
            self.size = config.width or 2 * config.hidden
        self.layers = nn.ModuleList(layers)
        self.norm = nn.LayerNorm(self.size) if config.width else nn.Identity()

    def forward(self, words: Tensor, lengths: Offsets) -> Tensor:
        """[words, inputs] to [words, size], for sentences of these lengths."""
        steps = TimeSteps(lengths, words.device)
        stream = self.entry(self.dropout(words, lengths))
        for layer in cast("list[Layer]", self.layers):
            states = layer.lstm(layer.norm(stream), steps)
            stream = layer.merge(stream, self.dropout(states, lengths))
        output: Tensor = self.norm(stream)
        return output
