"""From basic trees to UD's enhanced graphs. They hold no empty nodes, so `orphan` stays."""

from functools import partial

import numpy as np
import pyarrow as pa

from arcmill.arrays import Offsets
from arcmill.trees.enhancing import sharing
from arcmill.trees.enhancing.conventions import Conventions, conventions_of
from arcmill.trees.enhancing.forest import Forest
from arcmill.trees.enhancing.markers import marked_relations
from arcmill.trees.graphs.edges import Edges
from arcmill.trees.sentences import Sentences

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
    forest, conventions = Forest(trees), conventions_of(language)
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
