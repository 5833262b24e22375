"""An encoder in one file: a word's state is a ReLU layer over its neighbours' vectors.

A package installs it with the entry point `window = tests.network.window_encoder:WindowConfig`
in the group `arcmill.encoders`.
"""

import numpy as np

from arcmill.network.encoders import EncoderConfig
from arcmill.network.int8.encoder import Int8Encoder, Linear
from arcmill.network.int8.kernels import add_product, round_rows
from arcmill.network.int8.matrices import Rows, pack, padded


class WindowConfig(EncoderConfig):
    # Words on each side.
    reach: int = 1

    def torch_module(self, inputs, dropout):
        import torch

        class Window(torch.nn.Linear):
            size, reach = self.hidden, self.reach

            def forward(self, words, lengths):
                window = words[torch.from_numpy(neighbours(lengths, self.reach))]
                return super().forward(window.flatten(1)).relu()

        return Window((2 * self.reach + 1) * inputs, self.hidden)

    def int8_pass(self, weights, inputs):
        return Int8Window(self, weights, inputs)


class Int8Window(Int8Encoder):
    def __init__(self, config, weights, inputs):
        self.size, self.reach, places = config.hidden, config.reach, 2 * config.reach + 1
        matrix, bias = Linear.named(weights, "encoder", places * inputs, self.size)
        self.matrices = [pack(part, bias / places) for part in np.split(matrix, places)]

    def encode(self, vectors, type_of_word, sentences):
        count = sentences.word_count
        sums, states = padded(count, self.size), Rows.blank(count, self.size)
        places = neighbours(sentences.lengths, self.reach).T
        for matrix, words in zip(self.matrices, places, strict=True):
            types = np.resize(type_of_word[words], len(sums))
            add_product(vectors.bytes[types], vectors.scales[types], count, matrix, sums)
        round_rows(sums, count, 0.0, 0, *states)
        yield states, np.append(np.arange(count), np.full(len(sums) - count, -1))


def neighbours(lengths, reach):
    """[words, window]. The first and last words of a sentence stand in for those beyond it."""
    ends, sizes = (np.repeat(each, lengths)[:, None] for each in (lengths.cumsum(), lengths))
    window = np.arange(lengths.sum())[:, None] + np.arange(-reach, reach + 1)
    return window.clip(ends - sizes, ends - 1)
