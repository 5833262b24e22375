"""Formats that come from the entry-point group `arcmill.formats`."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from arcmill.errors import ArcmillError, UsageError
from arcmill.operations.feeds import Feed
from tests.corpus.readers.dumps import records_of, sources_at
from tests.plugins import installing
from tests.support import run_arcmill

MEMO = "# Monday\na: Bees hum.\nno colon here\nb: Owls hunt.\n"


@pytest.fixture
def plugin(tmp_path):
    points = "[arcmill.formats]\nmemo = toy_format:MemoReader\nbox = toy_format:BoxReader\n"
    with installing(tmp_path / "site", points) as info:
        shutil.copy(Path(__file__).with_name("toy_format.py"), info.parent)
        yield info


def test_a_format_of_one_file_goes_through_parse_compact_delete_and_sql(plugin, space):
    space.write("a.memo", MEMO)
    figures = space.parse(shard_mb=1e-5, max_rejects=1).figures()
    assert (figures["documents"], figures["rejects"], figures["filtered"]) == (2, 1, 1)
    assert "memo" in run_arcmill("parse", "--help").stdout
    # The corpus does not depend on the plugin.
    shutil.rmtree(plugin)
    space.command("compact")
    assert len(list(space.out.glob("documents/*.parquet"))) == 1
    assert space.command("delete", "--where", "doc_id = 'a'")["documents"] == 1
    query = "SELECT doc_id, text FROM sentences"
    rows = json.loads(run_arcmill("sql", space.out, query, "--json").stdout)
    assert rows == [{"doc_id": "b", "text": "Owls hunt."}]


def test_the_option_and_a_feed_name_it(plugin, dumps):
    expected = ["Bees hum.", "[invalid_record]", "Owls hunt."]
    assert dumps.texts("notes.log", MEMO, format="memo") == expected
    feed = {"inputs": ["in"], "output": "out"}
    assert "--format=memo" in Feed.checked(feed | {"format": "memo"}, "feed").command("plan", "1")
    with pytest.raises(UsageError, match=r"'mem' is not one of .*jsonl.*memo"):
        Feed.checked(feed | {"format": "mem"}, "feed")


def test_an_archive_format_is_listed_as_a_folder(plugin, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.box", "w") as archive:
        archive.writestr("in/a.memo", "a: Bees hum.")
    (source,) = sources_at(str(tmp_path / "a.box"))
    assert [record.text for record in records_of(source)] == ["Bees hum."]


def test_a_plugin_that_does_not_load_is_named(plugin, dumps):
    (plugin / "entry_points.txt").write_text("[arcmill.formats]\nmemo = toy_format:Absent\n")
    with pytest.raises(ArcmillError, match="the format 'memo' cannot be loaded"):
        dumps.source("a.memo", MEMO)
