"""Reddit's, WikiExtractor's and Common Crawl's own ways."""

import html

import pytest

from arcmill.inputs.options import ReadOptions
from arcmill.inputs.records import batches, by_line
from tests.corpus.readers.dumps import COMPRESS, jsonl, parquet, warc

TEXT = '> AT&T wrote "&lt;b&gt;" at ?a&copy=1, didn\'t it?'
API = {"subreddit": "bees", "created_utc": 1}


@pytest.mark.parametrize("name", ["AA/wiki_00", "wiki_07.json", "wiki_00.jsonl"])
def test_wikiextractors_json_is_unescaped_once(dumps, name):
    content = jsonl({"id": "1", "title": "AT&amp;T", "text": html.escape(TEXT)})
    (record,) = dumps.read(name, content, keep="title", where=("title=AT&T",))
    assert (record.text, record.kept) == (TEXT, ("AT&T",))


@pytest.mark.parametrize("name", ["RC_2020-01.zst", "RS_v2_2008-01.jsonl.zst", "a_submissions.zst"])
@pytest.mark.parametrize("asked", ["text", "body", "selftext"])
def test_reddits_comments_and_submissions_are_read_and_unescaped(dumps, name, asked):
    comment = {"id": "c", "body": html.escape(TEXT, quote=False)}
    submission = {"id": "s", "title": "Q&amp;A", "selftext": "Bees\n\n&amp;#x200B;\n\n&lt;3"}
    content = COMPRESS[".zst"](jsonl(comment, submission))
    records = dumps.read(name, content, text_field=asked, keep="title")
    assert [(r.text, r.kept) for r in records] == [
        (TEXT, (None,)),
        ("Bees\n\n\u200b\n\n<3", ("Q&A",)),
    ]


def test_an_extract_of_reddit_is_known_by_its_fields(dumps):
    record = API | {"title": "Q&amp;A", "selftext": "&gt; Bees"}
    table = parquet({name: [value] for name, value in record.items()})
    assert dumps.texts("a.jsonl", jsonl(record)) == dumps.texts("a.parquet", table) == ["> Bees"]
    assert dumps.texts("a.jsonl", jsonl(record), text_field="title") == ["Q&A"]


def test_other_text_keeps_its_escapes_unless_asked(dumps):
    text = "caf&eacute; &#233; &amp; &notit; &#xD800; &#9999999;"
    assert dumps.texts("a.jsonl", jsonl({"text": text})) == [text]
    assert dumps.texts("a.txt", text, escapes="decode") == ["café é & &notit; \ufffd \ufffd"]
    assert dumps.texts("a.jsonl", jsonl(API | {"body": text}), escapes="keep") == [text]
    assert dumps.texts("wiki_00", f"<doc >\n{text}\n</doc>", escapes="keep") == [text]


def test_a_batch_knows_whether_its_lines_are_sentences(dumps):
    line = jsonl({"text": "Home\nNews"})
    files = {"a.jsonl": line, "a.wet": warc(b"Home\nNews"), "wiki_00.json": line, "a.txt": "Home"}
    records = [record for name, content in files.items() for record in dumps.read(name, content)]
    found = [(len(batch), by_line(batch)) for batch in batches(records, ReadOptions())]
    assert found == [(1, False), (2, True), (1, False)]
