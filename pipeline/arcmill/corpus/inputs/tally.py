"""The counts that reading a piece of input leaves."""

from typing import NamedTuple


class Tally(NamedTuple):
    """What reading found: all records, those that --where left out, and kept values made null."""

    records: int = 0
    filtered: int = 0
    misfits: int = 0
