"""Scores of trees (CoNLL 2018), graphs and entities. The tokenization may differ from gold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import Flags, Offsets
from arcmill.trees.alignment import Alignment, TokenLayout, align
from arcmill.trees.entities import entity_runs
from arcmill.trees.graphs import Edges, read_deps
from arcmill.trees.sentences import TAG_COLUMNS, Sentences, word_edges

# The shared task compares these features and no others.
_UNIVERSAL_FEATURES = frozenset({
    "Abbr", "Animacy", "Aspect", "Case", "Definite", "Degree", "Evident", "Foreign", "Gender",
    "Mood", "NumType", "Number", "Person", "Polarity", "Polite", "Poss", "PronType", "Reflex",
    "Tense", "VerbForm", "Voice",
})  # fmt: skip
# The five Penn tags that work on the Penn Treebank leaves out by custom.
PENN_PUNCTUATION = frozenset({"``", "''", ":", ",", "."})
# The gold row of a system word that aligns with no gold word.
_UNPAIRED = -2


@dataclass(frozen=True)
class Score:
    """Counts, and the percentages that follow from them."""

    correct: int
    gold: int
    system: int

    @property
    def precision(self) -> float:
        return percent(self.correct, self.system)

    @property
    def recall(self) -> float:
        return percent(self.correct, self.gold)

    @property
    def f1(self) -> float:
        return percent(2 * self.correct, self.gold + self.system)

    def as_dict(self) -> dict[str, float]:
        rates = {"precision": self.precision, "recall": self.recall, "f1": self.f1}
        return rates | {"correct": self.correct, "gold": self.gold, "system": self.system}


def percent(part: int, whole: int) -> float:
    return 100 * part / whole if whole else 0.0


def score(gold: Sentences, system: Sentences, *, punctuation: bool = True) -> dict[str, Score]:
    """Score `system`, a parse of the same text. A column that it lacks counts as `_`.

    Without `punctuation`, UAS and LAS leave out the words that gold tags mark as punctuation.
    """
    pairs = Comparison(gold, system, punctuation=punctuation)
    layouts = pairs.alignment.gold, pairs.alignment.system
    no_lemma = np.asarray(pc.equal(_column(gold, "lemma"), "_"))[pairs.gold_rows]
    matches = {
        "words": np.ones(len(pairs.gold_rows), np.bool_),
        "upos": pairs.same("upos"),
        "xpos": pairs.same("xpos"),
        "feats": pairs.same("feats", _universal_features),
        "lemmas": pairs.same("lemma") | no_lemma,
    }
    return {
        "tokens": _span_score(*(layout.token_edges for layout in layouts)),
        "sentences": _span_score(*(layout.sentence_edges for layout in layouts)),
        **{
            name: Score(int(same.sum()), gold.word_count, system.word_count)
            for name, same in matches.items()
        },
        "uas": pairs.arc_score(pairs.same_head),
        "las": pairs.arc_score(pairs.same_arc),
    }


def score_annotated(
    gold: Sentences, system: Sentences, *, punctuation: bool = True
) -> dict[str, Score]:
    """As `score`, without the columns that gold leaves empty, which any empty output matches."""
    scores = score(gold, system, punctuation=punctuation)
    for column in TAG_COLUMNS:
        if not gold.has_values(column):
            del scores["lemmas" if column == "lemma" else column]
    return scores


class Comparison:
    """Gold and system words in pairs. Each `same...` holds a flag for each pair."""

    def __init__(self, gold: Sentences, system: Sentences, *, punctuation: bool = True) -> None:
        self.gold, self.system = gold, system
        self.alignment = align(gold, system)
        self.gold_rows, self.system_rows = self.alignment.gold_rows, self.alignment.system_rows
        self._gold_scored = np.ones(gold.word_count, np.bool_)
        self._system_scored = np.ones(system.word_count, np.bool_)
        if not punctuation:
            self._gold_scored = ~_is_punctuation(gold)
            self._system_scored = ~_is_punctuation(system)
            self._system_scored[self.system_rows] = self._gold_scored[self.gold_rows]

    def same(self, column: str, key: Callable[[str], str] = str) -> Flags:
        ours = _column(self.gold, column, key).take(self.gold_rows)
        theirs = _column(self.system, column, key).take(self.system_rows)
        return np.array(pc.equal(ours, theirs), np.bool_)

    @cached_property
    def same_head(self) -> Flags:
        if "head" not in self.system.words:
            return np.zeros(len(self.gold_rows), np.bool_)
        gold_row_of = _gold_rows(self.alignment)
        theirs = gold_row_of[self.system.head_rows[self.system_rows]]
        same: Flags = theirs == self.gold.head_rows[self.gold_rows]
        return same

    @cached_property
    def same_arc(self) -> Flags:
        return self.same_head & self.same("deprel", universal_relation)

    def arc_score(
        self, right: Flags, gold_words: Flags | bool = True, system_words: Flags | bool = True
    ) -> Score:
        """The score of the pairs that are `right`, among the chosen words of each side."""
        ours, theirs = self._gold_scored & gold_words, self._system_scored & system_words
        correct = right & ours[self.gold_rows] & theirs[self.system_rows]
        return Score(int(correct.sum()), int(ours.sum()), int(theirs.sum()))


def relations(sentences: Sentences) -> pa.Array:
    """Each word's relation as it is scored."""
    return _column(sentences, "deprel", universal_relation)


def universal_relation(relation: str) -> str:
    # CoNLL-X files spell the root's relation in capitals; a parser's output never does.
    return "root" if relation == "ROOT" else relation.partition(":")[0]


def _universal_features(features: str) -> str:
    kept = (pair for pair in features.split("|") if pair.partition("=")[0] in _UNIVERSAL_FEATURES)
    return "|".join(sorted(kept))


def _column(sentences: Sentences, name: str, key: Callable[[str], str] = str) -> pa.Array:
    encoded = pc.dictionary_encode(sentences.strings(name).fill_null("_"))
    keys = pa.array([key(value) for value in encoded.dictionary.to_pylist()], pa.string())
    return keys.take(encoded.indices)


def _gold_rows(alignment: Alignment) -> Offsets:
    """The gold row of each system word. An extra last entry maps the root, row -1, to itself."""
    rows = np.full(len(alignment.system.starts) + 1, _UNPAIRED)
    rows[alignment.system_rows], rows[-1] = alignment.gold_rows, -1
    return rows


def _span_score(gold_edges: Offsets, system_edges: Offsets) -> Score:
    """Each side's spans tile the text, so its edges describe them."""
    width = int(max(gold_edges[-1], system_edges[-1])) + 1
    ours, theirs = (edges[:-1] * width + edges[1:] for edges in (gold_edges, system_edges))
    return Score(min(int(np.isin(ours, theirs).sum()), len(theirs)), len(ours), len(theirs))


def _is_punctuation(sentences: Sentences) -> Flags:
    """By Penn tags where there are any, else by UPOS, else by spelling, as CoNLL-X did."""
    upos, xpos = _column(sentences, "upos"), _column(sentences, "xpos")
    penn = pa.array(sorted(PENN_PUNCTUATION))
    flags = pc.or_(pc.is_in(upos, penn), pc.is_in(xpos, penn))
    if not pc.any(flags).as_py():
        flags = pc.equal(upos, "PUNCT")
    if not pc.any(flags).as_py():
        flags = pc.match_substring_regex(_column(sentences, "form"), r"^\p{P}+$")
    return np.array(flags, np.bool_)


def score_graphs(gold: Sentences, system: Sentences) -> dict[str, Score]:
    """Score the column `deps`. An edge from the root counts like any other.

    `elas` compares whole relations, and `eulas` their universal parts, both as UD's scorer does.
    `elas` is also SemEval 2015's labelled F1, and `euas` its unlabelled F1.
    """
    gold_row_of = _gold_rows(align(gold, system))
    ours, theirs = read_deps(gold), read_deps(system)
    # A number for each pair of words. No gold edge has that of a pair with an unpaired word.
    width = gold.word_count - _UNPAIRED
    our_pairs = ours.rows * width + ours.head_rows(gold.offsets) - _UNPAIRED
    their_heads = gold_row_of[theirs.head_rows(system.offsets)]
    their_pairs = gold_row_of[theirs.rows] * width + their_heads - _UNPAIRED

    def matching(key: Callable[[str], str]) -> Score:
        ids: dict[str, int] = {}
        our_ids, their_ids = (_relation_ids(edges, key, ids) for edges in (ours, theirs))
        known, found = np.sort(our_pairs * len(ids) + our_ids), their_pairs * len(ids) + their_ids
        # Like UD's scorer, count each gold edge that a system edge matches.
        matches = np.searchsorted(known, found, "right") - np.searchsorted(known, found)
        return Score(int(matches.sum()), len(ours), len(theirs))

    linked = np.unique(our_pairs)
    proposed = np.unique(theirs.rows * (system.word_count + 1) + theirs.heads)
    return {
        "euas": Score(int(np.isin(linked, their_pairs).sum()), len(linked), len(proposed)),
        "eulas": matching(_universal_path),
        "elas": matching(str),
    }


def _relation_ids(edges: Edges, key: Callable[[str], str], ids: dict[str, int]) -> Offsets:
    names = edges.deprels.dictionary.to_pylist()
    numbers = np.array([ids.setdefault(key(name), len(ids)) for name in names], np.int64)
    relation_ids: Offsets = numbers[edges.deprels.indices.to_numpy()]
    return relation_ids


def _universal_path(relation: str) -> str:
    # A file whose empty nodes were collapsed joins relations into paths: `conj:and>obl:in`.
    return ">".join(step.partition(":")[0] for step in relation.split(">"))


Span = tuple[int, int, str]


def score_entities(gold: Sentences, system: Sentences) -> tuple[Score, dict[str, Score]]:
    """Entity scores, overall and by label. Gold sentences with no tags are left out.

    So is a label that the gold never uses: a set that marks only names cannot judge dates.
    """
    alignment = align(gold, system)
    annotated = np.asarray(gold.words["entity"].is_valid())[gold.offsets[:-1]]
    edges = alignment.gold.sentence_edges[1:-1]
    ours = _spans(gold, alignment.gold)
    used = {span[2] for span in ours}
    theirs = {
        span
        for span in _spans(system, alignment.system)
        if annotated[np.searchsorted(edges, span[0], "right")] and (not used or span[2] in used)
    }
    sets = (ours & theirs, ours, theirs)
    by_label = {
        label: Score(*(sum(span[2] == label for span in spans) for spans in sets))
        for label in sorted({span[2] for span in ours | theirs})
    }
    return Score(*map(len, sets)), by_label


def _spans(sentences: Sentences, layout: TokenLayout) -> set[Span]:
    firsts, lasts, labels = entity_runs(sentences)
    starts, ends = word_edges(sentences, layout.starts, layout.ends)
    return set(zip(starts[firsts].tolist(), ends[lasts].tolist(), labels.to_pylist(), strict=True))
