"""A Hugging Face token classifier tags the sentences that have no entities."""

import hashlib
import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from arcmill.errors import UsageError
from arcmill.network.batching import cut_into_batches, longest_first
from arcmill.network.gpus import pick_device
from arcmill.network.torch.devices import torch_threads
from arcmill.storage.drafts import appearing_whole
from arcmill.training.checkpoints import part_folder
from arcmill.training.entities import renamed
from arcmill.training.loop_recipe import LoopRecipe
from arcmill.training.network.pretrained import load_pretrained
from arcmill.training.progress import TrainingProgress
from arcmill.training.recipe import EntitiesRecipe
from arcmill.trees.entity_tags import OUTSIDE, TAG, well_formed
from arcmill.trees.sentences import Sentences

# The tags of so many sentences are saved together, so an interruption loses little.
_CHUNK = 2000
_BATCH_SUBWORDS = {"cpu": 1024, "cuda": 16_384}


class EntityTeacher:
    def __init__(
        self,
        recipe: EntitiesRecipe,
        loop: LoopRecipe,
        checkpoints: Path,
        progress: TrainingProgress,
    ) -> None:
        self._recipe, self._loop = recipe, loop
        self._checkpoints, self._progress = checkpoints, progress

    def tag(self, sentences: Sentences, most_words: int | None = None) -> Sentences:
        """Tag untagged sentences, drawn from all over, until they have `most_words`."""
        tags = sentences.words.get("entity", pa.nulls(sentences.word_count)).cast(pa.string())
        chosen = np.flatnonzero(np.asarray(tags.is_null())[sentences.offsets[:-1]])
        chosen = np.random.default_rng(0).permutation(chosen)
        if most_words is not None:
            chosen = chosen[np.cumsum(sentences.lengths[chosen]) <= most_words]
        if not self._recipe.teacher or not len(chosen):
            return sentences
        self._progress.say(f"tagging entities in {sentences.lengths[chosen].sum():,} words")
        forms, found = Sentences(sentences.offsets, {"form": sentences.words["form"]}), []
        with part_folder(self._checkpoints, "entities", self._recipe.teacher) as work:
            for first in range(0, len(chosen), _CHUNK):
                found += self._saved(forms.take(chosen[first : first + _CHUNK]).lists("form"), work)
                self._progress.step(min(first + _CHUNK, len(chosen)), len(chosen))
        taught = sentences.take(chosen).with_words(entity=pa.array(found, pa.string()))
        source = np.arange(sentences.word_count)
        source[sentences.word_rows(chosen)] = len(source) + np.arange(len(found))
        both = pa.concat_arrays([tags, renamed(taught, self._recipe.labels).words["entity"]])
        return sentences.with_words(entity=both.take(source))

    def _saved(self, sentences: list[list[str]], work: Path) -> list[str | None]:
        path = work / f"{hashlib.sha256(json.dumps(sentences).encode()).hexdigest()[:24]}.json"
        if not path.exists():
            with torch_threads(self._loop.threads), appearing_whole(path) as draft:
                draft.write_text(json.dumps(self._classify(sentences)), encoding="utf-8")
        tags: list[str | None] = json.loads(path.read_bytes())
        return tags

    @torch.inference_mode()
    def _classify(self, sentences: list[list[str]]) -> list[str | None]:
        """A word has its first subword's tag. A sentence too long for the teacher has none."""
        tokenizer, model = self._classifier
        encoded = tokenizer(sentences, is_split_into_words=True, verbose=False)
        lengths = np.array([len(ids) for ids in encoded["input_ids"]])
        room = min(
            tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", 512) - 2
        )
        order = longest_first(lengths)
        tags: list[list[Any]] = [[None] * len(words) for words in sentences]
        size = _BATCH_SUBWORDS[model.device.type]
        for batch in cut_into_batches(order[lengths[order] <= room], lengths, size):
            grid = np.full((len(batch), lengths[batch].max()), tokenizer.pad_token_id or 0)
            mask = np.arange(grid.shape[1]) < lengths[batch, None]
            grid[mask] = np.concatenate([encoded["input_ids"][index] for index in batch])
            ids, attended = (
                torch.from_numpy(part).long().to(model.device) for part in (grid, mask)
            )
            best = model(input_ids=ids, attention_mask=attended).logits.argmax(2).tolist()
            for index, labels in zip(batch.tolist(), best, strict=True):
                first = dict(reversed(list(zip(encoded.word_ids(index), labels, strict=False))))
                names = model.config.id2label
                words = range(len(sentences[index]))
                tags[index] = well_formed(names[first[w]] if w in first else OUTSIDE for w in words)
        return [tag for sentence in tags for tag in sentence]

    @cached_property
    def _classifier(self) -> tuple[Any, Any]:
        source, kind = str(self._recipe.teacher), "AutoModelForTokenClassification"
        # Byte-level tokenizers mark the start of a word by the space before it.
        tokenizer, model = load_pretrained(source, "entities.teacher", kind, add_prefix_space=True)
        if odd := [tag for tag in model.config.id2label.values() if not TAG.fullmatch(tag)]:
            raise UsageError(
                f"entities.teacher: '{source}' has the label '{odd[0]}', "
                "which is no tag such as O, B-PER or I-PER"
            )
        return tokenizer, model.float().eval().to(pick_device(self._loop.device))
