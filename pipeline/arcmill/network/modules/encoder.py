"""The encoder: word vectors in, a state for each word in its sentence out."""

from typing import cast

from torch import Tensor, nn

from arcmill.arrays import Offsets
from arcmill.network.config import EncoderConfig
from arcmill.network.modules.bilstm import BiLSTM, TimeSteps


class SentenceDropout(nn.Module):
    """Drops the same features from every word of a sentence, which suits recurrent layers."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.keep = 1 - rate

    def forward(self, words: Tensor, steps: TimeSteps) -> Tensor:
        if not self.training:
            return words
        masks = words.new_empty(steps.sequences, words.shape[1]).bernoulli_(self.keep) / self.keep
        return words * masks.index_select(0, steps.sequence_of_item)


class Layer(nn.Module):
    """A BiLSTM that replaces its input or, given a `width`, adds to it."""

    def __init__(self, inputs: int, hidden: int, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(inputs) if width else nn.Identity()
        self.lstm = BiLSTM(inputs, hidden)
        self.projection = nn.Linear(2 * hidden, width) if width else None

    def merge(self, stream: Tensor, states: Tensor) -> Tensor:
        return states if self.projection is None else stream + self.projection(states)


class Encoder(nn.Module):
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
        stream = self.entry(self.dropout(words, steps))
        for layer in self.stack:
            states = layer.lstm(layer.norm(stream), steps)
            stream = layer.merge(stream, self.dropout(states, steps))
        output: Tensor = self.norm(stream)
        return output

    @property
    def stack(self) -> list[Layer]:
        return cast(list[Layer], list(self.layers))
