"""Makes the models of some languages. Run it again to resume.

    python -m shipping.languages de fr --work work

Each model appears in WORK/models.
"""

import argparse
import os
import shlex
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
_CHECKPOINTS = Path("checkpoints")
_TAUGHT_WORDS = 380_000


def main() -> None:
    given = _arguments()
    treebanks = given.treebanks and given.treebanks.resolve()
    given.work.mkdir(parents=True, exist_ok=True)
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
    gather(language)
    if "segmenter" not in steps:
        return
    if first.only_scored:
        teacher.write_silver(language)
    write_dictionary(language)
    recipe = student_recipe(language, given.set)
    train, dev, test = map(str, (training_files(language)[0], *map(first.file, ("dev", "test"))))
    if not Path(language, "segmenter.json").exists():
        data = load_data(recipe, {"train": train, "dev": dev, "test": test}, {})
        if recipe.lexicon:
            write_word_list(recipe, data, Path(language), _CHECKPOINTS)
        write_segmenter(recipe, data, Path(language), _CHECKPOINTS)
    if "teaching" in steps:
        teacher.teach(language, given.taught_words or _TAUGHT_WORDS)
    if "teaching" in steps and language == "zh":
        teacher.recut_chinese()
        recipe = student_recipe(language, given.set)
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
    parser.add_argument("--until", choices=_STEPS, default=_STEPS[-1], help="stop after this step")
    parser.add_argument(
        "--taught-words", type=int, help="how many the teacher reads for a language"
    )
    about = "changes the students' recipe"
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=about)
    return parser.parse_args()


def _command(language: str, given: argparse.Namespace) -> str:
    flags = [f"--treebanks={given.treebanks.name}"] if given.treebanks else []
    flags += [f"--taught-words={given.taught_words}"] * bool(given.taught_words)
    flags += [f"--set={each}" for each in given.set]
    return shlex.join(["python", "-m", "shipping.languages", language, "--work=work", *flags])


if __name__ == "__main__":
    main()
