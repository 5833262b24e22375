"""Relations that name their marker: `obl:in`, `advcl:because`, `conj:or`."""

from functools import partial

import numpy as np
import pyarrow as pa
import regex

from arcmill.arrays import Offsets
from arcmill.trees.columns import map_distinct
from arcmill.trees.enhancing.conventions import Conventions
from arcmill.trees.enhancing.forest import Forest

_NOMINAL, _CLAUSAL = ("obl", "nmod"), ("advcl", "acl")
# These subtypes say it all.
_UNMARKED = ("agent", "poss", "relcl", "unmarked", "npmod", "tmod", "desc")
# The words of a marker after its first, as in `as well as`.
_MOST_FIXED = 2
# What UD's validator allows in a relation.
_MARKER = regex.compile(r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(_[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)*")
_CASE = regex.compile(r"(?:^|\|)Case=([A-Za-z]+)")


def marked_relations(forest: Forest, conventions: Conventions) -> tuple[pa.Array, pa.Array]:
    """Each word's own relation, and the one that it has as a conjunct of its head."""
    rows, heads = np.arange(len(forest.heads)), forest.heads
    case = forest.dependent(forest.has_exactly("case"))
    marks = forest.has_exactly("mark")
    if adverbs := conventions.marking_adverbs:
        in_clauses = forest.has("advmod") & forest.has("advcl", "conj")[heads]
        marks |= forest.passes("lemma", adverbs.__contains__, in_clauses)
    mark = forest.dependent(marks, first=conventions.first_mark)
    first = np.where(forest.has("conj"), heads, rows)
    is_nominal, is_clausal = forest.has(*_NOMINAL)[first], forest.has(*_CLAUSAL)[first]
    marker = np.where(is_nominal, case, np.where(is_clausal, np.where(mark < 0, case, mark), -1))
    marker = np.where(marker < 0, marker[first], marker)
    # A conjunction also serves the conjuncts before it: `nets, oars and sails`.
    conjunction = forest.dependent(forest.has_exactly("cc"))
    of_list = np.full(len(rows), -1)
    bearers = np.flatnonzero((first != rows) & (conjunction >= 0))
    np.maximum.at(of_list, heads[bearers], conjunction[bearers])
    conjunction = np.where(conjunction < 0, of_list[first], conjunction)

    conjuncts = np.flatnonzero(first != rows)
    plain = np.concatenate([rows, first[conjuncts]])
    markers = np.concatenate([np.where(first == rows, marker, conjunction), marker[conjuncts]])
    both = _relations(forest, plain, markers, np.concatenate([rows, conjuncts]), conventions)
    rows[conjuncts] = np.arange(len(rows), len(both))
    return both[: len(rows)], both.take(rows)


def _relations(
    forest: Forest, plain: Offsets, markers: Offsets, words: Offsets, conventions: Conventions
) -> pa.Array:
    """The relations of the words at `plain`, with these `markers` and the case of `words`."""
    wanted = markers >= 0
    if conventions.case_feature:
        wanted |= forest.has(*_NOMINAL)[plain]
    chosen = np.flatnonzero(wanted)
    parts = [forest.strings("deprel", plain[chosen])]
    parts.append(forest.strings("feats" if conventions.case_feature else "", words[chosen]))
    marker = markers[chosen]
    parts += [forest.strings("lemma", marker), forest.strings("form", marker)]
    for step in range(1, _MOST_FIXED + 1):
        row = np.minimum(marker + step, len(forest.heads) - 1)
        belongs = (marker >= 0) & (forest.heads[row] == marker) & forest.has("fixed")[row]
        parts.append(forest.strings("form", np.where(belongs, row, -1)))
    marked, deprels = map_distinct(partial(_relation, conventions), *parts), forest.deprels
    ids = deprels.indices.to_numpy()[plain]
    ids[chosen] = marked.indices.to_numpy() + len(deprels.dictionary)
    names = pa.concat_arrays([deprels.dictionary.cast(pa.string()), marked.dictionary])
    return pa.DictionaryArray.from_arrays(ids, names)


def _relation(
    conventions: Conventions, deprel: str, feats: str | None, lemma: str | None, *forms: str | None
) -> str:
    universal, _, subtype = deprel.partition(":")
    if universal not in conventions.marked or subtype in _UNMARKED:
        return deprel
    words = [conventions.spellings.get(form.lower(), form.lower()) for form in forms if form]
    candidates = ["_".join(words)]
    if conventions.markers is None:
        # The lemma undoes contractions and inflection, which a fixed expression keeps.
        if lemma and len(words) == 1:
            candidates.insert(0, lemma.lower())
        marker = next(filter(_MARKER.fullmatch, candidates), None)
    else:
        candidates += [*words[:1], (lemma or "").lower()]
        marker = next((c for c in candidates if c in conventions.markers[universal]), None)
    case = _CASE.search(feats or "") if universal in _NOMINAL else None
    return ":".join(filter(None, [deprel, marker, case[1].lower() if case else None]))
