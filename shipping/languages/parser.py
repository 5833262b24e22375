"""The teacher of trees, tags and lemmas. For each language it keeps to its treebanks' labels."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from zlib import crc32

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from arcmill.arrays import Flags, Offsets, Scores, offsets_of
from arcmill.encodings.chu_liu_edmonds import HEAD, best_tree
from arcmill.encodings.lemma_column import LemmaColumn
from arcmill.encodings.lemmas import NO_EDIT, Lemmatizer, build_lexicon, script_for, with_case
from arcmill.encodings.word_list import WordList
from arcmill.languages.grammar import grammar_of
from arcmill.network.encoders import ScanConfig
from arcmill.trees.columns import count_rows, distinct_rows, map_distinct
from arcmill.trees.sentences import Sentences
from shipping.biaffine import Arcs, fit, shuffled
from shipping.languages.context import IGNORED, Context, Gold, in_batches, numbered, summed_loss
from shipping.languages.lessons import Lesson
from shipping.languages.reader import States

_ENCODER = ScanConfig(layers=4, width=384, hidden=128)
_EPOCHS, _LEARNING_RATE, _TAG_WEIGHT = 9, 0.0016, 0.4
_LEMMA_WIDTH, _AFFIX_ROWS, _AFFIX_WIDTH = 96, 1 << 15, 32
_LEMMA_CANDIDATES, _BARRED = 4, -1e4
# A language's first treebank is seen twice in an epoch if it has fewer words.
_SMALL = 12_500

# A part of speech, and features.
Bundle = tuple[str | None, ...]


class Parser(nn.Module):
    def __init__(self, lessons: Sequence[Lesson], weights: Path) -> None:
        super().__init__()
        torch.manual_seed(1)
        gold = Gold(lessons, ("form", "lemma", "upos", "feats", "deprel"))
        words, width = gold.sentences, _ENCODER.width
        words = words.with_words(
            lemma=map_distinct(script_for, words.words["form"], words.words["lemma"])
        )
        self._languages = [each.language for each in lessons]
        self._relations = sorted(set(words.words["deprel"].to_pylist()))
        self._upos = sorted(set(words.words["upos"].to_pylist()) - {None})
        bundles = words.words["feats"].drop_null().unique().to_pylist()
        features = sorted({feature for each in bundles for feature in each.split("|")})

        self.context, self.treebank = Context(_ENCODER, gold), nn.Embedding(len(lessons), width)
        self.affixes = nn.EmbeddingBag(_AFFIX_ROWS, _AFFIX_WIDTH, mode="sum")
        for table in (self.treebank, self.affixes):
            nn.init.normal_(table.weight, std=0.1)
        self.spelling = nn.Linear(_AFFIX_WIDTH, width, bias=False)
        self.arcs = Arcs(width, len(self._relations))
        self.parts = nn.Linear(width, len(self._upos) + len(features))
        self.edit = nn.Sequential(nn.Linear(width + _AFFIX_WIDTH, _LEMMA_WIDTH), nn.LeakyReLU())
        self.own = nn.ModuleDict()
        for language in dict.fromkeys(self._languages):
            own = [n for n, each in enumerate(lessons) if each.language == language]
            rows = np.isin(gold.lesson_of_word, own)
            featured = np.isin(
                gold.lesson_of_word, [n for n in own if "feats" not in lessons[n].without]
            )
            # `to` and the like are methods of a module, and so no keys.
            self.own[f"in_{language}"] = _Labels(
                words, rows, featured, [*self._upos, *features], self._relations
            )
        self._learn(gold, words, weights)

    def _learn(self, gold: Gold, words: Sentences, weights: Path) -> None:
        heads = np.concatenate([each.sentences.heads for each in gold.lessons]).astype(np.int64)
        relations = numbered(words.words["deprel"].to_pylist(), self._relations)
        upos, affixes = numbered(words.words["upos"].to_pylist(), self._upos), _affixes(words)
        allowed = torch.stack([self._labels(language).relations for language in self._languages])
        language_of = np.array([list(self.own).index(f"in_{each}") for each in self._languages])
        own_labels = [self._labels(language) for language in dict.fromkeys(self._languages)]

        def loss(batch: Offsets) -> Tensor:
            rows, lengths = words.word_rows(batch), words.lengths[batch]
            lessons = gold.lesson_of_word[rows]
            states, parts, edits = self._encode(gold.states[rows], lengths, affixes[rows], lessons)
            scores = self.arcs.relations(states, torch.from_numpy(heads[rows]), lengths)
            trees = summed_loss(self.arcs.heads(states, lengths), heads[rows])
            trees = trees + summed_loss(scores + allowed[lessons], relations[rows])
            tags = [summed_loss(parts[:, : len(self._upos)], upos[rows])]
            numbers, counts = np.unique(language_of[lessons], return_counts=True)
            pieces = (
                each.split(counts.tolist()) for each in (parts, edits, torch.from_numpy(rows))
            )
            for number, *own in zip(numbers, *pieces, strict=True):
                tags.append(own_labels[number].loss(*own))
            return trees + _TAG_WEIGHT * torch.stack(tags).sum()

        random, lesson_of = np.random.default_rng(1), gold.lesson_of_word[words.offsets[:-1]]
        is_first = np.array(
            [self._languages.index(each) == n for n, each in enumerate(self._languages)]
        )
        twice = is_first & (np.bincount(gold.lesson_of_word) < _SMALL)
        seen = np.repeat(np.arange(len(words)), 1 + twice[lesson_of])
        batches = [seen[b] for _ in range(_EPOCHS) for b in shuffled(words.lengths[seen], random)]
        by_language = [b[np.argsort(language_of[lesson_of[b]], kind="stable")] for b in batches]
        fit(self, loss, by_language, _LEARNING_RATE, weights)

    @torch.no_grad()
    def label(
        self, sentences: Sentences, read: States, language: str, listed: WordList | None = None
    ) -> Sentences:
        """As the language's first treebank would. Its word list chooses among likely lemmas."""
        own, affixes, count = self._labels(language), _affixes(sentences), sentences.word_count
        lesson = np.full(count, self._languages.index(language))
        heads, relations, bundles = (np.zeros(count, np.int64) for _ in range(3))
        scripts = np.zeros((count, min(_LEMMA_CANDIDATES, len(own.scripts))), np.int64)
        is_root = np.array(self._relations) == "root"
        for rows, lengths in in_batches(sentences):
            states, parts, edits = self._encode(read[rows], lengths, affixes[rows], lesson[rows])
            arcs = self.arcs.heads(states, lengths).log_softmax(1).numpy()
            by_sentence = np.split(arcs, offsets_of(lengths)[1:-1])
            heads[rows] = found = np.concatenate([best_heads(each) for each in by_sentence])
            scores = self.arcs.relations(states, torch.from_numpy(found), lengths) + own.relations
            scores[torch.from_numpy(is_root != (found == 0)[:, None])] = -np.inf
            relations[rows], bundles[rows] = scores.argmax(1), own.bundle_scores(parts).argmax(1)
            scripts[rows] = own.lemma(edits).topk(scripts.shape[1]).indices
        upos, feats = (
            pa.array(each, pa.string()).take(bundles) for each in zip(*own.bundles, strict=True)
        )
        check, rules = Lemmatizer(own.lexicon, strict=False), grammar_of(language).lemmas
        forms = sentences.strings("form").dictionary_encode()
        lemmas = LemmaColumn(own.scripts, check, listed, rules)(forms, scripts, upos, feats)
        return sentences.with_words(
            head=heads.astype(np.int32),
            deprel=pa.array(self._relations).take(relations),
            upos=upos,
            feats=feats,
            lemma=lemmas.cast(pa.string()),
        )

    def _labels(self, language: str) -> "_Labels":
        own = self.own[f"in_{language}"]
        assert isinstance(own, _Labels)
        return own

    def _encode(
        self, read: States, lengths: Offsets, affixes: Offsets, lessons: Offsets
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each word's state, its scores for each tag and feature, and its state for lemmas."""
        spelled = self.affixes(torch.from_numpy(affixes))
        added = self.spelling(spelled) + self.treebank(torch.from_numpy(lessons))
        states = self.context(read, lengths, added)
        return states, self.parts(states), self.edit(torch.cat([states, spelled], dim=1))


class _Labels(nn.Module):
    """One language's labels. A bundle scores as the sum of its parts, which all languages share."""

    def __init__(
        self,
        words: Sentences,
        rows: Flags,
        featured: Flags,
        parts: list[str],
        relations: list[str],
    ) -> None:
        super().__init__()
        forms, scripts, seen = (words.strings(n).filter(rows) for n in ("form", "lemma", "deprel"))
        self.relations = torch.where(
            torch.tensor(np.isin(relations, np.asarray(seen.unique()))), 0, _BARRED
        )
        self.lexicon = build_lexicon(count_rows([forms, scripts]))
        counts = Counter(scripts.drop_null().to_pylist())
        usual = {script for script, count in counts.items() if count > 1}
        self.scripts = sorted(usual | {with_case("keep", NO_EDIT)})
        self.lemma = nn.Linear(_LEMMA_WIDTH, len(self.scripts))

        columns = (words.strings(name).filter(featured).to_pylist() for name in ("upos", "feats"))
        bundles: list[Bundle] = list(zip(*columns, strict=True))
        self.bundles = sorted({each for each in bundles if each[0]}, key=str)
        self._parts = torch.zeros(len(parts), len(self.bundles))
        for number, bundle in enumerate(self.bundles):
            self._parts[
                [parts.index(p) for p in "|".join(filter(None, bundle)).split("|")], number
            ] = 1
        self.bias = nn.Parameter(torch.zeros(len(self.bundles)))

        self._targets = np.full((2, words.word_count), IGNORED)
        self._targets[0, featured] = numbered(bundles, self.bundles)
        self._targets[1, rows] = numbered(scripts.to_pylist(), self.scripts)

    def bundle_scores(self, parts: Tensor) -> Tensor:
        return torch.addmm(self.bias, parts, self._parts)

    def loss(self, parts: Tensor, edits: Tensor, rows: Tensor) -> Tensor:
        bundles, scripts = self._targets[:, rows.numpy()]
        return summed_loss(self.bundle_scores(parts), bundles) + summed_loss(
            self.lemma(edits), scripts
        )


def _affixes(sentences: Sentences) -> Offsets:
    """[words, some]: the rows for a word's case, its start and its endings."""
    (forms,), which = distinct_rows([sentences.words["form"]])
    rows = []
    for form in forms.to_pylist():
        word = form.lower()
        keys = [
            f"#{form.istitle()}{form.isupper()}",
            f"<{word[:2]}",
            *(f"{n}{word[-n:]}" for n in (1, 2, 3)),
        ]
        rows.append([crc32(key.encode()) % _AFFIX_ROWS for key in keys])
    found: Offsets = np.array(rows)[which]
    return found


def best_heads(scores: Scores) -> Offsets:
    """The best tree with one root, from [words, heads] scores. Its arcs may cross."""
    count = len(scores)
    dependents, heads = np.nonzero(np.arange(1, count + 1)[:, None] != np.arange(count + 1))
    arcs, arc_into = np.stack([heads, dependents + 1], axis=1), np.zeros(count + 1, np.int64)
    best_tree(arcs, scores[dependents, heads].astype(np.float64), arc_into)
    found: Offsets = arcs[arc_into[1:], HEAD]
    return found
