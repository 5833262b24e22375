"""XLM-RoBERTa's lower layers, frozen: the states that the teacher reads for each word."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from arcmill.arrays import Offsets, offsets_of, ranges
from arcmill.network.batching import word_types
from arcmill.network.lookups import FormIds
from arcmill.network.subwords import Subwords
from arcmill.training.parser.datasets import MAX_WORD_CHARS
from arcmill.training.parser.initialization import load_pretrained
from arcmill.trees.sentences import Sentences
from shipping.languages.encoder import SIZE, Encoder

SOURCE = "FacebookAI/xlm-roberta-base"
# A word is its last subword in the first of these, for its ending, and its mean in the others.
_LAYERS = (3, 6, 8)
WIDTH = len(_LAYERS) * SIZE
_BATCH_SUBWORDS = 400
# In running text no space comes before a mark, or before a Chinese or Japanese word.
_UNSPACED = re.compile(r"[\W\u3040-\u9fff]")
_SAMPLE = (
    "Die alte Fähre , die um 6:30 ablegte , kam nicht an . Pourquoi Anna la vendrait -elle ? "
    "Они хотят больше ( около 40 % ) ! 東京 に 行く 。 他们 想 要 更 多 ， 서울에 간다 . "
    "Hän ei tullut , koska satoi . Dijo que el gobierno de Turquía no lo sabía : Evet , geldi ."
)

States = NDArray[np.float16]


class Reader:
    @torch.inference_mode()
    def read(self, sentences: Sentences) -> States:
        """[words, WIDTH]"""
        states = np.empty((sentences.word_count, WIDTH), np.float16)
        subwords, firsts = self._subwords(sentences)
        starts = firsts[sentences.offsets]
        sizes = np.diff(starts)
        order = np.argsort(sizes, kind="stable")
        cuts = np.flatnonzero(np.diff(np.cumsum(sizes[order] + 2) // _BATCH_SUBWORDS)) + 1
        for batch in np.split(order, cuts):
            rows = sentences.word_rows(batch)
            low, *higher = self._encoder(
                subwords[ranges(starts[batch], sizes[batch])], sizes[batch]
            )
            counts = firsts[rows + 1] - firsts[rows]
            # Each sentence has a subword that opens it, and one that closes it.
            before = 1 + 2 * np.repeat(np.arange(len(batch)), sentences.lengths[batch])
            places = offsets_of(counts)[:-1] + before
            bags = torch.from_numpy(ranges(places, counts)), torch.from_numpy(places - before)
            means = (functional.embedding_bag(bags[0], each, bags[1]) for each in higher)
            states[rows] = torch.cat([low[places + counts - 1], *means], dim=1).half().numpy()
        return states

    def _subwords(self, sentences: Sentences) -> tuple[Offsets, Offsets]:
        """All subwords in a row, and where each word's begin."""
        types = word_types(sentences, None, MAX_WORD_CHARS)
        ids, offsets = self._ids(types.forms)
        counts = np.diff(offsets)[types.type_of_word]
        return ids[ranges(offsets[types.type_of_word], counts)], offsets_of(counts)

    @cached_property
    def _pretrained(self) -> tuple[Any, Any]:
        return load_pretrained(SOURCE, "the teacher's encoder")

    @cached_property
    def _ids(self) -> FormIds:
        tokenizer, _ = self._pretrained
        cut = Subwords(tokenizer.backend_tokenizer, [tokenizer.unk_token_id])
        space = tokenizer.convert_tokens_to_ids("▁")

        def ids(form: str) -> Sequence[int]:
            found = cut(form)
            return found[1:] if found[0] == space and found[1:] and _UNSPACED.match(form) else found

        return FormIds(ids)

    @cached_property
    def _encoder(self) -> Encoder:
        sample, _ = self._subwords(Sentences.from_lists(form=[_SAMPLE.split()]))
        return Encoder(*self._pretrained, _LAYERS, sample)
