"""What a network starts from: a transformer, its subword vectors, or a file of word vectors."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import fsspec
import numpy as np
import torch
from torch import Tensor

from arcmill.arrays import Scores
from arcmill.errors import ArcmillError, UsageError, require_extra
from arcmill.network.config import SubwordsConfig, TransformerConfig, WordsConfig
from arcmill.network.subwords import SUBWORDS_FILE, Subwords
from arcmill.network.torch.transformer import TRANSFORMER_FOLDER
from arcmill.training.network.pruning import pruned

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
    """A list that says something of each layer, such as `layer_types`, is cut with them."""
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
