"""What a run should tell its user about the inputs."""

from typing import NamedTuple


class Note(NamedTuple):
    """Inputs that were left out."""

    kind: str
    message: str
    paths: tuple[str, ...] = ()
    # Whether text that the user meant to parse stays unread.
    loss: bool = False


class Doubt(NamedTuple):
    """An option that fits none of the first records. Later ones may prove it right."""

    message: str
    # The kept column that it is about; None for a condition of --where.
    column: str | None = None
