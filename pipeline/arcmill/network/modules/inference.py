"""Prediction with the torch modules, on a CPU or a GPU."""

from collections.abc import Collection

import torch
from torch import Tensor

from arcmill.network.batching import cut_into_batches, longest_first
from arcmill.network.inference import Inference, Results
from arcmill.network.modules.devices import reduced_precision, to_device
from arcmill.network.modules.model import Network
from arcmill.network.vocabularies import Role
from arcmill.trees.sentences import Sentences

# Words in a batch, by device and by whether there is a transformer.
_BATCH_WORDS = {
    ("cpu", False): 4096,
    ("cpu", True): 1024,
    ("cuda", False): 131_072,
    ("cuda", True): 16_384,
}


class TorchInference(Inference):
    def __init__(self, network: Network, max_word_chars: int) -> None:
        super().__init__(network.config, network.vocabularies, max_word_chars)
        self._network, self._device = network.eval(), network.device
        self.batch_words = _BATCH_WORDS[self._device.type, network.transformer is not None]

    def _run(self, sentences: Sentences, roles: Collection[Role]) -> Results:
        while True:
            try:
                # The one point where the host waits for a GPU.
                return {n: t.cpu().numpy() for n, t in self._on_device(sentences, roles).items()}
            except torch.OutOfMemoryError:
                if self.batch_words <= sentences.lengths.max():
                    raise
                self.batch_words //= 2

    @torch.inference_mode()
    def _on_device(self, sentences: Sentences, roles: Collection[Role]) -> dict[str, Tensor]:
        network, words, lengths = self._network, sentences.word_count, sentences.lengths
        results = {
            output.name: torch.empty(words, len(output.labels), device=self._device)
            if output.role == "dependency"
            else torch.empty(words, dtype=torch.int64, device=self._device)
            for output in self.vocabularies.outputs
            if output.role in roles
        }
        if not words:
            return results
        types, vectors = network.look_up(sentences, self._max_word_chars)
        for batch in cut_into_batches(longest_first(lengths), lengths, self.batch_words):
            rows = sentences.word_rows(batch)
            with reduced_precision(self._device, torch.float16):
                states = network.encode(types, vectors, rows, lengths[batch])
            targets = to_device(rows, self._device)
            for role in roles:
                for name, scores in network.outputs[role](states.float()).items():
                    for label in self._boundary_labels[name]:
                        scores[:, label] = -torch.inf
                    reduced = scores.log_softmax(1) if role == "dependency" else scores.argmax(1)
                    results[name].index_copy_(0, targets, reduced)
        return results
