"""An earlier model's trees for the raw text, and the sentences on which it most needs help."""

from pathlib import Path

import numpy as np

from arcmill.arrays import Offsets
from arcmill.encodings.codec import Codec
from arcmill.languages.grammar import grammar_of
from arcmill.models.folder import ModelConfig
from arcmill.models.labeling import Predictor, decode_labels
from arcmill.models.weights import load_inference
from arcmill.training.parser.datasets import MAX_WORD_CHARS
from arcmill.trees.sentences import Sentences

_SHORTEST_TAUGHT, _LONGEST_TAUGHT = 3, 55
# Drafts have no entities, so a name or a number counts as this much of a doubtful arc.
_NAME_WEIGHT = 0.6


def draft_trees(folder: Path, words: Sentences) -> Sentences:
    config = ModelConfig.load(folder)
    inference = load_inference(config.network, folder, "cpu", MAX_WORD_CHARS)
    codec, rules = Codec(config.encoding), grammar_of(config.language).lemmas
    labels = Predictor(inference, codec, config.decoding, folder, lemma_rules=rules)(words)
    return decode_labels(labels, codec, constituency=False)


def hardest(drafts: Sentences, words: int) -> Offsets:
    """Drawn by the square of their doubt. The very hardest are mostly not sentences at all."""
    lengths, named = drafts.lengths, np.isin(np.asarray(drafts.strings("upos")), ("PROPN", "NUM"))
    doubts = 1 - np.asarray(drafts.words["confidence"]) + _NAME_WEIGHT * named
    doubt = (np.add.reduceat(doubts, drafts.offsets[:-1]) / lengths).clip(0.02, 0.3)
    order = np.argsort(np.random.default_rng(1).exponential(size=len(drafts)) / doubt**2)
    order = order[(lengths[order] >= _SHORTEST_TAUGHT) & (lengths[order] <= _LONGEST_TAUGHT)]
    return order[np.cumsum(lengths[order]) <= words]
