"""A fast model's trees for all the raw text, and the sentences on which it most needs help."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import feather

from arcmill.arrays import Flags, Offsets
from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.models.weights import load_inference
from arcmill.network.inference import Inference
from arcmill.storage.drafts import appearing_whole
from arcmill.training.parser.datasets import MAX_WORD_CHARS
from arcmill.trees.sentences import TAG_COLUMNS, Sentences

# Each genre's share of the words that the teacher labels.
_SHARES = {
    "business": 0.24,
    "news": 0.19,
    "forum": 0.24,
    "encyclopedia": 0.14,
    "conversation": 0.03,
    "fiction": 0.05,
    "science": 0.04,
    "law": 0.04,
    "manual": 0.03,
}
_TAUGHT_WORDS = 700_000
_RECORDS_AT_A_TIME = 500
_STRINGS = ("form", *TAG_COLUMNS, "deprel", "entity")
# A longer sentence is mostly a list, or two that the segmenter missed.
_LONGEST = 70
_SHORTEST_TAUGHT, _LONGEST_TAUGHT = 4, 40
# A doubtful entity tag counts as so many doubtful arcs, since names are rarer.
_ENTITY_WEIGHT = 3


def draft_trees(model: str, texts: Path, out: Path) -> Sentences:
    """With each sentence's `genre`, and `doubt`: the errors to expect for each word."""
    if not out.exists():
        parser = LoadedModel(ParserOptions(model=model))
        inference = load_inference(parser.config.network, parser.folder, "cpu", MAX_WORD_CHARS)
        records = [json.loads(line) for line in texts.read_bytes().splitlines()]
        starts = range(0, len(records), _RECORDS_AT_A_TIME)
        parts = [
            _parse(parser, inference, records[first : first + _RECORDS_AT_A_TIME])
            for first in starts
        ]
        with appearing_whole(out) as draft:
            feather.write_feather(pa.table(Sentences.concat(parts).to_arrow()), draft)
    return Sentences.from_arrow(feather.read_table(out).combine_chunks().to_batches()[0])


def _parse(parser: LoadedModel, inference: Inference, records: list[dict[str, str]]) -> Sentences:
    trees = parser.parse(pa.array([record["text"] for record in records], pa.large_string()))
    likeliest = np.exp(inference(trees, ["entities"])["entity"].max(1))
    doubt = 1 - np.asarray(trees.words["confidence"]) + _ENTITY_WEIGHT * (1 - likeliest)
    genres = pa.array([record["genre"] for record in records]).take(trees.info["document"])
    trees = trees.with_words(**{name: trees.strings(name) for name in _STRINGS})
    trees = trees.select([*_STRINGS, "head", "start_char", "end_char"]).with_info(
        genre=genres, doubt=np.add.reduceat(doubt, trees.offsets[:-1]) / trees.lengths
    )
    return trees.take(np.flatnonzero(trees.lengths <= _LONGEST))


def hardest(drafts: Sentences) -> Offsets:
    """The sentences for the teacher, drawn by the square of their doubt, in random order.

    The very hardest are mostly not sentences at all, so the draw is by chance.
    """
    random, lengths = np.random.default_rng(1), drafts.lengths
    doubt = np.asarray(drafts.info["doubt"]).clip(1e-4, 0.3)
    order = np.argsort(random.exponential(size=len(drafts)) / doubt**2)
    fits: Flags = (lengths >= _SHORTEST_TAUGHT) & (lengths <= _LONGEST_TAUGHT)
    genres, chosen = np.asarray(drafts.info["genre"]), []
    for genre, share in _SHARES.items():
        own = order[(fits & (genres == genre))[order]]
        chosen.append(own[np.cumsum(lengths[own]) <= share * _TAUGHT_WORDS])
    return random.permutation(np.concatenate(chosen))
