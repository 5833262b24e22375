"""Corrects entity tags, given as well-formed numbers of `tags`."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import Ids, Offsets
from arcmill.encodings.labels import Labels
from arcmill.trees.entities import OUTSIDE, VALUE_LABELS

_LINKS = ("ADP", "CCONJ", "SCONJ")
_NEVER_ALONE = ("ADJ", "AUX", "DET", "NUM", "PRON", "VERB")


def without_pronouns(
    ids: Ids, tags: Sequence[str], forms: pa.DictionaryArray, pronouns: Collection[str]
) -> Ids:
    """A capital does not make a pronoun a name by itself, as in "Contact Us"."""
    titled = pa.array([pronoun.title() for pronoun in pronouns], forms.dictionary.type)
    listed = np.asarray(pc.is_in(forms.dictionary, titled), np.bool_)
    if not listed.any():
        return ids
    goes_on = np.array([tag[0] == "I" for tag in tags]).take(ids)
    alone = listed.take(forms.indices.to_numpy()) & ~goes_on & ~np.append(goes_on[1:], False)
    return np.where(alone, np.int32(tags.index(OUTSIDE)), ids)


def trimmed_values(ids: Ids, tags: Sequence[str], forms: pa.Array, upos: pa.Array) -> Ids:
    """For a model that learned its dates and amounts only from another language.

    None ends in a preposition or a conjunction, or is only a modifier or a bare number.
    """
    is_value = np.array([tag[2:] in VALUE_LABELS for tag in tags])
    goes_on = np.array([tag[0] == "I" for tag in tags])
    ids, outside, parts = ids.copy(), tags.index(OUTSIDE), Labels.from_arrow(upos)

    def lasts() -> Offsets:
        found: Offsets = np.flatnonzero(is_value[ids] & ~np.append(goes_on[ids[1:]], False))
        return found

    rows = lasts()
    ids[rows[parts.where(_LINKS.__contains__)[rows]]] = outside
    rows = lasts()
    rows = rows[~goes_on[ids[rows]] & parts.where(_NEVER_ALONE.__contains__)[rows]]
    alone = forms.take(rows).cast(pa.string())
    # No year, and no number with its unit.
    small = pc.and_(pc.ascii_is_decimal(alone), pc.less(pc.binary_length(alone), 4))
    bare = pc.or_(pc.utf8_is_alpha(alone), small)
    ids[rows[np.asarray(bare, np.bool_)]] = outside
    return ids
