"""The teacher: a small biaffine parser and tagger that learns the treebanks from frozen states."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from numba import njit
from torch import Tensor, nn
from torch.nn import functional

from arcmill.arrays import Offsets, Scores, offsets_of
from arcmill.encodings.viterbi import search_entities
from arcmill.network.batching import cut_into_batches, longest_first
from arcmill.network.encoders import ScanConfig
from arcmill.trees.sentences import Sentences
from shipping.biaffine import Arcs, fit, shuffled
from shipping.english.reader import WIDTH, Read

_ENCODER = ScanConfig(layers=2, width=256, hidden=96)
_HINT_WIDTH = 32
_EPOCHS, _LEARNING_RATE, _DROPOUT = 6, 0.002, 0.15
_TAG_COLUMNS = ("upos", "xpos", "feats")
_IGNORED = -100


class Teacher(nn.Module):
    """`gold` gives the labels, and `read` the usual size of each state."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, gold: Sentences, read: Read) -> None:
        super().__init__()
        self._labels = {
            name: np.unique(values[values != ""]) for name, values in _targets(gold).items()
        }
        self._hints = np.unique(read.entities)
        sample = torch.from_numpy(read.states[::20]).float()
        self.register_buffer("mean", sample.mean(0))
        self.register_buffer("deviation", sample.std(0))
        self.hint, width = nn.Embedding(len(self._hints), _HINT_WIDTH), _ENCODER.width
        self.encoder = _ENCODER.torch_module(WIDTH + _HINT_WIDTH, _DROPOUT)
        self.arcs = Arcs(width, len(self._labels["deprel"]))
        self.tags = nn.Linear(width, len(self._labels["tags"]))
        self.entity = nn.Linear(width + _HINT_WIDTH, len(self._labels["entity"]))

    def learn(self, gold: Sentences, read: Read, weights: Path) -> None:
        random, heads = np.random.default_rng(1), torch.from_numpy(gold.heads).long()
        targets = {
            name: torch.from_numpy(
                np.where(values == "", _IGNORED, np.searchsorted(self._labels[name], values))
            )
            for name, values in _targets(gold).items()
        }

        def loss(batch: Offsets) -> Tensor:
            rows, lengths = gold.word_rows(batch), gold.lengths[batch]
            states, scores = self._scores(read, rows, lengths)
            scores["deprel"] = self.arcs.relations(states, heads[rows], lengths)
            total = functional.cross_entropy(scores.pop("head"), heads[rows], reduction="sum")
            for name, own in scores.items():
                total = total + functional.cross_entropy(own, targets[name][rows], reduction="sum")
            return total

        batches = [batch for _ in range(_EPOCHS) for batch in shuffled(gold.lengths, random)]
        fit(self, loss, batches, _LEARNING_RATE, weights)

    @torch.no_grad()
    def label(self, sentences: Sentences, read: Read) -> Sentences:
        """With projective trees, tags but lemmas, and the names that Universal NER marks."""
        found = {name: np.zeros(sentences.word_count, np.int64) for name in ("head", *self._labels)}
        for batch in cut_into_batches(longest_first(sentences.lengths), sentences.lengths, 2000):
            rows, lengths = sentences.word_rows(batch), sentences.lengths[batch]
            states, scores = self._scores(read, rows, lengths)
            offsets = offsets_of(lengths)
            arcs = np.split(scores["head"].log_softmax(1).numpy(), offsets[1:-1])
            found["head"][rows] = heads = np.concatenate([_eisner(each) for each in arcs])
            relations = self.arcs.relations(states, torch.from_numpy(heads), lengths).numpy()
            is_root = self._labels["deprel"] == "root"
            relations[is_root != (heads == 0)[:, None]] = -np.inf
            found["deprel"][rows] = relations.argmax(1)
            found["tags"][rows] = scores["tags"].argmax(1)
            names = self._labels["entity"].tolist()
            found["entity"][rows] = search_entities(offsets, scores["entity"].numpy(), names)
        tags = np.array([each.split("\t") for each in self._labels["tags"]], object)
        tags[tags == ""] = None
        return sentences.with_words(
            head=found["head"].astype(np.int32),
            **{name: pa.array(self._labels[name][found[name]]) for name in ("deprel", "entity")},
            **{
                n: pa.array(tags[found["tags"], i], pa.string()) for i, n in enumerate(_TAG_COLUMNS)
            },
        )

    def _scores(
        self, read: Read, rows: Offsets, lengths: Offsets
    ) -> tuple[Tensor, dict[str, Tensor]]:
        given = torch.from_numpy(read.states[rows]).float().sub_(self.mean).div_(self.deviation)
        hints = np.searchsorted(self._hints, read.entities[rows]).clip(max=len(self._hints) - 1)
        hint = self.hint(torch.from_numpy(hints))
        states = self.encoder(torch.cat([given, hint], dim=1), lengths)
        return states, {
            "head": self.arcs.heads(states, lengths),
            "tags": self.tags(states),
            "entity": self.entity(torch.cat([states, hint], dim=1)),
        }


def _targets(gold: Sentences) -> dict[str, np.ndarray]:
    """The empty string is no label."""
    columns = {
        name: gold.strings(name).fill_null("").to_pylist()
        for name in (*_TAG_COLUMNS, "deprel", "entity")
    }
    tags = ["\t".join(each) for each in zip(*map(columns.pop, _TAG_COLUMNS), strict=True)]
    return {name: np.array(values) for name, values in {**columns, "tags": tags}.items()}


@njit  # type: ignore[untyped-decorator]
def _eisner(scores: Scores) -> Offsets:
    """The heads of the best projective tree with one root (Eisner 1996)."""
    count = len(scores)
    # By head and far end: the best finished span, and the best one whose end is a dependent.
    whole, open_ = np.zeros((count, count)), np.zeros((count, count))
    whole_cut, open_cut = np.zeros((count, count), np.int64), np.zeros((count, count), np.int64)
    for width in range(1, count):
        for left in range(count - width):
            right = left + width
            joined = whole[left, left:right] + whole[right, left + 1 : right + 1]
            open_cut[left, right] = open_cut[right, left] = left + joined.argmax()
            open_[left, right] = joined.max() + scores[right, 1 + left]
            open_[right, left] = joined.max() + scores[left, 1 + right]
            for head, end, first in ((left, right, left + 1), (right, left, left)):
                ended = open_[head, first : first + width] + whole[first : first + width, end]
                whole[head, end], whole_cut[head, end] = ended.max(), first + ended.argmax()
    root = int((scores[:, 0] + whole[:, 0] + whole[:, count - 1]).argmax())
    heads, spans = np.zeros(count, np.int64), [(root, 0), (root, count - 1)]
    while spans:
        head, end = spans.pop()
        if head != end:
            dependent = whole_cut[head, end]
            heads[dependent], cut = 1 + head, open_cut[head, dependent]
            near, far = (cut, cut + 1) if head < dependent else (cut + 1, cut)
            spans += [(head, near), (dependent, far), (dependent, end)]
    return heads
