"""The trainings behind docs/experiments.md, each printed as a line of JSON.

    python -m benchmarks.experiments wolof tamil --data DIR --work DIR

A training that is finished is not run again, and one that was interrupted goes on.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from arcmill.evaluation import Given, evaluate
from arcmill.models.folder import CONFIG_FILE, Decoding
from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.training.data import with_trees
from arcmill.training.recipe import load_recipe, recipe_values
from arcmill.training.run import train_model
from arcmill.trees.treebank import read_treebank
from arcmill.trees.writing import conllu_blocks

TREEBANKS = {
    "wolof": "ud-2.4/wo_wtb-ud",
    "tamil": "ud-2.4/ta_ttb-ud",
    "hungarian": "ud-2.4/hu_szeged-ud",
    "afrikaans": "ud-2.4/af_afribooms-ud",
    "ewt": "ud-2.16/en_ewt-ud",
    "gum": "gum/gum",
}
TABLE_31 = ("rel-pos", "brackets", "arc-standard", "arc-eager", "arc-hybrid", "covington")
JOINT = [
    f"{model}-{main}"
    for main in ("dependency", "constituency")
    for model in ("s-s", "s-mtl", "d-mtl-aux")
] + ["d-mtl"]
# UDPipe has no part in a score from gold words and tags.
GOLD_TAGS = ("udpipe.tokenizer_epochs=0", "udpipe.tagger_iterations=1")
OWN_TAGS = ("network.tags=false", "tags.weight=0.5", "tags.train_on=gold", "text.tagger=network")
NO_UDPIPE = (*OWN_TAGS, "udpipe.tokenizer_epochs=0", "udpipe.tagger=false")
SHORT = ("training.min_steps=0", "training.epochs=8", "network.dropout=0.2")


class Experiment(NamedTuple):
    name: str
    treebank: str
    recipe: str
    overrides: tuple[str, ...]
    given: Given
    # Train on every n-th sentence.
    every: int = 1


def table_31(treebank: str) -> Iterator[Experiment]:
    for encoding in TABLE_31:
        longer = ["training.epochs=80"] if (treebank, encoding) == ("wolof", "arc-standard") else []
        overrides = (f"encoding.name={encoding}", *GOLD_TAGS, *longer)
        yield Experiment(f"{treebank}-{encoding}", treebank, "bilstm-quick", overrides, "tags")


def table_21() -> Iterator[Experiment]:
    for encoding in ("brackets", "2p-greedy", "2p-prop"):
        overrides = (f"encoding.name={encoding}", *OWN_TAGS, "tags.weight=0", "udpipe.tagger=false")
        yield Experiment(f"hungarian-{encoding}", "hungarian", "bilstm-quick", overrides, "text")


def small() -> Iterator[Experiment]:
    for treebank in ("tamil", "wolof", "hungarian", "afrikaans"):
        # UDPipe has no part in the score, so only the largest treebank trains it, to be timed.
        overrides = () if treebank == "afrikaans" else NO_UDPIPE[-2:]
        yield Experiment(f"{treebank}-small", treebank, "small", overrides, "text")


def joint() -> Iterator[Experiment]:
    for recipe in JOINT:
        yield Experiment(f"gum-{recipe}", "gum", recipe, (*quick(), *NO_UDPIPE, *SHORT), "words")


def phrases() -> Iterator[Experiment]:
    for seed in (1, 2, 3):
        for encoding in ("in-order", "relative-depth"):
            chosen = (f"constituency.encoding={encoding}", f"seed={seed}")
            overrides = (*quick(), *NO_UDPIPE, *SHORT, *chosen)
            name = f"gum-{encoding}-{seed}"
            yield Experiment(name, "gum", "s-mtl-constituency", overrides, "words")


def graphs() -> Iterator[Experiment]:
    shared = (*NO_UDPIPE, *SHORT, "training.epochs=5", "language=en")
    for encoding in ("graph-list", "graph-2p"):
        alone = (f"graph.encoding={encoding}", "dependency.weight=0", "training.select=elas")
        yield Experiment(f"ewt-{encoding}", "ewt", "bilstm-quick", (*shared, *alone), "words")
    trees = (*shared, "encoding.name=2p-greedy")
    yield Experiment("ewt-2p-greedy", "ewt", "bilstm-quick", trees, "words")


def gaze(data: Path) -> Iterator[Experiment]:
    zuco = (
        f"auxiliary.file={data / 'gaze/zuco-cmcl2021.csv.gz'}",
        "auxiliary.features=['basic', 'first_fix_dur', 'context']",
    )
    for seed in (1, 2, 3):
        for name, auxiliary in (("baseline", ("auxiliary=false",)), ("zuco", zuco)):
            overrides = (*quick(), *NO_UDPIPE, *SHORT, *auxiliary, f"seed={seed}")
            yield Experiment(f"ewt-{name}-{seed}", "ewt", "gaze-disjoint", overrides, "words", 5)


def quick() -> Iterator[str]:
    """Overrides that give another of the thesis's recipes the network of `bilstm-quick`."""
    values = recipe_values("bilstm-quick", ())
    for section in ("network", "training"):
        for key, value in values[section].items():
            inner = value.items() if isinstance(value, dict) else [("", value)]
            for name, setting in inner:
                yield f"{'.'.join(filter(None, [section, key, name]))}={json.dumps(setting)}"


def run(experiment: Experiment, data: Path, work: Path, split: str) -> dict[str, Any]:
    recipe = load_recipe(experiment.recipe, experiment.overrides)
    prefix, model = data / TREEBANKS[experiment.treebank], work / experiment.name
    figures: dict[str, Any] = {"name": experiment.name, "split": split}
    if not (model / CONFIG_FILE).exists():
        train, started = f"{prefix}-train.conllu.gz", time.perf_counter()
        if experiment.every > 1:
            whole = read_treebank(train).sentences
            part = whole.take(range(0, len(whole), experiment.every))
            Path(train := f"{model}.conllu").write_text("".join(conllu_blocks(part)), "utf-8")
        trees: dict[str, str | None] = {s: f"{prefix}-{s}.ptb.gz" for s in ("train", "dev")}
        train_model(
            recipe,
            train=train,
            dev=f"{prefix}-dev.conllu.gz",
            trees=trees if recipe.constituency else None,
            out=model,
            checkpoints=work / "checkpoints",
        )
        figures["minutes"] = round((time.perf_counter() - started) / 60, 1)
    gold = read_treebank(f"{prefix}-{split}.conllu.gz")
    if recipe.constituency:
        gold = with_trees(gold, f"{prefix}-{split}.ptb.gz")
    decodings: tuple[Decoding, ...] = ("greedy", "exact")
    for decoding in decodings:
        parser = LoadedModel(ParserOptions(model=str(model)), decoding=decoding)
        scores = evaluate(parser, gold, experiment.given).scores
        figures[f"las_{decoding}"] = round(scores["las"].f1, 2)
        for name, key in (("f1", "brackets"), ("euas", "euas"), ("elas", "elas")):
            if key in scores:
                figures[f"{name}_{decoding}"] = round(scores[key].f1, 2)
    return figures


def main() -> None:
    full_size = Experiment("tamil-full-size", "tamil", "bilstm", GOLD_TAGS, "tags")
    groups: dict[str, Callable[[], Iterator[Experiment]]] = {
        "wolof": lambda: table_31("wolof"),
        "tamil": lambda: table_31("tamil"),
        "hungarian": table_21,
        "full-size": lambda: iter([full_size]),
        "small": small,
        "joint": joint,
        "phrases": phrases,
        "graphs": graphs,
        "gaze": lambda: gaze(arguments.data),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="+", choices=list(groups))
    parser.add_argument("--data", type=Path, required=True, help="holds ud-2.4/, gum/ and so on")
    parser.add_argument("--work", type=Path, required=True, help="for models and checkpoints")
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--only", default="", help="only the experiments whose names end so")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    for group in arguments.groups:
        for experiment in groups[group]():
            if experiment.name.endswith(arguments.only):
                figures = run(experiment, arguments.data, arguments.work, arguments.split)
                print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
