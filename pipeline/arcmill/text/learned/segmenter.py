"""The network segmenter: a cutter finds tokens, then a second network labels what follows each."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import model_validator
from safetensors import SafetensorError
from safetensors.numpy import load, save

from arcmill.arrays import Flags, Offsets, Scores
from arcmill.errors import ArcmillError
from arcmill.settings import Settings
from arcmill.text.config import SEGMENTER_CONFIG, SEGMENTER_WEIGHTS
from arcmill.text.documents.cleaning import CleanText
from arcmill.text.documents.cuts import Cuts
from arcmill.text.learned.cutter import Cutter
from arcmill.text.learned.edits import Edit
from arcmill.text.learned.features import token_keys
from arcmill.text.learned.labeler import Int8Labeler, Labeler, LabelerConfig
from arcmill.text.options import Precision

if TYPE_CHECKING:
    from arcmill.text.learned.rules import Rules

# What follows a token: the next one, the next sentence, or after a space more of the same word.
NEXT_TOKEN, NEXT_SENTENCE, SAME_TOKEN = range(3)
# Some networks have a fourth label: the next token follows, and this one is no multiword token.
ONE_WORD = 3


class SegmenterConfig(Settings):
    format: Literal[1] = 1
    cutter: LabelerConfig
    sentences: LabelerConfig
    edits: tuple[Edit, ...]
    # Added to the score of a sentence end; chosen on dev.
    sentence_bias: float

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.cutter.labels != len(self.edits):
            raise ValueError("the cutter needs an edit for each label")
        return self


def paragraph_of_token(text: CleanText, paragraphs: Flags, starts: Offsets) -> Offsets:
    firsts = np.searchsorted(starts, text.chunk_starts[paragraphs])
    return np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(starts)))


def _fold_one_word(scores: Scores) -> Scores:
    """The first three labels, with any ONE_WORD counted as NEXT_TOKEN. Changes `scores`."""
    if scores.shape[1] > ONE_WORD:
        scores[:, NEXT_TOKEN] = np.maximum(scores[:, NEXT_TOKEN], scores[:, ONE_WORD])
    return scores[:, :ONE_WORD]


def sentence_margins(scores: Scores) -> Scores:
    """By how much a sentence end beats the other labels."""
    scores = _fold_one_word(scores)
    others = np.maximum(scores[:, NEXT_TOKEN], scores[:, SAME_TOKEN])
    margins: Scores = scores[:, NEXT_SENTENCE] - others
    return margins


class NetworkSegmenter:
    window = 1 << 18

    def __init__(
        self, cutter: Cutter, sentences: Labeler, sentence_bias: float, rules: "Rules | None" = None
    ) -> None:
        self._rules = rules
        self._cutter, self._sentences, self._sentence_bias = cutter, sentences, sentence_bias

    @classmethod
    def load(
        cls, folder: Path, precision: Precision = "int8", rules: "Rules | None" = None
    ) -> Self:
        labeler = Int8Labeler if precision == "int8" else Labeler
        path = folder / SEGMENTER_CONFIG
        try:
            config = SegmenterConfig.stored(json.loads(path.read_bytes()))
            path = folder / SEGMENTER_WEIGHTS
            weights = load(path.read_bytes())
            cutter, sentences = (
                labeler(part, {key: weights[f"{name}.{key}"] for key in part.shapes})
                for name, part in (("cutter", config.cutter), ("sentences", config.sentences))
            )
        except OSError as error:
            raise ArcmillError(f"cannot read {path}: {error.strerror or error}") from None
        except (KeyError, SafetensorError, ValueError):
            raise ArcmillError(f"{path} is damaged, or comes from a newer Arcmill") from None
        return cls(Cutter(cutter, config.edits), sentences, config.sentence_bias, rules)

    def save(self, folder: Path) -> None:
        weights = {
            f"{name}.{key}": array
            for name, network in (("cutter", self._cutter.network), ("sentences", self._sentences))
            for key, array in network.weights.items()
        }
        (folder / SEGMENTER_WEIGHTS).write_bytes(save(weights))
        config = SegmenterConfig(
            cutter=self._cutter.network.config,
            sentences=self._sentences.config,
            edits=self._cutter.edits,
            sentence_bias=self._sentence_bias,
        )
        (folder / SEGMENTER_CONFIG).write_text(config.model_dump_json() + "\n", encoding="utf-8")

    def cut(self, text: CleanText, paragraphs: Flags) -> Cuts:
        cut = self._cutter.cut(text, paragraphs)
        starts, ends, multiword, words = self._rules.tokens(text, cut) if self._rules else cut
        groups = paragraph_of_token(text, paragraphs, starts)
        scores = self._sentences.scores(token_keys(text.codes, starts, ends), groups)
        if scores.shape[1] > ONE_WORD:
            several = scores[multiword].argmax(1) != ONE_WORD
            multiword, words = multiword[several], words.filter(several)
        scores = _fold_one_word(scores[:-1])
        odds = np.append(np.float32(0), sentence_margins(scores) + self._sentence_bias)
        apart = ordinals = starts[:0]
        if self._rules:
            apart, ordinals = self._rules.sentences(text.codes, starts, ends, groups, odds)
        opens = odds > 0
        goes_on = (scores[:, SAME_TOKEN] > scores[:, NEXT_TOKEN]) & ~opens[1:]
        separate = np.append(True, ~goes_on | (ends[:-1] == starts[1:]))
        separate[ordinals] = False
        token_starts, odds = starts[separate], odds[separate]
        if len(apart):
            places = np.searchsorted(token_starts, ends[apart] - 1)
            token_starts = np.insert(token_starts, places, ends[apart] - 1)
            odds = np.insert(odds, places, -np.inf)
        return Cuts(token_starts, starts[opens], starts[multiword], ends[multiword], words, odds)
