"""Japanese has two more sources: UniDic cuts its raw text, and Megagon Labs keeps GSD's trees."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from shipping import conllu
from shipping.languages.schemes import NAMES, VALUES, in_scheme

SOURCE, REVISION = "megagonlabs/UD_Japanese-GSD", "4dd49a8f2c51cc7edb6a217f06900342ef6ce2c6"
UNIDIC_CREDIT = (
    "Words and lemmas of the raw text: UniDic 2.1.2 (The UniDic Consortium; BSD), through MeCab."
)
_UPOS = {"名詞": "NOUN", "動詞": "VERB", "形容詞": "ADJ", "形状詞": "ADJ", "副詞": "ADV"}
_SENTENCE = re.compile(r"(?:「[^「」]*」|（[^（）]*）|\([^()]*\)|[^。])+。*")
# UniDic cuts these up, and the treebank does not.
_NUMBER = re.compile(r"(\d+(?:[.,]\d+)+)")
# As release 2.16 has them.
_RELATIONS = {"ROOT": "root", "dislocated": "nsubj:outer"}
# Its quantities include counts of things, which are none in the other languages.
_MEASURE = re.compile(
    "メートル|キロ|センチ|ミリ|グラム|トン|リットル|マイル|インチ|ヘクタール|度$|[a-z]$"
)


def as_conllu(stored: bytes) -> str:
    """From a spaCy `DocBin`, with entities."""
    from spacy.tokens import DocBin
    from spacy.vocab import Vocab

    documents = DocBin().from_bytes(stored).get_docs(Vocab())
    return "\n\n".join(_block(sentence) for each in documents for sentence in each.sents)


def _block(sentence: Any) -> str:
    tags = ["O"] * len(sentence)
    for span in sentence.ents:
        if span.label_ != "QUANTITY" or _MEASURE.search(span.text):
            first, end = span.start - sentence.start, span.end - sentence.start
            tags[first:end] = [f"B-{span.label_}", *[f"I-{span.label_}"] * (len(span) - 1)]
    lines, before = [f"# text = {sentence.text}"], sentence.start - 1
    for word, tag in zip(sentence, in_scheme(tags, NAMES + VALUES), strict=True):
        head = word.head.i - before if word.head != word else 0
        misc = f"NER={tag}" + "|SpaceAfter=No" * (not word.whitespace_)
        arc = head, _RELATIONS.get(word.dep_, word.dep_)
        fields = word.i - before, word.text, "_", word.pos_, "_", "_", *arc, "_", misc
        lines.append("\t".join(map(str, fields)))
    return "\n".join(lines)


def sentences(paragraphs: Iterable[str]) -> Iterator[str]:
    """As CoNLL-U without trees."""
    for paragraph in paragraphs:
        for number, text in enumerate(filter(None, map(str.strip, _SENTENCE.findall(paragraph)))):
            parts = enumerate(_NUMBER.split(text))
            words = [w for n, part in parts for w in ([part] if n % 2 else _surfaces(part))]
            yield "# newpar\n" * (not number) + conllu.without_tree(text, words)


def inflections(paragraphs: Iterable[str]) -> list[tuple[str, ...]]:
    """Form, lemma and UPOS, the commonest first."""
    counts = Counter[tuple[str, ...]]()
    for paragraph in paragraphs:
        for word in _tagger()(paragraph):
            about = word.feature
            if about.lemma and about.pos1 in _UPOS and about.pos2 not in ("固有名詞", "数詞"):
                # A loan word's lemma ends in its source, as `ボール-ball` does.
                counts[word.surface, about.lemma.partition("-")[0], _UPOS[about.pos1]] += 1
    return [row for row, _ in counts.most_common() if all(row)]


def _surfaces(text: str) -> list[str]:
    return [word.surface for word in _tagger()(text) if word.surface.strip()]


@cache
def _tagger() -> Any:
    from fugashi import Tagger

    return Tagger()
