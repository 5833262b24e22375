"""Writes what the recipes `en-teacher` and `en` learn from.

    python -m shipping.english DATA OUT

DATA holds EWT in `ud-2.16/` and GUM's openly licensed genres in `gum/`.
"""

import re
import sys
from pathlib import Path
from random import Random

from arcmill.trees.files import read_text
from shipping.english.speech import speech_trees
from shipping.english.texts import SOURCES
from shipping.repositories import Repository
from shipping.texts import gather_texts

_SPEECHES = 600
# A release of 2022, whose training split has nearly the labels of the current one.
_ENTITIES = Repository("UniversalNER/UNER_English-EWT", "0c7ce0debb13a7d304da656f16309397e8ff36ef")


def main(data: Path, out: Path) -> None:
    def both(split: str) -> str:
        files = (f"ud-2.16/en_ewt-ud-{split}.conllu.gz", f"gum/gum-{split}.conllu.gz")
        return "".join(read_text(str(data / name)).rstrip("\n") + "\n\n" for name in files)

    out.mkdir(parents=True, exist_ok=True)
    train = both("train")
    (out / "train.conllu").write_text(train + speech_trees(train, _SPEECHES, Random(1)), "utf-8")
    (out / "entities.iob").write_bytes(_ENTITIES.read("en_ewt-ud-train.iob2"))
    held_out = re.findall(r"(?m)^# text = (.*)", both("dev") + both("test"))
    for genre, words in gather_texts(SOURCES, held_out, out / "texts.jsonl").items():
        print(f"{genre:<14}{words:>10,} words")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
