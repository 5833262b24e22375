"""Made-up sentences on which a fine-tuned network is held to the one that it started from.

The text that the model learned from is not at hand, so random common words stand in for it.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
from tokenizers import Tokenizer

from arcmill.network.subwords import SUBWORDS_FILE
from arcmill.trees.sentences import Sentences

_REPLACED_SHARE = 0.9
# Zipf's law, with the first ranks flattened.
_RANK_OFFSET = 20


class Rehearsal:
    """`weight` is that of its loss, where the treebank's has 1."""

    def __init__(self, folder: Path, weight: float, seed: int) -> None:
        self.weight, self._seed = weight, seed
        tokenizer = Tokenizer.from_file(str(folder / SUBWORDS_FILE))
        # A tokenizer numbers its letters first, and then its entries from the most frequent down.
        entries = tokenizer.decode_batch([[entry] for entry in range(tokenizer.get_vocab_size())])
        words = [word for word in map(str.strip, entries) if len(word) > 1 and word.isalpha()]
        self._words = np.array(words, object)
        chances = 1 / (np.arange(len(words)) + _RANK_OFFSET)
        self._chances = chances / chances.sum()

    def like(self, sentences: Sentences, step: int) -> Sentences:
        """With most words replaced. The same step gives the same ones, so a run can be resumed."""
        random = np.random.default_rng([self._seed, step])
        forms = np.array(sentences.words["form"].to_pylist(), object)
        if len(self._words):
            replaced = random.random(len(forms)) < _REPLACED_SHARE
            forms[replaced] = random.choice(self._words, replaced.sum(), p=self._chances)
        return sentences.with_words(form=pa.array(forms, pa.string()).dictionary_encode())
