"""The whole network: lexers, which embed each distinct word, then the encoder and the outputs."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from arcmill.arrays import Offsets, offsets_of, ranges
from arcmill.network.batching import WordTypes, word_types
from arcmill.network.config import LEAK, CharactersConfig, NetworkConfig, SubwordsConfig
from arcmill.network.lookups import LOOKUPS, UNKNOWN, VocabularyLookup
from arcmill.network.subwords import SubwordLookup
from arcmill.network.torch.bilstm import BiLSTM, TimeSteps
from arcmill.network.torch.devices import reduced_precision, to_device
from arcmill.network.torch.transformer import Transformer
from arcmill.network.vocabularies import Output, Vocabularies
from arcmill.trees.sentences import Sentences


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


class Outputs(nn.Module):
    """The outputs of one role, which may share a hidden layer."""

    def __init__(self, outputs: Sequence[Output], inputs: int, hidden: int) -> None:
        super().__init__()
        self.names = [output.name for output in outputs]
        self.shared = (
            nn.Sequential(nn.Linear(inputs, hidden), nn.LeakyReLU(LEAK, inplace=True))
            if hidden
            else nn.Identity()
        )
        self.scorers = nn.ModuleList(
            nn.Linear(hidden or inputs, len(output.labels)) for output in outputs
        )

    def forward(self, states: Tensor) -> dict[str, Tensor]:
        """[words, inputs] to [words, labels] for each output, by name."""
        shared = self.shared(states)
        return {name: scorer(shared) for name, scorer in zip(self.names, self.scorers, strict=True)}


class Network(nn.Module):
    """`folder` holds the tokenizers of the pretrained parts."""

    def __init__(self, config: NetworkConfig, vocabularies: Vocabularies, folder: Path) -> None:
        super().__init__()
        self.config, self.vocabularies = config, vocabularies
        parts: dict[str, Lexer | SubwordLexer] = {}
        for name, kind in LOOKUPS.items():
            if section := getattr(config, name):
                lookup = kind(section, vocabularies.inputs[name])
                parts[name] = (
                    CharacterLexer(lookup, section)
                    if name == "characters"
                    else Lexer(lookup, section.size)
                )
        if config.subwords:
            parts["subwords"] = SubwordLexer(config.subwords, folder)
        self.lexers = nn.ModuleDict(parts)
        inputs = sum(part.size for part in parts.values())
        self.transformer = Transformer(config.transformer, folder) if config.transformer else None
        if self.transformer:
            inputs += self.transformer.size
        self.encoder: nn.Module = config.encoder.torch_module(inputs, config.dropout)
        size = cast(int, self.encoder.size)

        self.outputs = nn.ModuleDict()
        for role in dict.fromkeys(output.role for output in vocabularies.outputs):
            outputs = [output for output in vocabularies.outputs if output.role == role]
            self.outputs[role] = Outputs(outputs, size, config.hidden_before(role))

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def sizes(self, sentences: Sentences, max_chars: int) -> Offsets:
        """Each sentence's size in a padded batch, in words of average cost.

        Sentences with equally many words may differ by half in their subwords.
        """
        if not self.transformer:
            return sentences.lengths
        sizes = self.transformer.sizes(word_types(sentences, None, max_chars), sentences.offsets)
        scaled: Offsets = np.ceil(sizes * sentences.word_count / sizes.sum()).astype(np.int64)
        return scaled

    def look_up(self, sentences: Sentences, max_chars: int) -> tuple[WordTypes, Tensor]:
        """The distinct words, and the lexers' vectors for them: [types, inputs]."""
        tags = self.config.tags
        types = word_types(sentences, tags.column if tags else None, max_chars)
        nothing = torch.empty(len(types.forms), 0, device=self.device)
        return types, torch.cat([nothing, *(lexer(types) for lexer in self.lexers.values())], dim=1)

    def encode(self, types: WordTypes, vectors: Tensor, rows: Offsets, lengths: Offsets) -> Tensor:
        """[rows, size]: states for the words at `rows`, which are sentences of these `lengths`."""
        chosen = types.type_of_word[rows]
        words = vectors.index_select(0, to_device(chosen, self.device))
        if self.transformer:
            with reduced_precision(self.device, torch.bfloat16, cpu=self.transformer.cpu_bf16):
                in_context = self.transformer(types.forms, chosen, lengths)
            words = torch.cat([words, in_context.float()], dim=1)
        states: Tensor = self.encoder(words, lengths)
        return states
