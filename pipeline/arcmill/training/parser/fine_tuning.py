"""Fine-tuning: extends a trained network for new data, and keeps it from forgetting."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import pyarrow as pa
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from arcmill.network.batching import cut_into_batches, longest_first
from arcmill.network.lookups import UNKNOWN
from arcmill.network.subwords import SUBWORDS_FILE
from arcmill.network.torch.model import Lexer, Network, Outputs
from arcmill.network.vocabularies import Output
from arcmill.training.parser.datasets import MAX_WORD_CHARS, Examples
from arcmill.training.parser.initialization import count_entries
from arcmill.training.targets import in_order
from arcmill.trees.sentences import Sentences


class Anchor:
    """The original network. Its predictions are the target wherever the new data has no label."""

    def __init__(self, old: Network, new: Network) -> None:
        self._network = old.eval()
        # The parameters of the outputs that only `new` has.
        self.fresh = frozenset(new.state_dict().keys() - old.state_dict().keys())
        labels = {output.name: output.labels for output in new.vocabularies.outputs}
        self._sizes = {name: len(each) for name, each in labels.items()}
        # By output: the number that each old label has in `new`.
        self.places: dict[str, Tensor] = {}
        for output in old.vocabularies.outputs:
            number_of = {label: number for number, label in enumerate(labels[output.name])}
            numbers = [number_of[label] for label in output.labels]
            self.places[output.name] = torch.tensor(numbers, device=old.device)

    @torch.no_grad()
    def probabilities(self, sentences: Sentences) -> dict[str, Tensor]:
        """By output, [words, labels] probabilities over the new network's labels."""
        words = sentences.word_count
        return {
            name: scores.new_zeros(words, self._sizes[name]).index_copy_(
                1, self.places[name], scores.softmax(1)
            )
            for name, scores in all_scores(self._network, sentences).items()
        }


def all_scores(network: Network, sentences: Sentences) -> dict[str, Tensor]:
    """By output, [words, labels]."""
    types, vectors = network.look_up(sentences, MAX_WORD_CHARS)
    states = network.encode(types, vectors, np.arange(sentences.word_count), sentences.lengths)
    return {
        name: scores
        for layers in network.outputs.values()
        for name, scores in layers(states).items()
    }


_REPLACED_SHARE = 0.9
# Zipf's law, with the first ranks flattened.
_RANK_OFFSET = 20


class Rehearsal:
    """Synthetic sentences on which the fine-tuned network must agree with the original.

    The original training text is not available, so random common words stand in for it. `weight`
    scales this loss, relative to the treebank's.
    """

    def __init__(self, folder: Path, weight: float, seed: int) -> None:
        self.weight, self._seed = weight, seed
        tokenizer = Tokenizer.from_file(str(folder / SUBWORDS_FILE))
        # A tokenizer numbers its letters first, and then its entries from the most frequent down.
        entries = tokenizer.decode_batch([[entry] for entry in range(tokenizer.get_vocab_size())])
        words = [word for word in map(str.strip, entries) if len(word) > 1 and word.isalpha()]
        self._words = np.array(words, object)
        chances = 1 / (np.arange(len(words)) + _RANK_OFFSET)
        self._chances = chances / chances.sum()

    def like(self, sentences: Sentences, step: int) -> Sentences:
        """`sentences` with most words replaced. `step` seeds the choice, so a run can resume."""
        random = np.random.default_rng([self._seed, step])
        forms = np.array(sentences.words["form"].to_pylist(), object)
        if len(self._words):
            replaced = random.random(len(forms)) < _REPLACED_SHARE
            forms[replaced] = random.choice(self._words, replaced.sum(), p=self._chances)
        return sentences.with_words(form=pa.array(forms, pa.string()).dictionary_encode())


# A model stores no counts of its vocabulary, so word dropout assumes this count for old entries.
_SEEN_BEFORE = 20
# New labels are compared with the old ones on at most so many sentences each.
_SENTENCES_A_LABEL = 20


def extended_outputs(old: Sequence[Output], found: Sequence[Output]) -> list[Output]:
    """The old outputs, extended by the labels `found` in the new data, then any new outputs."""
    new = {output.name: output for output in found}
    outputs = []
    for output in old:
        labels = set(new.pop(output.name, output).labels)
        # A word that lacks its XPOS was left unannotated. That teaches nothing.
        labels -= {(None,)} if output.name == "xpos" else set()
        outputs.append(replace(output, labels=in_order(labels | set(output.labels))))
    return [*outputs, *new.values()]


@torch.no_grad()
def extended_network(
    old: Network, examples: Examples, outputs: Sequence[Output], folder: Path
) -> tuple[Network, Anchor]:
    """A copy of `old` with room for new words, labels and outputs. It starts out equivalent."""
    counts, known = count_entries(old.config, examples.sentences), old.vocabularies.inputs
    entries = {
        name: [*known[name], *sorted(set(counts[name]) - set(known[name]))] for name in known
    }
    vocabularies = replace(old.vocabularies, inputs=entries, outputs=tuple(outputs))
    network = Network(old.config, vocabularies, folder).to(old.device)
    for name in known:
        _extend_lexer(old, network, name, counts[name])
    before, after = old.state_dict(), network.state_dict()
    fitting = {name: weight for name, weight in before.items() if weight.shape == after[name].shape}
    network.load_state_dict(fitting, strict=False)
    anchor = Anchor(old, network)
    for output, like in _likeliest_instead(anchor, examples, outputs):
        scorer, source = _scorer(network, output), _scorer(old, output)
        places = anchor.places[output.name]
        scorer.weight[places], scorer.bias[places] = source.weight, source.bias
        for label, (twin, share) in like.items():
            scorer.weight[label] = source.weight[twin]
            scorer.bias[label] = source.bias[twin] + np.log(share)
    return network, anchor


def _extend_lexer(old: Network, network: Network, name: str, counts: Counter[str]) -> None:
    """A new entry starts from the embedding that the old network used for it."""
    source, lexer = (cast(Lexer, each.lexers[name]) for each in (old, network))
    entries, row_of = network.vocabularies.inputs[name], source.lookup.row_of
    seen = [counts[entry] + _SEEN_BEFORE * (entry in row_of) for entry in entries]
    lexer.initialise(seen, old.config.word_dropout)
    spellings = [e.lower() if name == "words" and e not in row_of else e for e in entries]
    lexer.table.copy_(source.table[[UNKNOWN, *(row_of.get(e, UNKNOWN) for e in spellings)]])


def _likeliest_instead(
    anchor: Anchor, examples: Examples, outputs: Sequence[Output]
) -> list[tuple[Output, dict[int, tuple[int, float]]]]:
    """For each new label of an old output: the old label predicted in its place, and a prior.

    The new label starts as a less likely copy of that old one, so a few small steps learn it.
    """
    sentences, found = examples.sentences, []
    sentence_of_word = sentences.sentence_of_word
    for output in outputs:
        if output.name not in anchor.places:
            continue
        targets, places = examples.targets[output.name], anchor.places[output.name].tolist()
        like = {}
        for label in sorted(set(range(len(output.labels))) - set(places)):
            rows = np.flatnonzero(targets == label)
            chosen = np.unique(sentence_of_word[rows])[:_SENTENCES_A_LABEL]
            votes: Tensor = torch.zeros(len(places))
            lengths = sentences.lengths[chosen]
            for batch in (
                cut_into_batches(longest_first(lengths), lengths, 1000) if len(rows) else ()
            ):
                own = targets[sentences.word_rows(chosen[batch])] == label
                probabilities = anchor.probabilities(sentences.take(chosen[batch]))[
                    output.name
                ].cpu()
                votes += probabilities[torch.from_numpy(own)][:, places].sum(0)
            twin = int(votes.argmax())
            rivals = np.count_nonzero(targets == places[twin])
            like[label] = twin, (len(rows) + 0.01) / (2 * len(rows) + int(rivals) + 1)
        found.append((output, like))
    return found


def _scorer(network: Network, output: Output) -> nn.Linear:
    layers = cast(Outputs, network.outputs[output.role])
    return cast(nn.Linear, layers.scorers[layers.names.index(output.name)])
