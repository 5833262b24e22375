"""Writes what the recipe `en` learns from. Run it again to resume.

DATA holds EWT in `ud-2.16/`, GUM's openly licensed genres in `gum/`, and Universal NER's dev
file for EWT in `entities/`.
"""

import argparse
import re
from pathlib import Path
from random import Random

import numpy as np
import torch

from arcmill.evaluation import score_trees
from arcmill.training.data import rename_entities, with_gold_entities
from arcmill.trees.files import read_text
from arcmill.trees.iob import as_conllu
from arcmill.trees.sentences import Sentences
from arcmill.trees.treebank import parse_treebank, read_treebank
from shipping.conllu import write_entities, write_trees
from shipping.english import teaching
from shipping.english.drafts import draft_trees, hardest
from shipping.english.reader import Read, Reader
from shipping.english.speech import speech_trees
from shipping.english.teacher import Teacher
from shipping.english.texts import SOURCES
from shipping.repositories import Repository
from shipping.texts import gather_texts

_SPEECHES = 600
# A release of 2022, whose training split has nearly the labels of the current one.
_ENTITIES = Repository("UniversalNER/UNER_English-EWT", "0c7ce0debb13a7d304da656f16309397e8ff36ef")
_TREEBANKS = ("ud-2.16/en_ewt-ud-{}.conllu.gz", "gum/gum-{}.conllu.gz")


def main() -> None:
    given = _arguments()
    data, out = given.data, given.out
    _gather(data, out)
    reader = Reader(given.spacy, out / "read")
    gold, read = _gold(data, "train", _ENTITIES.read("en_ewt-ud-train.iob2").decode(), reader)
    torch.manual_seed(1)
    teacher = Teacher(gold, read)
    teacher.learn(gold, read, out / "teacher.pt")
    write_entities(teaching.gold_entities(gold, read, teacher), out / "entities.iob")
    _report(teacher, data, reader)

    drafts = draft_trees(given.drafts, out / "texts.jsonl", out / "drafts.arrow")
    chosen = hardest(drafts)
    taught = teaching.teach(drafts.take(chosen), gold, reader, teacher)
    write_trees(teaching.with_variants(taught), out / "taught.conllu")
    rest = drafts.take(np.setdiff1d(np.arange(len(drafts)), chosen))
    write_trees(teaching.with_trusted_entities(rest, taught), out / "drafts.conllu")
    print(f"{taught.word_count:,} words are the teacher's, and {rest.word_count:,} are drafts")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--spacy", type=Path, required=True, help="the folder of en_core_web_trf")
    parser.add_argument("--drafts", default="en", help="the model that parses all of the raw text")
    return parser.parse_args()


def _gather(data: Path, out: Path) -> None:
    def both(split: str) -> str:
        texts = (read_text(str(data / name.format(split))) for name in _TREEBANKS)
        return "".join(text.rstrip("\n") + "\n\n" for text in texts)

    if (out / "texts.jsonl").exists():
        return
    out.mkdir(parents=True, exist_ok=True)
    train = both("train")
    (out / "train.conllu").write_text(train + speech_trees(train, _SPEECHES, Random(1)), "utf-8")
    held_out = re.findall(r"(?m)^# text = (.*)", both("dev") + both("test"))
    for genre, words in gather_texts(SOURCES, held_out, out / "texts.jsonl").items():
        print(f"{genre:<14}{words:>10,} words")


def _gold(
    data: Path, split: str, names: str, reader: Reader, treebanks: tuple[str, ...] = _TREEBANKS
) -> tuple[Sentences, Read]:
    """The trees, with the names of Universal NER where its words are the same."""
    parts = [read_treebank(str(data / name.format(split))).sentences for name in treebanks]
    read = Read(*map(np.concatenate, zip(*map(reader.read, parts), strict=True)))
    named = parse_treebank(as_conllu([(split, names)]), split, require_trees=False).sentences
    trees, _ = with_gold_entities(Sentences.concat(parts), rename_entities(named, {"OTH": "O"}))
    return trees, read


def _report(teacher: Teacher, data: Path, reader: Reader) -> None:
    names = read_text(str(data / "entities/uner-en_ewt-dev.iob2.gz"))
    dev, read = _gold(data, "dev", names, reader, _TREEBANKS[:1])
    scores = score_trees(dev, teacher.label(dev, read), True, "collins")
    figures = (f"{name} {scores[name].f1:.2f}" for name in ("upos", "uas", "las", "entities"))
    print("The teacher on EWT's dev set, from gold words:", ", ".join(figures), flush=True)


if __name__ == "__main__":
    main()
