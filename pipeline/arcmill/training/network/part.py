"""Trains the network of a model."""

import hashlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import harmonic_mean

import torch

from arcmill.encodings.codec import Codec
from arcmill.encodings.lemmas import build_lexicon
from arcmill.evaluation.measures import score_trees, unparsed
from arcmill.labeling import Predictor, decode_labels
from arcmill.network.gpus import pick_device
from arcmill.network.modules.devices import torch_threads
from arcmill.network.modules.inference import TorchInference
from arcmill.network.modules.model import Network
from arcmill.store.weights import save_network
from arcmill.text.config import UDPIPE_FILE
from arcmill.text.udpipe import UDPipeTagger
from arcmill.training.auxiliary.labels import load_auxiliary
from arcmill.training.checkpoints import part_folder
from arcmill.training.data import Data
from arcmill.training.network.assembly import new_network
from arcmill.training.network.distillation import teacher_trees
from arcmill.training.network.examples import Examples, Supply
from arcmill.training.network.learner import MAX_WORD_CHARS
from arcmill.training.network.loop import Loop, Position
from arcmill.training.progress import TrainingProgress
from arcmill.training.recipe import Recipe
from arcmill.training.targets import choose_outputs, label_words
from arcmill.trees.columns import count_rows
from arcmill.trees.sentences import TAG_COLUMNS, Sentences

# Recipe keys that leave the weights as they are.
_BESIDE_THE_NETWORK = {"name", "card", "segmenter", "udpipe", "distillation", "text"}


def train_network(
    recipe: Recipe, data: Data, folder: Path, checkpoints: Path, progress: TrainingProgress
) -> Position:
    """Write the network's files to `folder`, which holds UDPipe's if its tags are needed."""
    device = torch.device(pick_device(recipe.training.device))
    train, dev = (data.splits[split].sentences for split in ("train", "dev"))
    dev_words = unparsed(dev, TAG_COLUMNS if recipe.text.tagger == "udpipe" else ())
    if recipe.tags.train_on == "udpipe":
        tagger = UDPipeTagger(str(folder / UDPIPE_FILE), MAX_WORD_CHARS)
        train, dev_words = tagger.tag(train), tagger.tag(dev_words)

    labelled, others, auxiliary = label_words(train, recipe), [], None
    if recipe.auxiliary:
        auxiliary = load_auxiliary(recipe.auxiliary, data.splits["train"])
        if recipe.auxiliary.parallel:
            columns = recipe.auxiliary.tasks.values()
            labelled = labelled.with_words(**{name: auxiliary.words[name] for name in columns})
        else:
            others.append(Supply(auxiliary))
    if teaching := recipe.distillation:
        taught = label_words(teacher_trees(teaching, checkpoints), recipe)
        others.append(Supply(taught, teaching.words_per_epoch))
    lexicon = build_lexicon(count_rows([labelled.words["form"], labelled.words["lemma"]]))
    outputs = choose_outputs(labelled, auxiliary, recipe)
    examples = Examples([Supply(labelled), *others], outputs, recipe.network)

    settings = recipe.model_dump(mode="json", exclude=_BESIDE_THE_NETWORK)
    # A run may go on with other hardware.
    del settings["training"]["device"], settings["training"]["threads"]
    determinants = (settings, recipe.text.tagger, data.learned_from, _digest(examples, recipe))
    with (
        torch_threads(recipe.training.threads),
        part_folder(checkpoints, "network", *determinants) as work,
    ):
        torch.manual_seed(recipe.seed)
        network = new_network(recipe.network, examples.sentences, outputs, folder).to(device)
        network.vocabularies = replace(
            network.vocabularies, lexicon=lexicon, strict_lemmas=recipe.tags.strict_lemmas
        )
        judge = partial(_judge, network, recipe, dev_words, dev)
        position = Loop(network, examples, recipe, judge, work / "state.pt").run(progress)
    save_network(network, folder)
    return position


def _digest(examples: Examples, recipe: Recipe) -> str:
    """Stands for the data that the recipe names: auxiliary files, a teacher, UDPipe's tags."""
    digest = hashlib.sha256(examples.batches(recipe.training, recipe.seed, 0)[0].tobytes())
    for column in examples.sentences.words.values():
        digest.update(column.buffers()[-1] or b"")
    for targets in examples.targets.values():
        digest.update(targets.tobytes())
    return digest.hexdigest()


def _judge(network: Network, recipe: Recipe, words: Sentences, gold: Sentences) -> dict[str, float]:
    codec, phrases = Codec(recipe.encoding), recipe.constituency
    labelled = Predictor(TorchInference(network, MAX_WORD_CHARS), codec, recipe.decoding)(words)
    parsed = decode_labels(labelled, codec, constituency=bool(phrases))
    rules = phrases.rules if phrases else "collins"
    scores = score_trees(gold, parsed, recipe.training.punctuation, rules)
    names = ["uas", "las", *([] if "upos" in words.words else ["upos", "lemmas"])]
    figures = {name: scores[name].f1 for name in names}
    if phrases:
        figures["f1"] = scores["brackets"].f1
        figures["harmonic"] = harmonic_mean([figures["las"], figures["f1"]])
    return figures
