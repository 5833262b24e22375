"""Tells running text from menus, lists of links, notices, tables and code.

A sentence gets a score from its own tags, tree, length and last mark, which its neighbours in the
document then raise or lower. Notices are whole sentences, so they are told by their wording.
`python -m benchmarks.prose --fit` makes the weights.
"""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from arcmill.arrays import Flags, Ids, Offsets, kernel
from arcmill.languages.grammar import grammar_of
from arcmill.models.passages import UNPARSED, Batch, gathered, ranks_of
from arcmill.text.documents.windows import Documents
from arcmill.trees.columns import strings_of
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
_MIX, _SLOT_SHIFT = np.uint64(0x9E3779B97F4A7C15), np.uint64(49)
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
_CODE = re.compile(
    r"^[^@#:]*(?:[{}\\]|[a-zA-Z](?:_[a-zA-Z]|[(\[=])|\)=)|^(?:[=!<>+*]?=+|=>|->|::|&&|\(\))\Z|</"
)
# What is counted of a word. `capitals`, `small` and `letter` tell of its first character.
_COUNTED = (*_TAGS, *_MARKS, "capitals", "small", "letter", "bracket", "code", "subjects")
_BIT = {name: 1 << place for place, name in enumerate(_COUNTED)}
_BIT_COUNT = len(_BIT)
_TAG_BITS = {tag: _BIT[name] for name, tags in _TAGS.items() for tag in tags}
_MARK_BITS = {"(": _BIT["bracket"]} | {
    mark: sum(_BIT[name] for name in _MARKS if mark in _MARKS[name])
    for mark in "".join(_MARKS.values())
}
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
    forms = _bits(trees.words["form"], _form_bits)
    bits = (
        forms | _bits(trees.words["upos"], _tag_bits) | _bits(trees.words["deprel"], _relation_bits)
    )
    firsts = bits[starts]
    bits[starts] &= ~(_BIT["capitals"] | _BIT["bracket"])
    # A bracket that touches a word, as in f(x).
    rows = np.flatnonzero(bits & _BIT["bracket"] != 0)
    begins, ends = (trees.words[name].to_numpy() for name in ("start_char", "end_char"))
    calls = (begins[rows] == ends[rows - 1]) & (forms[rows - 1] & _BIT["letter"] != 0)
    bits[rows[calls]] |= _BIT["code"]
    counted = np.zeros((len(trees), len(_BIT)), np.int32)
    _count_bits(bits, trees.offsets.copy(), counted)
    count, opens_small = dict(zip(_BIT, counted.T, strict=True)), firsts & _BIT["small"] != 0
    features = {name: count[name] / lengths for name in (*_TAGS, *_MARKS, "capitals", "code")}
    features |= {name: flags.astype(np.float64) for name, flags in _endings(trees).items()}
    has_verb, has_subject = count["verbs"] > 0, count["subjects"] > 0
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
        "opens_with_verb": 1.0 * (firsts & _BIT["verbs"] != 0),
        "whole": features["full_stop"] * has_verb,
        "bar_count": np.minimum(count["bars"], 3),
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


def _bits(column: pa.Array, of_values: Callable[[pa.Array], ArrayLike]) -> Ids:
    """Each word's, worked out once for each distinct value. A null has none."""
    encoded = column.dictionary_encode()
    table = np.append(of_values(encoded.dictionary.cast(pa.string())), 0).astype(np.int32)
    indices = encoded.indices.fill_null(len(table) - 1) if encoded.null_count else encoded.indices
    found: Ids = table.take(indices.to_numpy())
    return found


def _tag_bits(tags: pa.Array) -> list[int]:
    return [_TAG_BITS.get(tag, 0) for tag in strings_of(tags)]


def _relation_bits(relations: pa.Array) -> list[int]:
    names = (name or "" for name in strings_of(relations))
    return [_BIT["subjects"] * ("subj" in name or name.startswith("expl")) for name in names]


def _form_bits(forms: pa.Array) -> np.ndarray:
    initials = pc.utf8_slice_codeunits(forms, 0, 1)
    tests = {"capitals": pc.utf8_is_upper, "small": pc.utf8_is_lower, "letter": pc.ascii_is_alpha}
    bits = np.sum([np.asarray(test(initials)) * _BIT[name] for name, test in tests.items()], axis=0)
    rows = np.flatnonzero(~np.asarray(pc.utf8_is_alnum(forms)))
    bits[rows] += np.fromiter(map(_sign_bits, strings_of(forms.take(rows))), np.int64, len(rows))
    return np.asarray(bits)


def _sign_bits(form: str) -> int:
    return _MARK_BITS.get(form, 0) | _BIT["code"] * bool(_CODE.search(form))


@kernel
def _count_bits(bits: Ids, offsets: Offsets, counts: Ids) -> None:
    for sentence in range(len(counts)):
        for word in range(offsets[sentence], offsets[sentence + 1]):
            for place in range(_BIT_COUNT):
                counts[sentence, place] += bits[word] >> place & 1


def _matches(texts: pa.Array, pattern: str) -> Flags:
    return np.asarray(pc.match_substring_regex(texts, pattern).fill_null(False), np.bool_)


def _endings(trees: Sentences) -> dict[str, Flags]:
    lasts = pc.utf8_slice_codeunits(trees.info["text"], -_LAST_CHARS)
    return {name: _matches(lasts, pattern) for name, pattern in _ENDINGS.items()}


def _notices(trees: Sentences, language: str) -> np.ndarray:
    """A set formula, or a notice's topic in the site's own voice. Neither counts in a quotation."""
    texts, kinds = trees.info["text"], np.zeros(len(trees), np.int8)
    texts = pc.ascii_lower(texts) if language == "en" else pc.utf8_lower(texts)
    rows = _holding(texts, _hints(language))
    rows = rows[trees.lengths[rows] <= _NOTICE_WORDS]
    for row, text in zip(rows, strings_of(texts.take(rows)), strict=True):
        formulas, topics, voices = _patterns(language)
        spaced = " ".join(text.replace("\u2019", "'").split())
        unquoted, of_topic = _QUOTE.split(spaced, maxsplit=1)[0], bool(topics.search(spaced))
        plain = formulas.search(unquoted) or (of_topic and voices.search(unquoted))
        kinds[row] = _NOTICE if plain else _OF_ITS_TOPIC * of_topic
    return kinds


def _holding(texts: pa.Array, hints: "_Hints") -> np.ndarray:
    """The texts that hold one of the hints.

    Arrow compiles a pattern at each call, and one of all the phrases costs 3% of a parse.
    """
    run, found = Documents(texts), np.zeros(len(texts), np.bool_)
    _find_hints(run.utf8[: run.offsets[-1]].copy(), run.offsets.copy(), *hints, found)
    return found.nonzero()[0]


@kernel
def _find_hints(
    utf8: np.ndarray,
    offsets: Offsets,
    keys: np.ndarray,
    masks: np.ndarray,
    likely: Flags,
    found: Flags,
) -> None:
    for text in range(len(found)):
        run = np.uint64(0)
        # Spaces follow its end, as they fill up a short hint.
        for place in range(offsets[text], offsets[text + 1] + 3):
            byte = utf8[place] if place < offsets[text + 1] else np.uint8(32)
            run = run << np.uint64(8) | np.uint64(32 if byte == 10 else byte)
            if likely[(run << np.uint64(32)) * _MIX >> _SLOT_SHIFT]:
                for hint in range(len(keys)):
                    found[text] |= run & masks[hint] == keys[hint]


class _Hints(NamedTuple):
    """For a first pass over all sentences: eight bytes of each formula and topic, or else four."""

    keys: np.ndarray
    masks: np.ndarray
    # By the hash of the last four.
    likely: Flags


@cache
def _phrases(language: str) -> list[list[str]]:
    """The formulas, topics and voices. Pages in any language have notices in English."""
    lists = [grammar_of(code).prose for code in ("en", language)]
    return [
        sorted({phrase.replace("_", " ") for own in lists for phrase in own.get(kind, ())})
        for kind in ("formulas", "topics", "voices")
    ]


@cache
def _hints(language: str) -> _Hints:
    (formulas, topics, _), hints = _phrases(language), []
    for phrase in formulas + topics:
        plain = max(re.split("[*']", phrase), key=len).encode()
        size = 8 if len(plain) >= 8 else 4
        middle = plain[max(len(plain) - size, 0) // 2 :][:size].ljust(size)
        hints.append((int.from_bytes(middle), 256**size - 1))
    keys, masks = np.array(hints, np.uint64).T.copy()
    likely = np.zeros(1 << 64 - int(_SLOT_SHIFT), np.bool_)
    likely[(keys << np.uint64(32)) * _MIX >> _SLOT_SHIFT] = True
    return _Hints(keys, masks, likely)


@cache
def _patterns(language: str) -> list[re.Pattern[str]]:
    return list(map(_any_of, _phrases(language)))


def _any_of(phrases: list[str]) -> re.Pattern[str]:
    """Japanese has no spaces, so only a Latin letter at a phrase's end must end a word."""
    patterns: dict[bool, list[str]] = {True: [], False: ["(?!)"]}
    for phrase in phrases:
        pattern = re.escape(phrase).replace(r"\*", ".{0,30}")
        patterns["a" <= phrase[0] <= "z"].append(pattern + "(?![a-z])" * ("a" <= phrase[-1] <= "z"))
    return re.compile("|".join([f"(?<![a-z])(?:{'|'.join(patterns[True])})", *patterns[False]]))
