"""The documents that a command is about, by their ids or by a condition in SQL."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from arcmill.analytics.database.connection import connect, explained
from arcmill.corpus.format.folder import CorpusFolder
from arcmill.errors import UsageError
from arcmill.trees.files import read_text, split_lines

_SHOWN = 10


class Selection(NamedTuple):
    # In order.
    keys: np.ndarray
    sentences: int
    words: int
    # The first few documents' ids, and the wanted ids that no document has.
    examples: list[str]
    unknown: list[str]


def read_ids(file: str) -> list[str]:
    return [line.strip() for line in split_lines(read_text(file)) if line.strip()]


def select(corpus: CorpusFolder, ids: list[str] | None, where: str | None) -> Selection:
    """`where` is a condition on a row of `documents`. Its subqueries may read any table or view."""
    with explained(corpus), connect(corpus) as connection:
        rows, unknown = connection.view("documents"), []
        if where is not None:
            if not where.strip():
                raise UsageError("--where is empty")
            rows = rows.filter(where)
        if ids is not None:
            wanted = connection.from_arrow(pa.table({"wanted_id": pa.array(ids, pa.string())}))
            # Blanks around an id cannot be seen in a file, so they count on neither side.
            same = "trim(doc_id) = wanted_id"
            unknown = sorted({own for (own,) in wanted.join(rows, same, "anti").fetchall()})
            rows = rows.join(wanted, same, "semi")
        found = rows.select("doc_key, doc_id, sentences, words").order("doc_key").to_arrow_table()
    keys, sentences, words = (found[name].to_numpy() for name in ("doc_key", "sentences", "words"))
    examples = found["doc_id"].slice(0, _SHOWN).to_pylist()
    return Selection(keys, int(sentences.sum()), int(words.sum()), examples, unknown)
