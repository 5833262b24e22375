"""Trains the network segmenter from a treebank, from patterns, and from unlabelled text."""

import hashlib
import json
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from arcmill.arrays import Offsets
from arcmill.storage.drafts import appearing_whole
from arcmill.text.config import SEGMENTER_CONFIG, SEGMENTER_WEIGHTS
from arcmill.text.learned.cutter import Cutter
from arcmill.text.learned.labeler import Labeler
from arcmill.text.learned.segmenter import (
    NEXT_SENTENCE,
    ONE_WORD,
    SAME_TOKEN,
    NetworkSegmenter,
    sentence_margins,
)
from arcmill.training.segmenter.augmentation import (
    loosen_periods,
    swap_words,
    vary_case,
    vary_marks,
    vary_sentences,
)
from arcmill.training.segmenter.examples import chunk_examples, surprise, token_examples
from arcmill.training.segmenter.fit import LabelerExamples, fit
from arcmill.training.segmenter.patterns import (
    Patterns,
    SentenceGenerator,
    SlotFiller,
    load_patterns,
)
from arcmill.training.segmenter.raw_text import (
    WordStatistics,
    label_paragraphs,
    read_listed_words,
    read_paragraphs,
)
from arcmill.training.segmenter.recipe import CutterRecipe, SegmenterRecipe, SentenceRecipe
from arcmill.training.segmenter.tokens import (
    IGNORED,
    FormTable,
    GoldTokens,
    all_tokens,
    is_one_word,
    plain_labels,
    read_multiwords,
    read_tokens,
)
from arcmill.trees.files import read_text
from arcmill.trees.treebank import Treebank

_PARAGRAPHS_A_DOCUMENT = 4
_ALWAYS_DRAWN_LETTERS = 5
_TELLING_LETTERS = 3
_FEWEST_CUTS = 3
_MULTIWORDS_AN_EPOCH = 2000
# Smallest change first, since the first wins a tie.
_BIASES = sorted(np.arange(-2, 1.1, 0.25).tolist(), key=abs)


def train_segmenter(
    train: Treebank, dev: Treebank, recipe: SegmenterRecipe, out: Path, checkpoints: Path, seed: int
) -> None:
    """Write `out/segmenter.*`, or copy them from `checkpoints` if an earlier run got that far."""
    cutter_random, sentence_random, text_random = np.random.default_rng(seed).spawn(3)
    patterns = load_patterns(recipe.patterns)
    paragraphs = read_paragraphs(recipe.text, recipe.text_words, text_random)
    listed = read_listed_words(recipe.words)
    treebanks = [(path, read_text(path)) for path in recipe.treebanks]
    multiwords = read_multiwords(recipe.multiwords)
    # The checkpoint is keyed by what the recipe's files hold, since they may change.
    contents = [patterns.model_dump_json(), paragraphs, listed, multiwords]
    read = hashlib.sha256(json.dumps([*contents, [text for _, text in treebanks]]).encode())
    finished = checkpoints / f"segmenter-{read.hexdigest()[:16]}"
    if not finished.exists():
        tokens, split, edits = all_tokens(train, treebanks, multiwords)
        words, forms = WordStatistics.of(tokens, paragraphs), FormTable(tokens, recipe.ambiguous)
        cut = _always_cut(tokens, recipe.ambiguous)
        network = train_cutter(
            cut, len(edits), patterns, words, recipe.cutter, cutter_random, listed, split
        )
        cutter = Cutter(network, edits)
        text = label_paragraphs(paragraphs, cutter, forms) if paragraphs else None
        sentences = train_sentences(
            tokens, text, patterns, words, recipe.sentences, sentence_random, recipe.ambiguous
        )
        bias = recipe.bias
        if bias is None and len(dev.sentences):
            bias = choose_bias(sentences, read_tokens(dev.sentences)[0])
        with appearing_whole(finished) as draft:
            draft.mkdir(parents=True)
            NetworkSegmenter(cutter, sentences, bias or 0.0).save(draft)
    out.mkdir(parents=True, exist_ok=True)
    for name in (SEGMENTER_CONFIG, SEGMENTER_WEIGHTS):
        shutil.copyfile(finished / name, out / name)


def train_cutter(
    tokens: GoldTokens,
    labels: int,
    patterns: Patterns,
    words: WordStatistics,
    recipe: CutterRecipe,
    random: np.random.Generator,
    listed: Sequence[str] = (),
    multiwords: GoldTokens | None = None,
) -> Labeler:
    tokens = _without_rare_cuts(tokens, set(listed))
    forms = FormTable(GoldTokens.concat([tokens, multiwords]) if multiwords else tokens)
    generator = SentenceGenerator(patterns, SlotFiller(tokens, words), forms)
    others = forms.tokens(np.array([*words.common, *words.proper], object))
    whole = forms.tokens(np.array(listed, object))
    # Short words are the likeliest to look like two, as "goat" does beside "gotta".
    chances = np.array([(_ALWAYS_DRAWN_LETTERS / len(word)) ** 3 for word in listed])
    # So are those that end as a listed multiword token does, as "modernos" beside "vernos".
    endings = {form[-_TELLING_LETTERS:] for form in multiwords.form} if multiwords else set()
    chances[np.array([word[-_TELLING_LETTERS:] in endings for word in listed], np.bool_)] = 1

    def draw() -> LabelerExamples:
        varied = swap_words(vary_marks(tokens, random), others, random)
        varied = vary_sentences(generator.mix_into(varied, random, recipe.generated), random, 0)
        if multiwords:
            varied = GoldTokens.concat([varied, multiwords.take(_some(len(multiwords), random))])
        varied = vary_case(varied, random, recipe.recased)
        if listed:
            varied = GoldTokens.concat([varied, whole.take(random.random(len(whole)) < chances)])
        return chunk_examples(varied)

    return fit(draw, surprise, labels, recipe, random)


def train_sentences(
    tokens: GoldTokens,
    text: GoldTokens | None,
    patterns: Patterns,
    words: WordStatistics,
    recipe: SentenceRecipe,
    random: np.random.Generator,
    ambiguous: Sequence[str] = (),
) -> Labeler:
    filler = SlotFiller(GoldTokens.concat([tokens, text]) if text else tokens, words)
    generator = SentenceGenerator(patterns, filler, FormTable(tokens, ambiguous))

    def draw() -> LabelerExamples:
        varied = _with_sample(tokens, text, recipe.text_tokens, random) if text else tokens
        varied = generator.mix_into(vary_marks(varied, random), random, recipe.generated)
        varied = loosen_periods(vary_sentences(varied, random, recipe.unpunctuated), random)
        return token_examples(vary_case(varied, random, recipe.recased), ambiguous)

    labels = 1 + (ONE_WORD if ambiguous else SAME_TOKEN)
    return fit(draw, lambda examples: np.ones(len(examples.labels)), labels, recipe, random)


def choose_bias(network: Labeler, dev: GoldTokens) -> float:
    """The bias towards sentence ends that makes the fewest errors on dev."""
    examples = token_examples(dev)
    margins = sentence_margins(network.scores(examples.keys, examples.groups))
    counted = examples.labels != IGNORED
    margins, gold = margins[counted], examples.labels[counted] == NEXT_SENTENCE
    return float(min(_BIASES, key=lambda bias: np.count_nonzero((margins + bias > 0) != gold)))


def _always_cut(tokens: GoldTokens, ambiguous: Sequence[str]) -> GoldTokens:
    """The cutter sees no context, so it cuts what the second network may put together again."""
    whole = is_one_word(tokens, ambiguous)
    if not whole.any():
        return tokens
    labels = tokens.labels.copy()
    lower = np.array([form.lower() for form in tokens.form[whole]], object)
    labels[whole] = FormTable(tokens.take(~whole)).tokens(lower).labels
    return replace(tokens, labels=labels)


def _some(count: int, random: np.random.Generator) -> Offsets:
    return random.permutation(count)[:_MULTIWORDS_AN_EPOCH]


def _without_rare_cuts(tokens: GoldTokens, listed: set[str]) -> GoldTokens:
    """A real word that is seldom cut was a typo there, as "mares" is for "mare's"."""
    plain = np.array([plain_labels(form) for form in tokens.form], object)
    cut = Counter(tokens.form[tokens.labels != plain].tolist())
    typos = [form in listed and cut[form] < _FEWEST_CUTS for form in tokens.form]
    return replace(tokens, labels=np.where(typos, plain, tokens.labels))


def _with_sample(
    tokens: GoldTokens, text: GoldTokens, count: int, random: np.random.Generator
) -> GoldTokens:
    """`tokens`, then whole paragraphs of `text` with about `count` tokens."""
    chosen = random.random(text.document[-1] + 1) < count / len(text)
    sample = text.take(chosen[text.document])
    paragraph: Offsets = np.cumsum(sample.ends_paragraph) - sample.ends_paragraph
    document = tokens.document[-1] + 1 + paragraph // _PARAGRAPHS_A_DOCUMENT
    return GoldTokens.concat([tokens, replace(sample, document=document)])
