"""Where results go: standard output, or a file that appears only once it is whole."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO

from fsspec.compression import compr
from fsspec.utils import infer_compression

from arcmill.analytics.printable import without_controls
from arcmill.errors import UsageError
from arcmill.storage.folders import locate, writing_whole


@contextmanager
def open_output(out: str | None) -> Iterator[IO[bytes]]:
    """The file at a path or fsspec URL, compressed as its ending says, or standard output."""
    if out is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    filesystem, path = locate(out)
    if filesystem.isdir(path):
        raise UsageError(f"{out} is a folder: --out needs a file")
    with writing_whole(filesystem, path) as file:
        if compression := infer_compression(path):
            with compr[compression](file, mode="w") as compressed:
                yield compressed
        else:
            yield file


def is_terminal(out: str | None) -> bool:
    return out is None and sys.stdout.isatty()


def write_text(pieces: Iterable[str], out: str | None, *, styled: bool = False) -> None:
    """Write UTF-8 whatever the locale. On a terminal, control characters are replaced.

    `styled` pieces are already safe, and keep their colour codes.
    """
    if is_terminal(out) and not styled:
        pieces = map(without_controls, pieces)
    with open_output(out) as file:
        for piece in pieces:
            file.write(piece.encode())
