"""What the teacher learns from: samples of gold sentences, with the reader's states for them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import Offsets
from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.storage.drafts import appearing_whole
from arcmill.training.data import with_gold_entities
from arcmill.trees.entities import entity_runs
from arcmill.trees.sentences import Sentences
from shipping.english.texts import wikinews
from shipping.languages.names import NAME_SETS, named_sentences
from shipping.languages.reader import Reader, States
from shipping.languages.schemes import VALUES, in_scheme
from shipping.languages.treebanks import RELATIVES, TREEBANKS, Treebank
from shipping.texts import gather_texts

# A longer sentence is mostly a list, or two that a segmenter missed.
LONGEST_SENTENCE = 90
_NAMED_WORDS, _DEV_WORDS = 40_000, 1500
NEWS = wikinews("business", "economy", 200_000)
# The words of news to take: with a quantity, with a sum, with a date, and of any kind.
_NEWS_WORDS = {"QUANTITY": 9000, "MONEY": 9000, "DATE": 7000, None: 5000}

reader = cache(Reader)


@dataclass(frozen=True)
class Lesson:
    name: str
    language: str
    sentences: Sentences
    # Columns that it has, and that are not learned.
    without: tuple[str, ...] = ()

    def states(self) -> States:
        """Read once, and kept in the working folder."""
        if not (path := Path("states", f"{self.name}.npy")).exists():
            path.parent.mkdir(exist_ok=True)
            with appearing_whole(path) as draft, draft.open("wb") as file:
                np.save(file, reader().read(self.sentences))
        found: States = np.load(path, mmap_mode="r")
        return found


def sample(sentences: Sentences, words: int, among: Offsets | None = None) -> Offsets:
    """The numbers of sentences with so many words in all, drawn by chance."""
    order = np.random.default_rng(1).permutation(len(sentences) if among is None else among)
    order = order[sentences.lengths[order] <= LONGEST_SENTENCE]
    chosen: Offsets = order[np.cumsum(sentences.lengths[order]) <= words]
    return chosen


def tree_lessons() -> Iterator[Lesson]:
    """With names where a set has the same sentences."""
    own = [(language, each) for language, all_own in TREEBANKS.items() for each in all_own]
    yield from (
        _trees(language, each, each.without) for language, each in own if not each.only_scored
    )
    for language, each in RELATIVES.items():
        yield _trees(language, each, ("lemma", "feats") if language in TREEBANKS else ("lemma",))


def _trees(language: str, treebank: Treebank, without: tuple[str, ...]) -> Lesson:
    trees = treebank.trees("train")
    trees = trees.take(sample(trees, treebank.teacher_words))
    if named := named_sentences(language):
        trees, _ = with_gold_entities(trees, named)
    return Lesson(treebank.prefix, language, trees, without)


def dev_lesson(language: str) -> Lesson:
    trees = TREEBANKS[language][0].trees("dev")
    return Lesson(f"{language}-dev", language, trees.take(sample(trees, _DEV_WORDS)))


def name_lessons() -> Iterator[Lesson]:
    """Of the sets whose sentences have no trees."""
    return filter(None, map(name_lesson, NAME_SETS))


def name_lesson(language: str) -> Lesson | None:
    if not (named := names_without_trees(language)):
        return None
    return Lesson(f"{language}-names", language, named.take(sample(named, _NAMED_WORDS)))


def names_without_trees(language: str) -> Sentences | None:
    if language not in TREEBANKS or not (named := named_sentences(language)):
        return None
    _, rest = with_gold_entities(TREEBANKS[language][0].trees("train"), named)
    # A few are left over where the two sets cut a sentence otherwise.
    return rest if len(rest) > len(named) / 10 else None


def news_lesson() -> Lesson:
    """English business news, with the dates and amounts that the shipped `en` finds there."""
    if not (path := Path("news.jsonl")).exists():
        gather_texts([NEWS], [], path)
    texts = [json.loads(line)["text"] for line in path.read_bytes().splitlines()]
    news = LoadedModel(ParserOptions(model="en")).parse(pa.array(texts, pa.large_string()))
    tags = [tag for own in news.lists("entity") for tag in in_scheme(own, VALUES)]
    news = Sentences(news.offsets, {"form": news.strings("form"), "entity": pa.array(tags)})
    firsts, _, labels = entity_runs(news)
    chosen = []
    for label, words in _NEWS_WORDS.items():
        rows = firsts[np.asarray(pc.equal(labels, label))] if label else news.offsets[:-1]
        chosen.append(sample(news, words, np.unique(news.sentence_of_word[rows])))
    return Lesson("en-news", "en", news.take(np.unique(np.concatenate(chosen))))
