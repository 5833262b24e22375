"""Auxiliary tasks: extra labels to learn, from gaze measures or any other values of words.

The twelve gaze features are those of Strzyz's thesis (Table 37).
"""

from collections import Counter
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from arcmill.arrays import Offsets, offsets_of, ranges
from arcmill.errors import ArcmillError
from arcmill.settings import Settings
from arcmill.training.word_table import (
    MOST_CLASSES,
    ROLES,
    Values,
    WordTable,
    is_numeric,
    numbers,
    read_word_table,
    table_from_misc,
)
from arcmill.trees.sentences import Sentences
from arcmill.trees.treebank import Treebank, read_treebank

GROUPS = {
    "basic": ("total_fix_dur", "mean_fix_dur", "n_fix", "fix_prob"),
    "early": ("first_fix_dur", "first_pass_dur"),
    "late": ("n_refix", "reread_prob"),
    "context": ("prev_fix_dur", "next_fix_dur", "prev_fix_prob", "next_fix_prob"),
}
GAZE_FEATURES = tuple(feature for group in GROUPS.values() for feature in group)
DURATIONS = frozenset(feature for feature in GAZE_FEATURES if feature.endswith("_dur"))
# The headings that eye-tracking corpora use, ZuCo's first.
ABBREVIATIONS = {
    "total_fix_dur": ("TRT", "TFD"),
    "mean_fix_dur": ("MFD",),
    "n_fix": ("nFix", "nFixations"),
    "fix_prob": ("fixProp", "fixProb"),
    "first_fix_dur": ("FFD",),
    "first_pass_dur": ("GD", "FPD"),
}
_NEIGHBOURS = {
    "prev_fix_dur": ("total_fix_dur", 1),
    "next_fix_dur": ("total_fix_dur", -1),
    "prev_fix_prob": ("fix_prob", 1),
    "next_fix_prob": ("fix_prob", -1),
}
_FROM_COUNT: dict[str, Callable[[Values], Values]] = {
    "fix_prob": lambda count: np.minimum(count, 1),
    "n_refix": lambda count: np.maximum(count - 1, 0),
    "reread_prob": lambda count: np.clip(count - 1, 0, 1),
}


def gaze_feature(
    name: str, measured: Callable[[str], Values | None], offsets: Offsets
) -> Values | None:
    """The measured feature, or one derived from other measures. None if neither exists."""
    if (values := measured(name)) is not None:
        return values
    if name in _NEIGHBOURS:
        own, shift = _NEIGHBOURS[name]
        if (values := gaze_feature(own, measured, offsets)) is not None:
            values = np.roll(values, shift)
            values[offsets[:-1] if shift > 0 else offsets[1:] - 1] = np.nan
        return values
    if (count := measured("n_fix")) is None:
        return None
    if name == "mean_fix_dur" and (total := measured("total_fix_dur")) is not None:
        return np.where(count == 0, 0, total / np.where(count == 0, 1, count))
    # A count that is already a mean over readers does not tell how many of them looked twice.
    if name in _FROM_COUNT and is_whole(count):
        return _FROM_COUNT[name](count)
    return None


def is_whole(values: Values) -> bool:
    return not np.any(values % 1 > 0)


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
        if unknown := set(self.columns) - {*ROLES, *GAZE_FEATURES, *self.features}:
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
        names = (name for entry in self.features for name in GROUPS.get(entry, (entry,)))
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
            return table.find(feature, *ABBREVIATIONS.get(feature, ()))
        return table.find(config.columns[feature])

    def measured(feature: str) -> Values | None:
        column = heading(feature)
        return None if column is None else numbers(table, column)

    is_gaze = name in GAZE_FEATURES
    column = heading(name)
    if column and not is_gaze and not is_numeric(table.columns[column]):
        return _commonest(table.columns[column], word_of_row)
    derivable = is_gaze and name not in config.columns
    values = gaze_feature(name, measured, table.offsets) if derivable else measured(name)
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
    if name not in DURATIONS and is_whole(present) and few:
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
