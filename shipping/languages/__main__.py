"""Makes the models of some languages. Run it again to resume.

    python -m shipping.languages de fr --work work

Each model appears in WORK/models.
"""

import argparse
import os
import shlex
import shutil
from pathlib import Path

from arcmill.training.data import load_data
from arcmill.training.lexicon import write_word_list
from arcmill.training.run import train_model, write_segmenter
from shipping.languages.gathering import gather, training_files, write_dictionary
from shipping.languages.names import names_file, write_names
from shipping.languages.recipes import NAMED, fitted, student_recipe
from shipping.languages.teaching import Teacher
from shipping.languages.treebanks import TREEBANKS, write_splits

_STEPS = ("data", "segmenter", "teaching", "student")
_CHECKPOINTS, _EARLIER = Path("checkpoints"), Path("earlier")
# How many words the teacher reads for a language, and how many if it has drafts for the rest.
_TAUGHT_WORDS, _BESIDE_DRAFTS = 240_000, 130_000
# It has fifteen times the gold that its earlier model had, so nothing of that one is of use.
_OUTGROWN = ("ja",)


def main() -> None:
    given = _arguments()
    treebanks = given.treebanks and given.treebanks.resolve()
    given.work.mkdir(parents=True, exist_ok=True)
    if given.earlier and not (given.work / _EARLIER).exists():
        shutil.copytree(given.earlier, given.work / _EARLIER)
    # Every path is then relative, also in the models' records.
    os.chdir(given.work)
    write_splits(treebanks)
    write_names()
    teacher = Teacher()
    for language in given.languages:
        if not Path("models", language).exists():
            _make(language, teacher, given)


def _make(language: str, teacher: Teacher, given: argparse.Namespace) -> None:
    steps, first = _STEPS[: _STEPS.index(given.until) + 1], TREEBANKS[language][0]
    has_earlier = given.earlier and (_EARLIER / language).exists() and language not in _OUTGROWN
    earlier = _EARLIER / language if has_earlier else None
    gather(language)
    if "segmenter" not in steps:
        return
    if first.only_scored:
        teacher.write_silver(language)
    write_dictionary(language)
    recipe = student_recipe(language, earlier, given.set)
    train, dev, test = map(str, (training_files(language)[0], *map(first.file, ("dev", "test"))))
    if not Path(language, "segmenter.json").exists():
        data = load_data(recipe, {"train": train, "dev": dev, "test": test}, {})
        if recipe.lexicon:
            write_word_list(recipe, data, Path(language), _CHECKPOINTS)
        write_segmenter(recipe, data, Path(language), _CHECKPOINTS)
    if "teaching" in steps:
        usual = _BESIDE_DRAFTS if earlier or language in _OUTGROWN else _TAUGHT_WORDS
        teacher.teach(language, given.taught_words or usual, earlier)
    if "student" in steps:
        named = {"train": Path(language, NAMED)}
        named |= {split: names_file(language, split) for split in ("dev", "test")}
        figures = train_model(
            fitted(recipe),
            train=train,
            dev=dev,
            test=test,
            entities={split: [str(path)] for split, path in named.items() if path.exists()},
            out=Path("models", language),
            checkpoints=_CHECKPOINTS,
            command=_command(language, given),
        )
        print(f"{language}: LAS {figures['dev_las']:.2f} on dev, from raw text", flush=True)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("languages", nargs="+", choices=TREEBANKS, metavar="LANGUAGE")
    parser.add_argument("--work", type=Path, required=True, help="a folder for all that it makes")
    parser.add_argument("--treebanks", type=Path, help="UD files to use in the place of downloads")
    about = "a folder of models by language, which give drafts and their segmenters"
    parser.add_argument("--earlier", type=Path, help=about)
    parser.add_argument("--until", choices=_STEPS, default=_STEPS[-1], help="stop after this step")
    parser.add_argument(
        "--taught-words", type=int, help="how many the teacher reads for a language"
    )
    about = "changes the students' recipe"
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=about)
    return parser.parse_args()


def _command(language: str, given: argparse.Namespace) -> str:
    folders = {"treebanks": given.treebanks, "earlier": given.earlier}
    flags = [f"--{flag}={folder.name}" for flag, folder in folders.items() if folder]
    flags += [f"--taught-words={given.taught_words}"] * bool(given.taught_words)
    flags += [f"--set={each}" for each in given.set]
    return shlex.join(["python", "-m", "shipping.languages", language, "--work=work", *flags])


if __name__ == "__main__":
    main()
