"""A corpus of format version 3 opens whole. The files beside this one must never change."""

import json
import shutil
from pathlib import Path

import arcmill
from tests.support import call_arcmill

STORED = Path(__file__).parent / "version_3" / "corpus"


def test_the_corpus_has_its_tables():
    def rows(query):
        return [tuple(row.values()) for row in arcmill.open_corpus(STORED).sql(query).to_pylist()]

    assert rows("SELECT doc_id, count(*) FROM facts GROUP BY ALL ORDER BY ALL") == [
        ("a", 3),
        ("d", 1),
        ("e", 1),
    ]
    assert rows("SELECT marker, text FROM arguments WHERE role = 'time'") == [("on", "Monday")]
    assert rows("SELECT speaker_name, quotation FROM quotations") == [
        ("Jane Smith", "They were torn")
    ]
    assert rows("SELECT name FROM entities WHERE text = 'Smith'") == [("Jane Smith",)]
    assert rows("SELECT DISTINCT prose, language FROM sentences") == [(True, "en")]


def test_the_corpus_remembers_its_options_and_deleted_ids_as_it_grows(tmp_path):
    corpus, dump = shutil.copytree(STORED, tmp_path / "corpus"), tmp_path / "more.jsonl"
    records = [
        ("c", "yes", "It was deleted, and is edited now."),
        ("z", "yes", "Its id was deleted before it came."),
        ("f", "no", "It has no consent."),
        ("g", "yes", "The rain stopped."),
        ("h", "yes", "The tide turned."),
    ]
    lines = (dict(zip(("uid", "consent", "text"), record, strict=True)) for record in records)
    dump.write_text("".join(json.dumps(line) + "\n" for line in lines))
    call_arcmill("parse", dump, "--out", corpus, "--workers=1")
    ids = arcmill.open_corpus(corpus).sql("SELECT doc_id FROM documents ORDER BY doc_key")
    assert ids["doc_id"].to_pylist() == ["d", "a", "e", "h"]
    counts = json.loads(call_arcmill("verify", corpus, "--json").stdout)
    assert [counts[name] for name in ("records", "filtered", "duplicates", "deleted")] == [
        10,
        2,
        1,
        3,
    ]
