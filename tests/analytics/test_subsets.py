"""A query reads only what can match. The rest is overwritten here, so that reading it fails."""

import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from arcmill import open_corpus
from arcmill.analytics.database import subsets, windows
from arcmill.corpus.format import parts
from arcmill.errors import ArcmillError
from benchmarks import search
from tests.analytics.support import rows
from tests.support import ROOT

FORMATS = ROOT / "tests/formats"
A, E = 20000000001, 30000000001


def spoil(file, start=0, size=None):
    with file.open("r+b") as opened:
        opened.seek(start)
        opened.write(bytes(size or file.stat().st_size))


def with_one_sound_bundle(tmp_path, version, key, spared=("documents",)):
    corpus = shutil.copytree(FORMATS / f"version_{version}/corpus", tmp_path / "corpus")
    for part in corpus.glob("[!r]*/0*.parquet"):
        keys = pq.read_table(FORMATS / f"version_{version}/corpus/documents" / part.name)["doc_key"]
        if part.parent.name not in spared and key not in keys.to_pylist():
            spoil(part)
    with pytest.raises(ArcmillError):
        open_corpus(corpus).sql("FROM arcs")
    return corpus


@pytest.mark.parametrize("listed", [1000, 0])
def test_a_document_or_a_kept_field_opens_no_other_part(tmp_path, monkeypatch, listed):
    monkeypatch.setattr(subsets, "_LISTED_KEYS", listed)
    corpus = with_one_sound_bundle(tmp_path, 2, E)
    joined = "SELECT count(*) FROM arcs a JOIN documents d"
    for query, *options in (
        ["SELECT count(*) FROM arcs WHERE doc_id = $id AND word > 0", "-p", "id=f"],
        ["SELECT count(*) FROM dependencies WHERE doc_id LIKE 'f%'"],
        [f"{joined} USING (doc_key) WHERE year > 2023"],
        [f"{joined} ON d.doc_key = a.doc_key WHERE d.year = 2024 OR a.doc_id = 'f'"],
        ["SELECT count(*) FROM arcs", "--filter", "year=2024"],
    ):
        assert rows(corpus, query, *options) == [(4,)]
    assert open_corpus(corpus).count("[]", filters={"year": 2024}) == 4
    assert len(open_corpus(corpus).concordance("[]", 3, filters={"doc_id": "f"})) == 3


def test_a_range_of_keys_opens_not_even_the_other_documents(tmp_path):
    corpus = with_one_sound_bundle(tmp_path, 3, E, spared=())
    for condition in ("= $key", ">= $key::BIGINT", f"IN ($key, {E + 1})", f"BETWEEN $key AND {E}"):
        query = f"SELECT predicate FROM facts WHERE doc_key {condition}"
        assert rows(corpus, query, "-p", f"key={E}") == [("hunt",)]


@pytest.fixture
def repeated(tmp_path, monkeypatch):
    """Three times the documents, in row groups of one part. Second sentences are German."""

    def read(storage, name, read=search.read_batches):
        for batch in read(storage, name):
            if name.startswith("sentences"):
                codes = pa.array("de" if n == 2 else "en" for n in batch["sentence"].to_pylist())
                yield batch.drop_columns("language").append_column("language", codes)
            else:
                yield batch

    monkeypatch.setattr(search, "read_batches", read)
    monkeypatch.setattr(parts, "_LEAST_GROUP_BYTES", 0)
    search.repeat_corpus(FORMATS / "version_3/corpus", tmp_path, 75)
    return tmp_path


def test_within_a_part_only_the_documents_row_groups_are_read(repeated):
    [part] = (repeated / "arcs").iterdir()
    described = pq.read_metadata(part)
    for group in map(described.row_group, range(0, described.num_row_groups, 2)):
        for column in map(group.column, range(group.num_columns)):
            start = column.dictionary_page_offset or column.data_page_offset
            spoil(part, start, column.total_compressed_size)
    with pytest.raises(ArcmillError):
        open_corpus(repeated).sql("FROM arcs")
    for query in (["FROM arcs WHERE doc_id = 'e'"], ["FROM arcs", "--filter", "doc_id=e"]):
        assert [row[4] for row in rows(repeated, *query)] == ["Owls", "hunt", "mice", "."] * 3


def test_a_language_leaves_its_sentences_and_not_their_documents(repeated):
    query = "SELECT doc_id, sentence, count(*) FROM arcs GROUP BY ALL ORDER BY ALL"
    assert rows(repeated, query, "--language", "de") == [("a", 2, 27)]
    assert rows(repeated, query, "--language", "en") == [("a", 1, 24), ("d", 1, 12), ("e", 1, 12)]
    assert open_corpus(repeated).count("[]", filters={"language": "de"}) == 27


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*), (SELECT count(*) FROM arcs) FROM arcs WHERE doc_id = 'a'",
        "SELECT count(*) FROM arcs a JOIN arcs b USING (word) WHERE a.doc_id = 'a'",
        "SELECT count(*) FROM arcs a JOIN arcs b ON a.doc_key = a.doc_key WHERE a.doc_id = 'a'",
        "SELECT count(*) FROM arcs LEFT JOIN entities e USING (doc_key) WHERE e.doc_id IS NULL",
        "SELECT count(*) FROM arcs WHERE doc_id = 'a' OR word = 1",
        "SELECT count(*) FROM arcs JOIN sentences s USING (doc_key) WHERE s.words = 8",
        "SELECT count(*) FROM arcs t(doc_id, doc_key) WHERE doc_id::VARCHAR LIKE '2%'",
        "SELECT 'x' AS doc_id FROM trees WHERE doc_id = 'x'",
        f"SELECT subtree_text({E}, 1, 2) FROM sentences WHERE doc_id = 'a'",
        "WITH arcs AS (SELECT 'x' AS doc_id FROM sentences) FROM arcs WHERE doc_id = 'x'",
        "SELECT count(*) FROM arcs WHERE doc_id = 'a' UNION ALL SELECT count(*) FROM arcs",
        f"SELECT count(*) FROM arcs WHERE doc_key NOT IN ({A}) AND doc_key > -1.5",
        f"SELECT count(*) FROM arcs WHERE doc_key NOT BETWEEN 1 AND {A}",
        f"SELECT count(*) FROM arcs WHERE {A} < doc_key AND doc_key < {10**30}",
    ],
)
def test_a_statement_that_needs_other_documents_gets_them(query):
    corpus = open_corpus(FORMATS / "version_3/corpus")
    expected = corpus.to_duckdb().sql(query).to_arrow_table()
    assert expected[0][0].as_py() and corpus.sql(query) == expected


def test_a_ready_query_gives_the_same_rows_by_windows(repeated, monkeypatch):
    queries = [
        ["lengths", "--language=en"],
        ["phrases"],
        ["subtrees", "-prelation=nsubj", "-ptop=7"],
    ]
    whole = [rows(repeated, *query) for query in queries]
    monkeypatch.setattr(windows, "FILLING_WORDS", 40)
    assert all(whole) and [rows(repeated, *query) for query in queries] == whole
