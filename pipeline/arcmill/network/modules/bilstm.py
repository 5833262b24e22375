"""A BiLSTM over sequences that lie end to end in one tensor."""

import numpy as np
import torch
from torch import Tensor, nn

from arcmill.arrays import Offsets, ranges
from arcmill.network.modules.devices import to_device


class Padding:
    """Where each item goes in a [steps, sequences] grid, read forwards and backwards.

    Each sequence is reversed on its own, so in both directions the padding comes after the
    items and cannot reach them. Unlike packing, this keeps torch's fused CPU kernel in use.
    """

    def __init__(self, lengths: Offsets, device: torch.device) -> None:
        self.shape = (int(lengths.max()), len(lengths))
        sequence = np.repeat(np.arange(len(lengths)), lengths)
        step = ranges(np.zeros_like(lengths), lengths)
        self.cells = [
            to_device(steps * len(lengths) + sequence, device)
            for steps in (step, lengths[sequence] - 1 - step)
        ]


class BiLSTM(nn.Module):
    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.directions = nn.ModuleList(nn.LSTM(inputs, hidden) for _ in range(2))

    def forward(self, items: Tensor, padding: Padding) -> Tensor:
        """[items, inputs] to [items, 2 * hidden]."""
        steps, sequences = padding.shape
        states = []
        for lstm, cells in zip(self.directions, padding.cells, strict=True):
            grid = items.new_zeros(steps * sequences, items.shape[1]).index_copy_(0, cells, items)
            output, _ = lstm(grid.view(steps, sequences, -1))
            states.append(output.flatten(0, 1).index_select(0, cells))
        return torch.cat(states, dim=1)
