"""The server's guards and limits, and corpora that change or are of an earlier format."""

import asyncio
import os
import re
import shutil
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx
import psutil
import pytest
from starlette.testclient import TestClient

from arcmill.errors import UsageError
from arcmill.explorer import names
from arcmill.explorer.address import Address, link
from arcmill.explorer.answers import answering
from arcmill.explorer.guards import Access
from arcmill.explorer.messages import OUT_OF_MEMORY, CorpusFiles, PageRequest
from arcmill.explorer.server import application
from arcmill.explorer.workers import Limits, Workers
from tests.analytics.support import rows
from tests.explorer.support import DOCUMENTS, ENDLESS, add_documents, serving
from tests.support import ROOT, call_arcmill

pytestmark = pytest.mark.xdist_group("explorer")

TOKEN = "a-token-for-this-test"
STYLE = "/static/explorer.css"


def get(url, **options):
    return httpx.get(str(url), timeout=None, **options)


def files_of(folder):
    return {file: file.stat().st_mtime_ns for file in folder.rglob("*")}


def test_it_listens_on_loopback_and_checks_the_host(server):
    listening = [c.laddr for c in server.process.net_connections() if c.status == "LISTEN"]
    assert [address.ip for address in listening] == ["127.0.0.1"]
    for host, status in {
        "localhost:9000": 200,
        "[::1]:9000": 200,
        "example.org": 400,
        "127.0.0.1.example.org": 400,
        "192.0.2.1": 400,
        "[": 400,
    }.items():
        answer = get(server.url + STYLE[1:], headers={"Host": host})
        assert answer.status_code == status, host
        assert "default-src 'none'" in answer.headers["content-security-policy"]
    assert get(server.url, headers={"Host": "example.org"}).status_code == 400


def test_another_site_may_link_to_a_page_but_not_load_it(server):
    for kind, status in (("document", 200), ("image", 403), ("empty", 403)):
        headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": kind}
        assert get(server.url + "rejects", headers=headers).status_code == status
    assert httpx.post(server.url + "search").status_code == 405
    assert get(server.url + "sql").status_code == 404


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "example.org"])
def test_another_address_always_has_a_token(host):
    first, second = Access.of(host, None), Access.of(host, "")
    assert len(first.token) >= 32 and second.token not in (None, first.token)
    assert not first.accepts("")


def test_loopback_needs_a_token_only_behind_a_proxy():
    assert [Access.of(host, None).token for host in ("127.0.0.1", "::1", "localhost")] == [None] * 3
    assert Access.of("127.0.0.1", None, ["corpus.example.org"]).token
    with pytest.raises(UsageError, match="at least 16"):
        Access.of("0.0.0.0", "short")


def test_the_token_opens_the_server_and_leaves_the_url():
    access = Access.of("0.0.0.0", TOKEN, ["corpus.example.org"])
    # The client calls the application itself, with no socket.
    app = application(CorpusFiles("unread"), access, Limits())
    client = TestClient(app, "http://corpus.example.org", follow_redirects=False)
    for path in ("/", STYLE, "/search?q=x&format=csv", "/?token=wrong", "/?token=é"):
        assert client.get(path).status_code == 401, path
    assert client.get("/health").text == "ok\n"
    assert client.get(STYLE, headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
    answer = client.get(f"/search?token={TOKEN}&q=ferry")
    assert answer.headers["location"] == "search?q=ferry"
    assert "HttpOnly" in answer.headers["set-cookie"]
    assert client.get(STYLE).status_code == 200
    assert client.get(STYLE, headers={"Host": "192.0.2.1:8040"}).status_code == 200
    assert client.get(STYLE, headers={"Host": "other.example.org"}).status_code == 400


def test_what_is_typed_never_runs_as_sql_and_nothing_is_written(explored, tmp_path):
    answer, before = answering(CorpusFiles(str(explored)), 300), files_of(explored)
    text = f"x\"'); COPY (SELECT 1) TO '{tmp_path / 'written'}'; --"
    for address, status in [
        (link("search", q=text), 200),
        (link("search", q="ferry", by=text), 400),
        (link("search", q="ferry", sort=text), 400),
        (link("search", q="ferry", **{f"in.{text}": "1"}), 400),
        (link("search", q="ferry", **{"in.year": text}), 400),
        (link("search", q="ferry", **{"in.desk": text}), 200),
        (link("word", lemma=text), 200),
        (link("name", name=text), 200),
        (link("name", name="Maersk", role="did", verb=text), 200),
        (link("name", name="Maersk", by=text), 400),
        (link("documents", id=text), 200),
        (link("rejects", reason=text), 200),
        (link("document", key=text), 400),
        (link("document", key=7), 404),
    ]:
        parts = list(answer(PageRequest(address)))
        assert parts[-1].status == status, address
        page = "".join(part.html for part in parts)
        assert "Parser Error" not in page and (status != 200 or "data-tree" not in page), address
    assert list(tmp_path.iterdir()) == [] and files_of(explored) == before


@pytest.mark.parametrize(
    ("limits", "words"),
    [(Limits(seconds=0.1), "after 0.1 seconds"), (Limits(memory_mb=1), "memory")],
)
def test_a_query_past_a_limit_is_killed(explored, limits, words):
    async def run():
        before = set(psutil.Process().children())
        workers, parts = Workers(CorpusFiles(str(explored)), limits), []
        await workers.run(PageRequest(link("search", q=ENDLESS)), parts.append)
        left = [
            c for c in set(psutil.Process().children()) - before if "spawn_main" in str(c.cmdline())
        ]
        assert left == [] and list(workers.scratch.iterdir()) == []
        workers.close()
        return parts[-1]

    last = asyncio.run(run())
    assert last.status > 500 and words in last.html


def test_duckdb_has_its_share_of_the_memory(explored):
    assert (
        list(answering(CorpusFiles(str(explored)), 0)(PageRequest(link("search", q="ferry"))))[-1]
        == OUT_OF_MEMORY
    )


def test_a_visitor_who_leaves_ends_the_query(server):
    url = f"{server.url}{link('search', q=ENDLESS)}"
    with httpx.stream("GET", url, timeout=None) as answer:
        pieces = answer.iter_text()
        assert any('id="query"' in piece for piece in pieces)
        before = server.workers()
    while before <= server.workers():
        time.sleep(0.05)


def test_it_serves_while_runs_write_and_leaves_nothing_behind(tmp_path):
    corpus, scratch, written = tmp_path / "corpus", tmp_path / "scratch", threading.Event()
    scratch.mkdir()

    def add(year, copies):
        documents = {f"run{year}": (year, "trade", DOCUMENTS["first"][2] * copies)}
        add_documents(corpus, tmp_path / f"{year}.conllu", documents)

    def total():
        page = get(f"{server.url}search?q=tug", headers={"Authorization": f"Bearer {TOKEN}"})
        return int(re.search(r'id="total">(\d+)', page.text)[1])

    def totals():
        seen = [total()]
        while not written.wait(0.1):
            seen.append(total())
        return seen

    env = {**os.environ, "TMPDIR": str(scratch), "ARCMILL_TOKEN": TOKEN}
    with (
        serving(corpus, "--wait", "--timeout=500", env=env) as server,
        ThreadPoolExecutor() as pool,
    ):
        assert get(server.url).status_code == 401
        waiting = get(f"{server.url}?token={TOKEN}", follow_redirects=True)
        assert "is not an Arcmill corpus" in waiting.text
        add(2000, 1)
        assert total() == 1
        reader = pool.submit(totals)
        try:
            add(2001, 2)
            call_arcmill("compact", corpus)
            call_arcmill("delete", corpus, "--where", "year = 2000")
        finally:
            written.set()
        assert set(reader.result()) <= {1, 3, 2}
        assert total() == 2
        workers = server.workers()
    assert workers and not any(map(psutil.pid_exists, workers))
    assert list(scratch.iterdir()) == []


def test_aliases_join_names(explored, tmp_path):
    (file := tmp_path / "aliases.csv").write_text("alias,name\nMaersk,Maersk Line\n")
    answer = answering(CorpusFiles(str(explored), str(file)), 300)
    _, page = answer(PageRequest(link("name", name="maersk", role="undergone")))
    assert "What was done to <bdi>Maersk Line</bdi>" in page.html and "<mark>fined" in page.html
    assert f"--aliases {file}" in page.html
    file.write_text("Maersk\n")
    assert "header" in call_arcmill("serve", explored, "--aliases", file, status=2).stderr


def test_a_taken_port_and_a_missing_corpus_are_explained(explored, tmp_path):
    assert "not an Arcmill corpus" in call_arcmill("serve", tmp_path, status=1).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "another --port" in call_arcmill("serve", explored, "--port", port, status=1).stderr


@pytest.mark.parametrize("version", [1, 2])
def test_a_corpus_of_an_earlier_format_is_served(version):
    corpus = ROOT / f"tests/formats/version_{version}/corpus"
    page = partial(text_of, answering(CorpusFiles(str(corpus)), 300))
    overview = page(Address(""))
    word = re.search(r'href="search\?q=(\w+)"', overview)[1]
    key = re.search(r'href="tree\?key=(\d+)', page(link("search", q=word)))[1]
    assert 'id="s1"' in page(link("document", key=key))
    assert 'class="form"' in page(link("tree", key=key))
    assert 'class="sketch"' in page(link("word", lemma=word, min=1))
    page(link("name"))


def text_of(answer, address):
    parts = list(answer(PageRequest(address)))
    assert {part.status for part in parts} == {200}, parts[-1].html
    return "".join(part.html for part in parts)


def test_a_corpus_without_facts_computes_them_for_a_bounded_number_of_words(monkeypatch):
    corpus = ROOT / "tests/formats/version_2/corpus"
    answer = answering(CorpusFiles(str(corpus)), 300)
    page = text_of(answer, link("name", name="baker", role="did"))
    [(verb,), *_] = rows(corpus, "SELECT predicate FROM facts WHERE subject_name = 'baker'")
    assert f">{verb}<" in page and "only for the first" not in page
    monkeypatch.setattr(names, "_COMPUTED_WORDS", 0)
    page = text_of(answer, link("name", name="baker", role="did"))
    assert f">{verb}<" not in page and "only for the first 0 of the 1 documents" in page


def test_shared_totals_give_the_same_collocates_and_follow_the_corpus(tmp_path):
    corpus = shutil.copytree(ROOT / "tests/formats/version_3/corpus", tmp_path / "corpus")
    plain, shared = (answering(CorpusFiles(str(corpus)), 300, each) for each in (None, tmp_path))
    whole = link("word", lemma="the", min=1, **{"vs.doc_id": "a"})
    before = text_of(plain, whole)
    assert text_of(shared, whole) == text_of(shared, whole) == before
    assert len(list(tmp_path.glob("totals-*/head_counts"))) == 2
    call_arcmill("delete", corpus, "--where", "doc_id = 'd'")
    assert text_of(shared, whole) == text_of(plain, whole) != before
