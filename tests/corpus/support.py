"""Runs in this process, which are quick and can be disturbed at a chosen point."""

import io
import json
from contextlib import redirect_stdout

import duckdb
import pytest

from arcmill.cli import app
from arcmill.corpus.format.folder import open_folder
from arcmill.corpus.format.tables import tables
from arcmill.corpus.options import ParseOptions
from arcmill.corpus.run import commands as run
from arcmill.corpus.upkeep.verify import verify
from benchmarks.faults import read_rows
from tests.support import ROOT

SAMPLE = ROOT / "examples" / "harbour.jsonl"
LINES = SAMPLE.read_text("utf-8").splitlines(keepends=True)
FORMAT_1 = ROOT / "tests/formats/version_1"


def records(*ids, **fields):
    """A record for each id, whose text is its own."""
    return [{"id": name, "text": f"Boat {name} left.  It was late.\n", **fields} for name in ids]


class Workspace:
    def __init__(self, folder, model):
        self.folder, self.model = folder, str(model)
        self.inbox, self.out = folder / "inbox", folder / "corpus"
        self.inbox.mkdir()

    def write(self, name, *records):
        """Records as JSON lines; a string or bytes as they are."""
        pieces = (json.dumps(r) + "\n" if isinstance(r, dict) else r for r in records)
        content = b"".join(piece.encode() if isinstance(piece, str) else piece for piece in pieces)
        (self.inbox / name).write_bytes(content)
        return self.inbox / name

    def append(self, name, *records):
        return self.write(name, (self.inbox / name).read_bytes(), *records)

    def rerun(self, **values):
        """With no model, and no option but these."""
        return run.parse([str(self.inbox)], str(self.out), ParseOptions(**values))

    def doc_ids(self):
        """In order, each as often as it stands in the corpus, which must be sound."""
        return sorted(row["doc_id"] for row in self.rows()["documents"])

    def options(self, **values):
        return ParseOptions(**{"model": self.model, **values})

    def parse(self, out=None, **values):
        return run.parse([str(self.inbox)], str(out or self.out), self.options(**values))

    def command(self, name, *arguments, out=None):
        """The figures of a command on the corpus. Its failure is raised."""
        line = [name, str(out or self.out), "--json", *map(str, arguments)]
        with redirect_stdout(io.StringIO()) as printed:
            app(line, standalone_mode=False)
        return json.loads(printed.getvalue())

    def ids(self):
        """Each document's key, by its id."""
        return dict(self.query("documents", "doc_id, doc_key"))

    def rows(self, out=None):
        """The rows of a corpus, which must be sound."""
        assert verify(open_folder(out or self.out))[1] == []
        return read_rows(str(out or self.out))

    def fresh_rows(self, **values):
        self.parse(self.folder / "fresh", **values)
        return self.rows(self.folder / "fresh")

    def query(self, table, columns):
        statement = f"SELECT {columns} FROM read_parquet(?) ORDER BY ALL"
        return duckdb.execute(statement, [f"{self.out}/{table}/*.parquet"]).fetchall()


def assert_same_rows(found, expected, ignore=()):
    """But for the last digits of `confidence`."""
    assert expected["arcs"]
    for table in tables():
        left, right = (
            [
                {k: v for k, v in row.items() if k not in ("confidence", *ignore)}
                for row in rows[table]
            ]
            for rows in (found, expected)
        )
        assert left == right
    confidences = [[arc["confidence"] for arc in rows["arcs"]] for rows in (found, expected)]
    assert confidences[0] == pytest.approx(confidences[1], abs=1e-4)


def fail_on_call(monkeypatch, owner, name, number):
    original, calls = getattr(owner, name), []

    def failing(*arguments):
        calls.append(arguments)
        if len(calls) == number:
            raise OSError(28, "No space left on device")
        return original(*arguments)

    monkeypatch.setattr(owner, name, failing)
