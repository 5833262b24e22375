"""A teacher's trees for unlabelled text, as more training data.

The teacher runs as `arcmill parse`, so it uses every core or GPU and goes on after an interruption.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from arcmill.corpus.tables.folder import open_folder
from arcmill.errors import ArcmillError
from arcmill.store.check import check_model
from arcmill.store.options import ParserOptions
from arcmill.training.checkpoints import part_folder
from arcmill.training.recipe import DistillationRecipe
from arcmill.trees.sentences import TAG_COLUMNS, Sentences

_COLUMNS = ("form", *TAG_COLUMNS, "head", "deprel")
_ORDER = ("doc_key", "sentence", "word")


def teacher_trees(recipe: DistillationRecipe, checkpoints: Path) -> Sentences:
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
    corpus, tables, words = open_folder(location), [], 0
    for part in sorted(corpus.parts("arcs")):
        if words >= max_words:
            break
        with corpus.storage.fs.open(part) as file:
            tables.append(pq.read_table(file, columns=[*_ORDER, *_COLUMNS]))
        words += len(tables[-1])
    if not words:
        raise ArcmillError("distillation.corpus holds no words")
    table = pa.concat_tables(tables).sort_by([(name, "ascending") for name in _ORDER])
    offsets = np.append(np.flatnonzero(table["word"].to_numpy() == 1), len(table))
    offsets = offsets[: np.searchsorted(offsets, max_words) + 1]
    return Sentences(
        offsets, {name: table[name][: offsets[-1]].combine_chunks() for name in _COLUMNS}
    )
