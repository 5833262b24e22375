"""spaCy's `en_core_web_trf`, frozen: its transformer's states and its entities for each word."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from arcmill.arrays import offsets_of
from arcmill.network.torch.transformer import round_linear_layers
from arcmill.storage.drafts import appearing_whole
from arcmill.trees.sentences import Sentences

# A middle layer knows more of a word's form than the last, which is tuned to OntoNotes.
_MIDDLE_LAYER = 7
WIDTH = 2 * 768
# So many sentences are saved together, so an interruption loses little.
_CHUNK = 1000
# The states of this many subwords stay in a core's cache.
_BATCH_SUBWORDS = 256
_LONGEST = 510
_HEADS = 12
_SAMPLE = "On May 3 , Anna said that the old ferry ( built in Dover ) would n't fetch $ 40 ! Why ?"


class Read(NamedTuple):
    # [words, WIDTH]
    states: NDArray[np.float16]
    # IOB tags with OntoNotes' labels.
    entities: NDArray[np.str_]


class Reader:
    """What it has read is kept in `cache`, at 3 kB a word."""

    def __init__(self, pipeline: Path, cache: Path) -> None:
        self._pipeline, self._cache = pipeline, cache
        cache.mkdir(parents=True, exist_ok=True)

    def read(self, sentences: Sentences) -> Read:
        parts = [read for _, read in self.in_chunks(sentences)]
        return Read(*(np.concatenate(each) for each in zip(*parts, strict=True)))

    def in_chunks(self, sentences: Sentences) -> Iterator[tuple[Sentences, Read]]:
        for first in range(0, len(sentences), _CHUNK):
            some = sentences.take(np.arange(first, min(first + _CHUNK, len(sentences))))
            name = hashlib.sha256(repr(some.lists("form")).encode()).hexdigest()[:24]
            if not (path := self._cache / f"{name}.npz").exists():
                with appearing_whole(path) as draft, draft.open("wb") as file:
                    np.savez(file, *self._read(some))
            with np.load(path) as stored:
                yield some, Read(*stored.values())

    @torch.inference_mode()
    def _read(self, sentences: Sentences) -> Read:
        from spacy.tokens import Doc
        from spacy_curated_transformers.models.output import DocTransformerOutput
        from thinc.types import Ragged

        nlp, _ = self._loaded
        spaced = sentences.with_words(space=_space_after(sentences))
        rows = zip(spaced.lists("form"), spaced.lists("space"), strict=True)
        docs = [Doc(nlp.vocab, words, spaces) for words, spaces in rows]
        pieces = nlp.get_pipe("transformer").model.get_ref("piece_encoder").predict(docs)
        states = np.zeros((sentences.word_count, WIDTH), np.float16)
        for number, found in self._states([each.dataXd for each in pieces]):
            # Without the subwords that open and close the sentence.
            counts, found = pieces[number].lengths[1:-1], found[1:-1]
            sums = np.add.reduceat(found, offsets_of(counts)[:-1].clip(max=len(found) - 1))
            states[slice(*sentences.offsets[number : number + 2])] = sums / counts.clip(1)[:, None]
            last = Ragged(np.ascontiguousarray(found[:, WIDTH // 2 :]), counts)
            docs[number]._.trf_data = DocTransformerOutput(all_outputs=[last], last_layer_only=True)
        tagged = nlp.get_pipe("ner").pipe(docs)
        tags = [f"{w.ent_iob_}-{w.ent_type_}".rstrip("-") for doc in tagged for w in doc]
        return Read(states, np.array(tags))

    def _states(self, subwords: list[NDArray[Any]]) -> Iterator[tuple[int, NDArray[np.float32]]]:
        """Sentences of one length go together, and so need neither padding nor a mask."""
        by_length = defaultdict(list)
        for number, ids in enumerate(subwords):
            by_length[len(ids)].append(number)
        for length, numbers in by_length.items():
            step = max(_BATCH_SUBWORDS // length, 1)
            for batch in (numbers[first : first + step] for first in range(0, len(numbers), step)):
                grid = torch.from_numpy(np.stack([subwords[number] for number in batch])).long()
                found = [_encode(self._loaded[1], part) for part in grid.split(_LONGEST, dim=1)]
                yield from zip(batch, torch.cat(found, dim=1).numpy(), strict=True)

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        import spacy

        nlp = spacy.load(self._pipeline, exclude=["tagger", "parser", "lemmatizer"])
        model = nlp.get_pipe("transformer").model
        encoder = next(shim._model for node in model.walk() for shim in node.shims).curated_encoder
        sample = model.get_ref("piece_encoder").predict([nlp.make_doc(_SAMPLE)])[0].dataXd
        ids = torch.from_numpy(sample).long()[None]
        round_linear_layers(encoder.eval(), lambda: _encode(encoder, ids))
        return nlp, encoder


def _encode(encoder: Any, ids: Tensor) -> Tensor:
    states, kept = encoder.embeddings(ids), []
    for number, layer in enumerate(encoder.layers, 1):
        parts = layer.mha.input(states).unflatten(2, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(*parts).transpose(1, 2).flatten(2)
        states = layer.attn_output_layernorm(layer.mha.output(attended).add_(states))
        states = layer.ffn_output_layernorm(layer.ffn(states).add_(states))
        if number in (_MIDDLE_LAYER, len(encoder.layers)):
            kept.append(states)
    return torch.cat(kept, dim=2)


def _space_after(sentences: Sentences) -> NDArray[np.bool_]:
    starts, ends = (np.asarray(sentences.words[name]) for name in ("start_char", "end_char"))
    return np.append(starts[1:] > ends[:-1], False)
