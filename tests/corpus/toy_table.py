"""A whole table, as a package would add it: a row for each word in capitals."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.format.tables import Table


def rows(parsed):
    forms = parsed.trees.words["form"].cast(pa.string())
    words = np.flatnonzero(pc.match_substring_regex(forms, "^[A-Z]{2,}$"))
    return {
        "sentence_index": pa.array(parsed.trees.sentence_of_word[words]),
        "form": forms.take(words),
    }


SHOUTS = Table.of_sentences("shouts", [("form", pa.string())], rows)
