"""Trains the parser's network: gathers its data, builds it, runs the loop, saves the weights."""

import hashlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import harmonic_mean
from typing import Any

import torch

from arcmill.encodings.codec import Codec
from arcmill.encodings.lemmas import merge_lexicons
from arcmill.evaluation import score_trees, unparsed
from arcmill.models.labeling import Predictor, decode_labels
from arcmill.models.weights import load_network, save_network
from arcmill.network.gpus import pick_device
from arcmill.network.torch.devices import torch_threads
from arcmill.network.torch.inference import TorchInference
from arcmill.network.torch.model import Network
from arcmill.text.config import UDPIPE_FILE
from arcmill.text.udpipe import UDPipeTagger
from arcmill.training.checkpoints import checkpoint_folder
from arcmill.training.data import Data
from arcmill.training.parser.datasets import MAX_WORD_CHARS, Examples, gather_datasets
from arcmill.training.parser.fine_tuning import Rehearsal, extended_network, extended_outputs
from arcmill.training.parser.initialization import new_network
from arcmill.training.parser.loop import Loop
from arcmill.training.recipe import Recipe
from arcmill.training.starting_model import StartingModel
from arcmill.training.tracking import TrainingProgress
from arcmill.trees.sentences import TAG_COLUMNS, Sentences

# Recipe keys that the network's checkpoint does not depend on, or only through `_digest`.
_NOT_IN_KEY = {
    "name", "language", "card", "weight_bits", "segmenter", "udpipe", "text", "lexicon",
    "distillation", "mixture", "fine_tuning",
}  # fmt: skip
# Words as the network gets them, and their gold annotation.
DevSet = tuple[Sentences, Sentences]


def train_parser(
    recipe: Recipe,
    data: Data,
    folder: Path,
    checkpoints: Path,
    progress: TrainingProgress,
    start: StartingModel | None = None,
) -> int:
    """Write the network's files to `folder`, and return its best epoch.

    If the network reads UDPipe's tags, `folder` must hold the UDPipe model already.
    """
    device = torch.device(pick_device(recipe.training.device))
    train = data.splits["train"].sentences if data.splits else None
    if train is not None and recipe.tags.train_on == "udpipe":
        train = UDPipeTagger(str(folder / UDPIPE_FILE), MAX_WORD_CHARS).tag(train)
    datasets, outputs, lexicon = gather_datasets(recipe, data, train, checkpoints, progress)
    if start:
        outputs = extended_outputs(start.vocabularies.outputs, outputs)
        lexicon = merge_lexicons(lexicon, start.vocabularies.lexicon)
    examples = Examples(datasets, outputs, recipe.network)

    settings = recipe.model_dump(mode="json", exclude=_NOT_IN_KEY)
    # A run may resume on other hardware.
    del settings["training"]["device"], settings["training"]["threads"]
    if start:
        tuning = recipe.fine_tuning
        settings["fine_tuning"] = start.config.id, tuning.rehearsal, tuning.new_output_learning_rate
    key = (settings, recipe.text.tagger, data.learned_from, _digest(examples, recipe))
    with (
        torch_threads(recipe.training.threads),
        checkpoint_folder(checkpoints, "network", *key) as work,
    ):
        torch.manual_seed(recipe.seed)
        if start:
            old = load_network(start.config.network, start.folder).to(device)
            network, anchor = extended_network(old, examples, outputs, folder)
        else:
            network = new_network(recipe.network, examples.sentences, outputs, folder).to(device)
            anchor = None
        network.vocabularies = replace(
            network.vocabularies, lexicon=lexicon, strict_lemmas=recipe.tags.strict_lemmas
        )
        dev_scores = partial(_dev_scores, network, recipe, _dev_sets(recipe, data, folder))
        tuning, rehearsal = recipe.fine_tuning, None
        if anchor and recipe.network.subwords and tuning.rehearsal and tuning.learning_rate:
            rehearsal = Rehearsal(folder, tuning.rehearsal, recipe.seed)
        loop = Loop(network, examples, recipe, dev_scores, work / "state.pt", anchor, rehearsal)
        best_epoch = loop.run(progress)
    save_network(network, folder, recipe.weight_bits)
    return best_epoch


def _digest(examples: Examples, recipe: Recipe) -> str:
    """A hash of the examples, which covers auxiliary files, a teacher and UDPipe's tags."""
    digest = hashlib.sha256(examples.batches(recipe.training, recipe.seed, 0)[0].tobytes())
    for column in examples.sentences.words.values():
        digest.update(column.buffers()[-1] or b"")
    for targets in examples.targets.values():
        digest.update(targets.tobytes())
    return digest.hexdigest()


def _dev_sets(recipe: Recipe, data: Data, folder: Path) -> list[DevSet]:
    sets = []
    for source in (data.splits, data.entities):
        if "dev" in source:
            gold = source["dev"].sentences
            words = unparsed(gold, TAG_COLUMNS if recipe.text.tagger == "udpipe" else ())
            if recipe.tags.train_on == "udpipe":
                words = UDPipeTagger(str(folder / UDPIPE_FILE), MAX_WORD_CHARS).tag(words)
            sets.append((words, gold))
    return sets


def _dev_scores(network: Network, recipe: Recipe, dev_sets: list[DevSet]) -> dict[str, float]:
    codec, phrases, graph = Codec(recipe.encoding), recipe.constituency, recipe.graph
    predictor = Predictor(
        TorchInference(network, MAX_WORD_CHARS), codec, recipe.decoding, graph=graph
    )
    figures: dict[str, Any] = {}
    for words, gold in dev_sets:
        parsed = decode_labels(predictor(words), codec, constituency=bool(phrases), graph=graph)
        rules = phrases.rules if phrases else "collins"
        scores = score_trees(gold, parsed, recipe.training.punctuation, rules)
        tags = [] if "upos" in words.words else ["upos", "lemmas"]
        names = ["uas", "las", "elas", *tags, "entities"]
        figures |= {name: scores[name].f1 for name in names if name in scores}
        if "brackets" in scores:
            figures["f1"] = scores["brackets"].f1
            figures["harmonic"] = harmonic_mean([figures["las"], figures["f1"]])
    return figures
