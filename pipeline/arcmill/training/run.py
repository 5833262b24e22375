"""From a treebank to a whole model folder."""

import shutil
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from arcmill.evaluation.measures import Given, evaluate, measure_throughput
from arcmill.loaded_model import LoadedModel
from arcmill.store.folder import ModelConfig, checksums
from arcmill.store.options import ParserOptions
from arcmill.training.card import write_card
from arcmill.training.checkpoints import part_folder
from arcmill.training.data import Data, load_data
from arcmill.training.destination import Destination
from arcmill.training.network.part import train_network
from arcmill.training.progress import TrainingProgress, show_progress
from arcmill.training.recipe import Recipe
from arcmill.training.segmenter.train import train_segmenter
from arcmill.training.segmenter.udpipe import train_udpipe
from arcmill.training.tracking import Tracker

_SUFFIXES: dict[Given, str] = {"text": "", "words": "_gold_words", "tags": "_gold_tags"}


def train_model(
    recipe: Recipe,
    *,
    train: str,
    out: str | Path,
    dev: str | None = None,
    test: str | None = None,
    trees: dict[str, str | None] | None = None,
    checkpoints: Path | None = None,
    tracker: Tracker | None = None,
    command: str | None = None,
) -> dict[str, Any]:
    """Train, or go on with an interrupted run, and give the model's id, scores and speed.

    `trees` names the bracketed trees of each split. `checkpoints` that are named are kept;
    otherwise they lie beside `out` until the model is done. `command` goes into the model card.
    """
    destination = Destination(str(out))
    data = load_data(recipe, {"train": train, "dev": dev, "test": test}, trees or {})
    if tracker:
        values = recipe.model_dump(mode="json", exclude={"card"})
        tracker.log_params({**values, "data_sha256": data.checksums})
    with destination.staging() as (folder, own_checkpoints), show_progress(tracker) as progress:
        best_epoch = _train_parts(recipe, data, folder, checkpoints or own_checkpoints, progress)
        config = ModelConfig(
            name=recipe.name,
            text=recipe.text,
            network=recipe.network,
            encoding=recipe.encoding,
            decoding=recipe.decoding,
            constituency=bool(recipe.constituency),
            checksums=checksums(folder),
        )
        config.save(folder)
        progress.say("scoring the model")
        parser = LoadedModel(ParserOptions(model=str(folder), device=recipe.training.device))
        scores = _scores(parser, recipe, data)
        speed = measure_throughput(parser, data.splits["dev"].documents)
        write_card(folder, recipe, data, scores, command)
        metrics = {
            **scores,
            "best_epoch": best_epoch,
            "words_per_second": speed.words_per_second,
            "sentences_per_second": speed.sentences_per_second,
        }
        if tracker:
            tracker.log_params({"hardware": speed.hardware})
            tracker.log_metrics(metrics)
            tracker.log_model(folder)
        destination.publish(folder)
    shutil.rmtree(own_checkpoints, ignore_errors=True)
    run_id = tracker.run_id if tracker else None
    return {"model": config.id, "run_id": run_id, **metrics, "hardware": speed.hardware}


def _train_parts(
    recipe: Recipe, data: Data, folder: Path, checkpoints: Path, progress: TrainingProgress
) -> int:
    """Gives the network's best epoch. UDPipe trains meanwhile, in a process of its own."""
    train, dev = data.splits["train"], data.splits["dev"]
    files = [data.checksums.get(split) for split in ("train", "dev")]

    def udpipe() -> None:
        with part_folder(checkpoints, "udpipe", recipe.udpipe, files) as work:
            train_udpipe(train, dev, recipe.udpipe, folder, work)

    # Unlike an executor, this pool does not hold up an error or an interruption.
    with ThreadPool(1) as pool:
        beside = pool.apply_async(udpipe)
        if recipe.tags.train_on == "udpipe":
            progress.say("training UDPipe, whose tags the network learns from")
            beside.get()
        progress.say(f"training the network on {train.sentences.word_count:,} words")
        position = train_network(recipe, data, folder, checkpoints, progress)
        if recipe.segmenter:
            progress.say("training the segmenter")
            with part_folder(
                checkpoints, "segmenter", recipe.segmenter, files, recipe.seed
            ) as work:
                train_segmenter(train, dev, recipe.segmenter, folder, work, recipe.seed)
        if not beside.ready():
            progress.say("waiting for UDPipe's training")
        beside.get()
    return position.best_epoch


def _scores(parser: LoadedModel, recipe: Recipe, data: Data) -> dict[str, float]:
    """F1 under names such as `dev_las` and `test_uas_gold_words`."""
    rules = recipe.constituency.rules if recipe.constituency else "collins"
    scores = {}
    for split in ("dev", "test"):
        for given, suffix in _SUFFIXES.items():
            if split not in data.splits or (given == "tags" and recipe.text.tagger != "udpipe"):
                continue
            result = evaluate(
                parser,
                data.splits[split],
                given,
                punctuation=recipe.training.punctuation,
                rules=rules,
            )
            for name, score in result.scores.items():
                if given == "text" or name in ("uas", "las", "brackets"):
                    scores[f"{split}_{name}{suffix}"] = score.f1
    return scores
