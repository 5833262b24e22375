"""Recipes as TOML: finding one by name, `extends`, and `key=value` overrides."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from arcmill.errors import UsageError
from arcmill.store.locate import SHIPPED


def shipped_recipes() -> list[str]:
    return sorted(_shipped_files())


def _shipped_files() -> dict[str, Path]:
    return {path.stem: path for path in SHIPPED.glob("recipes/*/*.toml")}


def recipe_values(name: str, overrides: Iterable[str]) -> dict[str, Any]:
    values = _read(_find(name, Path()), ())
    for override in overrides:
        values = _merged(values, _nested(override))
    return values


def _find(name: str, beside: Path) -> Path:
    if shipped := _shipped_files().get(name):
        return shipped
    if not (beside / name).is_file():
        known = ", ".join(shipped_recipes())
        raise UsageError(f"there is no recipe '{name}': name a TOML file or one of {known}")
    return (beside / name).resolve()


def _read(path: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    if path in children:
        raise UsageError(f"{path}: 'extends' leads back to this file")
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise UsageError(f"{path} is not TOML in UTF-8: {error}") from None
    parent = values.pop("extends", None)
    inherited = _read(_find(str(parent), path.parent), (*children, path)) if parent else {}
    # What a card says of one model is not true of the next.
    inherited.pop("card", None)
    return _merged(inherited, {"name": "-".join(path.stem.split()), **values})


def _nested(override: str) -> dict[str, Any]:
    key, equals, text = override.partition("=")
    if not equals or not key.strip():
        raise UsageError(f"--set {override}: write key=value, such as training.epochs=10")
    try:
        value: Any = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text.strip()  # a string needs no quotes
    *sections, last = key.strip().split(".")
    nested = {last: value}
    for section in reversed(sections):
        nested = {section: nested}
    return nested


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merged(merged[key], value) if both_tables else value
    return merged
