"""The teacher of Chinese word boundaries. Its words are more text for the student's segmenter."""

import re
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from arcmill.arrays import Offsets
from arcmill.network.encoders import ScanConfig
from arcmill.trees.sentences import Sentences
from shipping import conllu
from shipping.biaffine import fit, shuffled
from shipping.languages.context import Context, Gold, in_batches, summed_loss
from shipping.languages.lessons import Lesson, reader

# A character, or a run of Latin letters and digits.
_UNIT = re.compile(r"[A-Za-z0-9]+|\S")
_ENCODER = ScanConfig(layers=2, width=192, hidden=96)
_EPOCHS, _LEARNING_RATE = 5, 0.002


class WordCutter(nn.Module):
    def __init__(self, cut: Sentences, weights: Path) -> None:
        super().__init__()
        torch.manual_seed(1)
        words = [[_UNIT.findall(word) for word in own] for own in cut.lists("form")]
        starts = np.array([n == 0 for own in words for word in own for n in range(len(word))], int)
        units = Sentences.from_lists(form=[[u for word in own for u in word] for own in words])
        gold, random = Gold([Lesson("zh-units", "zh", units)], ["form"]), np.random.default_rng(1)
        self.context, self.output = Context(_ENCODER, gold), nn.Linear(_ENCODER.width, 2)

        def loss(batch: Offsets) -> Tensor:
            rows = units.word_rows(batch)
            states = self.context(gold.states[rows], units.lengths[batch])
            return summed_loss(self.output(states), starts[rows])

        batches = [batch for _ in range(_EPOCHS) for batch in shuffled(units.lengths, random)]
        fit(self, loss, batches, _LEARNING_RATE, weights)

    @torch.no_grad()
    def cut(self, texts: list[str]) -> list[str]:
        """Each sentence as a block of CoNLL-U."""
        units = Sentences.from_lists(form=list(map(_UNIT.findall, texts)))
        read, starts = reader().read(units), np.zeros(units.word_count, np.int64)
        for rows, lengths in in_batches(units):
            starts[rows] = self.output(self.context(read[rows], lengths)).argmax(1)
        return list(map(_block, texts, np.split(starts, units.offsets[1:-1])))


def _block(text: str, starts: Offsets) -> str:
    units = zip(_UNIT.finditer(text), starts, strict=True)
    spaced = "".join(
        " " * (start or text[unit.start() - 1].isspace()) + unit[0] for unit, start in units
    )
    return conllu.without_tree(" ".join(text.split()), spaced.split())
