"""The parts of a model that are trained apart from its network: word list and segmenter."""

import shutil
from pathlib import Path

from arcmill.encodings.word_list import WORD_LIST_FILE
from arcmill.storage.drafts import appearing_whole
from arcmill.training.checkpoints import part_folder
from arcmill.training.data import Data
from arcmill.training.lexicon.build import build_word_list
from arcmill.training.lexicon.sources import read_sources
from arcmill.training.recipe import Recipe
from arcmill.training.segmenter.train import train_segmenter
from arcmill.trees.files import read_text
from arcmill.trees.sentences import Sentences
from arcmill.trees.treebank import read_treebank

_LEMMATISED = ("form", "lemma", "upos", "feats")


def write_word_list(recipe: Recipe, data: Data, folder: Path, checkpoints: Path) -> None:
    """It learns from `--train`, and from the mixed-in treebanks whose lemmas count."""
    assert recipe.lexicon
    known = read_sources(recipe.lexicon)
    files = [each.file for each in recipe.mixture.treebanks if "lemma" not in each.without]
    read = [sorted(known.words), list(known.listed.items()), [read_text(file) for file in files]]
    read.append([(tag, sorted(lemmas)) for tag, lemmas in known.lemmas.items()])
    with part_folder(checkpoints, "lexicon", recipe.lexicon.upos, data.learned_from, read) as work:
        if not (finished := work / "finished").exists():
            treebanks = [data.splits["train"], *map(read_treebank, files)]
            trees = Sentences.concat([_lemmatised(each.sentences) for each in treebanks])
            with appearing_whole(finished) as draft:
                draft.mkdir()
                build_word_list(known, trees, recipe.lexicon.upos).save(draft)
        shutil.copyfile(finished / WORD_LIST_FILE, folder / WORD_LIST_FILE)


def write_segmenter(recipe: Recipe, data: Data, folder: Path, checkpoints: Path) -> None:
    assert recipe.segmenter
    files = [data.checksums.get(split) for split in ("train", "dev")]
    with part_folder(checkpoints, "segmenter", recipe.segmenter, files, recipe.seed) as work:
        train, dev = data.splits["train"], data.splits["dev"]
        train_segmenter(train, dev, recipe.segmenter, folder, work, recipe.seed)


def _lemmatised(trees: Sentences) -> Sentences:
    return Sentences(trees.offsets, {name: trees.words[name] for name in _LEMMATISED})
