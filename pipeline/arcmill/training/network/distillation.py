"""A teacher's trees for unlabelled text, as more training data.

The teacher runs as `arcmill parse`, so it uses every core or GPU and goes on after an interruption.
"""

import subprocess
import sys
from pathlib import Path, PurePath

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from arcmill.arrays import Offsets, ranges
from arcmill.corpus.tables.folder import CorpusFolder, open_folder
from arcmill.errors import ArcmillError
from arcmill.store.check import check_model
from arcmill.store.options import ParserOptions
from arcmill.training.checkpoints import part_folder
from arcmill.training.recipe import DistillationRecipe
from arcmill.trees.entity_tags import OUTSIDE
from arcmill.trees.sentences import TAG_COLUMNS, Sentences
from arcmill.trees.treebank import read_treebank

_COLUMNS = ("form", *TAG_COLUMNS, "head", "deprel")
_ORDER = ["doc_key", "sentence", "word"]


def teacher_trees(recipe: DistillationRecipe, checkpoints: Path) -> Sentences:
    if recipe.teacher is None and ".conllu" in PurePath(recipe.corpus[0]).suffixes:
        return _first_words(read_treebank(recipe.corpus[0]).sentences, recipe.max_words)
    if recipe.teacher is None:
        return _read_trees(recipe.corpus[0], recipe.max_words)
    teacher = check_model(ParserOptions(model=recipe.teacher)).id
    with part_folder(
        checkpoints, "teacher", teacher, recipe.corpus, recipe.parse_arguments
    ) as work:
        options = [f"--model={recipe.teacher}", f"--out={work / 'corpus'}", *recipe.parse_arguments]
        command = [sys.executable, "-m", "arcmill", "parse", *options, "--", *recipe.corpus]
        if subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL).returncode:
            raise ArcmillError("the teacher could not parse distillation.corpus")
        return _read_trees(str(work / "corpus"), recipe.max_words)


def _read_trees(location: str, max_words: int) -> Sentences:
    """With `entity`, if the corpus has entities."""
    corpus = open_folder(location)
    table = _read_table(corpus, "arcs", [*_ORDER, *_COLUMNS], max_words)
    if table is None:
        raise ArcmillError("distillation.corpus holds no words")
    table = table.sort_by([(name, "ascending") for name in _ORDER])
    offsets = np.append(np.flatnonzero(table["word"].to_numpy() == 1), len(table))
    columns = {name: table[name].combine_chunks() for name in _COLUMNS}
    spans = _read_table(corpus, "entities", [*_ORDER[:2], "first_word", "last_word", "label"])
    if spans is not None:
        columns["entity"] = _entity_tags(
            table.select(_ORDER[:2]).take(offsets[:-1]), offsets, spans
        )
    return _first_words(Sentences(offsets, columns), max_words)


def _first_words(trees: Sentences, count: int) -> Sentences:
    """In whole sentences, with the columns that are learned."""
    if not len(trees):
        raise ArcmillError("distillation.corpus holds no words")
    offsets = trees.offsets[: np.searchsorted(trees.offsets, count) + 1]
    columns = {name: trees.words[name] for name in (*_COLUMNS, "entity") if name in trees.words}
    return Sentences(offsets, {name: column[: offsets[-1]] for name, column in columns.items()})


def _read_table(
    corpus: CorpusFolder, name: str, columns: list[str], most_rows: float = np.inf
) -> pa.Table | None:
    tables, rows = [], 0
    for part in sorted(corpus.parts(name)):
        if rows >= most_rows:
            break
        with corpus.storage.fs.open(part) as file:
            tables.append(pq.read_table(file, columns=columns))
        rows += len(tables[-1])
    return pa.concat_tables(tables) if rows else None


def _entity_tags(sentences: pa.Table, offsets: Offsets, spans: pa.Table) -> pa.Array:
    spans = spans.join(
        sentences.append_column("row", pa.array(offsets[:-1])), _ORDER[:2], join_type="inner"
    )
    first, last, row = (spans[name].to_numpy() for name in ("first_word", "last_word", "row"))
    labels, sizes = spans["label"].to_numpy(), last - first + 1
    tags = np.full(offsets[-1], OUTSIDE, object)
    tags[ranges(row + first - 1, sizes)] = np.repeat("I-" + labels, sizes)
    tags[row + first - 1] = "B-" + labels
    return pa.array(tags, pa.string())
