"""A new network for some examples: its vocabularies and its first weights."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np
import torch

from arcmill.network.config import NetworkConfig
from arcmill.network.lookups import spelling_features
from arcmill.network.torch.model import Lexer, Network, SubwordLexer
from arcmill.network.vocabularies import Output, Vocabularies
from arcmill.training.network.pretrained import fetch_subwords, fetch_transformer, read_word_vectors
from arcmill.trees.columns import count_rows
from arcmill.trees.sentences import Sentences


@torch.no_grad()
def new_network(
    config: NetworkConfig, sentences: Sentences, outputs: Sequence[Output], folder: Path
) -> Network:
    """The tokenizers of pretrained parts go to `folder`."""
    counts = count_entries(config, sentences)
    vectors = {}
    if config.words and config.words.vectors:
        wanted = {spelling for form in counts["words"] for spelling in (form, form.lower())}
        vectors = read_word_vectors(config.words, wanted)
        counts["words"].update(dict.fromkeys(vectors, 0))
    subwords = None
    if config.subwords:
        subwords = fetch_subwords(config.subwords, _count_values(sentences, "form"), folder)
    weights = fetch_transformer(config.transformer, folder) if config.transformer else {}

    entries = {name: sorted(counter) for name, counter in counts.items()}
    network = Network(config, Vocabularies(entries, tuple(outputs)), folder)
    for name, counter in counts.items():
        seen = [counter[entry] for entry in entries[name]]
        cast(Lexer, network.lexers[name]).initialise(seen, config.word_dropout)
    if vectors:
        lexer = cast(Lexer, network.lexers["words"])
        known = {w: vectors.get(w, vectors.get(w.lower())) for w in entries["words"]}
        found = {
            lexer.lookup.row_of[word]: vector
            for word, vector in known.items()
            if vector is not None
        }
        lexer.table[list(found)] = torch.from_numpy(np.stack(list(found.values())))
    if subwords is not None:
        cast(SubwordLexer, network.lexers["subwords"]).table.copy_(subwords)
    if network.transformer:
        kept = network.transformer.model.state_dict()
        network.transformer.model.load_state_dict({name: weights[name] for name in kept})
    return network


def count_entries(config: NetworkConfig, sentences: Sentences) -> dict[str, Counter[str]]:
    """For each lexer with a table to learn, how often each entry occurs."""
    forms = _count_values(sentences, "form")
    counts: dict[str, Counter[str]] = {}
    if config.spelling:
        features: Counter[str] = Counter()
        for form, count in forms.items():
            features.update(dict.fromkeys(spelling_features(form, config.spelling), count))
        floor = config.spelling.min_count
        counts["spelling"] = Counter({name: n for name, n in features.items() if n >= floor})
    if config.words:
        counts["words"] = forms.copy()
    if config.characters:
        counts["characters"] = Counter()
        for form, count in forms.items():
            counts["characters"].update(dict.fromkeys(form, count))
    if config.tags:
        counts["tags"] = _count_values(sentences, config.tags.column)
    return counts


def _count_values(sentences: Sentences, column: str) -> Counter[str]:
    rows = count_rows([sentences.words[column]])
    return Counter({value: count for (value,), count in rows.items() if value is not None})
