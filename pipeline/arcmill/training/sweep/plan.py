"""A sweep's runs, each checked before any of them starts."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from arcmill.errors import ArcmillError, UsageError
from arcmill.training.auxiliary import load_auxiliary
from arcmill.training.data import Data, load_data
from arcmill.training.recipe import Recipe, load_recipe
from arcmill.training.sweep.grid import Point
from arcmill.training.sweep.run import Run
from arcmill.training.targets import check_tags
from arcmill.trees.files import read_text

_ACCURACY = re.compile(r"dev_(uas|las|brackets)(_gold_words|_gold_tags)?")


@dataclass(frozen=True)
class Sweep:
    points: Sequence[Point]
    # With none, each recipe's own.
    seeds: Sequence[int]
    # `key=value` for every point, before the point's own.
    overrides: Sequence[str]
    # By split: the treebank's files, and its bracketed trees.
    files: dict[str, str | None]
    trees: dict[str, str | None]
    # Options of `arcmill train` that name the treebank and the tracking.
    options: dict[str, str | None]
    out: Path
    accuracy: str = "dev_las"


def plan_runs(sweep: Sweep) -> list[Run]:
    """A seed of every point, then the next seed, so that early results cover the grid."""
    seeds: list[int | None] = [*sweep.seeds] or [None]
    recipes = [(point, _recipe(sweep, point, seed)) for seed in seeds for point in sweep.points]
    _check_accuracy(sweep.accuracy, [recipe for _, recipe in recipes])
    if any(sweep.trees.values()) and not any(recipe.constituency for _, recipe in recipes):
        raise UsageError("bracketed trees were given, but no point has a [constituency] section")
    inputs = _Inputs(sweep)
    return [_run(sweep, point, recipe, inputs.checked(point, recipe)) for point, recipe in recipes]


def _recipe(sweep: Sweep, point: Point, seed: int | None) -> Recipe:
    seeded = [] if seed is None else [f"seed={seed}"]
    with point.named_in_errors():
        return load_recipe(point.recipe, [*sweep.overrides, *point.changes, *seeded])


def _check_accuracy(name: str, recipes: list[Recipe]) -> None:
    if not _ACCURACY.fullmatch(name):
        raise UsageError(
            f"--accuracy {name}: choose dev_las, dev_uas or dev_brackets, "
            "alone or followed by _gold_words or _gold_tags"
        )
    if "brackets" in name and not any(recipe.constituency for recipe in recipes):
        raise UsageError(f"--accuracy {name} needs a [constituency] section")
    if "gold_tags" in name and not any(recipe.text.tagger == "udpipe" for recipe in recipes):
        raise UsageError(f"--accuracy {name} needs text.tagger = 'udpipe'")


def _trees(sweep: Sweep, recipe: Recipe) -> dict[str, str | None]:
    """One sweep may compare joint models with a parser that learns no constituents."""
    return sweep.trees if recipe.constituency else {}


class _Inputs:
    """Reads the data once for all the points that use it in the same way."""

    def __init__(self, sweep: Sweep) -> None:
        self._sweep = sweep
        self._data: dict[bool, Data] = {}
        self._auxiliary: dict[str, str] = {}

    def checked(self, point: Point, recipe: Recipe) -> list[str]:
        """The checksums of the recipe's data."""
        if (joint := bool(recipe.constituency)) not in self._data:
            self._data[joint] = load_data(recipe, self._sweep.files, _trees(self._sweep, recipe))
        data = self._data[joint]
        with point.named_in_errors():
            check_tags(data.splits["train"].sentences, recipe)
            vectors = recipe.network.words and recipe.network.words.vectors
            if vectors and "://" not in vectors and not Path(vectors).expanduser().is_file():
                raise ArcmillError(f"{vectors}: no such file")
            if not (section := recipe.auxiliary):
                return [*data.checksums.values()]
            if (key := section.model_dump_json()) not in self._auxiliary:
                load_auxiliary(section, data.splits["train"])
                self._auxiliary[key] = _digest(read_text(section.file) if section.file else "")
            return [*data.checksums.values(), self._auxiliary[key]]


def _run(sweep: Sweep, point: Point, recipe: Recipe, checksums: list[str]) -> Run:
    # Named by a hash of the recipe and data, so that a wider grid reuses finished runs.
    name = f"{recipe.name}-seed{recipe.seed}-{_digest(recipe.model_dump_json(), *checksums)}"
    folder = sweep.out / "runs" / name
    options = sweep.options | {
        **{f"{split}-trees": path for split, path in _trees(sweep, recipe).items()},
        "out": str(folder / "model"),
        "checkpoints": str(sweep.out / "checkpoints"),
        "run-name": point.run_name(recipe.seed),
    }
    changes = [*sweep.overrides, *point.changes, f"seed={recipe.seed}"]
    arguments = (
        *("-P", "-m", "arcmill", "train", "--json"),
        *(f"--{flag}={value}" for flag, value in options.items() if value),
        *(f"--set={change}" for change in changes),
        *("--", point.recipe),
    )
    return Run(point, recipe.seed, folder.absolute(), arguments, Path.cwd())


def _digest(*texts: str) -> str:
    return hashlib.sha256("".join(texts).encode()).hexdigest()[:12]
