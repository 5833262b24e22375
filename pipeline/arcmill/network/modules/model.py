"""The whole network, assembled from its configuration."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from arcmill.arrays import Offsets
from arcmill.network.config import NetworkConfig
from arcmill.network.entries import LOOKUPS
from arcmill.network.modules import lexers
from arcmill.network.modules.devices import reduced_precision, to_device
from arcmill.network.modules.encoder import Encoder
from arcmill.network.modules.outputs import Outputs
from arcmill.network.modules.transformer import Transformer
from arcmill.network.vocabularies import Vocabularies
from arcmill.network.word_types import WordTypes, word_types
from arcmill.trees.sentences import Sentences


class Network(nn.Module):
    """`folder` holds the tokenizers of the pretrained parts."""

    def __init__(self, config: NetworkConfig, vocabularies: Vocabularies, folder: Path) -> None:
        super().__init__()
        self.config, self.vocabularies = config, vocabularies
        parts: dict[str, lexers.Lexer | lexers.SubwordLexer] = {}
        for name, kind in LOOKUPS.items():
            if section := getattr(config, name):
                lookup = kind(section, vocabularies.inputs[name])
                parts[name] = (
                    lexers.CharacterLexer(lookup, section)
                    if name == "characters"
                    else lexers.Lexer(lookup, section.size)
                )
        if config.subwords:
            parts["subwords"] = lexers.SubwordLexer(config.subwords, folder)
        self.lexers = nn.ModuleDict(parts)
        inputs = sum(part.size for part in parts.values())
        self.transformer = Transformer(config.transformer, folder) if config.transformer else None
        if self.transformer:
            inputs += self.transformer.size
        self.encoder = Encoder(config.encoder, inputs, config.dropout)

        self.outputs = nn.ModuleDict()
        for role in dict.fromkeys(output.role for output in vocabularies.outputs):
            outputs = [output for output in vocabularies.outputs if output.role == role]
            self.outputs[role] = Outputs(outputs, self.encoder.size, config.hidden_before(role))

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def sizes(self, sentences: Sentences, max_chars: int) -> Offsets:
        """What each sentence takes of a padded batch, in words of average cost.

        Sentences of as many words may differ by half in their subwords.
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
