"""A table is one declaration, from which all handling of it follows."""

import pyarrow as pa
import pytest

import arcmill
from arcmill.errors import ArcmillError
from shipping.shell_views import shell_views
from tests.plugins import installing
from tests.support import ROOT

POINTS = "[arcmill.tables]\nshouts = tests.corpus.toy_table:SHOUTS\n"
TEXTS = {"a": "Go HOME now.", "b": "Bees hum.", "c": "It is late. STOP it NOW."}
SHOUTS = [("a", "HOME"), ("c", "STOP"), ("c", "NOW")]


def shouts(space):
    rows = arcmill.open_corpus(space.out).sql("SELECT doc_id, form FROM shouts ORDER BY doc_key")
    return [tuple(row.values()) for row in rows.to_pylist()]


@pytest.mark.parametrize("workers", [None, 1])
def test_a_table_of_one_file_goes_through_parse_compact_repair_delete_and_sql(space, workers):
    space.write("a.jsonl", *({"id": name, "text": text} for name, text in TEXTS.items()))
    with installing(space.folder / "site", POINTS):
        space.parse(shard_mb=1e-5, workers=workers)
        assert len(list(space.out.glob("shouts/*.parquet"))) == 2 and shouts(space) == SHOUTS
        space.command("compact")
        [part] = space.out.glob("shouts/*.parquet")
        assert shouts(space) == SHOUTS
        part.write_bytes(b"damaged")
        (space.inbox / "a.jsonl").unlink()
        with pytest.raises(ArcmillError, match=r"shouts/.* is not the file that was published"):
            space.command("verify")
        space.command("verify", "--repair")
        space.command("delete", "--where", "doc_id = 'a'")
        assert shouts(space) == SHOUTS[1:] and space.command("verify")["documents"] == 2
        assert arcmill.open_corpus(space.out).to_arrow("shouts").count_rows() == 2
    assert arcmill.open_corpus(space.out).to_arrow("documents").count_rows() == 2
    with pytest.raises(ArcmillError, match="a plug-in has added 'shouts'"):
        space.command("delete", "--where", "true")


def test_a_corpus_that_lacks_a_table_opens_and_grows(space):
    space.write("b.jsonl", {"id": "b", "text": TEXTS["b"]})
    space.parse()
    with installing(space.folder / "site", POINTS):
        assert shouts(space) == [] and space.command("verify")["documents"] == 1
        space.write("a.jsonl", {"id": "a", "text": TEXTS["a"]})
        space.parse()
        assert shouts(space) == SHOUTS[:1]


def test_the_api_has_the_table_too(tiny_model, tmp_path):
    with installing(tmp_path, POINTS):
        found = arcmill.load(tiny_model)(pa.array(TEXTS.values())).shouts
    assert found["form"].to_pylist() == [form for _, form in SHOUTS]


def test_the_views_for_the_duckdb_shell_are_those_of_the_declarations():
    assert (ROOT / "sql/tables.sql").read_text() == shell_views()
