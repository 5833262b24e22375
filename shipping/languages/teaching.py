"""The trees and entities that one language's student learns from, beside its treebanks."""

import re
from collections import Counter
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from arcmill.arrays import Offsets
from arcmill.encodings.word_list import WordList
from arcmill.evaluation import score_trees
from arcmill.languages.grammar import grammar_of
from arcmill.text.config import TextConfig
from arcmill.text.options import TextOptions
from arcmill.text.pipeline import TextPipeline
from arcmill.trees.sentences import Sentences
from arcmill.trees.treebank import read_treebank
from arcmill.trees.writing import conllu_blocks
from shipping import conllu
from shipping.languages import dictionaries, korean, lessons, polish
from shipping.languages.chinese import WordCutter
from shipping.languages.gathering import (
    LISTED_WORDS,
    RECUT,
    SILVER,
    WORDS,
    read_texts,
    training_trees,
)
from shipping.languages.names import held_out, named_sentences
from shipping.languages.parser import Parser
from shipping.languages.reader import States
from shipping.languages.recipes import NAMED, TAUGHT
from shipping.languages.schemes import VALUES
from shipping.languages.tagger import Tagger

_COLUMNS = ("form", "lemma", "upos", "feats", "head", "deprel", "entity")
_SENTENCES_AT_A_TIME, _SILVER_WORDS, _RECUT_WORDS = 3000, 30_000, 280_000
# Of the words that the teacher reads anew, at most this share is from a set with gold names.
_NAMED_SHARE = 0.5
# A word is a sign of a date or an amount once it stands in one this often.
_TELLING = 0.2


class Teacher:
    @cached_property
    def parser(self) -> Parser:
        return Parser(self._tree_lessons, Path("parser.pt"))

    @cached_property
    def tagger(self) -> Tagger:
        named = [*self._tree_lessons, *lessons.name_lessons(), lessons.news_lesson()]
        return Tagger(named, Path("tagger.pt"))

    @cached_property
    def _tree_lessons(self) -> list[lessons.Lesson]:
        return list(lessons.tree_lessons())

    def dev_las(self, language: str) -> float:
        """From gold words."""
        gold = lessons.dev_lesson(language).sentences
        return score_trees(
            gold, self._trees(gold, _read(gold, language), language), True, "collins"
        )["las"].f1

    def write_silver(self, language: str) -> None:
        """A treebank of the first of the language's raw text, which rules have cut into words."""
        if not (out := Path(language, SILVER)).exists():
            words = _raw_sentences(language)
            words = words.take(np.flatnonzero(words.offsets[1:] <= _SILVER_WORDS))
            trees = self._trees(words, _read(words, language), language)
            conllu.write_blocks(map(str.strip, conllu_blocks(trees)), out)

    def teach(self, language: str, words: int) -> None:
        """The language's folder holds its text, its segmenter and any word list."""
        if (out := Path(language, TAUGHT)).exists():
            return
        parts, barred = [], list(map(conllu.text_of, held_out(language)))
        if lesson := lessons.name_lesson(language):
            parts.append(self._label(lesson.sentences, lesson.states(), language))
            named = _without(lessons.names_without_trees(language), _texts(lesson.sentences))
            named = named.take(lessons.sample(named, round(_NAMED_SHARE * words)))
            parts += self._read_and_label(named, language)
            words, barred = words - named.word_count, barred + _texts(*parts)
        raw = _without(_raw_sentences(language), barred + _texts(training_trees(language)))
        parts += self._read_and_label(raw.take(lessons.sample(raw, words)), language)
        taught = _with_rare_lemmas(Sentences.concat(parts), language)
        if not lesson and (gold := named_sentences(language)):
            conllu.write_entities(_without_values(gold, taught), Path(language, NAMED))
        print(f"{language}: the teacher labelled {taught.word_count:,} words", flush=True)
        blocks = conllu.tree_blocks(taught)
        conllu.write_blocks(korean.updated(blocks) if language == "ko" else blocks, out)

    def recut_chinese(self) -> None:
        if (out := Path("zh", RECUT)).exists():
            return
        gold = named_sentences("zh")
        assert gold
        raw = _without(_raw_sentences("zh"), _texts(gold))
        texts = raw.take(lessons.sample(raw, _RECUT_WORDS)).info["text"].to_pylist()
        cutter, size = WordCutter(gold, Path("cutter.pt")), _SENTENCES_AT_A_TIME // 3
        chunks = (texts[first : first + size] for first in range(0, len(texts), size))
        conllu.write_blocks((block for own in chunks for block in cutter.cut(own)), out)

    def _read_and_label(self, sentences: Sentences, language: str) -> list[Sentences]:
        firsts = range(0, len(sentences), _SENTENCES_AT_A_TIME)
        numbers: Offsets = np.arange(len(sentences))
        chunks = (sentences.take(numbers[first:][:_SENTENCES_AT_A_TIME]) for first in firsts)
        return [self._label(some, _read(some, language), language) for some in chunks]

    def _label(self, sentences: Sentences, read: States, language: str) -> Sentences:
        return _plain(self.tagger.label(self._trees(sentences, read, language), read))

    def _trees(self, sentences: Sentences, read: States, language: str) -> Sentences:
        if language == "pl":
            trees = self.parser.label(polish.as_slovak(sentences), read, "sk")
            trees = trees.with_words(form=sentences.words["form"])
            return trees.with_words(lemma=polish.lemmas(trees))
        return self.parser.label(sentences, read, language, WordList.load(Path(language)))


def _read(sentences: Sentences, language: str) -> States:
    return lessons.reader().read(polish.as_slovak(sentences) if language == "pl" else sentences)


def _raw_sentences(language: str) -> Sentences:
    if (cut := Path(language, WORDS)).exists():
        return read_treebank(str(cut), require_trees=False).sentences
    config, rules = TextConfig(segmenter="network"), grammar_of(language).segments
    pipeline = TextPipeline(Path(language), config, TextOptions(), rules)
    return pipeline.segment(pa.array(read_texts(Path(language)), pa.large_string()))


def _plain(trees: Sentences) -> Sentences:
    return Sentences(trees.offsets, {name: trees.strings(name) for name in _COLUMNS})


def _texts(*parts: Sentences) -> list[str]:
    """A multiword token stands twice, as its words and as it is written, where that is known."""
    joined = ["".join(words) for part in parts for words in part.lists("form")]
    return joined + [
        t for part in parts if "text" in part.info for t in part.info["text"].to_pylist()
    ]


def _without(sentences: Sentences | None, texts: list[str]) -> Sentences:
    assert sentences
    barred = set(map(conllu.letters_of, texts))
    found = np.array([conllu.letters_of(text) in barred for text in _texts(sentences)])
    return sentences.take(np.flatnonzero(~found.reshape(-1, len(sentences)).any(0)))


def _with_rare_lemmas(trees: Sentences, language: str) -> Sentences:
    if language not in LISTED_WORDS or not (listed := WordList.load(Path(language))):
        return trees
    return dictionaries.with_rare_lemmas(language, trees, training_trees(language), listed)


def _without_values(gold: Sentences, taught: Sentences) -> Sentences:
    """Gold names teach that all else is no entity, so they count only with no sign of a value."""
    forms, tags = (taught.words[name].to_pylist() for name in ("form", "entity"))
    inside = Counter(form for form, tag in zip(forms, tags, strict=True) if tag[2:] in VALUES)
    seen = Counter(forms)
    signs = {form for form, count in inside.items() if count >= _TELLING * seen[form]}
    kept = [
        signs.isdisjoint(own) and not re.search(r"\d", "".join(own)) for own in gold.lists("form")
    ]
    return gold.take(np.flatnonzero(kept))
