"""The network that a fine-tuning started from. Where the data says nothing, it is the target."""

import numpy as np
import torch
from torch import Tensor

from arcmill.network.torch.model import Network
from arcmill.training.network.examples import MAX_WORD_CHARS
from arcmill.trees.sentences import Sentences


class Anchor:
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
    def opinions(self, sentences: Sentences) -> dict[str, Tensor]:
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
