"""Atomic writes of local files and folders: write a draft, then rename it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def appearing_whole(target: Path, draft: Path | None = None) -> Iterator[Path]:
    """A path at which to make a file or a folder. It is renamed to `target` on success.

    By default it is always the same path beside `target`, so that what a killed writer left is
    cleared by the next. Writers that can run at once hold a lock, or each name their own `draft`.
    """
    draft = draft or target.with_name(f".{target.name}.partial")
    _remove(draft)
    try:
        yield draft
        if draft.is_file():
            with draft.open("rb") as file:
                os.fsync(file.fileno())
        draft.replace(target)
    finally:
        _remove(draft)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
