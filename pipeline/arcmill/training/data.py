"""Reads and checks the treebanks and entity files of a training, before any work starts."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from arcmill.encodings.graph_codec import is_annotated
from arcmill.errors import ArcmillError, UsageError
from arcmill.training.recipe import GraphRecipe, Recipe
from arcmill.training.starting_model import StartingModel
from arcmill.training.targets import check_tags
from arcmill.trees.bracketed import attach_trees
from arcmill.trees.columns import map_distinct
from arcmill.trees.entities import OUTSIDE
from arcmill.trees.files import read_text
from arcmill.trees.graphs import has_deps, read_deps
from arcmill.trees.iob import as_conllu, is_iob
from arcmill.trees.sdp import with_spanning_trees
from arcmill.trees.sentences import Sentences, has_trees
from arcmill.trees.treebank import Treebank, parse_gold, parse_treebank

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
    entities: dict[str, Treebank]
    # The sentences and the SHA-256 of each of the recipe's `mixture.treebanks`.
    mixed: list[tuple[Sentences, str]]

    @property
    def train_and_dev(self) -> list[str | None]:
        """The checksums of these two files. Without a dev file, part of train is held out."""
        return [self.checksums.get(split) for split in ("train", "dev")]

    @property
    def learned_from(self) -> dict[str, str]:
        """The checksums of all files but the test splits."""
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
        if bracketed := trees.get(split):
            splits[split] = with_trees(splits[split], bracketed)
            checksums[f"{split}_trees"] = _checksum(read_text(bracketed))
        if bool(bracketed) != bool(recipe.constituency):
            raise UsageError(
                f"--{split}-trees and the recipe's [constituency] section go together: "
                "give both or neither"
            )
    mixed = []
    if splits:
        check_tags(splits["train"].sentences, recipe)
        for each in recipe.mixture.treebanks:
            text = read_text(each.file)
            mixed.append((parse_gold(text, each.file).sentences, _checksum(text)))
    tagged = {}
    for split, paths in (entities or {}).items():
        if paths:
            text = as_conllu([(path, read_text(path)) for path in paths])
            tagged[split] = parse_treebank(text, ", ".join(paths), require_trees=False)
            checksums[f"{split}_entities"] = _checksum(text)
    for source in (splits, tagged):
        for split, treebank in source.items():
            sentences = rename_entities(treebank.sentences, recipe.entities.labels)
            if source is tagged:
                sentences = sentences.with_words(head=pa.nulls(sentences.word_count, pa.int32()))
            source[split] = replace(treebank, sentences=sentences)
        if "train" in source and "dev" not in source:
            source["train"], source["dev"] = hold_out(source["train"])
    return Data(splits, checksums, tagged, mixed)


def with_trees(treebank: Treebank, path: str) -> Treebank:
    return replace(treebank, sentences=attach_trees(treebank.sentences, path))


def hold_out(treebank: Treebank) -> tuple[Treebank, Treebank]:
    """Split off a tenth for dev. With fewer than ten sentences, train and dev are the same."""
    count = len(treebank.sentences)
    if count < _HELD_OUT_SHARE:
        return treebank, treebank
    run = int(np.clip(count // 100, 1, _LONGEST_RUN))
    held = np.arange(count) // run % _HELD_OUT_SHARE == _HELD_OUT_SHARE - 1
    return treebank.take(np.flatnonzero(~held)), treebank.take(np.flatnonzero(held))


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def rename_entities(sentences: Sentences, labels: Mapping[str, str]) -> Sentences:
    def rename(tag: str | None) -> str | None:
        label = labels.get(tag[2:]) if tag else None
        return tag if not tag or not label else OUTSIDE if label == OUTSIDE else tag[:2] + label

    if not labels or not sentences.has_values("entity"):
        return sentences
    tags = map_distinct(rename, sentences.words["entity"])
    return sentences.with_words(entity=tags.cast(pa.string()))


def with_gold_entities(trees: Sentences, tagged: Sentences) -> tuple[Sentences, Sentences]:
    """Copy entity tags to the `trees` with the same words. Also returns the rest of `tagged`."""
    ours, theirs = (list(map(tuple, each.lists("form"))) for each in (trees, tagged))
    tags_of, known = dict(zip(theirs, tagged.lists("entity"), strict=True)), set(ours)
    own = zip(ours, trees.lists("entity"), strict=True)
    tags = pa.array([tag for words, had in own for tag in tags_of.get(words, had)], pa.string())
    rest = [index for index, words in enumerate(theirs) if words not in known]
    return trees.with_words(entity=tags), tagged.take(rest)


def fit_to_graphs(recipe: Recipe, data: Data, start: StartingModel | None) -> tuple[Recipe, Data]:
    """Adapt the recipe to data with graphs. Without trees, `[graph]` and ELAS are implied."""
    if not data.splits:
        return recipe, data
    train, dev = (data.splits[split].sentences for split in ("train", "dev"))
    graph, select = (
        recipe.graph or (None if has_trees(train) else GraphRecipe()),
        recipe.training.select,
    )
    for split, treebank in data.splits.items():
        if not graph and not has_trees(treebank.sentences):
            raise UsageError(f"--{split} has graphs and no trees, so the recipe needs graph = true")
        if graph:
            try:
                read_deps(treebank.sentences)
            except ArcmillError as error:
                raise ArcmillError(f"--{split}: {error}") from None
    if not graph:
        return recipe, data
    if not has_deps(train) and not (start and start.config.graph):
        raise UsageError("the recipe has a [graph] section, but --train has no edges to learn")
    if select in ("las", "uas") and not (has_trees(train) and has_trees(dev)):
        select = "elas"
    if select == "elas" and not has_deps(dev):
        raise UsageError("the epoch is to be chosen by ELAS, but the dev sentences have no edges")

    headless = np.array(train.words["deps"].is_null(), np.bool_) & is_annotated(train)
    if headless.any() or not has_trees(train):
        graph = graph.model_copy(update={"connected": False})
    # A model that is fine-tuned keeps the trees that it gave before.
    if not has_trees(train) and not start:
        spanned = replace(data.splits["train"], sentences=with_spanning_trees(train))
        data = replace(data, splits=data.splits | {"train": spanned})
    training = recipe.training.model_copy(update={"select": select})
    return recipe.model_copy(update={"graph": graph, "training": training}), data
