"""Distillation: a teacher's trees and entities as training data, and noise to vary them.

The parser runs as `arcmill parse`, so it uses every core or GPU and resumes after an interruption.
"""

import hashlib
import json
import subprocess
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch
from numpy.typing import NDArray

from arcmill.arrays import Offsets, offsets_of, ranges
from arcmill.corpus.format.folder import CorpusFolder, open_folder
from arcmill.encodings.config import EncodingConfig
from arcmill.encodings.repair import PUNCTUATION
from arcmill.errors import ArcmillError, UsageError
from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.models.routes import check_model
from arcmill.models.weights import load_inference
from arcmill.network.batching import cut_into_batches, longest_first
from arcmill.network.gpus import pick_device
from arcmill.network.torch.devices import torch_threads
from arcmill.network.vocabularies import Label
from arcmill.storage.drafts import appearing_whole
from arcmill.training.checkpoints import checkpoint_folder
from arcmill.training.data import rename_entities
from arcmill.training.parser.initialization import load_pretrained
from arcmill.training.recipe import DistillationRecipe, EntitiesRecipe, LoopRecipe
from arcmill.training.tracking import TrainingProgress
from arcmill.trees.entities import OUTSIDE, TAG, well_formed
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
    with checkpoint_folder(
        checkpoints, "teacher", teacher, recipe.corpus, recipe.parse_arguments
    ) as work:
        options = [f"--model={recipe.teacher}", f"--out={work / 'corpus'}", *recipe.parse_arguments]
        command = [sys.executable, "-m", "arcmill", "parse", *options, "--", *recipe.corpus]
        if subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL).returncode:
            raise ArcmillError("the teacher could not parse distillation.corpus")
        return _read_trees(str(work / "corpus"), recipe.max_words)


def _read_trees(location: str, max_words: int) -> Sentences:
    """Read a parsed corpus. The result has the column `entity` if the corpus has entities."""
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
    """The whole sentences that hold the first `count` words, with the columns to learn."""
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


class Probabilities(NamedTuple):
    labels: Sequence[Label]
    # [words, labels]
    values: NDArray[np.float16]

    def of(self, labels: Sequence[Label]) -> NDArray[np.float16]:
        """[words, labels], with 0 for a label that the teacher lacks."""
        columns = [self.labels.index(label) if label in self.labels else -1 for label in labels]
        values = self.values.take(columns, axis=1)
        values[:, np.less(columns, 0)] = 0
        return values


_SCORED_TOGETHER = 10_000


def label_probabilities(
    model: str, trees: Sentences, encoding: EncodingConfig
) -> dict[str, Probabilities]:
    """What `model` gives each word for each of its dependency outputs, by the output's name."""
    teacher = LoadedModel(ParserOptions(model=model))
    if teacher.config.encoding != encoding:
        raise UsageError(
            f"distillation.probabilities_from: {model} has another [encoding] than the recipe"
        )
    network, most = teacher.config.network, teacher.options.max_word_chars
    inference = load_inference(network, teacher.folder, teacher.device, most)
    found = {
        each.name: Probabilities(
            each.labels, np.empty((trees.word_count, len(each.labels)), np.float16)
        )
        for each in inference.vocabularies.outputs
        if each.role == "dependency"
    }
    for first in range(0, len(trees), _SCORED_TOGETHER):
        some = trees.take(np.arange(first, min(first + _SCORED_TOGETHER, len(trees))))
        for name, scores in inference(some, ["dependency"]).items():
            found[name].values[trees.offsets[first] :][: len(scores)] = np.exp(scores)
    return found


# Title Case often leaves words this short as they are.
_LONGEST_MINOR_WORD = 3
_CAPITALS, _EVERY_WORD, _MAJOR_WORDS, _LOWER = range(4)
_STYLE_SHARES = (0.42, 0.2, 0.2, 0.18)


def recased(trees: Sentences, share: float, random: np.random.Generator) -> Sentences:
    """Put this share of the sentences in capitals, Title Case or lower case."""
    styles = random.choice(len(_STYLE_SHARES), len(trees), p=_STYLE_SHARES)
    style = np.where(random.random(len(trees)) < share, styles, -1)[trees.sentence_of_word]
    forms = trees.words["form"].cast(pa.string())
    first, rest = pc.utf8_slice_codeunits(forms, 0, 1), pc.utf8_slice_codeunits(forms, 1)
    titled = pc.binary_join_element_wise(pc.utf8_upper(first), rest, "")
    major = pc.utf8_length(forms).to_numpy() > _LONGEST_MINOR_WORD
    # A clitic, such as n't, is not where a word begins.
    begins = ~np.asarray(pc.match_substring_regex(forms, "^.?['’]"))
    for chosen, changed in (
        (style == _CAPITALS, pc.utf8_upper(forms)),
        (begins & ((style == _EVERY_WORD) | (style == _MAJOR_WORDS) & major), titled),
        (style == _LOWER, pc.utf8_lower(forms)),
    ):
        forms = pc.if_else(chosen, changed, forms)
    return trees.with_words(form=forms)


def unpunctuated(trees: Sentences, share: float, random: np.random.Generator) -> Sentences:
    """Drop the final punctuation of this share of the sentences, unless it has dependents."""
    lasts, heads = trees.offsets[1:] - 1, trees.heads
    is_head = np.logical_or.reduceat(
        heads == trees.lengths[trees.sentence_of_word], trees.offsets[:-1]
    )
    is_mark = np.asarray(pc.equal(trees.words["upos"].take(lasts), PUNCTUATION).fill_null(False))
    cut = is_mark & ~is_head & (heads[lasts] > 0) & (random.random(len(trees)) < share)
    kept = np.ones(trees.word_count, np.bool_)
    kept[lasts[cut]] = False
    words = {name: column.filter(kept) for name, column in trees.words.items()}
    return Sentences(offsets_of(trees.lengths - cut), words)


# The tags of so many sentences are saved together, so an interruption loses little.
_CHUNK = 2000
_BATCH_SUBWORDS = {"cpu": 1024, "cuda": 16_384}


class EntityTeacher:
    """Tags the sentences that have no entities, with a Hugging Face token classifier."""

    def __init__(
        self,
        recipe: EntitiesRecipe,
        loop: LoopRecipe,
        checkpoints: Path,
        progress: TrainingProgress,
    ) -> None:
        self._recipe, self._loop = recipe, loop
        self._checkpoints, self._progress = checkpoints, progress

    def tag(self, sentences: Sentences, most_words: int | None = None) -> Sentences:
        """Tag a random sample of the untagged sentences, of at most `most_words` words."""
        tags = sentences.strings("entity")
        chosen = np.flatnonzero(np.asarray(tags.is_null())[sentences.offsets[:-1]])
        chosen = np.random.default_rng(0).permutation(chosen)
        if most_words is not None:
            chosen = chosen[np.cumsum(sentences.lengths[chosen]) <= most_words]
        if not self._recipe.teacher or not len(chosen):
            return sentences
        self._progress.say(f"tagging entities in {sentences.lengths[chosen].sum():,} words")
        forms, found = sentences.select(["form"]), []
        with checkpoint_folder(self._checkpoints, "entities", self._recipe.teacher) as work:
            for first in range(0, len(chosen), _CHUNK):
                found += self._saved(forms.take(chosen[first : first + _CHUNK]).lists("form"), work)
                self._progress.step(min(first + _CHUNK, len(chosen)), len(chosen))
        taught = sentences.take(chosen).with_words(entity=pa.array(found, pa.string()))
        source = np.arange(sentences.word_count)
        source[sentences.word_rows(chosen)] = len(source) + np.arange(len(found))
        both = pa.concat_arrays(
            [tags, rename_entities(taught, self._recipe.labels).words["entity"]]
        )
        return sentences.with_words(entity=both.take(source))

    def _saved(self, sentences: list[list[str]], work: Path) -> list[str | None]:
        path = work / f"{hashlib.sha256(json.dumps(sentences).encode()).hexdigest()[:24]}.json"
        if not path.exists():
            with torch_threads(self._loop.threads), appearing_whole(path) as draft:
                draft.write_text(json.dumps(self._classify(sentences)), encoding="utf-8")
        tags: list[str | None] = json.loads(path.read_bytes())
        return tags

    @torch.inference_mode()
    def _classify(self, sentences: list[list[str]]) -> list[str | None]:
        """A word has its first subword's tag. A sentence too long for the teacher has none."""
        tokenizer, model = self._classifier
        encoded = tokenizer(sentences, is_split_into_words=True, verbose=False)
        lengths = np.array([len(ids) for ids in encoded["input_ids"]])
        room = min(
            tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", 512) - 2
        )
        order = longest_first(lengths)
        tags: list[list[Any]] = [[None] * len(words) for words in sentences]
        size = _BATCH_SUBWORDS[model.device.type]
        for batch in cut_into_batches(order[lengths[order] <= room], lengths, size):
            grid = np.full((len(batch), lengths[batch].max()), tokenizer.pad_token_id or 0)
            mask = np.arange(grid.shape[1]) < lengths[batch, None]
            grid[mask] = np.concatenate([encoded["input_ids"][index] for index in batch])
            ids, attended = (
                torch.from_numpy(part).long().to(model.device) for part in (grid, mask)
            )
            best = model(input_ids=ids, attention_mask=attended).logits.argmax(2).tolist()
            for index, labels in zip(batch.tolist(), best, strict=True):
                first = dict(reversed(list(zip(encoded.word_ids(index), labels, strict=False))))
                names = model.config.id2label
                words = range(len(sentences[index]))
                tags[index] = well_formed(names[first[w]] if w in first else OUTSIDE for w in words)
        return [tag for sentence in tags for tag in sentence]

    @cached_property
    def _classifier(self) -> tuple[Any, Any]:
        source, kind = str(self._recipe.teacher), "AutoModelForTokenClassification"
        # Byte-level tokenizers mark the start of a word by the space before it.
        tokenizer, model = load_pretrained(source, "entities.teacher", kind, add_prefix_space=True)
        if odd := [tag for tag in model.config.id2label.values() if not TAG.fullmatch(tag)]:
            raise UsageError(
                f"entities.teacher: '{source}' has the label '{odd[0]}', "
                "which is no tag such as O, B-PER or I-PER"
            )
        return tokenizer, model.float().eval().to(pick_device(self._loop.device))
