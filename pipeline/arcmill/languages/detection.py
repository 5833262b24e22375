"""A text's language. Only a confident verdict names one that has no model.

The evidence is py3langid's, whose tables are in the library, so nothing is downloaded.
"""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from arcmill.languages.codes import UNDETERMINED
from arcmill.languages.options import Expected, shipped_languages

# In nats: the head start of the fallback, and the lead that a language with no model needs. Little
# is written in the rare ones, and they differ little from a neighbour, so they need twice as much.
_HEAD_START, _CONFIDENT = 8, 16
_RARE = {"ace", "an", "bik", "ext", "gcf", "gcr", "lij", "ltg", "oc", "vec", "vo", "wa"}
# In nats a letter: by how much gibberish fits the class for no language better, and the cost from
# which a text is in none of the known languages. These cost about 1 in their own texts.
_NOISE, _MISFIT = 0.4, 1.8
_REPETITIVE = 4
# Latin letters. So few tell nothing, and up to the second number only a clear lead does.
_NO_EVIDENCE, _SHORT = 2, 20
_FEW_LETTERS = 5
# So many excerpts of so many characters, spread over the text. A glance is enough if all agree.
_GLANCE, _STUDY = (6, 120), (32, 240)
_HAN = re.compile("[\u3400-\u9fff]")
# The lead over its document's language by which a paragraph is plainly in another one: in nats,
# and in nats a letter. A language with no model needs twice as much, as its words are not parsed.
_PLAIN, _PLAIN_A_LETTER = 12, 0.08
# The least of a paragraph: in words that are no names, or in signs of a script without spaces.
# A long name has such words too, but no full stop.
_PLAIN_WORDS, _PLAIN_SIGNS = 4, 12
_WORD = re.compile(r"(?<!\S)[^\w\s]{0,2}([^\W\d_][^\s\d_=(){}<>\[\]/\\|@.]*)[^\w\s]{0,3}(?!\S)")
_SENTENCE_END = re.compile("[.!?…:;。\uff01\uff1f\u061f\u0964]\\W{0,4}$")
_SMALL_LATIN = re.compile(r"(?<!\S)[a-z]+(?![\w/:.@-]\S)")
_UNSPACED = re.compile("[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_CLAUSE_MARK = re.compile("[\u3041-\u309f、。\uff0c\uff01\uff1f\u0e00-\u17ff]")


class Reading(NamedTuple):
    """The likeliest language of a paragraph, and whether it is plainly not its document's."""

    language: str
    plain: bool = False


class _Verdict(NamedTuple):
    language: str
    # No part of the text speaks against it, and no other language comes near.
    plain: bool = False


def detect_language(text: str, expected: Expected | None = None) -> str:
    """The ISO 639 code, of two letters where there is one.

    UNDETERMINED if the text gives no reason to choose another language than the fallback.
    """
    detector = _detector(expected or Expected())
    if len(text) > 2 * _GLANCE[0] * _GLANCE[1]:
        verdict = detector.judge(_excerpts(text, *_GLANCE))
        if verdict.plain:
            return verdict.language
        text = _excerpts(text, *_STUDY)
    return detector.judge(text).language


def doubted_lines(
    utf8: np.ndarray, starts: np.ndarray, ends: np.ndarray, language: str
) -> np.ndarray:
    """Which spans of the bytes may be in another language. Far quicker than `read_paragraph`."""
    from arcmill.languages import evidence, tables

    known = tables.tables()
    own = known.languages == language
    return evidence.doubted_lines(utf8, starts, ends, *known[:4], own)


def read_paragraph(text: str, main: str, expected: Expected) -> Reading:
    """For a paragraph of a document whose language is `main`."""
    return _detector(expected).against(
        unicodedata.normalize("NFKC", _excerpts(text, *_STUDY)), main
    )


def has_words(text: str) -> bool:
    """Whether it is more than names, a set phrase, addresses or code."""
    text = _excerpts(text, *_GLANCE)
    if not text.isascii() and len(_UNSPACED.findall(text)) >= _PLAIN_SIGNS:
        return bool(_CLAUSE_MARK.search(text))
    words = _WORD.findall(text)
    common = len({word for word in words if word == word.lower()})
    if 2 * sum(map(len, words)) <= len(text):
        return False
    if _SENTENCE_END.search(text):
        return common >= _PLAIN_WORDS - (len(words) > _PLAIN_WORDS)
    return common >= _PLAIN_WORDS + 1


def _may_be_a_name(text: str) -> bool:
    common = sum(not word[0].isupper() for word in _WORD.findall(text))
    return common < _PLAIN_WORDS - 1 and not _SENTENCE_END.search(text) and not has_words(text)


def _excerpts(text: str, count: int, chars: int) -> str:
    if len(text) <= count * chars:
        return text
    starts = (((2 * n + 1) * len(text) // count - chars) // 2 for n in range(count))
    return "\n".join(_whole_words(text[start : start + chars]) for start in starts)


def _whole_words(excerpt: str) -> str:
    """Half a link would pass for words. Scripts that use no spaces stay as they were cut."""
    first, last = excerpt.find(" "), excerpt.rfind(" ")
    if first == last:
        return "" if excerpt.isascii() and "\n" not in excerpt else excerpt
    start = first if excerpt[:first].isascii() else 0
    return excerpt[start : last if excerpt[last:].isascii() else None]


class _Candidates(NamedTuple):
    """The languages of one script. Each array is added to their costs, to choose among some."""

    codes: list[str]
    served: np.ndarray
    unserved: np.ndarray
    # The place of the class for text in no language.
    noise: int | None
    # A language with a model that the tables do not know.
    unknown: str | None
    # The answer if the script says all that can be known.
    only: str | None


# What `evidence.weigh` gives.
_Evidence = tuple[int, np.ndarray, int, int]


class _Detector:
    def __init__(self, expected: Expected) -> None:
        # They import numba, which a process that detects nothing is spared.
        from arcmill.languages import evidence, tables

        self._tables, self._weigh, self._nat = tables.tables(), evidence.weigh, evidence.NAT
        self._latin, self._han = tables.LATIN, tables.HAN
        self._arrays = (*self._tables[:6], self._tables.written_in)
        self._fallback = expected.fallback
        # English turns up in every dump.
        self._favoured = (expected.fallback, "en")
        self._served = shipped_languages() | expected.languages | {expected.fallback}
        self._candidates = lru_cache(None)(self._candidates_in)
        self._scripts_of = lru_cache(None)(tables.scripts_of)

    def judge(self, text: str) -> _Verdict:
        verdict = self._judge(text := unicodedata.normalize("NFKC", text))
        if verdict.language not in (self._fallback, UNDETERMINED):
            # Saying a thing again and again makes it no surer.
            words = [word for word in text.split() if not word[0].isdigit()]
            if len(words) > _REPETITIVE * len(distinct := dict.fromkeys(words)):
                return self._judge(" ".join(distinct))
        return verdict

    def against(self, text: str, main: str) -> Reading:
        evidence = script, costs, size, total = self._evidence(text)
        language = self._judge(text, evidence).language
        if language in (main, UNDETERMINED):
            return Reading(language)
        # Words of another script count for much, even where a Latin sentence only cites them.
        latin = sum(map(len, _SMALL_LATIN.findall(text))) if script != self._latin else 0
        if 2 * size < total or 4 * latin > size or _may_be_a_name(text):
            return Reading(UNDETERMINED)
        codes = self._candidates(script).codes
        if main in codes and language in codes:
            ours, theirs = (min(costs[np.equal(codes, code)]) for code in (main, language))
            needed = max(_PLAIN, _PLAIN_A_LETTER * size) * (1 if language in self._served else 2)
            if ours - theirs < needed * self._nat:
                return Reading(language)
        elif str(self._tables.scripts[script]) in self._scripts_of(main):
            # The tables lack the document's language, so they take it for another.
            return Reading(main)
        return Reading(language, has_words(text))

    def _evidence(self, text: str) -> _Evidence:
        points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
        return self._weigh(points, *self._arrays)

    def _judge(self, text: str, evidence: _Evidence | None = None) -> _Verdict:
        script, costs, size, total = evidence or self._evidence(text)
        latin, nat = script == self._latin, self._nat
        if script < self._latin or (latin and total <= _NO_EVIDENCE):
            return _Verdict(UNDETERMINED)
        codes, served, unserved, noise, unknown, only = self._candidates(script)
        if only:
            return _Verdict(only)
        ours, theirs = costs + served, costs + unserved
        best, rival = ours.argmin(), theirs.argmin()
        language, lead = codes[best], int(theirs[rival] - ours[best])
        if language != self._fallback or lead < 0:
            least = costs[rival if lead < 0 else best]
            if noise is not None and costs[noise] + (_CONFIDENT + _NOISE * size) * nat < least:
                return _Verdict(UNDETERMINED)
            if unknown and size >= _SHORT and least > _MISFIT * size * nat:
                return _Verdict(unknown)
        if script == self._han and (lead < 0 or language == "zh") and _is_japanese(text):
            return _Verdict("ja")
        if lead < 0:
            return _Verdict(codes[rival])
        # A word or two may fit both, and far more is written in Russian.
        doubtful = language == "uk" and size < _FEW_LETTERS and language not in self._favoured
        if doubtful and ours[codes.index("ru")] - ours[best] < _HEAD_START * nat:
            return _Verdict("ru")
        if latin and size < _SHORT and language in self._favoured and self._fallback in codes:
            others = (
                cost for code, cost in zip(codes, ours.tolist(), strict=True) if code != language
            )
            if min(others) - ours[best] < 2 * _HEAD_START * nat:
                return _Verdict(UNDETERMINED)
        unanimous = size == total > _GLANCE[0] * _GLANCE[1] // 2
        return _Verdict(language, unanimous and lead > 2 * _CONFIDENT * nat)

    def _candidates_in(self, script: int) -> _Candidates:
        from arcmill.languages.tables import NO_LANGUAGE, scripts_of, usual_language

        tables, name = self._tables, str(self._tables.scripts[script])
        codes = tables.languages[tables.written_in[script]].tolist()
        served, unserved = np.full((2, len(codes)), 1 << 40)
        for place, code in enumerate(codes):
            if code in self._served:
                served[place] = -_HEAD_START * self._nat if code in self._favoured else 0
            elif code != NO_LANGUAGE:
                unserved[place] = _CONFIDENT * (2 if code in _RARE else 1) * self._nat
        not_known = sorted(self._served - {*tables.languages.tolist()})
        unknown = next((code for code in not_known if name in scripts_of(code)), None)
        only = None if codes else unknown or usual_language(name)
        noise = codes.index(NO_LANGUAGE) if NO_LANGUAGE in codes else None
        return _Candidates(codes, served, unserved, noise, unknown, only)


_detector = lru_cache(16)(_Detector)


def _is_japanese(text: str) -> bool:
    """By its characters alone: Japanese has all of them, and neither script of Chinese does."""
    han = "".join(_HAN.findall(text))
    missing = [
        len(han) - len(han.encode(name, "ignore")) // 2 for name in ("cp932", "gb2312", "big5")
    ]
    return not missing[0] and all(missing[1:])
