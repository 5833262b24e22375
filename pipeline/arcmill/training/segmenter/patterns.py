"""Pattern files: small grammars for what real text has and a treebank has too little of.

`[lists]` names choices, each a template. `[[patterns]]` are whole sentences or, with `replaces`,
phrases that stand in a real sentence for a word with that UPOS. In a template a space parts tokens,
`|` parts tokens that touch, ` // ` parts sentences, and `{name}` is a choice from a list or from
the training text. `{name:lower}`, `{name:upper}` and `{name:title}` change its case.
"""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from arcmill.errors import UsageError
from arcmill.settings import Settings
from arcmill.store.locate import SHIPPED

SLOT = re.compile(r"\{(\w+)(?::(lower|upper|title))?\}")
UPOS = tuple(
    "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X".split()  # noqa: SIM905
)
# What the training text fills in; `material` says how.
FROM_TEXT = ("sentence", "clause", "predicate", "word", "proper", "stump", "abbreviation", *UPOS)
_SHIPPED = SHIPPED / "recipes" / "shipped" / "patterns"


def _split(value: Any) -> Any:
    return value.split() if isinstance(value, str) else value


# A string stands for its words.
Choices = Annotated[
    tuple[Annotated[str, Field(pattern=r"\S")], ...], BeforeValidator(_split), Field(min_length=1)
]


class Pattern(Settings):
    templates: Choices
    # How many are made for each thousand real sentences.
    rate: float = Field(ge=0)
    replaces: Annotated[str, Field(pattern=f"^({'|'.join(UPOS)})$")] | None = None


class Patterns(Settings):
    lists: dict[str, Choices] = Field(default_factory=dict)
    patterns: tuple[Pattern, ...] = ()


def shipped_patterns() -> dict[str, Path]:
    return {path.stem: path for path in _SHIPPED.glob("*.toml")}


def pattern_file(name: str) -> Path:
    """A shipped file by its name, or any by its path."""
    shipped = shipped_patterns()
    if name not in shipped and not Path(name).is_file():
        known = ", ".join(sorted(shipped))
        raise UsageError(f"there are no patterns '{name}': name a TOML file or one of {known}")
    return shipped.get(name, Path(name))


def load_patterns(names: Iterable[str]) -> Patterns:
    """A file may use the lists of those before it, or replace them."""
    whole = Patterns()
    for path in map(pattern_file, names):
        try:
            values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except ValueError as error:
            raise UsageError(f"{path} is not TOML in UTF-8: {error}") from None
        more = Patterns.checked(values, str(path))
        whole = Patterns(lists=whole.lists | more.lists, patterns=whole.patterns + more.patterns)
        for pattern in whole.patterns:
            _check(pattern.templates, whole, (), path)
    return whole


def _check(templates: Choices, patterns: Patterns, within: tuple[str, ...], path: Path) -> None:
    for name in {slot[1] for template in templates for slot in SLOT.finditer(template)}:
        if name in within:
            raise UsageError(f"{path}: the list '{name}' leads back to itself")
        if name in patterns.lists:
            _check(patterns.lists[name], patterns, (*within, name), path)
        elif name not in FROM_TEXT:
            raise UsageError(f"{path}: there is no list '{name}'")
