"""`verify` finds each kind of damage."""

import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from arcmill.corpus.format.folder import open_folder
from arcmill.corpus.format.opening import changing
from arcmill.corpus.format.parts import drafting
from arcmill.corpus.upkeep.verify import verify
from tests.corpus.support import LINES


@pytest.fixture
def corpus(space):
    space.write("a.jsonl", {"text": "Bees hum now."}, "{broken\n", *LINES)
    space.parse(shard_mb=0.001)
    return open_folder(space.out)


def rewrite(corpus, table, column, values):
    """Change the first values of a column as a faulty writer would, with a manifest to match."""
    with changing(corpus.storage.url, "faulty", 60) as ledger, drafting({}) as drafts:
        bundle = ledger.manifest.bundles[0]
        rows = pq.read_table(corpus.storage.path(bundle.file(table))).to_pydict()
        rows[column][: len(values)] = values
        drafts.add(table, pa.record_batch(rows, corpus.schema(table)))
        ledger.commit([drafts.amend(corpus.storage, bundle, [table])], [bundle])


@pytest.mark.parametrize(
    ("table", "column", "values", "fault"),
    [
        ("arcs", "head", [2, 1], "is not a tree"),
        ("arcs", "head", [0, 0], "is not a tree"),
        ("arcs", "head", [9], "is not a tree"),
        ("arcs", "head", [None], "is not a tree"),
        ("arcs", "deprel", ["root"] * 4, "is not a tree"),
        ("arcs", "word", [2], "its arcs are not those of its sentences"),
        ("sentences", "words", [99], "the manifest says"),
        ("sentences", "sentence", [5], "its sentences are not those of its documents"),
        ("documents", "words", [99], "its documents' words"),
        ("documents", "doc_key", [10**10 + 3], "a doc_key is doubled"),
    ],
)
def test_wrong_rows(corpus, table, column, values, fault):
    assert verify(corpus)[1] == []
    rewrite(corpus, table, column, values)
    assert fault in verify(corpus)[1][0]


@pytest.mark.parametrize(
    ("pattern", "damage", "fault"),
    [
        ("arcs/*", lambda file: file.unlink(), "is missing"),
        ("rejects/*", lambda file: file.write_bytes(file.read_bytes()[:-9]), "not the file"),
        ("arcs/*", lambda file: shutil.copy(file, file.with_stem("copy")), "not in the manifest"),
        ("_arcmill/ledger/sources*", lambda file: file.unlink(), "is missing or damaged"),
        ("_arcmill/spare/manifest*", lambda file: file.write_text("{"), "is missing or damaged"),
    ],
)
def test_wrong_files(space, corpus, pattern, damage, fault):
    damage(min(space.out.glob(pattern)))
    assert fault in verify(corpus)[1][0]
