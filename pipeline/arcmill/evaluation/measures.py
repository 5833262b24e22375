"""A parser's accuracy on a treebank, and its speed on some documents."""

import os
import platform
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pyarrow as pa
from threadpoolctl import threadpool_limits

from arcmill.loaded_model import LoadedModel
from arcmill.trees.entities import has_entity_tags
from arcmill.trees.entity_scoring import score_entities
from arcmill.trees.evalb import Rules, score_brackets
from arcmill.trees.graphs.deps import has_deps
from arcmill.trees.graphs.reading import has_trees
from arcmill.trees.graphs.scoring import score_graphs
from arcmill.trees.scoring import Score, score
from arcmill.trees.sentences import TAG_COLUMNS, Sentences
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
    words = {name: gold.words[name] for name in ("form", "token", "start_char", "end_char", *tags)}
    info = {name: gold.info[name] for name in ("document", "start_char", "end_char", "text")}
    return Sentences(gold.offsets, words, info)


def score_trees(
    gold: Sentences, parsed: Sentences, punctuation: bool, rules: Rules
) -> dict[str, Score]:
    """The CoNLL 2018 scores, and those of brackets, graphs and entities, where both have them."""
    scores = score(gold, parsed, punctuation=punctuation) if has_trees(gold) else {}
    if has_deps(gold) and "deps" in parsed.words:
        scores |= score_graphs(gold, parsed)
    if has_entity_tags(gold) and "entity" in parsed.words:
        scores["entities"] = score_entities(gold, parsed)[0]
    if "tree" in gold.info and "tree" in parsed.info:
        scores["brackets"] = score_brackets(gold, parsed, rules)
    return scores


def measure_throughput(parser: LoadedModel, documents: Sequence[str]) -> Throughput:
    """From raw text to trees on one thread, with loading left out."""
    from arcmill.network.torch.devices import torch_threads

    with torch_threads(1), threadpool_limits(1):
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
