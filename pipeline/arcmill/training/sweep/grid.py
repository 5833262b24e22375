"""The points of a sweep: each recipe with each combination of the values given for its keys."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import PurePath

from arcmill.errors import ArcmillError, UsageError

MOST_RUNS = 10_000
# A quoted string, a bracket, or a comma.
_STRUCTURE = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|[\[\]{},]""")


@dataclass(frozen=True)
class Point:
    name: str
    recipe: str
    # Recipe keys, and their values as they were typed.
    values: dict[str, str]

    @property
    def changes(self) -> list[str]:
        return [f"{key}={value}" for key, value in self.values.items()]

    def run_name(self, seed: int) -> str:
        return f"{self.name} seed={seed}"

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        """Name this point in an error that the block raises."""
        try:
            yield
        except ArcmillError as error:
            raise type(error)(f"at {self.name}: {error}") from None


def grid_points(recipes: Sequence[str], grid: Sequence[str], seed_count: int) -> list[Point]:
    """Each entry of `grid` is `key=value,value,...`."""
    axes: dict[str, list[str]] = {}
    for entry in grid:
        key, _, text = (part.strip() for part in entry.partition("="))
        values = _split_values(text)
        if not key or not all(values):
            raise UsageError(f"--grid {entry}: write key=value,value,...")
        if key == "seed":
            raise UsageError("--grid seed: give seeds with --seeds, and the table averages them")
        if key in axes:
            raise UsageError(f"--grid {key} is given twice")
        axes[key] = list(dict.fromkeys(values))
    if (count := len(recipes) * prod(map(len, axes.values())) * seed_count) > MOST_RUNS:
        raise UsageError(f"the grid has {count:,} runs, and a sweep takes at most {MOST_RUNS:,}")

    recipe_names = _short_names({recipe: PurePath(recipe).stem for recipe in recipes})
    key_names = _short_names({key: key.rpartition(".")[2] for key in axes})
    points = []
    for recipe, *chosen in product(recipe_names, *axes.values()):
        settings = dict(zip(axes, chosen, strict=True))
        parts = [recipe_names[recipe]] if len(recipe_names) > 1 or not axes else []
        parts += [f"{key_names[key]}={value}" for key, value in settings.items()]
        points.append(Point(" ".join(parts), recipe, settings))
    return points


def parse_seeds(text: str) -> list[int]:
    seeds = [seed.strip() for seed in text.split(",")]
    if not all(seed.isdecimal() for seed in seeds):
        raise UsageError(f"--seeds {text}: write whole numbers, such as 1,2,3")
    return list(dict.fromkeys(map(int, seeds)))


def _split_values(text: str) -> list[str]:
    """Split at the commas that stand outside TOML's strings, lists and tables."""
    values, start, depth = [], 0, 0
    for mark in _STRUCTURE.finditer(text):
        depth += (mark[0] in ("[", "{")) - (mark[0] in ("]", "}"))
        if mark[0] == "," and not depth:
            values.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*values, text[start:].strip()]


def _short_names(short: dict[str, str]) -> dict[str, str]:
    """Keep a short name only where it tells its owner from the others."""
    names = list(short.values())
    return {full: name if names.count(name) == 1 else full for full, name in short.items()}
