"""Muon (Jordan et al. 2024): momentum, made orthogonal, for the encoder's matrices.

torch's own computes in bfloat16, which is many times slower on a CPU without instructions for it.
"""

from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _ROUNDS = 0.95, 5
# Of the Newton-Schulz iteration, which brings every singular value near 1.
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.775, 2.0315
# An update is as large as AdamW's usually is, so both take one learning rate (Liu et al. 2025).
_UPDATE_SIZE = 0.2


class Muon(torch.optim.AdamW):
    """Groups that are not marked `orthogonal` take AdamW's steps."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for matrix in group["params"] if group.get("orthogonal") else ():
                if matrix.grad is not None:
                    self._update(matrix, matrix.grad, group["lr"], group["weight_decay"])
                    matrix.grad = None
        return super().step(closure)

    def _update(self, matrix: Tensor, gradient: Tensor, rate: float, decay: float) -> None:
        state = self.state[matrix]
        if not state:
            # AdamW looks for a step in every state that it restores.
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(matrix))
        momentum = state["momentum"].lerp_(gradient, 1 - _MOMENTUM)
        direction = _orthogonal(gradient.lerp(momentum, _MOMENTUM))
        size = _UPDATE_SIZE * max(matrix.shape) ** 0.5
        matrix.mul_(1 - rate * decay).add_(direction, alpha=-rate * size)


def _orthogonal(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (torch.linalg.norm(matrix) + 1e-12)
    for _ in range(_ROUNDS):
        square = matrix @ matrix.T
        factor = torch.addmm(square, square, square, beta=_CUBIC, alpha=_QUINTIC)
        matrix = torch.addmm(matrix, factor, matrix, beta=_LINEAR)
    return matrix
