"""The relative-depth encoding of Gómez-Rodríguez and Vilares (2018).

A label says how many more ancestors the word shares with the next word than the word before it
shared with this one. The last word has END.
"""

import re

import numpy as np

from arcmill.arrays import Ids, Offsets
from arcmill.encodings.constituency.shape import PhraseShape, Spans
from arcmill.encodings.labels import Labels

_END = "END"
_STEP = re.compile(r"[+-]?[0-9]{1,6}")


class RelativeDepth(PhraseShape):
    column = "const_depth"

    def label(self, offsets: Offsets, spans: Spans) -> list[str]:
        labels = spans.steps(offsets[-1]).astype(str)
        labels[offsets[1:] - 1] = _END
        return list(labels.tolist())

    def steps(self, offsets: Offsets, labels: Labels) -> Ids:
        """A label that is no number changes nothing."""
        steps = [int(name) if _STEP.fullmatch(name) else 0 for name in labels.names]
        return np.array(steps, np.int32)[labels.ids]
