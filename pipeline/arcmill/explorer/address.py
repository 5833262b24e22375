"""A view's URL, which holds all of its state, and the templates that link to others."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from arcmill.analytics.printable import without_controls
from arcmill.errors import UsageError

TITLES = {
    "": "Overview",
    "search": "Search",
    "word": "Word",
    "name": "Name",
    "documents": "Documents",
    "document": "Document",
    "tree": "Tree",
    "rejects": "Rejects",
}


@dataclass(frozen=True)
class Address:
    """As a string it is a relative URL, so the pages also work behind a proxy's prefix."""

    page: str
    pairs: tuple[tuple[str, str], ...] = ()

    def __getitem__(self, name: str) -> str:
        return next(iter(self.every(name)), "")

    def every(self, name: str) -> list[str]:
        return [value for key, value in self.pairs if key == name and value]

    def number(self, name: str, default: int, least: int = 1, most: int = 2**31 - 1) -> int:
        text = self[name].strip() or str(default)
        if not (text.isdecimal() and len(text) < 20 and least <= int(text) <= most):
            raise UsageError(f"{name} must be a whole number from {least:,} to {most:,}")
        return int(text)

    def but(self, **changes: Any) -> "Address":
        """With these values in place of the present ones. None drops a name; a list repeats it."""
        pairs = [(key, value) for key, value in self.pairs if key not in changes and value]
        for key, given in changes.items():
            values = given if isinstance(given, list) else [given]
            pairs += [(key, str(value)) for value in values if value is not None]
        return Address(self.page, tuple(pairs))

    def __str__(self) -> str:
        return (self.page or "./") + (f"?{urlencode(self.pairs)}" if self.pairs else "")


def link(page: str, /, **values: Any) -> Address:
    return Address(page).but(**values)


def command_line(arguments: Iterable[str]) -> str:
    return shlex.join(["arcmill", *arguments])


def render(template: str, /, **values: Any) -> str:
    """Every value is escaped. Control characters, which can reorder a page, are replaced."""
    return without_controls(_environment().get_template(f"{template}.html").render(values))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("arcmill.explorer"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = "{:,}".format
    environment.globals |= {"link": link, "titles": TITLES}
    return environment
