"""What fine-tuning on a few hundred sentences of another domain gains there, and loses at home.

python -m benchmarks.fine_tuning TRAIN DEV HOME_DEV [--set KEY=VALUE ...]
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np

from arcmill.evaluation import evaluate
from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.training.recipe import load_recipe
from arcmill.training.run import train_model
from arcmill.trees.treebank import Treebank, read_treebank
from arcmill.trees.writing import conllu_blocks


def las(model: str, treebanks: dict[str, Treebank]) -> dict[str, float]:
    parser = LoadedModel(ParserOptions(model=model, device="cpu"))
    return {
        name: round(evaluate(parser, gold).scores["las"].f1, 2) for name, gold in treebanks.items()
    }


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("train", help="The other domain's treebank, to draw sentences from.")
    options.add_argument("dev", help="That domain's dev set.")
    options.add_argument("home", help="A dev set of the kind that the model learned from.")
    options.add_argument("--model", default="en")
    options.add_argument("--sentences", type=int, default=300)
    options.add_argument("--set", action="append", default=[])
    given = options.parse_args()
    dev = {"there": read_treebank(given.dev), "at home": read_treebank(given.home)}
    pool = read_treebank(given.train).sentences
    chosen = np.sort(np.random.default_rng(1).permutation(len(pool))[: given.sentences])
    with tempfile.TemporaryDirectory() as folder:
        train, out = Path(folder, "train.conllu"), Path(folder, "tuned")
        train.write_text("".join(conllu_blocks(pool.take(chosen))), encoding="utf-8")
        started = time.process_time()
        train_model(load_recipe("en", given.set), train=str(train), out=out, start_from=given.model)
        seconds = round(time.process_time() - started)
        scores = {"before": las(given.model, dev), "after": las(str(out), dev)}
    print(json.dumps({**scores, "cpu_seconds": seconds}))


if __name__ == "__main__":
    main()
