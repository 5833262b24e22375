"""Lexers: each gives a vector of its `size` for every distinct word, from that word alone."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from arcmill.arrays import Offsets, offsets_of, ranges
from arcmill.network.config import CharactersConfig, SubwordsConfig
from arcmill.network.entries import UNKNOWN, SubwordLookup, VocabularyLookup
from arcmill.network.modules.bilstm import BiLSTM, TimeSteps
from arcmill.network.modules.devices import to_device
from arcmill.network.word_types import WordTypes


class Lexer(nn.Module):
    """The sum of a word's rows in a learned table."""

    def __init__(self, lookup: VocabularyLookup, columns: int) -> None:
        super().__init__()
        self.lookup, self.size = lookup, columns
        # Left empty, since loading fills it and training starts with `initialise`.
        self.table = nn.Parameter(torch.empty(lookup.rows, columns))
        self._hide_rate = np.zeros(0)

    def initialise(self, counts: Sequence[int], word_dropout: float) -> None:
        """Make ready for training, given how often each entry was seen."""
        nn.init.normal_(self.table, std=0.1)
        self._hide_rate = word_dropout / (word_dropout + np.array([1, *counts]).clip(1))

    def forward(self, types: WordTypes) -> Tensor:
        ids, offsets = self.lookup(types)
        starts = to_device(offsets[:-1], self.table.device)
        return functional.embedding_bag(self._rows(ids), self.table, starts, mode="sum")

    def _rows(self, ids: Offsets) -> Tensor:
        """In training, rare entries are sometimes hidden, so that row 0 gets learned."""
        if self.training:
            ids = np.where(torch.rand(len(ids)).numpy() < self._hide_rate[ids], UNKNOWN, ids)
        return to_device(ids, self.table.device)


class CharacterLexer(Lexer):
    # Forms go through in groups of like length, so that one long form pads few others.
    _GROUP = 256

    def __init__(self, lookup: VocabularyLookup, config: CharactersConfig) -> None:
        super().__init__(lookup, config.embedding)
        self.size = 2 * config.hidden
        self.lstm = BiLSTM(config.embedding, config.hidden)

    def forward(self, types: WordTypes) -> Tensor:
        ids, offsets = self.lookup(types)
        lengths = np.diff(offsets)
        order = np.argsort(lengths, kind="stable")
        groups = np.split(order, range(self._GROUP, len(order), self._GROUP))
        ends = [self._ends(ids[ranges(offsets[g], lengths[g])], lengths[g]) for g in groups]
        return torch.cat(ends)[to_device(np.argsort(order), self.table.device)]

    def _ends(self, ids: Offsets, lengths: Offsets) -> Tensor:
        device, half = self.table.device, self.size // 2
        characters = functional.embedding(self._rows(ids), self.table)
        states = self.lstm(characters, TimeSteps(lengths, device))
        offsets = to_device(offsets_of(lengths), device)
        return torch.cat([states[offsets[1:] - 1, :half], states[offsets[:-1], half:]], dim=1)


class SubwordLexer(nn.Module):
    """The mean of a word's frozen subword vectors."""

    table: Tensor

    def __init__(self, config: SubwordsConfig, folder: Path) -> None:
        super().__init__()
        self._lookup, self.size = SubwordLookup(folder), config.size
        self.register_buffer("table", torch.empty(self._lookup.rows, config.size))

    def forward(self, types: WordTypes) -> Tensor:
        ids, offsets = self._lookup(types)
        device = self.table.device
        starts = to_device(offsets[:-1], device)
        return functional.embedding_bag(to_device(ids, device), self.table, starts, mode="mean")
