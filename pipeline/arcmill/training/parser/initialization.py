"""Builds a new network: its vocabularies, initial weights and pretrained parts."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import fsspec
import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from arcmill.arrays import Scores
from arcmill.errors import ArcmillError, UsageError, require_extra
from arcmill.network.config import NetworkConfig, SubwordsConfig, TransformerConfig, WordsConfig
from arcmill.network.lookups import spelling_features
from arcmill.network.subwords import PLAIN_STEPS, SUBWORDS_FILE, Subwords
from arcmill.network.torch.model import Lexer, Network, SubwordLexer
from arcmill.network.torch.transformer import TRANSFORMER_FOLDER
from arcmill.network.vocabularies import Output, Vocabularies
from arcmill.trees.columns import count_rows
from arcmill.trees.sentences import Sentences


@torch.no_grad()
def new_network(
    config: NetworkConfig, sentences: Sentences, outputs: Sequence[Output], folder: Path
) -> Network:
    """Build the network, and write the tokenizers of its pretrained parts to `folder`."""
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


# The deviation of a subword vector: about that of the learned vectors beside it.
_SUBWORD_SCALE = 0.4
# Lists that may be as long as there are layers by chance.
_NOT_PER_LAYER = ("architectures", "pos_att_type", "languages")


def fetch_transformer(config: TransformerConfig, folder: Path) -> dict[str, Tensor]:
    """Put its configuration and tokenizer in the model's `folder`, and give its weights."""
    tokenizer, model = load_pretrained(config.source, "network.transformer.source")
    if config.layers > model.config.num_hidden_layers:
        raise UsageError(
            f"network.transformer.layers: {config.source} has {model.config.num_hidden_layers}"
        )
    _keep_layers(model.config, config.layers or model.config.num_hidden_layers)
    model.config.save_pretrained(folder / TRANSFORMER_FOLDER)
    tokenizer.save_pretrained(folder / TRANSFORMER_FOLDER)
    weights: dict[str, Tensor] = model.state_dict()
    return weights


def _keep_layers(settings: Any, layers: int) -> None:
    """Cut the config to `layers` layers, with its per-layer lists such as `layer_types`."""
    for key, value in list(vars(settings).items()):
        per_layer = isinstance(value, list | tuple) and len(value) == settings.num_hidden_layers
        if per_layer and key not in _NOT_PER_LAYER and not key.endswith("_token_id"):
            setattr(settings, key, value[:layers])
    settings.num_hidden_layers = layers


def fetch_subwords(config: SubwordsConfig, forms: Mapping[str, int], folder: Path) -> Tensor:
    """Put the tokenizer in the model's `folder`, and give [subwords, size] principal components."""
    tokenizer, model = load_pretrained(config.source, "network.subwords.source")
    splitter, vectors = tokenizer.backend_tokenizer, model.get_input_embeddings().weight.detach()
    if config.keep:
        splitter, kept = pruned(splitter, forms, config.keep)
        vectors = vectors[kept]
    splitter.save(str(folder / SUBWORDS_FILE), pretty=False)
    vectors = vectors[: Subwords(splitter).count].float()
    if config.size > vectors.shape[1]:
        raise UsageError(f"network.subwords.size: {config.source} has {vectors.shape[1]}")
    centred = vectors - vectors.mean(0)
    _, directions = torch.linalg.eigh(centred.T @ centred)
    reduced: Tensor = centred @ directions[:, -config.size :].flip(1)
    return reduced / reduced.std() * _SUBWORD_SCALE


def read_word_vectors(config: WordsConfig, wanted: set[str]) -> dict[str, Scores]:
    """From word2vec or fastText text: the first `max_vectors` words, and any that are `wanted`."""
    vectors: dict[str, Scores] = {}
    try:
        with fsspec.open(config.vectors, "rt", "infer", "utf-8-sig", newline="\n") as lines:
            for number, line in enumerate(lines, 1):
                word, _, numbers = line.rstrip("\r\n ").partition(" ")
                is_header = number == 1 and word.isdigit() and numbers.isdigit()
                if is_header or not line.strip():
                    continue
                if len(vectors) < config.max_vectors or word in wanted:
                    vectors.setdefault(word, _vector(numbers, config, number))
    except (OSError, EOFError, UnicodeDecodeError) as error:
        raise ArcmillError(
            f"network.words.vectors: cannot read {config.vectors}: {error}"
        ) from None
    if not vectors:
        raise ArcmillError(f"network.words.vectors: {config.vectors} holds no vectors")
    return vectors


def _vector(numbers: str, config: WordsConfig, line: int) -> Scores:
    place = f"network.words.vectors: {config.vectors}, line {line}"
    try:
        vector = np.array(numbers.split(), np.float32)
    except ValueError:
        raise ArcmillError(f"{place} is not a word followed by numbers") from None
    if len(vector) != config.size:
        raise UsageError(
            f"{place} has {len(vector)} numbers, and network.words.size is {config.size}"
        )
    if not np.isfinite(vector).all():
        raise ArcmillError(f"{place} holds a number that is not finite")
    return vector


def load_pretrained(
    source: str, key: str, kind: str = "AutoModel", **tokenizing: Any
) -> tuple[Any, Any]:
    """The tokenizer and the model that the recipe's `key` names."""
    require_extra("transformers", "transformers")
    import transformers
    from transformers import AutoTokenizer, logging

    # It would list the weights of the pretraining task, which no parser needs.
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False, **tokenizing)
        model = getattr(transformers, kind).from_pretrained(source, trust_remote_code=False)
        return tokenizer, model
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise ArcmillError(f"{key}: cannot load '{source}': {cause}") from None


def pruned(tokenizer: Any, forms: Mapping[str, int], keep: int) -> tuple[Any, list[int]]:
    """Prune a tokenizer to its `keep` most used subwords. Also returns their original ids.

    `forms` counts the words of the training data.
    """
    stored = json.loads(tokenizer.to_str())
    model = stored["model"]
    if model["type"] not in ("Unigram", "WordPiece"):
        raise UsageError(f"network.subwords.keep cannot cut down a {model['type']} tokenizer")
    unigram, number_of = model["type"] == "Unigram", tokenizer.get_vocab()
    unknown = model["unk_id"] if unigram else number_of[model["unk_token"]]

    # A word whose subword is dropped falls apart into its letters, so those count as used too.
    inner = "" if unigram else model["continuing_subword_prefix"]
    subwords, uses = Subwords(tokenizer), Counter[int]()
    for form, count in forms.items():
        letters = (before + c for c in {*form, *form.lower(), "▁"} for before in {"", inner})
        used = {*subwords(form), *(number_of[c] for c in letters if c in number_of)}
        uses.update(dict.fromkeys(used - {unknown}, count))
    kept = [unknown, *sorted(uses, key=lambda number: (-uses[number], number))[: keep - 1]]

    if unigram:
        pieces = (model["vocab"][number] for number in kept)
        model.update(vocab=[(piece, round(score, 2)) for piece, score in pieces], unk_id=0)
        # SentencePiece's own table is NFKC but for some control characters, and takes 300 kB.
        if (stored["normalizer"] or {}).get("type") == "Precompiled":
            stored["normalizer"] = PLAIN_STEPS["normalizer"]
    else:
        model["vocab"] = {tokenizer.id_to_token(old): new for new, old in enumerate(kept)}
    stored.update(added_tokens=[], post_processor=None)
    return Tokenizer.from_str(json.dumps(stored)), kept
