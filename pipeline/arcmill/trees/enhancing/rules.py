"""Rules that turn basic trees into UD's enhanced graphs.

They add heads (see `sharing`), and add markers to relations: `obl:in`, `conj:or`. They add no empty
nodes, so `orphan` stays.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import regex

from arcmill.arrays import Flags, Offsets
from arcmill.languages.grammar import Conventions, grammar_of
from arcmill.trees.columns import map_distinct
from arcmill.trees.enhancing import sharing
from arcmill.trees.graphs import Edges
from arcmill.trees.sentences import Sentences


class Forest:
    """Words go by their row in the batch, and -1 is none."""

    def __init__(self, trees: Sentences) -> None:
        self._words = trees.words
        # The row of the word before each word's sentence.
        self.before = np.repeat(trees.offsets[:-1] - 1, trees.lengths)
        self.heads = trees.head_rows
        self.deprels = trees.words["deprel"].dictionary_encode()
        self._relation_ids = self.deprels.indices.to_numpy().astype(np.intp)
        self._relations: list[str] = self.deprels.dictionary.to_pylist()

    def by_relation(self, value: Callable[[str], int]) -> Offsets:
        values = np.array(list(map(value, self._relations)), np.int64)
        return np.asarray(values[self._relation_ids])

    def has(self, *relations: str) -> Flags:
        """Whether each word has a head, by one of these relations with any subtype."""
        known = np.array([name.partition(":")[0] in relations for name in self._relations], bool)
        found: Flags = known[self._relation_ids] & (self.heads >= 0)
        return found

    def has_exactly(self, relation: str) -> Flags:
        found: Flags = (self.by_relation(relation.__eq__) > 0) & (self.heads >= 0)
        return found

    def dependent(self, among: Flags, *, first: bool = False) -> Offsets:
        """Each word's last dependent among these, or its first."""
        rows = np.flatnonzero(among)
        found = np.full(len(self.heads), -1)
        np.maximum.at(found, self.heads[rows], rows)
        if first:
            np.minimum.at(found, self.heads[rows], rows)
        return found

    def strings(self, column: str, rows: Offsets) -> pa.Array:
        """Null for no word, and for a column that the batch lacks."""
        if column not in self._words:
            return pa.nulls(len(rows), pa.string())
        return self._words[column].take(pa.array(rows, mask=rows < 0))

    def passes(self, column: str, test: Callable[[str], bool], among: Flags | None = None) -> Flags:
        """Whether each word has a value that passes. A large vocabulary wants `among`."""
        found = np.zeros(len(self.heads), np.bool_)
        rows = np.arange(len(found)) if among is None else np.flatnonzero(among)
        values = self.strings(column, rows).dictionary_encode()
        names = values.dictionary
        ids = values.indices.cast(pa.int64()).fill_null(len(names)).to_numpy()
        used = np.flatnonzero(np.bincount(ids, minlength=len(names))[: len(names)])
        passing = np.zeros(len(names) + 1, np.bool_)
        passing[used] = [bool(name and test(name)) for name in names.take(used).to_pylist()]
        found[rows] = passing[ids]
        return found

    def heads_of(self, dependents: Flags) -> Flags:
        """Whether each word is the head of one of these."""
        found = np.zeros(len(self.heads) + 1, np.bool_)
        found[self.heads[dependents]] = True
        return found[:-1]


_ROLES = {
    "nsubj": sharing.SUBJECT,
    "csubj": sharing.SUBJECT,
    "obj": sharing.OBJECT,
    "iobj": sharing.RECIPIENT,
    "conj": sharing.CONJUNCT,
    "xcomp": sharing.CONTROLLED,
    "acl:relcl": sharing.RELATIVE_CLAUSE,
    "advcl:relcl": sharing.RELATIVE_CLAUSE,
    **dict.fromkeys(
        ("parataxis", "discourse", "list", "punct", "flat", "fixed", "goeswith"), sharing.LOOSE
    ),
}


def enhance(trees: Sentences, language: str | None) -> Edges:
    """`language` is a code such as `en`. One that has no conventions here gets the general ones."""
    forest, conventions = Forest(trees), grammar_of(language).graphs
    roles = forest.by_relation(_role)
    roles[forest.heads < 0] = sharing.OTHER if conventions.shared_root else sharing.LOOSE
    own, as_conjunct = marked_relations(forest, conventions)
    added = [name if conventions.xsubj else name.removesuffix(":xsubj") for name in sharing.ADDED]
    share = partial(
        sharing.share_heads,
        trees.offsets,
        forest.heads,
        roles,
        _traits(forest, roles, conventions),
        own.indices.to_numpy() + len(added),
        as_conjunct.indices.to_numpy() + len(added),
    )
    room = 2 * trees.word_count + 1
    while (count := share(table := np.empty((room, 4), np.int32))) >= room:
        room *= 4
    words, heads, ids = (table[:count, n] for n in (sharing.WORD, sharing.HEAD, sharing.RELATION))
    names = pa.concat_arrays([pa.array(added), own.dictionary])
    numbers = np.where(heads < 0, 0, heads - forest.before[words])
    return Edges.of(words, numbers, pa.DictionaryArray.from_arrays(ids, names))


def _role(deprel: str) -> int:
    return _ROLES.get(deprel, _ROLES.get(deprel.partition(":")[0], sharing.OTHER))


def _traits(forest: Forest, roles: Offsets, conventions: Conventions) -> Offsets:
    has, heads_of = forest.has, forest.heads_of
    is_verb = forest.passes("upos", lambda upos: upos in ("VERB", "AUX"))
    has_subject = heads_of(has("nsubj", "csubj", "expl"))
    passive = heads_of(forest.by_relation(lambda deprel: deprel.endswith(":pass")) > 0)
    controls = heads_of(roles == sharing.CONTROLLED)
    traits = {
        sharing.PREDICATE: is_verb | heads_of(has("cop")) | (roles == sharing.CONJUNCT),
        sharing.HAS_SUBJECT: heads_of(has("nsubj", "csubj")),
        sharing.HAS_OBJECT: heads_of(has("obj")),
        sharing.HAS_COMPLEMENT: heads_of(has("ccomp")),
        sharing.HAS_AUXILIARY: heads_of(has("aux", "cop")),
        sharing.PARTICIPLE: forest.passes("feats", lambda feats: "VerbForm=Part" in feats),
        sharing.PASSIVE: passive | forest.passes("feats", lambda feats: "Voice=Pass" in feats),
        sharing.RELATIVE_PRONOUN: forest.passes("feats", _is_relative) & conventions.relatives,
        sharing.ADVERB: has("advmod"),
        sharing.SUBJECT_CONTROL: forest.passes(
            "lemma", conventions.subject_control.__contains__, controls
        ),
    }
    if conventions.circumstances is not None:
        clauses = (roles == sharing.RELATIVE_CLAUSE) & is_verb & has_subject
        traits[sharing.GAPPED] = clauses
        traits[sharing.CIRCUMSTANCE] = forest.passes(
            "lemma", conventions.circumstances.__contains__, heads_of(clauses)
        )
        traits[sharing.STRANDS] = heads_of(forest.passes("upos", "ADP".__eq__, has("obl")))
    bits: Offsets = np.sum([bit * flags for bit, flags in traits.items()], axis=0, dtype=np.int64)
    return bits


def _is_relative(feats: str) -> bool:
    return "Rel" in feats.partition("PronType=")[2].partition("|")[0]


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
