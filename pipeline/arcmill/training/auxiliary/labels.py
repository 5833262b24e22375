"""Labels for auxiliary tasks, made from gaze measures or any other values that words have."""

from collections import Counter
from pathlib import PurePosixPath
from typing import Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from arcmill.arrays import Offsets, offsets_of, ranges
from arcmill.errors import ArcmillError
from arcmill.settings import Settings
from arcmill.training.auxiliary import gaze
from arcmill.training.auxiliary.gaze import Values
from arcmill.training.auxiliary.word_numbers import MOST_CLASSES, is_numeric, numbers
from arcmill.training.auxiliary.word_table import ROLES, WordTable, read_word_table, table_from_misc
from arcmill.trees.sentences import Sentences
from arcmill.trees.treebank import Treebank, read_treebank

_NO_LABEL = frozenset({"", "_"})


class AuxiliaryData(Settings):
    """Where the values are, and which of them to learn."""

    # Gaze features, their groups, or other columns and MISC keys by name.
    features: tuple[str, ...] = Field(min_length=1)
    # A CSV, TSV or CoNLL-U file. Without one, the values are in the training treebank's MISC.
    file: str | None = None
    # Whether the file's sentences are the treebank's. Without a file they always are.
    setup: Literal["disjoint", "parallel"] = "disjoint"
    # The file's own name for a feature, or for word, position, sentence, document or reader.
    columns: dict[str, str] = Field(default_factory=dict)
    readers: Literal["mean", "separate"] = "mean"
    bins: int = Field(default=5, ge=2, le=100)
    weight: float = Field(default=0.1, ge=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if unknown := set(self.columns) - {*ROLES, *gaze.FEATURES, *self.features}:
            raise ValueError(f"columns.{min(unknown)} is neither a feature nor one of {[*ROLES]}")
        if self.file and self.parallel and self.readers == "separate":
            raise ValueError("readers = 'separate' needs setup = 'disjoint'")
        return self

    @property
    def parallel(self) -> bool:
        return self.file is None or self.setup == "parallel"

    @property
    def tasks(self) -> dict[str, str]:
        """The word column that `load_auxiliary` makes for each feature, groups spelled out."""
        names = (name for entry in self.features for name in gaze.GROUPS.get(entry, (entry,)))
        return {name: f"aux_{name}" for name in names}


def load_auxiliary(config: AuxiliaryData, treebank: Treebank) -> Sentences:
    """Sentences with a string column for each of `config.tasks`, null where a word has no label.

    They are the treebank's own in the parallel setup, and otherwise the file's, with only `form`.
    """
    table = _read(config, treebank)
    firsts = np.array(table.first_readings, np.int64)
    if config.readers == "separate":
        firsts = np.arange(len(firsts))
    readings = Sentences(table.offsets, {"form": pa.array(table.forms, pa.string())})
    kept, sentence_of_reading = np.unique(firsts, return_inverse=True)
    merged = readings.take(kept)
    word_of_row = ranges(merged.offsets[sentence_of_reading], readings.lengths)
    labels = {
        column: _labels(name, table, word_of_row, config) for name, column in config.tasks.items()
    }
    if not config.parallel:
        return merged.with_words(**labels)
    if config.file:
        rows = _matching_rows(treebank.sentences, merged, table.source)
        labels = {column: values.take(rows) for column, values in labels.items()}
    return treebank.sentences.with_words(**labels)


def _read(config: AuxiliaryData, treebank: Treebank) -> WordTable:
    if config.file is None:
        return table_from_misc(treebank.sentences, "the training treebank")
    if ".conllu" in PurePosixPath(config.file).suffixes:
        sentences = read_treebank(config.file, require_trees=False).sentences
        return table_from_misc(sentences, config.file)
    return read_word_table(config.file, config.columns)


def _labels(name: str, table: WordTable, word_of_row: Offsets, config: AuxiliaryData) -> pa.Array:
    def heading(feature: str) -> str | None:
        if feature not in config.columns:
            return table.find(feature, *gaze.ABBREVIATIONS.get(feature, ()))
        return table.find(config.columns[feature])

    def measured(feature: str) -> Values | None:
        column = heading(feature)
        return None if column is None else numbers(table, column)

    is_gaze = name in gaze.FEATURES
    column = heading(name)
    if column and not is_gaze and not is_numeric(table.columns[column]):
        return _commonest(table.columns[column], word_of_row)
    derivable = is_gaze and name not in config.columns
    values = gaze.gaze_feature(name, measured, table.offsets) if derivable else measured(name)
    if values is None or np.isnan(values).all():
        raise ArcmillError(
            f"{table.source}: no values for the feature '{config.columns.get(name, name)}'; "
            f"there are: {', '.join(table.columns)[:200] or 'none'}"
        )
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        means = np.bincount(word_of_row, np.where(known, values, 0)) / np.bincount(
            word_of_row, known
        )
    present = means[~np.isnan(means)]
    few = is_gaze or len(np.unique(present)) <= MOST_CLASSES
    if name not in gaze.DURATIONS and gaze.is_whole(present) and few:
        return pa.array([None if np.isnan(m) else f"{m:.0f}" for m in means], pa.string())
    return percentile_bins(means, config.bins)


def percentile_bins(values: Values, bins: int) -> pa.Array:
    """Each value's interval of percentiles, as `0-20` up to `80-100`. Ties take the lowest."""
    absent = np.isnan(values)
    marks = np.linspace(0, 100, bins + 1)
    edges = np.percentile(values[~absent], marks[1:-1])
    names = pa.array([f"{marks[i]:.3g}-{marks[i + 1]:.3g}" for i in range(bins)])
    return names.take(pa.array(np.searchsorted(edges, values, "left"), mask=absent))


def _commonest(cells: list[str], word_of_row: Offsets) -> pa.Array:
    labels: list[str | None] = [None] * (int(word_of_row.max()) + 1)
    for (word, cell), _ in Counter(zip(word_of_row.tolist(), cells, strict=True)).most_common():
        if labels[word] is None and cell not in _NO_LABEL:
            labels[word] = cell
    return pa.array(labels, pa.string())


def _matching_rows(treebank: Sentences, labelled: Sentences, source: str) -> pa.Array:
    """For each treebank word, the labelled word in which it starts, or null.

    Sentences are matched by their characters, so `1986,` on a screen labels `1986` and `,`.
    """
    rows = np.full(treebank.word_count, -1)
    words = [["".join(form.split()) for form in forms] for forms in labelled.lists("form")]
    by_text = {"".join(forms): index for index, forms in reversed(list(enumerate(words)))}
    starts, texts = treebank.lists("start_char"), treebank.info["text"].to_pylist()
    for sentence, (forms, text) in enumerate(zip(treebank.lists("form"), texts, strict=True)):
        visible = ["".join(form.split()) for form in forms]
        places = offsets_of(np.array([len(form) for form in visible]))[:-1]
        if (index := by_text.get("".join(visible))) is None:
            # The words of a multiword token need not spell it, as `zu dem` does not spell `zum`.
            index = by_text.get("".join(text.split()))
            before = offsets_of(np.array([not character.isspace() for character in text]))
            places = before[np.array(starts[sentence]) - starts[sentence][0]]
        if index is not None:
            ends = np.cumsum([len(form) for form in words[index]])
            own = slice(treebank.offsets[sentence], treebank.offsets[sentence + 1])
            rows[own] = labelled.offsets[index] + np.searchsorted(ends, places, "right")
    if np.all(rows < 0):
        raise ArcmillError(f"{source}: none of its sentences is in the treebank; is it disjoint?")
    return pa.array(rows, mask=rows < 0)
