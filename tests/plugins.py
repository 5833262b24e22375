"""Installs entry points, as pip would, for this process and its children."""

import os
from contextlib import contextmanager

import pytest

from arcmill.corpus.format.tables import tables
from arcmill.inputs.options import known_formats
from arcmill.inputs.reader import reader_class
from arcmill.plugins import entry_points
from tests.support import ROOT


def forget_plugins():
    for cached in (entry_points, tables, known_formats, reader_class):
        cached.cache_clear()


@contextmanager
def installing(folder, points):
    """Gives the package's metadata folder."""
    (info := folder / "toy-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: toy\nVersion: 1\n")
    (info / "entry_points.txt").write_text(points)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.syspath_prepend(folder)
            patch.setenv("PYTHONPATH", f"{folder}{os.pathsep}{ROOT}", prepend=os.pathsep)
            forget_plugins()
            yield info
    finally:
        forget_plugins()
