"""From the reader's frozen states to a teacher's own, and the gold that it learns them from."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from arcmill.arrays import Offsets
from arcmill.network.batching import cut_into_batches, longest_first
from arcmill.network.encoders import ScanConfig
from arcmill.network.torch.bilstm import SentenceDropout
from arcmill.network.torch.devices import reduced_precision, with_filler
from arcmill.trees.sentences import Sentences
from shipping.languages.lessons import Lesson
from shipping.languages.reader import WIDTH, States

IGNORED = -100
_DROPOUT, _LABELLED_TOGETHER = 0.15, 2000


class Gold:
    """Lessons in a row. Their states are loaded only for training."""

    def __init__(self, lessons: Sequence[Lesson], columns: Sequence[str]) -> None:
        self.lessons = lessons
        parts = [each.sentences.without_words(*each.without) for each in lessons]
        self.sentences = Sentences.concat(
            [Sentences(part.offsets, {n: part.strings(n) for n in columns}) for part in parts]
        )
        self.lesson_of_word = np.repeat(np.arange(len(parts)), [p.word_count for p in parts])

    @cached_property
    def states(self) -> States:
        return np.concatenate([each.states() for each in self.lessons])


class Context(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, config: ScanConfig, gold: Gold) -> None:
        super().__init__()
        sample = np.concatenate([each.states()[::50] for each in gold.lessons]).astype(np.float32)
        self.register_buffer("mean", torch.from_numpy(sample.mean(0)))
        self.register_buffer("deviation", torch.from_numpy(sample.std(0)))
        self.dropout, self.entry = SentenceDropout(_DROPOUT), nn.Linear(WIDTH, config.width)
        self.encoder = config.torch_module(config.width, _DROPOUT)

    def forward(self, read: States, lengths: Offsets, added: Tensor | None = None) -> Tensor:
        lengths = with_filler(lengths)
        filler = (0, 0, 0, lengths[-1])
        given = functional.pad(torch.from_numpy(read), filler).float()
        given = given.sub_(self.mean).div_(self.deviation)
        # Each of so many inputs takes a step as large as any other weight's, so they are scaled.
        with reduced_precision(given.device, torch.bfloat16, cpu=True):
            words = self.entry(self.dropout(given, lengths)) * 0.3
            words = words if added is None else words + functional.pad(added, filler)
            states: Tensor = self.encoder(functional.leaky_relu(words, 0.4), lengths)
        return states[: len(read)]


def in_batches(sentences: Sentences) -> Iterator[tuple[Offsets, Offsets]]:
    """The rows and the lengths of sentences of like length."""
    lengths = sentences.lengths
    for batch in cut_into_batches(longest_first(lengths), lengths, _LABELLED_TOGETHER):
        yield sentences.word_rows(batch), lengths[batch]


def summed_loss(scores: Tensor, targets: Offsets) -> Tensor:
    return functional.cross_entropy(scores, torch.from_numpy(targets), reduction="sum")


def numbered(values: Sequence[object], labels: Sequence[object]) -> Offsets:
    number_of = {label: number for number, label in enumerate(labels)}
    return np.array([number_of.get(value, IGNORED) for value in values], np.int64)
