"""Inputs as fsspec means them, from archives and from servers on loopback."""

import gzip
import socket
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from fsspec import AbstractFileSystem

from arcmill.errors import ArcmillError
from arcmill.inputs.reader import format_of
from arcmill.inputs.sources import compression_of, shown
from arcmill.storage.urls import file_url
from tests.corpus.readers.dumps import ftp_server, jsonl, parquet, records_of, sources_at

FILES = {
    "in/a.jsonl.gz": gzip.compress(jsonl({"text": "Bees"})),
    "in/b.parquet": parquet({"text": ["Owls"]}),
}


@pytest.fixture
def served(dumps):
    for name, content in FILES.items():
        dumps.write(name, content)
    return dumps.folder


@pytest.fixture
def web(served):
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()
    server.server_close()


@pytest.fixture
def ftp(served):
    with ftp_server(served) as url:
        yield url


def read(location):
    return [(r.source, r.text) for source in sources_at(location) for r in records_of(source)]


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)


@pytest.mark.parametrize("ending", ["/in", "/in/", "/", "/in/*", "/**/*.*"])
def test_ftp_keeps_its_host_and_port_and_hides_its_password(ftp, ending):
    host = ftp.replace(":secret", "")
    assert read(ftp + ending) == [
        (f"{host}/in/a.jsonl.gz", "Bees"),
        (f"{host}/in/b.parquet", "Owls"),
    ]


@pytest.mark.parametrize("cache", ["", "simplecache::"])
def test_a_query_is_kept_and_hides_neither_format_nor_compression(web, cache):
    for name, text in zip(FILES, ["Bees", "Owls"], strict=True):
        url = f"{cache}{web}/{name}?download=true&name=x.csv"
        assert read(url) == [(url, text)]
    with pytest.raises(ArcmillError, match="no such file"):
        read(f"{web}/absent.jsonl?download=true")


@pytest.mark.parametrize("inside", ["", "in", "in/*", "**/*.*"])
def test_the_members_of_a_zip(tmp_path, monkeypatch, inside):
    zipped(tmp_path / "a.zip", FILES)
    monkeypatch.chdir(tmp_path)
    sources = sources_at(f"zip://{inside}::a.zip")
    assert [source.path for source in sources] == [f"zip://{n}::{tmp_path}/a.zip" for n in FILES]
    monkeypatch.chdir("/")
    assert [r.text for source in sources for r in records_of(source)] == ["Bees", "Owls"]


def test_a_changed_member_is_noticed_and_read_anew(tmp_path):
    found = []
    for text in ("Bees", "Owls"):
        zipped(tmp_path / "a.zip", {"a.txt": text, "__MACOSX/._a.txt": "junk"})
        (source,) = sources_at(f"zip://::{tmp_path}/a.zip")
        assert [record.text for record in records_of(source)] == [text]
        found.append(source)
    assert found[0] != found[1]


def test_a_tar_and_an_archive_on_a_server(served, web, ftp):
    zipped(served / "a.zip", FILES)
    with tarfile.open(served / "a.tar.gz", "w:gz") as archive:
        archive.add(served / "in", "in")
    chains = [f"tar://::{served}/a.tar.gz", f"zip://in::simplecache::{web}/a.zip?x=1"]
    for chain in [*chains, f"zip://in/*::{ftp}/a.zip"]:
        assert [text for _, text in read(chain)] == ["Bees", "Owls"]


@pytest.mark.parametrize("form", ["ftp://{}/a.txt", "http://{}/a.txt", "zip://::ftp://{}/a.zip"])
def test_a_server_that_refuses_is_not_a_missing_file(form):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(ArcmillError, match="cannot be listed"):
            read(form.format(f"127.0.0.1:{closed.getsockname()[1]}"))


@pytest.mark.parametrize("ending", ["/", "/*/*.gz", "/**/*.gz"])
def test_a_subfolder_that_the_server_refuses_to_list_is_named(served, ending):
    (served / "shut").mkdir()
    with (
        ftp_server(served, shut=served / "shut") as url,
        pytest.raises(ArcmillError, match=r"ftp://reader@[\d.:]+/shut cannot be listed: 550"),
    ):
        read(url + ending)


def test_a_glob_on_a_web_server(web):
    assert read(f"{web}/*/*.gz") == [(f"{web}/in/a.jsonl.gz", "Bees")]


@pytest.mark.parametrize(
    ("host", "root"),
    [
        ("hdfs://node:8020", ""),
        ("hdfs://me@node", ""),
        ("sftp://me@node:2222", ""),
        ("ftp://[::1]:21", ""),
        ("abfss://node@account.dfs.core.windows.net", "node"),
        ("abstract://node", "node"),
    ],
)
def test_a_host_stays_in_the_url_of_each_file(host, root):
    """`root` is what the file system's paths keep of the host."""
    url = file_url(f"{host}/node/*", AbstractFileSystem(), f"{root}/node/*", f"{root}/node/a.txt")
    assert url == f"{host}/node/a.txt"


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://host/a%20b.jsonl.zst?download=true#top", ("jsonl", ".zst")),
        ("https://host/get.php?file=a.csv.gz", ("csv", ".gz")),
        ("s3://bucket/a.csv.gz?versionId=3", ("csv", ".gz")),
        ("/logs/app.jsonl.2.gz", ("jsonl", ".gz")),
        ("/logs/app.csv-20260101", ("csv", None)),
        ("/logs/app.log.1", (None, None)),
        ("s3://bucket/why?.txt", ("text", None)),
        ("zip://a.csv::s3://bucket/b.zip", ("csv", None)),
        ("/data/a::b?.tsv.xz", ("tsv", ".xz")),
    ],
)
def test_the_name_in_a_url(url, expected):
    assert (format_of(url), compression_of(url)) == expected


def test_only_a_password_is_hidden():
    assert shown("zip://a::sftp://me:p@ss@host/b@c.zip") == "zip://a::sftp://me@host/b@c.zip"
    assert shown("github://org:repo@main/a.txt") == "github://org:repo@main/a.txt"
    assert shown("https://host:80/@a?b=c:d@e") == "https://host:80/@a?b=c:d@e"
