"""Trees to labels and back, with any encoding: adds lifting and repair. Works on batches."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from arcmill.arrays import Flags, Ids, Scores
from arcmill.encodings.base import NO_HEAD, Batch
from arcmill.encodings.config import EncodingConfig, load_encoding
from arcmill.encodings.labels import Labels
from arcmill.encodings.lifting import lift, lower, mark_lifts, strip_marks
from arcmill.encodings.repair import free_leaves, is_root_relation, repair_heads, repair_relations
from arcmill.errors import ArcmillError
from arcmill.trees.sentences import Sentences

# A word column of flags: the words that `decode` must leave without dependents.
LEAF = "leaf"


class Codec:
    def __init__(self, config: EncodingConfig) -> None:
        self.config = config
        self.encoding = load_encoding(config.name)
        # The word columns that make up the arc label.
        self.parts = self.encoding.parts
        # The word column that `encode`, `search` and `decode` read, if any.
        self.tag_column = config.tags if self.encoding.reads_tags else None

    def encode(self, trees: Sentences) -> dict[str, pa.Array]:
        """A string column for each part, and `deprel`, which lifting changes."""
        batch, heads, deprel = self._batch(trees), _checked_heads(trees), trees.words["deprel"]
        if self.config.lift:
            heads = lift(batch.offsets, heads)
            deprel = mark_lifts(trees, heads).to_arrow().dictionary_decode()
        labels = zip(self.parts, self.encoding.encode(batch, heads), strict=True)
        columns = {part: column.to_arrow().dictionary_decode() for part, column in labels}
        return {**columns, "deprel": deprel}

    def search(
        self,
        sentences: Sentences,
        scores: Mapping[str, Scores],
        vocabularies: Mapping[str, tuple[str, ...]],
    ) -> dict[str, Ids]:
        """Exact decoding. `scores[part]` is [words, labels] log-probabilities, -inf allowed."""
        names = [vocabularies[part] for part in self.parts]
        matrices = [np.require(scores[part], np.float32, ["C", "W"]) for part in self.parts]
        ids = self.encoding.search(self._batch(sentences), matrices, names)
        return dict(zip(self.parts, ids, strict=True))

    def search_jointly(
        self, sentences: Sentences, scores: Scores, vocabulary: Sequence[tuple[str, ...]]
    ) -> Ids:
        """Exact decoding from one score for each whole label, which has a string for each part."""
        matrix = np.require(scores, np.float32, ["C", "W"])
        return self.encoding.search_jointly(self._batch(sentences), matrix, vocabulary)

    def decode(self, sentences: Sentences) -> Sentences:
        """Set `head`, `deprel` and `repaired`. Any labels at all give a tree with one root."""
        batch = self._batch(sentences)
        labels = [Labels.from_arrow(sentences.words[part]) for part in self.parts]
        relations = Labels.from_arrow(sentences.words["deprel"])
        heads = self.encoding.decode(batch, labels)
        plain = strip_marks(relations) if self.config.lift else relations
        repaired = repair_heads(batch.offsets, heads, plain.where(is_root_relation))
        if self.config.lift:
            lower(batch.offsets, heads, relations)
        if LEAF in sentences.words:
            repaired |= free_leaves(batch.offsets, heads, np.asarray(sentences.words[LEAF]))
        deprel = repair_relations(plain, heads).to_arrow()
        return sentences.with_words(head=heads, deprel=deprel, repaired=repaired)

    def has_dependents(self, part: str, name: str) -> bool:
        # An encoding from another package need not inherit the default.
        ask = getattr(self.encoding, "has_dependents", None)
        return bool(ask and ask(self.parts.index(part), name))

    def malformed(self, sentences: Sentences) -> Flags:
        """The words with a part that is not spelled as a label of this encoding."""
        known = np.ones(sentences.word_count, np.bool_)
        for index, part in enumerate(self.parts):
            labels = Labels.from_arrow(sentences.words[part])
            known &= labels.where(partial(self.encoding.is_label, index))
        return ~known

    def _batch(self, sentences: Sentences) -> Batch:
        tags = Labels(np.empty(0, np.int32), [])
        if self.tag_column:
            tags = Labels.from_arrow(sentences.words[self.tag_column])
        # numba would compile each kernel again for a read-only or strided array.
        return Batch(np.require(sentences.offsets, np.int64, ["C", "W"]), tags)


def _checked_heads(trees: Sentences) -> Ids:
    """Kernels do not check their indices, so they must be given trees."""
    heads = np.array(trees.words["head"].fill_null(NO_HEAD), np.int32)
    heads[heads > np.repeat(trees.lengths, trees.lengths)] = NO_HEAD
    offsets = np.require(trees.offsets, np.int64, ["C", "W"])
    faulty = repair_heads(offsets, heads, np.zeros(len(heads), np.bool_))
    if faulty.any():
        sentence = trees.sentence_of_word[faulty.argmax()] + 1
        raise ArcmillError(f"the heads of sentence {sentence} are not a tree with one root")
    return heads
