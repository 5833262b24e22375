"""A corpus as CoNLL-U."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from arcmill.analytics.database.reading import all_sentences
from arcmill.corpus.format.folder import CorpusFolder
from arcmill.trees.writing import conllu_blocks


def export_conllu(corpus: CorpusFolder) -> Iterator[str]:
    """A block for each sentence that has words, in input order."""
    for batch in all_sentences(corpus):
        batch = batch.worded()
        opens_document = np.diff(batch.info["document"], prepend=-1) != 0
        newdoc = pc.if_else(opens_document, batch.info["doc_id"], None)
        yield from conllu_blocks(batch.with_info(newdoc=newdoc))
