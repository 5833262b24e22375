"""A table is one declaration, from which all handling of it follows."""

import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import arcmill
from arcmill.corpus.format.tables import tables
from arcmill.errors import ArcmillError, UsageError
from shipping.shell_views import shell_views
from tests.corpus.support import FORMAT_1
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


@pytest.mark.parametrize("command", ["add-tables", "parse"])
def test_a_corpus_that_lacks_a_table_computes_it_until_it_is_added(space, command):
    space.write("c.jsonl", *({"id": name, "text": TEXTS[name]} for name in "ab"))
    space.parse(shard_mb=1e-5)
    with installing(space.folder / "site", POINTS):
        assert shouts(space) == SHOUTS[:1] and space.command("verify")["documents"] == 2
        space.write("d.jsonl", {"id": "c", "text": TEXTS["c"]})
        space.parse()
        corpus, before = arcmill.open_corpus(space.out), space.query("documents", "*")
        twice = "SELECT count(*) AS n FROM shouts a JOIN shouts b USING (doc_key)"
        assert shouts(space) == SHOUTS and corpus.sql(twice)["n"].to_pylist() == [5]
        assert corpus.to_arrow("shouts").count_rows() == 3 and not list(space.out.glob("shouts/*"))
        if command == "parse":
            space.parse(tables=list(tables()))
        else:
            assert space.command("add-tables") == {"added": ["shouts"]}
        assert sorted(SHOUTS) == space.query("shouts", "doc_id, form")
        assert space.query("documents", "*") == before and space.command("verify")["faults"] == []


def test_tables_can_be_left_out_and_the_corpus_remembers_it(space):
    with installing(space.folder / "site", POINTS):
        space.write("a.jsonl", {"id": "a", "text": TEXTS["a"]})
        space.parse(tables="arcs")
        space.write("c.jsonl", {"id": "c", "text": TEXTS["c"]})
        space.rerun()
        stored = {file.parent.name for file in space.out.glob("*/*.parquet")}
        assert stored == {"arcs", "sentences", "edges", "documents", "rejects"}
        assert shouts(space) == SHOUTS and space.command("verify")["faults"] == []
        for names, message in {"shout": "no table 'shout'", "entities": "parsed without"}.items():
            with pytest.raises(UsageError, match=message):
                space.rerun(tables=names)


@pytest.mark.parametrize("version", [1, 2])
def test_an_earlier_corpus_has_the_added_columns_before_and_after_its_upgrade(space, version):
    shutil.copytree(FORMAT_1.with_name(f"version_{version}") / "corpus", space.out)
    query = """
        SELECT (SELECT list(DISTINCT (prose, language)) FROM sentences) AS sentences,
            (SELECT count(*) FILTER (name = text) FROM entities) AS names
    """
    before = arcmill.open_corpus(space.out).sql(query).to_pylist()
    assert [tuple(row.values()) for row in before[0]["sentences"]] == [(True, None)]
    assert before[0]["names"] == (0 if version == 1 else 7)
    space.command("compact")
    assert arcmill.open_corpus(space.out).sql(query).to_pylist() == before
    for name in ("sentences", "entities"):
        for file in space.out.glob(f"{name}/*"):
            assert pq.read_schema(file).names == tables()[name].schema.names
    assert space.command("verify")["faults"] == []


def test_the_api_has_the_table_too(tiny_model, tmp_path):
    with installing(tmp_path, POINTS):
        found = arcmill.load(tiny_model)(pa.array(TEXTS.values())).shouts
    assert found["form"].to_pylist() == [form for _, form in SHOUTS]


def test_the_views_for_the_duckdb_shell_are_those_of_the_declarations():
    assert (ROOT / "sql/tables.sql").read_text() == shell_views()
