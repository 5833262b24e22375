"""Dates, sums of money and quantities: OntoNotes' spans, as Arcmill's labels have them."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from arcmill.arrays import Flags
from arcmill.trees.entities import OUTSIDE, entity_runs
from arcmill.trees.sentences import Sentences

_LABELS = {"DATE": "DATE", "MONEY": "MONEY", "QUANTITY": "QUANTITY", "PERCENT": "QUANTITY"}
_DOLLARS = ("US", "AU", "CA", "HK", "NZ")
_CURRENCY = re.compile(r"[A-Z]{0,3}[$€£¥₹]|USD|EUR|GBP")
# OntoNotes takes ages and frequencies for dates, but they say nothing of when.
_NO_DATE = re.compile(
    r"(?i)\d{1,3}|\d{5,}|.*\b(old|ages?|aged)\b.*|(annual|year|quarter|month|week|dai)(ly)?"
)
_TIME_WORDS = (
    r"(?i)^(.*\d.*|(to|yester|mon|tues|wednes|thurs|fri|satur|sun|holi)?days?|tomorrow|"
    r"(week|weekend|fortnight|month|quarter|year|decade|season|dollar|pound|euro|cent|mile)s?|"
    r"centur(y|ies)|spring|summer|autumn|winter|christmas|easter|percent|half|"
    r"(?-i:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
    r"(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?)$"
)


def with_values(named: Sentences, ontonotes: NDArray[np.str_]) -> Sentences:
    """Add to the `entity` tags the values that overlap no name."""
    tags, forms = named.strings("entity").to_pylist(), named.words["form"].to_pylist()
    firsts, lasts, labels = entity_runs(named.with_words(entity=pa.array(ontonotes)))
    openings = set(named.offsets.tolist())
    # The teacher sometimes finds a place in "New Yorker" or "South African".
    for row in np.flatnonzero(ontonotes == "I-NORP"):
        if tags[row] == OUTSIDE and ontonotes[row - 1] == "B-NORP" and tags[row - 1] == "B-LOC":
            tags[row - 1] = OUTSIDE
    for start, end, found in zip(firsts, lasts + 1, labels.to_pylist(), strict=True):
        if not (label := _LABELS.get(found)):
            continue
        # OntoNotes often leaves the sign out of a sum.
        signed = (
            label == "MONEY" and start not in openings and _CURRENCY.fullmatch(forms[start - 1])
        )
        first = start - bool(signed and tags[start - 1] == OUTSIDE)
        if forms[first] == "$" and first not in openings and forms[first - 1] in _DOLLARS:
            first -= 1
            tags[first] = OUTSIDE
        if label == "DATE" and _NO_DATE.fullmatch(" ".join(forms[first:end])):
            continue
        if set(tags[first:end]) == {OUTSIDE}:
            tags[first:end] = [f"B-{label}", *[f"I-{label}"] * (end - first - 1)]
    return named.with_words(entity=pa.array(tags, pa.string()))


def may_hold_values(trees: Sentences) -> Flags:
    """For each sentence."""
    forms = trees.strings("form").dictionary_encode()
    timely = pc.match_substring_regex(forms.dictionary, _TIME_WORDS).take(forms.indices)
    telling = np.asarray(pc.or_(timely, pc.equal(trees.strings("upos"), "NUM")))
    found: Flags = np.logical_or.reduceat(telling, trees.offsets[:-1])
    return found
