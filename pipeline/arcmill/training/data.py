"""The treebanks of one training, read and checked before any work starts."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from arcmill.errors import ArcmillError, UsageError
from arcmill.training.entities import renamed
from arcmill.training.recipe import Recipe
from arcmill.training.targets import check_tags
from arcmill.trees.bracketed import attach_trees
from arcmill.trees.files import read_text
from arcmill.trees.graphs.reading import parse_gold
from arcmill.trees.iob import as_conllu, is_iob
from arcmill.trees.treebank import Treebank, parse_treebank

_HELD_OUT_SHARE = 10
# Held-out sentences come in runs, so that their raw text has real sentence boundaries.
_LONGEST_RUN = 20


@dataclass(frozen=True)
class Data:
    # By split: `train`, `dev`, and `test` if there is one. Entities alone can fine-tune a model.
    splits: dict[str, Treebank]
    # SHA-256 of each file's text, by split; `train_trees` for its bracketed trees, and so on.
    checksums: dict[str, str]
    # By split: sentences with entities and no trees.
    entities: dict[str, Treebank] = field(default_factory=dict)

    @property
    def learned_from(self) -> dict[str, str]:
        """The checksums of what can change the model."""
        return {name: value for name, value in self.checksums.items() if "test" not in name}


def load_data(
    recipe: Recipe,
    files: Mapping[str, str | None],
    trees: Mapping[str, str | None],
    entities: Mapping[str, Sequence[str]] | None = None,
) -> Data:
    """`files`, `trees` and `entities` name each split's CoNLL-U, bracketed trees and IOB files."""
    splits, checksums = {}, {}
    for split, path in files.items():
        if path is None:
            continue
        text = read_text(path)
        if is_iob(text):
            raise UsageError(f"{path} has entities and no trees: give it as --{split}-entities")
        splits[split], checksums[split] = parse_gold(text, path), _checksum(text)
        if not len(splits[split].sentences):
            raise ArcmillError(f"{path} holds no sentences")
        if bracketed := trees.get(split):
            splits[split] = with_trees(splits[split], bracketed)
            checksums[f"{split}_trees"] = _checksum(read_text(bracketed))
        if bool(bracketed) != bool(recipe.constituency):
            raise UsageError(
                f"--{split}-trees and the recipe's [constituency] section go together: "
                "give both or neither"
            )
    if splits:
        check_tags(splits["train"].sentences, recipe)
    tagged = {}
    for split, paths in (entities or {}).items():
        if paths:
            text = as_conllu([(path, read_text(path)) for path in paths])
            tagged[split] = parse_treebank(text, ", ".join(paths), require_trees=False)
            checksums[f"{split}_entities"] = _checksum(text)
    for source in (splits, tagged):
        for split, treebank in source.items():
            sentences = renamed(treebank.sentences, recipe.entities.labels)
            if source is tagged:
                sentences = sentences.with_words(head=pa.nulls(sentences.word_count, pa.int32()))
            source[split] = replace(treebank, sentences=sentences)
        if "train" in source and "dev" not in source:
            source["train"], source["dev"] = hold_out(source["train"])
    return Data(splits, checksums, tagged)


def with_trees(treebank: Treebank, path: str) -> Treebank:
    return replace(treebank, sentences=attach_trees(treebank.sentences, path))


def hold_out(treebank: Treebank) -> tuple[Treebank, Treebank]:
    """Nine tenths to train on, and a tenth for dev. Fewer than ten sentences serve as both."""
    count = len(treebank.sentences)
    if count < _HELD_OUT_SHARE:
        return treebank, treebank
    run = int(np.clip(count // 100, 1, _LONGEST_RUN))
    held = np.arange(count) // run % _HELD_OUT_SHARE == _HELD_OUT_SHARE - 1
    return treebank.take(np.flatnonzero(~held)), treebank.take(np.flatnonzero(held))


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
