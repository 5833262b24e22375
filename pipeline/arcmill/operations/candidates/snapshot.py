"""A retraining's treebanks, checked and held as text, so that an edit in mid-run mixes nothing."""

import hashlib
import json
import re
import zlib
from dataclasses import dataclass
from typing import NamedTuple

from arcmill.errors import ArcmillError, UsageError
from arcmill.operations.retraining import Retraining
from arcmill.storage.folders import Storage
from arcmill.training.recipe import Recipe
from arcmill.training.targets import check_tags
from arcmill.trees.files import read_text
from arcmill.trees.treebank import read_treebank
from arcmill.trees.writing import conllu_blocks

_ONE_HELD_OUT_IN = 10
# Not the hidden files of editors, nor those that are still being written.
_CORRECTED_FILE = re.compile(r"[^._].*\.conllu(\.(gz|bz2|xz))?", re.IGNORECASE)


@dataclass(frozen=True)
class Snapshot:
    # CoNLL-U for train, dev and perhaps test.
    splits: dict[str, str]
    counts: dict[str, int]
    # Changes with the data or the recipe, and not with a treebank's name, date or packing.
    fingerprint: str


class _Tree(NamedTuple):
    text: str
    words: int
    conllu: str


def take_snapshot(retraining: Retraining, recipe: Recipe) -> Snapshot | None:
    """None while there is nothing to train on but a folder of corrections that is empty."""
    if recipe.constituency:
        raise UsageError("a retraining reads no bracketed trees: set constituency=false")
    paths = {"dev": retraining.dev, "test": retraining.test}
    splits = {name: _read(path) for name, path in paths.items() if path is not None}
    treebank = _read(retraining.train, recipe) if retraining.train else []
    # Of two trees of one sentence, that of the last file by name stands.
    files = _corrected_files(retraining.corrections) if retraining.corrections else []
    corrected = {tree.text: tree for file in files for tree in _read(file, recipe)}
    train = [*(tree for tree in treebank if tree.text not in corrected), *corrected.values()]
    if not train:
        return None
    if "dev" not in splits:
        train, splits["dev"] = _hold_out(train, str(retraining.train or retraining.corrections))
    splits["train"] = train
    counts = {"corrected_sentences": len(corrected)} if retraining.corrections else {}
    for name, trees in splits.items():
        counts |= {f"{name}_sentences": len(trees), f"{name}_words": sum(t.words for t in trees)}
    seen = {tree.text for tree in train}
    counts["dev_sentences_also_in_train"] = sum(tree.text in seen for tree in splits["dev"])
    conllu = {name: "".join(tree.conllu for tree in trees) for name, trees in splits.items()}
    auxiliary_file = recipe.auxiliary.file if recipe.auxiliary else None
    auxiliary = read_text(auxiliary_file) if auxiliary_file else None
    # The starting model counts by its name, or each promotion would start another fine-tuning.
    content = [conllu, auxiliary, recipe.model_dump(mode="json"), retraining.start_from]
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode())
    return Snapshot(conllu, counts, digest.hexdigest()[:16])


def _corrected_files(folder: str) -> list[str]:
    storage = Storage(folder)
    if storage.local and not storage.fs.isdir(storage.root):
        raise ArcmillError(f"corrections: there is no folder {folder}")
    names = (name for name in storage.sizes("") if _CORRECTED_FILE.fullmatch(name))
    return [f"{storage.url}/{name}" for name in names]


def _read(path: str, trained_by: Recipe | None = None) -> list[_Tree]:
    sentences = read_treebank(path).sentences
    if not len(sentences):
        raise ArcmillError(f"{path} holds no sentences")
    if trained_by:
        check_tags(sentences, trained_by)
    texts, lengths = sentences.info["text"].to_pylist(), sentences.lengths.tolist()
    return list(map(_Tree, texts, lengths, conllu_blocks(sentences)))


def _hold_out(trees: list[_Tree], source: str) -> tuple[list[_Tree], list[_Tree]]:
    """Split by each sentence's own text.

    A sentence then stays on its side as the treebank grows, so the champion never meets a dev
    sentence that it was trained on.
    """
    train, held = list[_Tree](), list[_Tree]()
    for tree in trees:
        (train if zlib.crc32(tree.text.encode()) % _ONE_HELD_OUT_IN else held).append(tree)
    if not (train and held):
        raise ArcmillError(f"{source} has too few sentences to hold some out: name a `dev` file")
    return train, held
