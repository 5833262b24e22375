"""HTML files, WARC files, and pages in a text field."""

import gzip
import subprocess
import sys
import zlib

import brotli
import pytest

from arcmill.inputs import pages
from arcmill.inputs.formats.warc import WarcReader
from arcmill.inputs.listing import list_sources
from arcmill.inputs.options import ReadOptions
from arcmill.inputs.preflight import check_language_field, first_languages
from tests.corpus.readers.dumps import COMPRESS, jsonl, parquet, warc

STORY = [
    "The ferry",
    "The ferry left the harbour at noon, with forty passengers and a café on board.",
    "It came back at six, after the wind had dropped and the tide had turned.",
]
MAIN = "\n\n".join(STORY)
PAGE = """<!DOCTYPE html><html><head><title>Port &amp; town</title><style>p {top: 0}</style></head>
<body class="has-sidebar"><nav><a href="/">Home</a></nav>
<div id="cookieBanner"><p>Small files help us to count visits to this site.</p></div>
<ul><li><a href="/a">Boats</a><li><a href="/b">Prices</a></ul>
<article><h1>The ferry</h1><p>The ferry left the <a href="/h">har</a>bour at noon,
  with forty passengers and a caf&eacute; on board.<script>track()</script></p>
<div class="share-bar">Tell a friend</div>
<div>It came back at six, after the wind had dropped and the tide had turned.</div>
<p>© 2026 The Port</p></article>
<section id="comments"><p>I was on that boat and it was a fine day out.</p></section>
<footer>Quay 1</footer></body></html>"""
RUSSIAN = "Паром вышел из гавани в полдень."


def response(body, *headers, status="200 OK", kind="text/html", **own):
    lines = [f"HTTP/1.1 {status}", *[f"Content-Type: {kind}"] * bool(kind), *headers, "", ""]
    return warc("\r\n".join(lines).encode() + body, "response", **own)


def chunked(body):
    parts = [body[start : start + 50] for start in range(0, len(body), 50)]
    return b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in [*parts, b""])


def test_a_page_gives_its_main_text_in_paragraphs_and_its_title(dumps):
    (record,) = dumps.read("a.HTM", PAGE, keep="title")
    assert (record.text, record.kept) == (MAIN, ("Port & town",))
    (whole,) = dumps.texts("a.html", PAGE, html="all")
    assert whole.startswith("Home\n\nSmall files") and whole.endswith("day out.\n\nQuay 1")
    assert MAIN in whole.replace("Tell a friend\n\n", "")


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("One<table><tr><td>Two<td>Three</table>Four<hr>Five", "One|Two|Three|Four|Five"),
        ("<p>Bees<br>hum<br><br>Owls <b>h</b>unt", "Bees\nhum|Owls hunt"),
        ("<pre>a\n  b</pre><p>c\n  d", "a\n  b|c d"),
        (f"<form><div class=sidebar-left><p>{STORY[2]}</div></form>", STORY[2]),
        (f"<div class=modal-off><div>{STORY[2]}</div></div>", STORY[2]),
        (f"<noscript><p>{STORY[2]}</p></noscript>", STORY[2]),
        (f"<div class=comment><p>{STORY[2]}</div>", STORY[2]),
        (
            f"<p>Bees hum. &#xf0c1;<p>Learn more<div id=onetrust-sdk><p>{STORY[1]}</div>",
            "Bees hum.",
        ),
        ("<frameset></frameset>", ""),
    ],
)
def test_blocks_are_paragraphs_and_a_wrappers_name_loses_no_page(dumps, body, text):
    assert dumps.texts("a.html", body) == [text.replace("|", "\n\n")]


@pytest.mark.parametrize(
    ("head", "encoding"),
    [
        ("<meta charset=windows-1251>", "cp1251"),
        ('<meta http-equiv="Content-Type" content="text/html; charset=KOI8-R">', "koi8-r"),
        (f"<!-- <meta charset=koi8-r> {'.' * 2000} --><meta charset='cp1251'>", "cp1251"),
        ('<?xml version="1.0" encoding="ISO-8859-5"?>', "iso-8859-5"),
        ("<meta charset=windows-1251>", "utf-8-sig"),
        ("", "utf-16"),
        ("", "utf-8"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_declared_encoding_is_honoured(dumps, head, encoding):
    assert dumps.texts("a.html", f"{head}<p>{RUSSIAN}".encode(encoding)) == [RUSSIAN]


def test_a_page_in_another_encoding_than_it_says_is_a_reject(dumps):
    page = f"<p>{RUSSIAN}".encode("cp1251")
    assert dumps.texts("a.html", page) == ["[invalid_encoding]"]
    assert dumps.texts("a.html", page, encoding="cp1251") == [RUSSIAN]
    assert dumps.texts("a.html", b"<meta charset=utf-8>" + page) == ["[invalid_encoding]"]
    assert dumps.texts("a.html", b"<meta charset=iso-8859-1><p>\x93So\x94") == ["“So”"]


def test_a_page_past_a_limit_is_a_reject(dumps):
    assert dumps.texts("a.html", "<div>" * 300_000) == ["[too_deep]"]
    assert dumps.texts("a.html", "<div>" * 2100 + "a" + "</div>" * 2100) == ["[too_deep]"]
    assert dumps.texts("a.html", "<br>" * 500_001) == ["[too_large]"]
    assert dumps.texts("a.html", PAGE, max_record_mb=0.0001) == ["[too_large]"]
    assert dumps.texts("a.html", "<div><span></div>" * 3000 + "<p>Bees hum.") == ["Bees hum."]


def test_a_field_that_holds_a_whole_page_gives_its_text(dumps):
    prose = [
        "<html> is the root, and <body> comes next.",
        "<!DOCTYPE html> goes first.",
        "Write <html><body>Hi</body></html>",
        "<html><body>Hi</body></html> Why is this page blank in my browser?",
        "<p>A fragment</p>",
    ]
    dump = jsonl(*({"text": text} for text in [PAGE, f"\n<!-- saved -->{PAGE}", *prose]))
    assert dumps.texts("a.jsonl", dump) == [MAIN, MAIN, *prose]
    assert dumps.texts("a.jsonl", dump, html="keep")[0] == PAGE
    assert dumps.texts("a.jsonl", dump, html="all")[0].startswith("Home\n\n")
    stored = f"<html><meta charset=cp1251><p>{RUSSIAN}".encode("cp1251")
    assert dumps.texts("a.parquet", parquet({"text": [stored]})) == [RUSSIAN]
    assert dumps.texts("a.txt", PAGE) == [PAGE]


def test_a_crawl_gives_its_pages_and_counts_its_other_records(dumps):
    page, address = PAGE.encode(), {"Target_URI": "<http://example.org/>", "Date": "2026-01-02"}
    records = [
        warc(b"software: Wget", "warcinfo"),
        warc(b"GET / HTTP/1.1\r\n\r\n", "request"),
        response(page, Record_ID="<urn:1>", **address),
        response(page, status="404 Not Found"),
        response(b"", status="301 Moved"),
        response(b"\x89PNG" * 2000, kind="image/png"),
        response(b"%PDF", Identified_Payload_Type="application/pdf"),
        warc(b"example.org. 60 IN A 192.0.2.1", "response"),
        warc(b"", "revisit"),
        response(
            f"<meta charset=utf-8>{RUSSIAN}".encode("koi8-r"), kind="TEXT/html;charset=koi8-r"
        ),
        response(page, kind=""),
    ]
    dump = b"".join(map(gzip.compress, records))
    first, *others = dumps.read("a.warc.gz", dump, keep="url,date,title", max_record_mb=0.005)
    assert (first.doc_id, first.text) == ("<urn:1>", MAIN)
    assert first.kept == ("http://example.org/", "2026-01-02", "Port & town")
    assert [record.text for record in others] == [RUSSIAN, MAIN]
    assert (dumps.counts.records, dumps.counts.filtered) == (11, 8)
    assert dumps.texts("a.warc.gz", dump[:-30])[2:] == ["[damaged_file]"]


@pytest.mark.parametrize(
    ("coding", "pack"),
    [
        ("gzip", gzip.compress),
        ("zstd", COMPRESS[".zst"]),
        ("br", brotli.compress),
        ("deflate", zlib.compress),
        ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    ],
)
def test_a_body_is_read_as_it_was_sent(dumps, coding, pack):
    headers = f"Content-Encoding: {coding}", "Transfer-Encoding: chunked"
    packed = pack(PAGE.encode())
    bodies = [chunked(packed), PAGE.encode(), chunked(packed[:-40]), pack(b" " * 3_000_000)]
    dump = b"".join(response(body, *headers) for body in bodies)
    texts = dumps.texts("a.warc", dump, max_record_mb=1)
    assert texts == [MAIN, MAIN, "[invalid_record]", "[too_large]"]


def test_a_page_that_the_crawler_truncated_gives_what_there_is(dumps):
    start = PAGE[: PAGE.index("<div>It came")].encode()
    packer = zlib.compressobj(wbits=31)
    packed = packer.compress(start) + packer.flush(zlib.Z_SYNC_FLUSH)
    headers = "Content-Encoding: gzip", "Transfer-Encoding: chunked"
    dump = response(start, Truncated="length")
    dump += response(b"fff\r\n" + packed, *headers, Truncated="length")
    assert dumps.texts("a.warc", dump) == ["\n\n".join(STORY[:2])] * 2


def test_reading_plain_records_imports_no_parser_of_pages(dumps):
    script = (
        "import sys; from benchmarks.reading import ReadOptions, records_of;"
        "assert len(list(records_of(sys.argv[1], ReadOptions(language_field='lang')))) == 1;"
        "print({'selectolax', 'openpyxl', 'markdown_it', 'warcio'} & set(sys.modules))"
    )
    path = dumps.write("a.jsonl", jsonl({"text": "Bees <b>hum</b>.", "lang": "en"}))
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "set()\n"


def test_the_checks_before_a_run_parse_no_page_for_its_title(tmp_path, monkeypatch):
    (file := tmp_path / "a.warc").write_bytes(response(PAGE.encode()) * 3)
    sources = list_sources([str(file)], None, "", allow_empty=False).sources.values()
    options, parsed = ReadOptions(keep=WarcReader.kept_by_default), []
    monkeypatch.setattr(pages, "_check_limits", parsed.append)
    assert check_language_field(sources, options) == []
    assert not parsed
    first_languages(sources, options)
    assert len(parsed) == 3
