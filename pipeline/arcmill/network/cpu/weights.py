"""The torch modules' weights as plain matrices, with each LayerNorm's gain and bias folded in."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from arcmill.arrays import Scores
from arcmill.network.config import EncoderConfig, NetworkConfig
from arcmill.network.vocabularies import Output, Role

Weights = Mapping[str, Scores]
# The slope of a hidden layer below 0.
LEAK = 0.1


class Linear(NamedTuple):
    # [inputs, outputs]
    matrix: Scores
    bias: Scores

    @classmethod
    def named(cls, weights: Weights, name: str, norm: str | None = None) -> "Linear":
        return cls(weights[f"{name}.weight"].T, weights[f"{name}.bias"]).after(weights, norm)

    def after(self, weights: Weights, norm: str | None) -> "Linear":
        """With the gain and the bias of the LayerNorm before it folded in."""
        matrix, bias = self
        if norm:
            bias = bias + weights[f"{norm}.bias"] @ matrix
            matrix = matrix * weights[f"{norm}.weight"][:, None]
        return Linear(np.ascontiguousarray(matrix), bias)

    def __call__(self, inputs: Scores) -> Scores:
        outputs = inputs @ self.matrix
        outputs += self.bias
        return outputs

    def check(self, inputs: int, outputs: int) -> None:
        """The kernels check no bounds, so a wrong shape must never reach them."""
        if (self.matrix.shape, self.bias.shape) != ((inputs, outputs), (outputs,)):
            raise ValueError(f"a matrix is {self.matrix.shape}, and not {inputs, outputs}")


class Direction(NamedTuple):
    """One LSTM. Its sigmoid gates' weights are halved: sigmoid(x) = (1 + tanh(x / 2)) / 2."""

    given: Linear
    recurrent: Scores

    @classmethod
    def named(cls, weights: Weights, name: str, norm: str | None) -> "Direction":
        recurrent = weights[f"{name}.weight_hh_l0"].T
        scale = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), len(recurrent))
        bias = weights[f"{name}.bias_ih_l0"] + weights[f"{name}.bias_hh_l0"]
        given = Linear(weights[f"{name}.weight_ih_l0"].T * scale, bias * scale)
        return cls(given.after(weights, norm), np.ascontiguousarray(recurrent * scale))


class EncoderWeights:
    """Its states lack the gain and bias of `last_norm`, which whoever reads them folds in."""

    def __init__(self, config: EncoderConfig, weights: Weights, inputs: int) -> None:
        self.hidden, self.size = config.hidden, config.width or inputs
        self.entry = Linear.named(weights, "encoder.entry") if config.width else None
        self.last_norm = "encoder.norm" if self.entry else None
        self.layers: list[list[Direction]] = []
        self.projections: list[Linear] = []
        if self.entry:
            self.entry.check(inputs, config.width)
        for number in range(config.layers):
            name = f"encoder.layers.{number}"
            norm = f"{name}.norm" if self.entry else None
            ways = [Direction.named(weights, f"{name}.lstm.directions.{w}", norm) for w in range(2)]
            for way in ways:
                way.given.check(self.size, 4 * config.hidden)
            self.layers.append(ways)
            self.size = config.width or 2 * config.hidden
            if self.entry:
                self.projections.append(Linear.named(weights, f"{name}.projection"))
                self.projections[-1].check(2 * config.hidden, config.width)


class NetworkWeights:
    """`barred` holds, by output, the labels that no word may get."""

    def __init__(
        self,
        config: NetworkConfig,
        outputs: Sequence[Output],
        barred: Mapping[str, list[int]],
        weights: Weights,
        inputs: int,
    ) -> None:
        self.encoder = EncoderWeights(config.encoder, weights, inputs)
        self.shared: dict[Role, Linear] = {}
        self.scorers: dict[str, Linear] = {}
        for role in dict.fromkeys(output.role for output in outputs):
            norm, size = self.encoder.last_norm, self.encoder.size
            if hidden := config.hidden_before(role):
                self.shared[role] = Linear.named(weights, f"outputs.{role}.shared.0", norm)
                self.shared[role].check(size, hidden)
                norm, size = None, hidden
            for index, output in enumerate(o for o in outputs if o.role == role):
                matrix, bias = Linear.named(weights, f"outputs.{role}.scorers.{index}", norm)
                self.scorers[output.name] = scorer = Linear(matrix, bias.copy())
                scorer.check(size, len(output.labels))
                scorer.bias[barred[output.name]] = -np.inf
