"""Entities as a tag on each word: `B-PER` begins a span, `I-PER` continues it, `O` is outside."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import Offsets

OUTSIDE = "O"
MISC_KEY = "NER"
# IOB1 and IOB2 use B and I. BIOES adds E and S, which BILOU spells L and U.
TAG = re.compile(r"O|[BIESLU]-[^\s|]+")
# Stanza writes `ner`, and some treebanks `NE` or `name`.
_IN_MISC = rf"(?:^|\|)(?i:ner|ne|name)=(?P<tag>{TAG.pattern})(?:\||$)"


def well_formed(tags: Iterable[str]) -> list[str]:
    """One sentence's tags, from any of the schemes, in IOB2."""
    result, open_label = [], None
    for tag in tags:
        prefix, _, label = tag.partition("-")
        continues = prefix in "IEL" and label == open_label
        result.append(f"{'I' if continues else 'B'}-{label}" if label else OUTSIDE)
        open_label = label if prefix in "BI" else None
    return result


def tags_in_misc(misc: pa.Array, offsets: Offsets) -> pa.Array:
    """Each word's tag, or null in a sentence that is not annotated.

    Text that spells out `O` may mix in such sentences. Text that marks only its entities cannot.
    """
    found = pc.struct_field(pc.extract_regex(misc, _IN_MISC), "tag")
    if found.null_count == len(found):
        return found
    tags = found.to_pylist()
    annotated = np.logical_or.reduceat(np.asarray(found.is_valid()), offsets[:-1])
    for sentence in np.flatnonzero(annotated | (OUTSIDE not in tags)):
        words = slice(*offsets[sentence : sentence + 2])
        tags[words] = well_formed(tag or OUTSIDE for tag in tags[words])
    return pa.array(tags, pa.string())
