"""Tells running text from menus, lists of links, notices, tables and code.

A sentence gets a score from its own tags, tree, length and last mark, which its neighbours in the
document then raise or lower. Notices are whole sentences, so they are told by their wording.
`python -m benchmarks.prose --fit` makes the weights.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import Flags
from arcmill.languages.grammar import grammar_of
from arcmill.models.passages import UNPARSED, Batch, gathered, ranks_of
from arcmill.text.documents.windows import Documents
from arcmill.trees.sentences import Sentences

Features = dict[str, np.ndarray]

# Log-odds for each unit of a feature.
OWN_WEIGHTS = {
    "verbs": -0.71, "pronouns": 0.31, "interjections": 0.39, "adverbs": 1.02, "names": -0.62,
    "numbers": -0.98, "symbols": -0.26, "separators": -1.26, "bars": -0.32, "commas": -0.61,
    "capitals": -0.71, "code": -0.28, "full_stop": 1.05, "trails_off": -0.92, "colon": -0.34,
    "semicolon": -1.68, "quoted": -0.17, "smiles": -0.33, "always": -2.46, "length": 0.67,
    "run_on": -1.52, "confidence": 1.35, "opens_small": 0.47, "bare": -1.15, "verb": 1.7,
    "clause": 0.37, "opens_with_verb": -0.23, "whole": -1.42, "bar_count": -0.24,
}  # fmt: skip
CONTEXT_WEIGHTS = {
    "always": 0.37, "own": 0.64, "alone": 3.62, "bare_run_1": -0.33, "bare_run_2": 0.12,
    "prose_next": 0.3, "prose_next_both": -0.41, "prose_near": 0.68, "prose_near_both": -0.6,
    "prose_far": 1.15, "prose_far_both": -1.36, "other_next": -0.51, "other_next_both": 0.12,
    "other_near": -0.72, "other_near_both": 0.5, "other_far": -1.47, "other_far_both": 2.04,
}  # fmt: skip

# The neighbours that count, in sentences to either side.
_REACHES = {"next": 1, "near": 4, "far": 12}
_REACH = max(_REACHES.values())
# No notice has a longer sentence.
_NOTICE_WORDS = 70
_QUOTE = re.compile('["“„«「]')
_NOTICE, _OF_ITS_TOPIC = 2, 1
_ROW = np.dtype(
    [
        ("sentence", "i8"),
        ("words", "i8"),
        ("score", "f8"),
        ("notice", "i1"),
        ("bare", "?"),
        ("sure", "?"),
    ]
)
# A score that no neighbours outweigh.
_CERTAIN = 100

_TAGS = {
    "verbs": ("VERB", "AUX"),
    "pronouns": ("PRON",),
    "interjections": ("INTJ",),
    "adverbs": ("ADV", "PART", "SCONJ"),
    "names": ("PROPN",),
    "numbers": ("NUM",),
    "symbols": ("SYM", "X"),
}
_MARKS = {"separators": "|•·»›>/→©®™", "bars": "|•·›", "commas": ",、\uff0c"}
_CODE = r"^[^@#:]*(?:[{}\\]|[a-zA-Z](?:_[a-zA-Z]|[(\[=])|\)=)|^(?:[=!<>+*]?=+|=>|->|::|&&|\(\))$|</"
_STOPS = ".!?。\uff01\uff1f\u061f\u0964"
_ENDINGS = {
    "full_stop": rf"""(?:^|[^.…\s]\s?)[{_STOPS}]+[\p{{Pe}}\p{{Pf}}\p{{Pi}}"'\s]*$""",
    "trails_off": r"(?:\.\.\.|…)\W*$",
    "colon": "[:\uff1a]$",
    "semicolon": ";$",
    "quoted": r"""[\p{Pf}\p{Pi}"」』]$""",
    "smiles": r"(?:[\x{1F300}-\x{1FAFF}\x{2600}-\x{2764}]\x{FE0F}?|[:;]-?[()DP]|<3)$",
}
# Of a sentence's text, only so many last characters say how it ends.
_LAST_CHARS = 6


def with_prose(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Adds `prose`. A batch waits for the sentences after it, so its edges change no verdict."""
    waiting: deque[tuple[Batch, int]] = deque()
    rows, done = np.zeros(0, _ROW), 0

    def first() -> Batch:
        nonlocal rows, done
        batch, size = waiting.popleft()
        prose, ranks = judge(rows[: done + size + _REACH])[done:], ranks_of(batch)
        passed = max(done + size - _REACH, 0)
        rows, done = rows[passed:], done + size - passed
        return {key: own.with_info(prose=prose[ranks[key]]) for key, own in batch.items()}

    for batch in batches:
        own = gathered(ranks_of(batch), (describe(own, key) for key, own in batch.items()))
        rows = np.concatenate([rows, own])
        waiting.append((batch, len(own)))
        while waiting and len(rows) >= done + waiting[0][1] + _REACH:
            yield first()
    while waiting:
        yield first()


def describe(trees: Sentences, language: str) -> np.ndarray:
    """A row for each sentence, with all that its neighbours need to know of it."""
    rows = np.zeros(len(trees), _ROW)
    if not len(trees):
        return rows
    rows["sentence"], rows["words"] = trees.info["sentence"], trees.lengths
    if language == UNPARSED:
        # It has enough words to be told from another language, and no tags.
        long = pc.utf8_length(trees.info["text"]).to_numpy() > 100
        rows["score"] = np.where(long | _endings(trees)["full_stop"], _CERTAIN, -_CERTAIN)
    else:
        features = own_features(trees)
        rows["score"] = np.where(is_layout(features), -_CERTAIN, weighed(features, OWN_WEIGHTS))
        rows["bare"] = features["bare"]
        rows["sure"] = _is_sure(features) & (rows["score"] > -_CERTAIN)
        rows["notice"] = _notices(trees, language)
    return rows


def judge(rows: np.ndarray) -> Flags:
    """For consecutive rows of `describe`."""
    likely = weighed(context_features(rows), CONTEXT_WEIGHTS) > 0
    prose: Flags = (likely | rows["sure"]) & ~is_notice(rows)
    return prose


def weighed(features: Features, weights: Mapping[str, float]) -> np.ndarray:
    """A product of matrices would round differently from one batch to another."""
    return np.asarray(sum(weight * features[name] for name, weight in weights.items()))


def own_features(trees: Sentences) -> Features:
    lengths, starts = trees.lengths, trees.offsets[:-1]

    def count(flags: np.ndarray) -> np.ndarray:
        return np.add.reduceat(flags, starts, dtype=np.int32)

    tags, relations, forms = (_Distinct(trees.words[name]) for name in ("upos", "deprel", "form"))
    words = {name: tags.among(own) for name, own in _TAGS.items()}
    words |= {name: forms.among(marks) for name, marks in _MARKS.items()}
    initials = pc.utf8_slice_codeunits(forms.values, 0, 1)
    words["capitals"] = forms.where(pc.utf8_is_upper(initials))
    words["capitals"][starts] = False
    opens_small = forms.where(pc.utf8_is_lower(initials))[starts]
    # A bracket that touches a word, as in f(x).
    calls = forms.among("(")
    calls[starts] = False
    rows = np.flatnonzero(calls)
    begins, ends = (trees.words[name].to_numpy() for name in ("start_char", "end_char"))
    calls[rows] = (begins[rows] == ends[rows - 1]) & forms.where(pc.ascii_is_alpha(initials))[
        rows - 1
    ]
    words["code"] = calls | forms.where(_matches(forms.values, _CODE))
    verbal, subjects = words["verbs"], relations.where(_matches(relations.values, "subj|^expl"))
    features = {name: count(flags) / lengths for name, flags in words.items()}
    features |= {name: flags.astype(np.float64) for name, flags in _endings(trees).items()}
    has_verb, has_subject = count(verbal) > 0, count(subjects) > 0
    return features | {
        "always": np.ones(len(trees)),
        "length": np.log(np.minimum(lengths, 40)),
        "run_on": np.log(np.maximum(lengths, 60) / 60),
        "confidence": np.add.reduceat(trees.words["confidence"].to_numpy().astype(float), starts)
        / lengths,
        "opens_small": 1.0 * opens_small,
        # As a heading, a link or a cell is.
        "bare": 1.0 * (~opens_small & (sum(features[name] for name in _ENDINGS) == 0)),
        "verb": 1.0 * has_verb,
        "clause": 1.0 * (has_verb & has_subject),
        "opens_with_verb": 1.0 * verbal[starts],
        "whole": features["full_stop"] * has_verb,
        "bar_count": np.minimum(count(words["bars"]), 3),
    }


def _is_sure(features: Features) -> Flags:
    """A whole statement, or a line of chat, is prose even among menus."""
    clause = features["clause"] > 0
    statement = (features["whole"] > 0) & (clause | (features["opens_with_verb"] == 0))
    chat = (features["opens_small"] > 0) & (clause | (features["interjections"] > 0))
    sure: Flags = (statement | chat) & (features["run_on"] < 1)
    return sure


def is_layout(features: Features) -> Flags:
    """Code, a row with bars between its items, or a menu on one line."""
    unfinished = features["full_stop"] == 0
    signs = features["code"] + features["semicolon"] * features["separators"]
    code = signs >= np.where(unfinished, 0.08, 0.25)
    menu = (features["bare"] > features["clause"]) & (features["capitals"] >= 0.8)
    layout: Flags = code | menu | (unfinished & (features["bar_count"] > 1))
    return layout


def context_features(rows: np.ndarray) -> Features:
    """The edge of a document speaks neither for nor against a sentence."""
    odds = np.clip(rows["score"], -8, 8)
    likely = np.maximum(1 / (1 + np.exp(-odds)), 0.5 * rows["sure"]) * (rows["notice"] != _NOTICE)
    sides = {"prose": likely * np.minimum(rows["words"], 20) / 20, "other": (1 - likely) ** 2}
    features = {"always": np.ones(len(rows)), "own": rows["score"]}
    features["alone"] = 1.0 * (np.add(*_around(rows, features["always"], 1)) == 0)
    for reach in (1, 2):
        features[f"bare_run_{reach}"] = rows["bare"] * sum(_around(rows, rows["bare"], reach))
    for kind, values in sides.items():
        for name, reach in _REACHES.items():
            before, after = (side / reach for side in _around(rows, values, reach))
            features[f"{kind}_{name}"] = before + after
            # Inside a list or an article, and not just at its edge.
            features[f"{kind}_{name}_both"] = np.minimum(before, after)
    return features


def is_notice(rows: np.ndarray) -> Flags:
    """A banner goes on about its topic in sentences that an article could hold too."""
    plain = rows["notice"] == _NOTICE
    beside = sum(_around(rows, 1.0 * plain, _REACHES["near"])) > 0
    found: Flags = plain | (beside & (rows["notice"] == _OF_ITS_TOPIC))
    return found


def _around(rows: np.ndarray, values: np.ndarray, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """The sums over so many sentences of the same document before each, and after it."""
    before, after = np.zeros((2, len(rows)))
    for step in range(1, reach + 1):
        same = rows["sentence"][step:] > step
        before[step:] += values[:-step] * same
        after[:-step] += values[step:] * same
    return before, after


class _Distinct:
    """A column of words, tested once for each distinct value."""

    def __init__(self, column: pa.Array) -> None:
        encoded = column.dictionary_encode()
        self.values = encoded.dictionary.cast(pa.string())
        self._numbers = encoded.indices.fill_null(len(self.values)).to_numpy().astype(np.intp)

    def where(self, flags: pa.Array | Flags) -> Flags:
        found: Flags = np.append(np.asarray(flags, np.bool_), False).take(self._numbers)
        return found

    def among(self, values: Iterable[str]) -> Flags:
        return self.where(pc.is_in(self.values, pa.array(list(values), pa.string())))


def _matches(texts: pa.Array, pattern: str) -> Flags:
    return np.asarray(pc.match_substring_regex(texts, pattern).fill_null(False), np.bool_)


def _endings(trees: Sentences) -> dict[str, Flags]:
    lasts = pc.utf8_slice_codeunits(trees.info["text"], -_LAST_CHARS)
    return {name: _matches(lasts, pattern) for name, pattern in _ENDINGS.items()}


def _notices(trees: Sentences, language: str) -> np.ndarray:
    """A set formula, or a notice's topic in the site's own voice. Neither counts in a quotation."""
    hints, formulas, topics, voices = _wordings(language)
    texts, kinds = trees.info["text"], np.zeros(len(trees), np.int8)
    texts = pc.ascii_lower(texts) if language == "en" else pc.utf8_lower(texts)
    rows = _holding(texts, hints)
    rows = rows[trees.lengths[rows] <= _NOTICE_WORDS]
    for row, text in zip(rows, texts.take(rows).to_pylist(), strict=True):
        spaced = " ".join(text.replace("\u2019", "'").split())
        unquoted, of_topic = _QUOTE.split(spaced, maxsplit=1)[0], bool(topics.search(spaced))
        plain = formulas.search(unquoted) or (of_topic and voices.search(unquoted))
        kinds[row] = _NOTICE if plain else _OF_ITS_TOPIC * of_topic
    return kinds


def _holding(texts: pa.Array, hints: Iterable[np.ndarray]) -> np.ndarray:
    """The texts that hold one of these runs of bytes, each given as a number.

    Arrow compiles a pattern at each call, and one of all the phrases costs 3% of a parse.
    """
    run, places = Documents(texts), []
    utf8 = np.append(run.utf8[: run.offsets[-1]], np.zeros(8, np.uint8))
    utf8[utf8 == ord("\n")] = ord(" ")
    for own in hints:
        runs = np.ndarray(len(utf8) - 8, own.dtype, utf8, strides=1)
        seen = np.zeros(1 << 16, np.bool_)
        seen[_hashed(own)] = True
        likely = np.flatnonzero(seen.take(_hashed(runs)))
        places.append(likely[np.isin(runs[likely], own)])
    return np.unique(np.searchsorted(run.offsets, np.concatenate(places), "right") - 1)


def _hashed(numbers: np.ndarray) -> np.ndarray:
    return np.right_shift(numbers * np.uint64(0x9E3779B97F4A7C15), np.uint64(48)).view(np.int64)  # type: ignore[no-any-return]


class _Wordings(NamedTuple):
    # For a first pass over all sentences: eight bytes of each formula and topic, or else four.
    hints: list[np.ndarray]
    formulas: re.Pattern[str]
    topics: re.Pattern[str]
    voices: re.Pattern[str]


@cache
def _wordings(language: str) -> _Wordings:
    """Pages in any language have notices in English."""
    lists = [grammar_of(code).prose for code in ("en", language)]
    formulas, topics, voices = (
        sorted({phrase.replace("_", " ") for own in lists for phrase in own.get(kind, ())})
        for kind in ("formulas", "topics", "voices")
    )
    hints = {8: b"", 4: b""}
    for phrase in formulas + topics:
        plain = max(re.split("[*']", phrase), key=len).encode()
        size = 8 if len(plain) >= 8 else 4
        hints[size] += plain[max(len(plain) - size, 0) // 2 :][:size].ljust(size)
    numbers = [np.frombuffer(own, f"u{size}") for size, own in hints.items()]
    return _Wordings(numbers, *map(_any_of, (formulas, topics, voices)))


def _any_of(phrases: list[str]) -> re.Pattern[str]:
    """Japanese has no spaces, so only a Latin letter at a phrase's end must end a word."""
    patterns: dict[bool, list[str]] = {True: [], False: ["(?!)"]}
    for phrase in phrases:
        pattern = re.escape(phrase).replace(r"\*", ".{0,30}")
        patterns["a" <= phrase[0] <= "z"].append(pattern + "(?![a-z])" * ("a" <= phrase[-1] <= "z"))
    return re.compile("|".join([f"(?<![a-z])(?:{'|'.join(patterns[True])})", *patterns[False]]))
