"""A trained network with room for what new examples bring: more entries, labels and outputs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from arcmill.network.batching import cut_into_batches, longest_first
from arcmill.network.lookups import UNKNOWN
from arcmill.network.torch.model import Lexer, Network, Outputs
from arcmill.network.vocabularies import Output
from arcmill.training.network.anchor import Anchor
from arcmill.training.network.assembly import count_entries
from arcmill.training.network.examples import Examples
from arcmill.training.targets import in_order

# A model does not record how often it saw its entries. Word dropout takes them for this common.
_SEEN_BEFORE = 20
# New labels are compared with the old ones on at most so many sentences each.
_SENTENCES_A_LABEL = 20


def extended_outputs(old: Sequence[Output], found: Sequence[Output]) -> list[Output]:
    """The old outputs with the labels that were `found` as well, then the outputs that are new."""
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
    """A network that starts by giving each word the vector and the states that `old` gives it."""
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
    """A new entry starts as the row that stood for it until now."""
    source, lexer = (cast(Lexer, each.lexers[name]) for each in (old, network))
    entries, row_of = network.vocabularies.inputs[name], source.lookup.row_of
    seen = [counts[entry] + _SEEN_BEFORE * (entry in row_of) for entry in entries]
    lexer.initialise(seen, old.config.word_dropout)
    spellings = [e.lower() if name == "words" and e not in row_of else e for e in entries]
    lexer.table.copy_(source.table[[UNKNOWN, *(row_of.get(e, UNKNOWN) for e in spellings)]])


def _likeliest_instead(
    anchor: Anchor, examples: Examples, outputs: Sequence[Output]
) -> list[tuple[Output, dict[int, tuple[int, float]]]]:
    """For each new label of an old output: the old label that its words get, and its share there.

    Starting as a less likely twin of that label, a new one is learned in a few gentle steps.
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
                opinions = anchor.opinions(sentences.take(chosen[batch]))[output.name].cpu()
                votes += opinions[torch.from_numpy(own)][:, places].sum(0)
            twin = int(votes.argmax())
            rivals = np.count_nonzero(targets == places[twin])
            like[label] = twin, (len(rows) + 0.01) / (2 * len(rows) + int(rivals) + 1)
        found.append((output, like))
    return found


def _scorer(network: Network, output: Output) -> nn.Linear:
    layers = cast(Outputs, network.outputs[output.role])
    return cast(nn.Linear, layers.scorers[layers.names.index(output.name)])
