"""Measures a model: accuracy on a treebank, calibration of `confidence`, and speed."""

import os
import platform
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from arcmill.models.loaded import LoadedModel
from arcmill.trees.evalb import Rules, score_brackets
from arcmill.trees.graphs import has_deps
from arcmill.trees.scoring import (
    Comparison,
    Score,
    percent,
    score_annotated,
    score_entities,
    score_graphs,
)
from arcmill.trees.sentences import TAG_COLUMNS, Sentences, has_trees
from arcmill.trees.treebank import Treebank

# What the parser starts from: raw text, gold words, or gold words with their tags.
Given = Literal["text", "words", "tags"]
_WARM_UP_CHARS = 2000


@dataclass(frozen=True)
class Evaluation:
    scores: dict[str, Score]
    parsed: Sentences


@dataclass(frozen=True)
class Throughput:
    words_per_second: float
    sentences_per_second: float
    hardware: str


def evaluate(
    parser: LoadedModel,
    treebank: Treebank,
    given: Given = "text",
    *,
    punctuation: bool = True,
    rules: Rules = "collins",
) -> Evaluation:
    gold = treebank.sentences
    if given == "text":
        words = parser.segment(pa.array(treebank.documents, pa.large_string()))
    elif given == "words":
        words = parser.adopt(unparsed(gold))
    else:
        words = unparsed(gold, TAG_COLUMNS)
    parsed = parser.decode(parser.predict(words))
    if has_deps(gold) and has_trees(gold):
        parsed = parser.with_graphs(parsed)
    return Evaluation(score_trees(gold, parsed, punctuation, rules), parsed)


def unparsed(gold: Sentences, tags: Sequence[str] = ()) -> Sentences:
    """Gold words and these `tags`, with nothing else that a parser should find."""
    span = ("start_char", "end_char")
    return gold.select(("form", "token", *span, *tags), ("document", *span, "text"))


def score_trees(
    gold: Sentences, parsed: Sentences, punctuation: bool, rules: Rules
) -> dict[str, Score]:
    """The CoNLL 2018 scores, and those of brackets, graphs and entities, where both have them."""
    scores = score_annotated(gold, parsed, punctuation=punctuation) if has_trees(gold) else {}
    if has_deps(gold) and "deps" in parsed.words:
        scores |= score_graphs(gold, parsed)
    if gold.has_values("entity") and "entity" in parsed.words:
        scores["entities"] = score_entities(gold, parsed)[0]
    if "tree" in gold.info and "tree" in parsed.info:
        scores["brackets"] = score_brackets(gold, parsed, rules)
    return scores


def measure_throughput(parser: LoadedModel, documents: Sequence[str]) -> Throughput:
    """From raw text to trees on one thread, with loading left out."""
    with ExitStack() as limits:
        # A model that predicts with torch has imported it by now.
        if "torch" in sys.modules:
            from arcmill.network.torch.devices import torch_threads

            limits.enter_context(torch_threads(1))
        limits.enter_context(threadpool_limits(1))
        parser.parse(pa.array([" ".join(documents)[:_WARM_UP_CHARS]], pa.large_string()))
        texts = pa.array(documents, pa.large_string())
        started = time.perf_counter()
        parsed = parser.parse(texts)
        seconds = time.perf_counter() - started
    return Throughput(parsed.word_count / seconds, len(parsed) / seconds, hardware(parser.device))


def hardware(device: str) -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    processor = names[0] if names else platform.processor() or platform.machine()
    described = f"one of {os.cpu_count()} cores of {processor}"
    if device == "cuda":
        import torch

        return f"{torch.cuda.get_device_name()} and {described}"
    return described


_EDGES = (0.0, 0.5, 0.7, 0.9, 0.99, 1.0)


class Band(NamedTuple):
    low: float
    high: float
    # Percentages: of all parsed words, then of those in the band.
    share: float
    uas: float
    las: float


def accuracy_by_confidence(gold: Sentences, parsed: Sentences) -> list[Band]:
    """UAS and LAS in each band of `confidence`. A word that gold lacks counts as wrong."""
    pairs = Comparison(gold, parsed)
    band_of_word = np.digitize(parsed.words["confidence"].to_numpy(), _EDGES[1:-1])
    paired = band_of_word[pairs.system_rows]
    words, heads, arcs = (
        np.bincount(bands, minlength=len(_EDGES) - 1).tolist()
        for bands in (band_of_word, paired[pairs.same_head], paired[pairs.same_arc])
    )
    return [
        Band(*edges, percent(count, parsed.word_count), percent(head, count), percent(arc, count))
        for edges, count, head, arc in zip(pairwise(_EDGES), words, heads, arcs, strict=True)
    ]
