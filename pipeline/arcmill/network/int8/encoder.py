"""What an encoder's 8-bit pass implements, and how it reads the torch module's weights."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from numpy.typing import NDArray

from arcmill.arrays import Offsets
from arcmill.network.int8.matrices import Matrix, Rows, pack
from arcmill.trees.sentences import Sentences

# In float64, so that the BLAS at hand cannot change how combined weights are rounded.
Weights = Mapping[str, NDArray[Any]]


class Int8Encoder(ABC):
    # The number of values in a state.
    size: int
    # A last LayerNorm whose gain and bias the states lack. The outputs fold them in.
    last_norm: str | None = None

    @abstractmethod
    def encode(
        self, vectors: Rows, type_of_word: Offsets, sentences: Sentences
    ) -> Iterator[tuple[Rows, Offsets]]:
        """From the vectors of the distinct words, yield blocks of states and the word of each row.

        A block has a multiple of TILE rows, and -1 marks a row as padding. Its arrays may be
        reused for the next block. No state may depend on the other sentences.
        """


class Linear(NamedTuple):
    matrix: NDArray[Any]  # [inputs, outputs]
    bias: NDArray[Any]

    @classmethod
    def named(cls, weights: Weights, name: str, inputs: int, outputs: int) -> "Linear":
        """The weights of a torch `nn.Linear`."""
        return cls(weights[f"{name}.weight"].T, weights[f"{name}.bias"]).checked(inputs, outputs)

    def checked(self, inputs: int, outputs: int) -> "Linear":
        """The kernels check no bounds, so a wrong shape must never reach them."""
        if (self.matrix.shape, self.bias.shape) != ((inputs, outputs), (outputs,)):
            raise ValueError(f"a matrix is {self.matrix.shape}, and not {inputs, outputs}")
        return self

    def after(self, weights: Weights, norm: str | None) -> "Linear":
        """With the gain and the bias of the LayerNorm before it folded in."""
        if not norm:
            return self
        gain, shift = weights[f"{norm}.weight"], weights[f"{norm}.bias"]
        return Linear(self.matrix * gain[:, None], self.bias + shift @ self.matrix)

    def centred(self) -> Matrix:
        """Packed to give outputs of mean 0, which spares a later LayerNorm that step."""
        return pack(self.matrix - self.matrix.mean(1, keepdims=True), self.bias - self.bias.mean())
