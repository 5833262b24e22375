"""What installed packages add: encodings, encoders, input formats and tables."""

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints


def installed(group: str) -> dict[str, str]:
    """The `module:attribute` of each entry point of a group, in order of name."""
    return dict(sorted((point.name, point.value) for point in entry_points().select(group=group)))


@cache
def entry_points() -> "EntryPoints":
    """Read once, since it takes the metadata of every installed package."""
    from importlib.metadata import EntryPoints, distributions

    return EntryPoints(point for package in distributions() for point in package.entry_points)
