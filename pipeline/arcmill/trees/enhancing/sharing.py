"""The kernel that gives words further heads. Words go by their row in the batch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcmill.arrays import Offsets, kernel

# What a word's relation is to the rules. The conjuncts of a LOOSE word do not share its head.
OTHER, LOOSE, SUBJECT, OBJECT, RECIPIENT, CONJUNCT, CONTROLLED, RELATIVE_CLAUSE = range(8)
# What else is known of a word, a bit for each.
(
    PREDICATE,  # it can take a subject
    HAS_SUBJECT,
    HAS_OBJECT,
    HAS_COMPLEMENT,  # a clause
    HAS_AUXILIARY,
    PARTICIPLE,
    PASSIVE,
    RELATIVE_PRONOUN,
    ADVERB,
    SUBJECT_CONTROL,
    GAPPED,  # a relative clause that may lack its pronoun
    CIRCUMSTANCE,  # a noun of time, place or manner
    STRANDS,  # it has a preposition with no noun
) = (1 << bit for bit in range(13))
# The first relations of the dictionary.
ADDED = ("nsubj", "nsubj:pass", "nsubj:xsubj", "obj", "obl", "ref")
_NSUBJ, _NSUBJ_PASS, _XSUBJ, _OBJ, _OBL, _REF = range(len(ADDED))
# The columns of an edge.
WORD, HEAD, RELATION, _ROLE = range(4)

Table = NDArray[np.int32]


@kernel
def share_heads(
    offsets: Offsets,
    heads: Offsets,
    roles: Offsets,
    traits: Offsets,
    relations: NDArray[Any],
    as_conjunct: NDArray[Any],
    edges: Table,
) -> int:
    """Fill `edges`, sentence by sentence, and return their number: too many, if they do not fit.

    The last row of `edges` takes all that do not.
    """
    count = 0
    depths = np.zeros(len(heads), np.int64)
    for sentence in range(len(offsets) - 1):
        first, end, start = offsets[sentence], offsets[sentence + 1], count
        deepest = 0
        for word in range(first, end):
            count = _add(edges, count, word, heads[word], relations[word], roles[word])
            if roles[word] >= CONJUNCT:
                above = word
                while above >= 0:
                    depths[word] += 1
                    above = heads[above]
                deepest = max(deepest, depths[word])
        # From the top down, since a verb passes on the subject that it was given.
        for depth in range(2, deepest + 1):
            for word in range(first, end):
                if depths[word] == depth and roles[word] == CONJUNCT:
                    count = _join(word, heads[word], traits, edges, start, count)
                elif depths[word] == depth and roles[word] == CONTROLLED:
                    count = _control(word, heads[word], traits, edges, start, count)
        for word in range(first, end):
            if roles[word] == CONJUNCT:
                count = _follow_first(word, heads[word], heads, as_conjunct, edges, start, count)
        for word in range(first, end):
            if roles[word] == RELATIVE_CLAUSE:
                count = _resolve(word, first, end, heads, roles, traits, edges, start, count)
        if count >= len(edges):
            break
    return count


@kernel
def _add(edges: Table, count: int, word: int, head: int, relation: int, role: int) -> int:
    if word == head:
        return count
    at = min(count, len(edges) - 1)
    edges[at, WORD], edges[at, HEAD] = word, head
    edges[at, RELATION], edges[at, _ROLE] = relation, role
    return at + 1


@kernel
def _join(verb: int, first: int, traits: Offsets, edges: Table, start: int, count: int) -> int:
    """A later conjunct shares the subject of the first, and an object that follows both."""
    own = traits[verb]
    if own & HAS_SUBJECT or not own & PREDICATE:
        return count
    is_bare_participle = own & PARTICIPLE and not own & (HAS_AUXILIARY | HAS_OBJECT)
    passive = own & PASSIVE or (is_bare_participle and traits[first] & PASSIVE)
    for at in range(start, count):
        word, relation = edges[at, WORD], edges[at, RELATION]
        if edges[at, HEAD] != first:
            continue
        if edges[at, _ROLE] == SUBJECT:
            if passive and not traits[first] & PASSIVE and relation != _XSUBJ:
                relation = _NSUBJ_PASS
            elif not passive and traits[first] & PASSIVE and relation != _XSUBJ:
                relation = _NSUBJ
            count = _add(edges, count, word, verb, relation, SUBJECT)
        elif edges[at, _ROLE] == OBJECT and word > verb and not own & (HAS_OBJECT | HAS_COMPLEMENT):
            count = _add(edges, count, word, verb, relation, OBJECT)
    return count


@kernel
def _control(verb: int, above: int, traits: Offsets, edges: Table, start: int, count: int) -> int:
    """The subject of a controlled verb is the object of the verb above, or else its subject."""
    if traits[verb] & HAS_SUBJECT:
        return count
    controller = SUBJECT
    if not traits[above] & SUBJECT_CONTROL:
        for at in range(start, count):
            if edges[at, HEAD] == above and edges[at, _ROLE] in (OBJECT, RECIPIENT):
                controller = max(controller, edges[at, _ROLE])
    for at in range(start, count):
        if edges[at, HEAD] == above and edges[at, _ROLE] == controller:
            count = _add(edges, count, edges[at, WORD], verb, _XSUBJ, SUBJECT)
    return count


@kernel
def _follow_first(
    word: int,
    first: int,
    heads: Offsets,
    as_conjunct: NDArray[Any],
    edges: Table,
    start: int,
    count: int,
) -> int:
    """A later conjunct has the heads of the first."""
    for at in range(start, count):
        head, role = edges[at, HEAD], edges[at, _ROLE]
        if edges[at, WORD] == first and role not in (LOOSE, CONJUNCT):
            relation = as_conjunct[word] if head == heads[first] else edges[at, RELATION]
            count = _add(edges, count, word, head, relation, role)
    return count


@kernel
def _resolve(
    clause: int,
    first: int,
    end: int,
    heads: Offsets,
    roles: Offsets,
    traits: Offsets,
    edges: Table,
    start: int,
    count: int,
) -> int:
    """The antecedent takes the place of a relative clause's pronoun, which points back at it."""
    antecedent, found = heads[clause], False
    for pronoun in range(first, end):
        if not traits[pronoun] & RELATIVE_PRONOUN:
            continue
        above = pronoun
        while above >= 0 and roles[above] != RELATIVE_CLAUSE:
            above = heads[above]
        if above != clause or pronoun == clause:
            continue
        found = True
        for at in range(start, count):
            if edges[at, WORD] == pronoun and edges[at, HEAD] != antecedent:
                edges[at, WORD] = antecedent
                if traits[pronoun] & ADVERB:
                    edges[at, RELATION] = _OBL
        count = _add(edges, count, pronoun, antecedent, _REF, LOOSE)
    if found or not traits[clause] & GAPPED:
        return count
    # The gap is at the end of a chain of controlled verbs: `the nets we want to mend`.
    verb = clause
    for word in range(clause + 1, end):
        if heads[word] == verb and roles[word] == CONTROLLED and traits[word] & PREDICATE:
            verb = word
    if traits[verb] & STRANDS or traits[antecedent] & CIRCUMSTANCE:
        return _add(edges, count, antecedent, verb, _OBL, OTHER)
    if traits[verb] & (HAS_OBJECT | HAS_COMPLEMENT | PASSIVE):
        return count
    return _add(edges, count, antecedent, verb, _OBJ, OBJECT)
