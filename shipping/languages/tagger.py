"""The teacher of entities. It is not told the language, so what it learns holds for all."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor, nn

from arcmill.arrays import Flags, Offsets, offsets_of
from arcmill.encodings.viterbi import search_entities
from arcmill.network.encoders import ScanConfig
from arcmill.trees.entities import OUTSIDE, entity_runs
from arcmill.trees.sentences import Sentences
from shipping.biaffine import fit, shuffled
from shipping.languages.context import IGNORED, Context, Gold, in_batches, numbered, summed_loss
from shipping.languages.lessons import Lesson
from shipping.languages.reader import States
from shipping.languages.schemes import NAMES, VALUES

_ENCODER = ScanConfig(layers=3, width=256, hidden=96)
_EPOCHS, _LEARNING_RATE = 6, 0.002
# Few sets mark both names and values, so each kind has its own output.
_TAGS = [
    [OUTSIDE, *(p + label for label in kind for p in ("B-", "I-"))] for kind in (NAMES, VALUES)
]


class Tagger(nn.Module):
    def __init__(self, lessons: Sequence[Lesson], weights: Path) -> None:
        super().__init__()
        torch.manual_seed(1)
        gold = Gold([each for each in lessons if _is_named(each)], ["entity"])
        self.context = Context(_ENCODER, gold)
        self.outputs = nn.ModuleList(nn.Linear(_ENCODER.width, len(tags)) for tags in _TAGS)
        words, random = gold.sentences, np.random.default_rng(1)
        targets = [_targets(gold, tags) for tags in _TAGS]

        def loss(batch: Offsets) -> Tensor:
            rows = words.word_rows(batch)
            states = self.context(gold.states[rows], words.lengths[batch])
            pairs = zip(self.outputs, targets, strict=True)
            return torch.stack([summed_loss(out(states), own[rows]) for out, own in pairs]).sum()

        batches = [batch for _ in range(_EPOCHS) for batch in shuffled(words.lengths, random)]
        fit(self, loss, batches, _LEARNING_RATE, weights)

    @torch.no_grad()
    def label(self, sentences: Sentences, read: States) -> Sentences:
        """Gold tags stay. A value counts only where it overlaps no name."""
        names, values = (np.empty(sentences.word_count, object) for _ in _TAGS)
        for rows, lengths in in_batches(sentences):
            states = self.context(read[rows], lengths)
            for found, output, tags in zip((names, values), self.outputs, _TAGS, strict=True):
                scores = output(states).log_softmax(1).numpy()
                found[rows] = np.array(tags, object)[
                    search_entities(offsets_of(lengths), scores, tags)
                ]
        gold = np.asarray(sentences.strings("entity").fill_null(""))
        names = np.where(gold == "", names, gold)
        firsts, lasts, _ = entity_runs(sentences.with_words(entity=pa.array(values, pa.string())))
        loose = _cannot_be_an_edge(sentences)
        for first, end in zip(firsts, lasts + 1, strict=True):
            own = first + np.flatnonzero(~loose[first:end])
            if len(own) and (names[first:end] == OUTSIDE).all():
                label = values[first][2:]
                names[own[0] : own[-1] + 1], names[own[0]] = f"I-{label}", f"B-{label}"
        return sentences.with_words(entity=pa.array(names, pa.string()))


def _cannot_be_an_edge(words: Sentences) -> Flags:
    """A value learned from English would take "dem" from "am", and so half of a token."""
    upos, feats = (words.strings(name).fill_null("") for name in ("upos", "feats"))
    is_article = np.asarray(pc.match_substring(feats, "Definite=Def")) & (np.asarray(upos) == "DET")
    found: Flags = is_article | np.isin(np.asarray(upos), ("ADP", "CCONJ", "SCONJ"))
    return found


def _is_named(lesson: Lesson) -> bool:
    """A treebank may share a sentence or two with a set of names."""
    return bool(lesson.sentences.words["entity"].null_count < lesson.sentences.word_count / 2)


def _targets(gold: Gold, tags: list[str]) -> Offsets:
    """A lesson teaches an output only if it has entities of that kind."""
    entities = gold.sentences.words["entity"]
    targets = numbered(entities.to_pylist(), tags).clip(0)
    teaches = np.bincount(gold.lesson_of_word, targets) > 0
    return np.where(
        teaches[gold.lesson_of_word] & np.asarray(entities.is_valid()), targets, IGNORED
    )
