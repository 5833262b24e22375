"""What the server and its workers tell each other."""

from typing import NamedTuple

from arcmill.explorer.address import Address, render


class CorpusFiles(NamedTuple):
    location: str
    # A file for `--aliases`.
    aliases: str | None = None


class PageRequest(NamedTuple):
    address: Address
    # A download is written here; a page has none.
    file: str | None = None
    form_only: bool = False
    # Nobody has asked yet: do only the work that every visit to this page shares.
    ahead: bool = False


class Fragment(NamedTuple):
    """A piece of a page, in order. One with another status than 200 is the last."""

    html: str
    status: int = 200


def problem(status: int, heading: str, advice: str) -> Fragment:
    return Fragment(render("problem", heading=heading, advice=advice, place=None), status)


CANCELLED = problem(200, "Cancelled", "The query was stopped. Change it, or send it again.")
OUT_OF_MEMORY = problem(
    503,
    "This query needs too much memory",
    "Narrow it, run its command in a terminal, or start the server with a higher --memory-mb.",
)
