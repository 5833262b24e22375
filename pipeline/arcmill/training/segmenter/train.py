"""Trains the network segmenter from a treebank."""

import shutil
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from arcmill.storage.drafts import appearing_whole
from arcmill.text.config import SEGMENTER_CONFIG, SEGMENTER_WEIGHTS
from arcmill.text.documents.characters import distinct_runs
from arcmill.text.learned.cutter import (
    LABEL_SHIFT,
    Cutter,
    chunks_with_context,
    cut_chunks,
    group_of_row,
    join_chunks,
    with_labels,
)
from arcmill.text.learned.features import character_keys, token_keys
from arcmill.text.learned.labeler import Labeler
from arcmill.text.learned.segmenter import (
    NEXT_SENTENCE,
    SAME_TOKEN,
    NetworkSegmenter,
    paragraph_of_token,
    sentence_margins,
)
from arcmill.training.segmenter.fit import LabelerExamples, fit
from arcmill.training.segmenter.gold import IGNORED, GoldTokens, read_tokens
from arcmill.training.segmenter.recipe import CutterRecipe, SegmenterRecipe, SentenceRecipe
from arcmill.training.segmenter.variation import (
    add_citations,
    swap_words,
    vary_marks,
    vary_sentences,
)
from arcmill.trees.treebank import Treebank

__all__ = ["SegmenterRecipe", "train_segmenter"]


def train_segmenter(
    train: Treebank, dev: Treebank, recipe: SegmenterRecipe, out: Path, checkpoints: Path, seed: int
) -> None:
    """Write `out/segmenter.*`, or copy them from `checkpoints` if an earlier run got that far."""
    finished = checkpoints / "segmenter"
    if not finished.exists():
        tokens, edits = read_tokens(train.sentences)
        cutter_random, sentence_random = np.random.default_rng(seed).spawn(2)
        cutter = train_cutter(tokens, len(edits), recipe.cutter, cutter_random)
        sentences = train_sentences(tokens, recipe.sentences, sentence_random)
        bias = choose_bias(sentences, read_tokens(dev.sentences)[0]) if len(dev.sentences) else 0.0
        with appearing_whole(finished) as draft:
            draft.mkdir(parents=True)
            NetworkSegmenter(Cutter(cutter, edits), sentences, bias).save(draft)
    out.mkdir(parents=True, exist_ok=True)
    for name in (SEGMENTER_CONFIG, SEGMENTER_WEIGHTS):
        shutil.copyfile(finished / name, out / name)


def train_cutter(
    tokens: GoldTokens, labels: int, recipe: CutterRecipe, random: np.random.Generator
) -> Labeler:
    def draw() -> LabelerExamples:
        return _chunk_examples(
            swap_words(vary_marks(vary_sentences(tokens, random, 0), random), random)
        )

    return fit(draw, _surprise, labels, recipe, random)


def train_sentences(
    tokens: GoldTokens, recipe: SentenceRecipe, random: np.random.Generator
) -> Labeler:
    def draw() -> LabelerExamples:
        varied = vary_sentences(tokens, random, recipe.unpunctuated)
        return _token_examples(add_citations(vary_marks(varied, random), random))

    return fit(draw, lambda examples: np.ones(len(examples.labels)), 3, recipe, random)


def choose_bias(network: Labeler, dev: GoldTokens) -> float:
    """The bias towards sentence ends that finds most of them, for the fewest false ones."""
    examples = _token_examples(dev)
    scores = network.scores(network.embed(examples.keys), examples.groups)
    margins = sentence_margins(scores)[examples.labels != IGNORED]
    gold = examples.labels[examples.labels != IGNORED] == NEXT_SENTENCE
    biases = (0.0, -0.25, 0.25, -0.5, 0.5, -1.0, 1.0)
    return min(biases, key=lambda bias: np.count_nonzero((margins + bias > 0) != gold))


def _chunk_examples(tokens: GoldTokens) -> LabelerExamples:
    """Each distinct chunk once: the frequent ones weigh more, but not in proportion."""
    text, _, labels = tokens.render()
    codes, offsets, places = chunks_with_context(text, text.breaks > 1)
    labelled = with_labels(codes, np.append(labels, 0)[places])
    chunks, which = distinct_runs(labelled, offsets)
    labelled, offsets = join_chunks(chunks)
    groups = group_of_row(offsets)
    targets = (labelled >> LABEL_SHIFT).astype(np.int64)
    # A chunk always starts a token, even after a space inside a word.
    targets[offsets[:-1]] = np.maximum(targets[offsets[:-1]], 1)
    targets[offsets[1:] - 1] = IGNORED
    keys = character_keys(labelled & np.uint32((1 << LABEL_SHIFT) - 1), offsets)
    return LabelerExamples(
        keys, groups, targets, np.sqrt(np.bincount(which), dtype=np.float32)[groups]
    )


def _surprise(examples: LabelerExamples) -> NDArray[np.float64]:
    """How badly the shapes of a character and the one before it predict its label."""
    _, shapes = np.unique(examples.keys[0], return_inverse=True)
    _, cases = np.unique(shapes << 8 | examples.labels.clip(0), return_inverse=True)
    expected = np.bincount(cases)[cases] / (np.bincount(shapes)[shapes] + 1)
    surprise: NDArray[np.float64] = (1 - expected) * examples.weights * (examples.labels != IGNORED)
    return surprise


def _token_examples(tokens: GoldTokens) -> LabelerExamples:
    """A row for each token, or each piece of one that has spaces inside."""
    text, token_starts, _ = tokens.render()
    begins = np.zeros(len(text.codes) + 1, np.bool_)
    begins[token_starts] = True
    starts, ends = cut_chunks(text, begins)
    token = np.searchsorted(token_starts, starts, "right") - 1
    groups = paragraph_of_token(text, text.breaks > 1, starts)
    labels = np.where(np.diff(token, append=-1), tokens.ends_sentence[token], SAME_TOKEN)
    labels[np.diff(groups, append=-1) != 0] = IGNORED
    keys, which = token_keys(text.codes, starts, ends)
    weights = np.ones(len(starts), np.float32)
    return LabelerExamples(keys[:, which], groups, labels, weights, tokens.tag[token])
