"""Statistics for `arcmill analyze`: crossing arcs, and each encoding's coverage and labels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from arcmill.encodings.codec import Codec
from arcmill.trees.projectivity import non_projective_arcs, non_projective_sentences
from arcmill.trees.scoring import percent
from arcmill.trees.sentences import Sentences

# The name of a whole arc label, which in most encodings is also its only part.
WHOLE = "label"

LabelCounts = Counter[tuple[str, ...]]


@dataclass(frozen=True)
class SplitFigures:
    sentences: int
    words: int
    # Percentages.
    non_projective_sentences: float
    non_projective_arcs: float


@dataclass(frozen=True)
class Unseen:
    """The labels of the test split that train and dev lack."""

    labels: int
    test_labels: int
    # The percentage of the test split's words that have one.
    words: float


@dataclass(frozen=True)
class LabelSet:
    """The labels of train and dev."""

    size: int
    # How often each occurs, the commonest first.
    frequencies: list[int]
    unseen: Unseen | None


@dataclass(frozen=True)
class EncodingFigures:
    # The percentage of train's heads that survive encoding, decoding and repair.
    coverage: float
    # For the whole label, for each of its parts, and for the relation.
    label_sets: dict[str, LabelSet]


@dataclass(frozen=True)
class Analysis:
    splits: dict[str, SplitFigures]
    encodings: dict[str, EncodingFigures]


def analyze(splits: Mapping[str, Sentences], codecs: Sequence[Codec]) -> Analysis:
    """`splits` has `train`, and may have `dev` and `test`."""
    described = dict(splits)
    if len(splits) > 1:
        described["all"] = Sentences.concat(list(splits.values()))
    return Analysis(
        {name: _split_figures(trees) for name, trees in described.items()},
        {codec.config.name: _encoding_figures(splits, codec) for codec in codecs},
    )


def lost_arcs(labelled: Sentences, codec: Codec) -> int:
    """How many of the heads of `labelled` its labels do not give back."""
    return int(np.count_nonzero(codec.decode(labelled).heads != labelled.heads))


def _split_figures(trees: Sentences) -> SplitFigures:
    return SplitFigures(
        len(trees),
        trees.word_count,
        percent(int(non_projective_sentences(trees).sum()), len(trees)),
        percent(int(non_projective_arcs(trees).sum()), trees.word_count),
    )


def _encoding_figures(splits: Mapping[str, Sentences], codec: Codec) -> EncodingFigures:
    labelled = {name: trees.with_words(**codec.encode(trees)) for name, trees in splits.items()}
    tasks = {WHOLE: codec.parts} | {part: (part,) for part in (*codec.parts, "deprel")}
    label_sets = {}
    for task, columns in tasks.items():
        counts = {name: _count(split, columns) for name, split in labelled.items()}
        test = counts.pop("test", None)
        seen: LabelCounts = sum(counts.values(), Counter())
        unseen = None if test is None else _unseen(seen, test)
        label_sets[task] = LabelSet(len(seen), sorted(seen.values(), reverse=True), unseen)
    words = labelled["train"].word_count
    return EncodingFigures(percent(words - lost_arcs(labelled["train"], codec), words), label_sets)


def _count(labelled: Sentences, columns: Sequence[str]) -> LabelCounts:
    table = pa.table({name: labelled.words[name] for name in columns})
    groups = table.group_by(columns, use_threads=False).aggregate([([], "count_all")]).to_pydict()
    counts = groups.pop("count_all")
    return Counter(dict(zip(zip(*groups.values(), strict=True), counts, strict=True)))


def _unseen(seen: LabelCounts, test: LabelCounts) -> Unseen:
    counts = [count for label, count in test.items() if label not in seen]
    return Unseen(len(counts), len(test), percent(sum(counts), test.total()))
