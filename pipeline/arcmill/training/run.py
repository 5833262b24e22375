"""Runs a whole training: from a recipe and treebanks to a scored model folder."""

import shutil
from collections.abc import Mapping, Sequence
from itertools import product
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from arcmill.encodings.word_list import WordList
from arcmill.errors import UsageError
from arcmill.evaluation import Given, evaluate, measure_throughput
from arcmill.models.folder import ModelConfig, checksums
from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.training.card import write_card
from arcmill.training.checkpoints import Destination, checkpoint_folder
from arcmill.training.data import Data, fit_to_graphs, load_data
from arcmill.training.lexicon import with_corrections, write_word_list
from arcmill.training.parser.train import train_parser
from arcmill.training.recipe import Recipe
from arcmill.training.segmenter.train import train_segmenter
from arcmill.training.segmenter.udpipe import train_udpipe
from arcmill.training.starting_model import StartingModel
from arcmill.training.tracking import Tracker, TrainingProgress, show_progress

_SUFFIXES: dict[Given, str] = {"text": "", "words": "_gold_words", "tags": "_gold_tags"}


def train_model(
    recipe: Recipe,
    *,
    train: str | None = None,
    out: str | Path,
    dev: str | None = None,
    test: str | None = None,
    trees: dict[str, str | None] | None = None,
    entities: Mapping[str, Sequence[str]] | None = None,
    start_from: str | None = None,
    checkpoints: Path | None = None,
    tracker: Tracker | None = None,
    command: str | None = None,
) -> dict[str, Any]:
    """Train, or resume an interrupted run. Returns the model's id, scores and speed.

    `trees` names the bracketed trees of each split, and `entities` its IOB files. `start_from`
    names a model to fine-tune. A given `checkpoints` folder is kept; by default one is made beside
    `out` and removed at the end. `command` goes into the model card.
    """
    destination = Destination(str(out))
    start = StartingModel(start_from) if start_from else None
    started_from = start.config.id if start else None
    if start:
        recipe = start.adapt_recipe(recipe, with_trees=any((trees or {}).values()))
    if not train:
        _check_entities_alone(recipe, bool(start and (entities or {}).get("train")), dev or test)
    data = load_data(recipe, {"train": train, "dev": dev, "test": test}, trees or {}, entities)
    recipe, data = fit_to_graphs(recipe, data, start)
    if tracker:
        values = recipe.model_dump(mode="json", exclude={"card"})
        values |= {"started_from": started_from} if start else {}
        tracker.log_params({**values, "data_sha256": data.checksums})
    with destination.staging() as (folder, own_checkpoints), show_progress(tracker) as progress:
        work = checkpoints or own_checkpoints
        best_epoch = _train_parts(recipe, data, folder, work, progress, start)
        config = ModelConfig(
            name=recipe.name,
            language=recipe.language,
            text=recipe.text,
            network=recipe.network,
            encoding=recipe.encoding,
            decoding=recipe.decoding,
            constituency=bool(recipe.constituency or (start and start.config.constituency)),
            graph=recipe.graph.config if recipe.graph else None,
            checksums=checksums(folder),
        )
        config.save(folder)
        progress.say("scoring the model")
        parser = LoadedModel(ParserOptions(model=str(folder), device=recipe.training.device))
        scores = _scores(parser, recipe, data)
        speed = measure_throughput(parser, (data.splits or data.entities)["dev"].documents)
        write_card(folder, recipe, data, scores, command, started_from)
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


def _check_entities_alone(recipe: Recipe, has_both: bool, other_split: str | None) -> None:
    if not has_both:
        raise UsageError("give a treebank with --train, or both --from and --train-entities")
    needing = {
        "--dev and --test": other_split,
        "fine_tuning.segmenter": recipe.segmenter,
        "fine_tuning.udpipe": recipe.fine_tuning.udpipe,
        "fine_tuning.select": recipe.training.select != "last",
        "[lexicon]": recipe.lexicon,
        "[auxiliary]": recipe.auxiliary,
    }
    for name, is_given in needing.items():
        if is_given:
            raise UsageError(f"{name} cannot be used without a treebank: give one with --train")


def _train_parts(
    recipe: Recipe,
    data: Data,
    folder: Path,
    checkpoints: Path,
    progress: TrainingProgress,
    start: StartingModel | None,
) -> int:
    """Train every part, with UDPipe in a parallel process. Returns the network's best epoch."""
    train, dev = ((data.splits or data.entities)[split] for split in ("train", "dev"))
    if start:
        start.copy_files(folder)
        progress.say(
            f"fine-tuning {start.config.id}: its architecture and encoding are kept, "
            "and the recipe's [fine_tuning] replaces [training]"
        )
    if recipe.lexicon:
        write_word_list(recipe, data, folder, checkpoints)
    elif start and (listed := WordList.load(folder)):
        with_corrections(listed, train.sentences).save(folder)

    def udpipe() -> None:
        if not recipe.udpipe or (start and not recipe.fine_tuning.udpipe):
            return
        with checkpoint_folder(checkpoints, "udpipe", recipe.udpipe, data.train_and_dev) as work:
            train_udpipe(train, dev, recipe.udpipe, folder, work)

    # Unlike an executor, this pool does not wait for its task after an error or Ctrl-C.
    with ThreadPool(1) as pool:
        beside = pool.apply_async(udpipe)
        if recipe.tags.train_on == "udpipe":
            progress.say("training UDPipe, whose tags the network learns from")
            beside.get()
        best_epoch = 0
        if recipe.training.epochs:
            progress.say(f"training the network on {train.sentences.word_count:,} words")
            best_epoch = train_parser(recipe, data, folder, checkpoints, progress, start)
        if recipe.segmenter:
            progress.say("training the segmenter")
            write_segmenter(recipe, data, folder, checkpoints)
        if not beside.ready():
            progress.say("waiting for UDPipe's training")
        beside.get()
    return best_epoch


def _scores(parser: LoadedModel, recipe: Recipe, data: Data) -> dict[str, float]:
    """F1 under names such as `dev_las` and `test_uas_gold_words`."""
    rules = recipe.constituency.rules if recipe.constituency else "collins"
    scores = {}
    for source, split in product((data.splits, data.entities), ("dev", "test")):
        reads_tags = recipe.text.tagger == "udpipe" and source is data.splits
        for given, suffix in _SUFFIXES.items():
            if split not in source or (given == "tags" and not reads_tags):
                continue
            result = evaluate(
                parser,
                source[split],
                given,
                punctuation=recipe.training.punctuation,
                rules=rules,
            )
            for name, score in result.scores.items():
                if given == "text" or name in ("uas", "las", "elas", "brackets", "entities"):
                    scores[f"{split}_{name}{suffix}"] = score.f1
    return scores


def write_segmenter(recipe: Recipe, data: Data, folder: Path, checkpoints: Path) -> None:
    assert recipe.segmenter
    # `train_segmenter` keys its checkpoint by what these files hold, so their names do not count.
    files = {"patterns", "text", "text_words", "words", "treebanks", "multiwords"}
    settings = recipe.segmenter.model_dump(mode="json", exclude=files)
    with checkpoint_folder(
        checkpoints, "segmenter", settings, data.train_and_dev, recipe.seed
    ) as work:
        train, dev = data.splits["train"], data.splits["dev"]
        train_segmenter(train, dev, recipe.segmenter, folder, work, recipe.seed)
