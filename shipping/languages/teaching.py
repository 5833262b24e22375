"""The teacher's trees for one language's raw text."""

import copy
import gzip
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from arcmill.encodings.codec import Codec
from arcmill.encodings.lemmas import build_lexicon
from arcmill.evaluation import unparsed
from arcmill.models.folder import ModelConfig
from arcmill.models.labeling import Predictor, decode_labels
from arcmill.models.weights import load_network
from arcmill.network.gpus import pick_device
from arcmill.network.torch.inference import TorchInference
from arcmill.network.torch.model import Network, Outputs
from arcmill.storage.drafts import appearing_whole
from arcmill.text.config import TextConfig
from arcmill.text.options import TextOptions
from arcmill.text.pipeline import TextPipeline
from arcmill.training.parser.datasets import MAX_WORD_CHARS
from arcmill.training.recipe import Recipe
from arcmill.training.targets import count_labels, label_words
from arcmill.trees.sentences import Sentences
from arcmill.trees.treebank import read_treebank
from arcmill.trees.writing import conllu_blocks
from shipping.languages.gathering import read_texts
from shipping.languages.recipes import TAUGHT
from shipping.languages.treebanks import TREEBANKS

_SENTENCES_AT_A_TIME = 4000
# A longer sentence is mostly a list, or two that the segmenter missed.
_LONGEST_SENTENCE = 90


class Teacher:
    def __init__(self, folder: Path, recipe: Recipe) -> None:
        self._folder, self._recipe = folder, recipe
        self._codec = Codec(recipe.encoding)

    def teach(self, language: str, most_words: int) -> None:
        """The language's folder holds its text, its segmenter and any word list."""
        if (out := Path(language, TAUGHT)).exists():
            return
        sentences, predictor = _raw_sentences(language, most_words), self.predictor(language)
        with appearing_whole(out) as draft, gzip.open(draft, "wt", 3, "utf-8") as file:
            for first in range(0, len(sentences), _SENTENCES_AT_A_TIME):
                some = sentences.take(np.arange(first, len(sentences))[:_SENTENCES_AT_A_TIME])
                file.writelines(conllu_blocks(self.parse(predictor, some)))

    def parse(self, predictor: Predictor, sentences: Sentences) -> Sentences:
        return decode_labels(predictor(sentences), self._codec, constituency=False)

    def predictor(self, language: str) -> Predictor:
        """It knows only the labels of that language, and so keeps to its conventions."""
        treebanks = [
            label_words(
                read_treebank(str(each.file("train"))).sentences, self._recipe
            ).without_words(*each.without)
            for each in TREEBANKS[language]
        ]
        inference = TorchInference(_narrowed(self._network, treebanks), MAX_WORD_CHARS)
        return Predictor(inference, self._codec, "exact", Path(language))

    @cached_property
    def _network(self) -> Network:
        network = load_network(ModelConfig.load(self._folder).network, self._folder)
        device = pick_device("auto")
        if device == "cpu" and network.transformer:
            # A quarter faster than bfloat16, and as accurate on dev.
            network.transformer.cpu_bf16 = False
            network.transformer.prepare_for_int8()
        return network.to(device)


def _raw_sentences(language: str, most_words: int) -> Sentences:
    if language == "ja":
        sentences = unparsed(read_treebank("ja/words.conllu", require_trees=False).sentences)
    else:
        pipeline = TextPipeline(Path(language), TextConfig(segmenter="network"), TextOptions())
        sentences = pipeline.segment(pa.array(read_texts(Path(language)), pa.large_string()))
    kept = np.flatnonzero(sentences.lengths <= _LONGEST_SENTENCE)
    return sentences.take(kept[np.cumsum(sentences.lengths[kept]) <= most_words])


@torch.no_grad()
def _narrowed(whole: Network, treebanks: list[Sentences]) -> Network:
    network, outputs = copy.copy(whole), []
    network._modules = {**whole._modules, "outputs": torch.nn.ModuleDict()}
    for role, layers in whole.outputs.items():
        assert isinstance(layers, Outputs)
        network.outputs[role] = own = copy.deepcopy(layers)
        of_role = (output for output in whole.vocabularies.outputs if output.role == role)
        for output, scorer in zip(of_role, own.scorers, strict=True):
            assert isinstance(scorer, torch.nn.Linear)
            seen = count_labels(treebanks, output.columns)
            is_arc = role == "dependency" and output.name != "deprel"
            kept = [n for n, label in enumerate(output.labels) if is_arc or label in seen]
            scorer.weight.data, scorer.bias.data = scorer.weight[kept], scorer.bias[kept]
            outputs.append(replace(output, labels=tuple(output.labels[n] for n in kept)))
    lexicon = build_lexicon(count_labels(treebanks, ("form", "lemma")))
    network.vocabularies = replace(whole.vocabularies, outputs=tuple(outputs), lexicon=lexicon)
    return network
