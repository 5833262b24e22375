"""Sentences that are cut into words and have no trees: more for a segmenter to learn from."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from shipping.languages.texts import repository

UNIDIC_CREDIT = (
    "Words and lemmas of the raw text: UniDic 2.1.2 (The UniDic Consortium; BSD), through MeCab."
)
_UPOS = {"名詞": "NOUN", "動詞": "VERB", "形容詞": "ADJ", "形状詞": "ADJ", "副詞": "ADV"}
_SENTENCE = re.compile(r"(?:「[^「」]*」|（[^（）]*）|\([^()]*\)|[^。])+。*")
# UniDic cuts these up, and the treebank does not.
_NUMBER = re.compile(r"(\d+(?:[.,]\d+)+)")
# Universal NER has the words and sentences of training splits, though not their trees.
_UNIVERSAL_NER = {
    "sv": "UniversalNER/UNER_Swedish-Talbanken",
    "zh": "UniversalNER/UNER_Chinese-GSDSIMP",
}


def japanese_sentences(paragraphs: Iterable[str]) -> Iterator[str]:
    """As CoNLL-U without trees."""
    for paragraph in paragraphs:
        for number, text in enumerate(filter(None, map(str.strip, _SENTENCE.findall(paragraph)))):
            parts = enumerate(_NUMBER.split(text))
            words = [w for n, part in parts for w in ([part] if n % 2 else _surfaces(part))]
            yield "# newpar\n" * (not number) + _conllu(text, words, spaced=False)


def japanese_inflections(paragraphs: Iterable[str]) -> list[tuple[str, ...]]:
    """Form, lemma and UPOS, the commonest first."""
    counts = Counter[tuple[str, ...]]()
    for paragraph in paragraphs:
        for word in _tagger()(paragraph):
            about = word.feature
            if about.lemma and about.pos1 in _UPOS and about.pos2 not in ("固有名詞", "数詞"):
                # A loan word's lemma ends in its source, as `ボール-ball` does.
                counts[word.surface, about.lemma.partition("-")[0], _UPOS[about.pos1]] += 1
    return [row for row, _ in counts.most_common() if all(row)]


def published_words(language: str) -> Iterator[str]:
    """As CoNLL-U without trees."""
    if language not in _UNIVERSAL_NER:
        return
    source = repository(_UNIVERSAL_NER[language])
    for block in source.read(*source.paths("*-train.iob2")).decode().split("\n\n"):
        if text := re.search(r"(?m)^# text = (.*)", block):
            words = re.findall(r"(?m)^\d+\t([^\t]+)", block)
            yield _conllu(text[1], words, spaced=language != "zh")


def _conllu(text: str, words: list[str], *, spaced: bool) -> str:
    """The text says where words touch, but for the last."""
    rows = [[str(number), word, *"_" * 8] for number, word in enumerate(words, 1)]
    rows[-1][-1] = "_" if spaced else "SpaceAfter=No"
    return "\n".join([f"# text = {text}", *map("\t".join, rows)])


def _surfaces(text: str) -> list[str]:
    return [word.surface for word in _tagger()(text) if word.surface.strip()]


@cache
def _tagger() -> Any:
    from fugashi import Tagger

    return Tagger()
