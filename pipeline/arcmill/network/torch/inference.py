"""Prediction with the torch modules, on a CPU or a GPU."""

from collections.abc import Collection

import torch
from torch import Tensor

from arcmill.arrays import Offsets
from arcmill.network.batching import cut_into_batches, cut_unpadded, longest_first
from arcmill.network.inference import Inference, Results, keeps_scores
from arcmill.network.torch import bilstm
from arcmill.network.torch.devices import own_stream, reduced_precision, to_device, to_host
from arcmill.network.torch.model import Network
from arcmill.network.vocabularies import Output, Role
from arcmill.trees.sentences import Sentences

# Words in a batch, by device and by whether there is a transformer.
_BATCH_WORDS = {
    ("cpu", False): 4096,
    ("cpu", True): 1024,
    ("cuda", False): 131_072,
    ("cuda", True): 16_384,
}
# In a padded batch, no sentence is shorter than this share of the longest.
_SHORTEST = 0.75
# A batch that was halved for lack of memory doubles again after this many calls that fit.
_CALLS_TO_GROW = 4


class TorchInference(Inference):
    def __init__(self, network: Network, max_word_chars: int) -> None:
        super().__init__(network.config, network.vocabularies, max_word_chars)
        self._network, self._device = network.eval(), network.device
        self._most_words = _BATCH_WORDS[self._device.type, network.transformer is not None]
        self.batch_words, self._calls_that_fit = self._most_words, 0

    def _run(self, sentences: Sentences, roles: Collection[Role]) -> Results:
        if self._calls_that_fit >= _CALLS_TO_GROW:
            self.batch_words, self._calls_that_fit = min(2 * self.batch_words, self._most_words), 0
        while True:
            try:
                with own_stream(self._device):
                    found = {n: to_host(t) for n, t in self._on_device(sentences, roles).items()}
            except torch.OutOfMemoryError:
                tried = min(self.batch_words, sentences.word_count)
                if tried <= sentences.lengths.max():
                    raise
                self.batch_words, self._calls_that_fit = tried // 2, 0
            else:
                self._calls_that_fit += 1
                return {name: tensor.numpy() for name, tensor in found.items()}

    def _batches(self, lengths: Offsets) -> list[Offsets]:
        order = longest_first(lengths)
        if bilstm.packs(self._device) and not self._network.transformer:
            return cut_unpadded(order, lengths, self.batch_words)
        return cut_into_batches(order, lengths, self.batch_words, _SHORTEST)

    @torch.inference_mode()
    def _on_device(self, sentences: Sentences, roles: Collection[Role]) -> dict[str, Tensor]:
        network, words, lengths = self._network, sentences.word_count, sentences.lengths
        outputs = {output.name: output for role in roles for output in self._of_role(role)}
        results = {
            name: torch.empty(
                self._result_shape(output, words),
                dtype=torch.float32 if keeps_scores(output) else torch.int64,
                device=self._device,
            )
            for name, output in outputs.items()
        }
        if not words:
            return results
        types, vectors = network.look_up(sentences, self._max_word_chars)
        for batch in self._batches(network.sizes(sentences, self._max_word_chars)):
            rows = sentences.word_rows(batch)
            with reduced_precision(self._device, torch.float16):
                states = network.encode(types, vectors, rows, lengths[batch])
            targets = to_device(rows, self._device)
            for role in roles:
                for name, scores in network.outputs[role](states.float()).items():
                    for label in self._boundary_labels[name]:
                        scores[:, label] = -torch.inf
                    reduced = _reduced(outputs[name], scores, self._labels_kept(outputs[name]))
                    results[name].index_copy_(0, targets, reduced)
        return results


def _reduced(output: Output, scores: Tensor, kept: int) -> Tensor:
    if keeps_scores(output):
        return scores.log_softmax(1)
    if kept == 1:
        return scores.argmax(1)
    top, labels = torch.nn.functional.pad(scores, (0, kept), value=-torch.inf).topk(kept)
    return labels.where(top > -torch.inf, labels[:, :1])
