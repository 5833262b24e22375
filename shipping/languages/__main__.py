"""Makes the models of some languages from scratch. Run it again to resume.

    python -m shipping.languages de fr --work work

Each model appears in WORK/models.
"""

import argparse
import os
import shlex
from pathlib import Path

from arcmill.training.data import load_data
from arcmill.training.lexicon import write_word_list
from arcmill.training.recipe import Recipe
from arcmill.training.run import train_model, write_segmenter
from shipping.languages.gathering import gather
from shipping.languages.recipes import student_recipe, teacher_recipe
from shipping.languages.teaching import Teacher
from shipping.languages.treebanks import ENGLISH, TREEBANKS, read_split, write, write_splits

_STEPS = ("data", "segmenter", "teaching", "student")
_CHECKPOINTS, _TEACHER = Path("checkpoints"), Path("teacher")
_DEV_SENTENCES_A_LANGUAGE = 30
_TAUGHT_WORDS = 520_000


def main() -> None:
    given = _arguments()
    treebanks = given.treebanks and given.treebanks.resolve()
    given.work.mkdir(parents=True, exist_ok=True)
    # Every path is then relative, also in the models' records.
    os.chdir(given.work)
    write_splits(treebanks)
    steps = _STEPS[: _STEPS.index(given.until) + 1]
    teaching = teacher_recipe(given.set_teacher)
    if "teaching" in steps and not _TEACHER.exists():
        _train_teacher(teaching)
    teacher = Teacher(_TEACHER, teaching)
    for language in given.languages:
        gather(language)
        recipe = student_recipe(language, given.set)
        files = {s: str(TREEBANKS[language][0].file(s)) for s in ("train", "dev", "test")}
        if "segmenter" in steps:
            data = load_data(recipe, files, {})
            if recipe.lexicon:
                write_word_list(recipe, data, Path(language), _CHECKPOINTS)
            write_segmenter(recipe, data, Path(language), _CHECKPOINTS)
        if "teaching" in steps:
            teacher.teach(language, given.taught_words)
        if "student" in steps and not (out := Path("models", language)).exists():
            train, dev, test = files.values()
            command = _command(language, given)
            figures = train_model(
                recipe,
                train=train,
                dev=dev,
                test=test,
                out=out,
                checkpoints=_CHECKPOINTS,
                command=command,
            )
            print(f"{language}: LAS {figures['dev_las']:.2f} on dev, from raw text")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("languages", nargs="+", choices=TREEBANKS, metavar="LANGUAGE")
    parser.add_argument("--work", type=Path, required=True, help="a folder for all that it makes")
    parser.add_argument("--treebanks", type=Path, help="UD files to use in the place of downloads")
    parser.add_argument("--until", choices=_STEPS, default=_STEPS[-1], help="stop after this step")
    about = "the most that the teacher labels for a language"
    parser.add_argument("--taught-words", type=int, default=_TAUGHT_WORDS, help=about)
    for flag, whose in (("--set", "students'"), ("--set-teacher", "teacher's")):
        about = f"changes the {whose} recipe"
        parser.add_argument(flag, action="append", default=[], metavar="KEY=VALUE", help=about)
    return parser.parse_args()


def _train_teacher(recipe: Recipe) -> None:
    dev = Path("treebanks/all-dev.conllu")
    own = (read_split(first, "dev") for first, *_ in TREEBANKS.values())
    write([sentence for each in own for sentence in each[:_DEV_SENTENCES_A_LANGUAGE]], dev)
    train = str(ENGLISH.file("train"))
    train_model(recipe, train=train, dev=str(dev), out=_TEACHER, checkpoints=_CHECKPOINTS)


def _command(language: str, given: argparse.Namespace) -> str:
    flags = [f"--treebanks={given.treebanks.name}"] if given.treebanks else []
    flags += [f"--taught-words={given.taught_words}"] * (given.taught_words != _TAUGHT_WORDS)
    flags += [f"--set={each}" for each in given.set]
    flags += [f"--set-teacher={each}" for each in given.set_teacher]
    return shlex.join(["python", "-m", "shipping.languages", language, "--work=work", *flags])


if __name__ == "__main__":
    main()
