"""Azure and Google Cloud Storage, through their real clients and emulators: `make stores-test`."""

import asyncio
import base64
import gzip
import io
import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import HTTPServer
from pathlib import Path
from unittest.mock import patch

import fsspec
import pytest

from arcmill.corpus.pools import for_the_driver
from arcmill.errors import MachineFault
from arcmill.models.locate import upload_folder
from arcmill.storage.folders import Storage
from benchmarks.object_store import BUCKET, free_port
from tests.corpus.support import LINES, assert_same_rows
from tests.corpus.test_stores import Interrupted, winners
from tests.support import call_arcmill


@contextmanager
def azurite(folder):
    port, key = free_port(), base64.b64encode(os.urandom(32)).decode()
    command = [
        *(
            Path(os.environ["AZURITE"]).absolute(),
            "--blobHost",
            "127.0.0.1",
            "--blobPort",
            str(port),
        ),
        *("--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent"),
    ]
    # With a connection string, adlfs looks for no other credential.
    login = (
        f"DefaultEndpointsProtocol=http;AccountName=trial;AccountKey={key};"
        f"BlobEndpoint=http://127.0.0.1:{port}/trial"
    )
    accounts = os.environ | {"AZURITE_ACCOUNTS": f"trial:{key}"}
    with (
        subprocess.Popen(command, cwd=folder, env=accounts, stdout=subprocess.DEVNULL) as server,
        client_settings("az", folder, AZURE_STORAGE_CONNECTION_STRING=login),
    ):
        try:
            wait_for(port)
            fsspec.filesystem("az").mkdir(BUCKET)
            yield f"az://{BUCKET}", server.kill
        finally:
            server.kill()


@contextmanager
def gcs_emulator(folder):
    """The emulator ignores `ifGenerationMatch=0`. In `BUCKET`, it is made to answer as GCS does."""
    from gcp_storage_emulator.exceptions import NotFound
    from gcp_storage_emulator.handlers import objects
    from gcp_storage_emulator.server import create_server

    upload = objects._multipart_upload

    def checked(request, response, storage):
        # It serves one request at a time, so this is atomic.
        conditional = request.query.get("ifGenerationMatch") == ["0"]
        if conditional and request.params["bucket_name"] == BUCKET:
            with suppress(NotFound):
                storage.get_file_obj(BUCKET, request.data["meta"]["name"])
                response.status = HTTPStatus.PRECONDITION_FAILED
                return
        upload(request, response, storage)

    port = free_port()
    with (
        client_settings(
            "gs",
            folder,
            STORAGE_EMULATOR_HOST=f"http://127.0.0.1:{port}",
            FSSPEC_GS_TOKEN="anon",
            # Both its search for credentials and its telemetry would ask a metadata service.
            NO_GCE_CHECK="true",
            GCSFS_NO_TELEMETRY="1",
            # That part of gcsfs speaks gRPC, and the emulator does not.
            GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT="false",
        ),
        patch.dict(fsspec.config.conf, gs={"token": "anon"}),
        patch.object(objects, "_multipart_upload", checked),
        # It prints a traceback whenever gcsfs cancels a request.
        patch.object(HTTPServer, "handle_error"),
        create_server("127.0.0.1", port, in_memory=True, default_bucket=BUCKET) as server,
    ):
        yield f"gs://{BUCKET}", server.stop


@contextmanager
def client_settings(protocol, folder, **variables):
    own = {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", "XDG_CACHE_HOME": str(folder)}
    with patch.dict(os.environ, own | variables):
        # fsspec keeps its clients, each with the address that it first read.

        fsspec.get_filesystem_class(protocol).clear_instance_cache()
        yield


def wait_for(port):
    for _ in range(600):
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.2)
    raise TimeoutError("the emulator did not start")


@pytest.fixture(scope="module", params=[azurite, gcs_emulator])
def emulator(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("emulator")) as running:
        yield running


@pytest.fixture
def root(emulator):
    return emulator[0]


def test_a_corpus_grows_and_shrinks_as_on_a_disk(root, space):
    upload_folder(Path(space.model), f"{root}/model")
    out, inbox = f"{root}/corpus", Storage(f"{root}/inbox")
    parse = ["parse", inbox.url, f"--out={out}", f"--model={root}/model", "--on-overwrite=replace"]
    files = {
        "a.jsonl": "".join(LINES * 2).encode(),
        # With the same content, it would be a copy of the other.
        "b.jsonl.gz": gzip.compress("".join(["\n", *LINES * 2]).encode()),
        "c.jsonl": LINES[0].encode(),
        "d.jsonl": LINES[1].encode(),
    }
    for changes, documents in ((files, 34), ({"d.jsonl": LINES[2].encode()}, 1), ({}, 0)):
        for name, content in changes.items():
            inbox.write(name, io.BytesIO(content))
            space.write(name, content)
        workers = ["--workers=1"] * (documents == 34)
        result = call_arcmill(*parse, "--shard-mb=0.003", "--json", *workers)
        assert json.loads(result.stdout)["documents"] == documents
        space.parse(on_overwrite="replace")
    for corpus in (out, space.out):
        call_arcmill("compact", corpus)
        call_arcmill("delete", corpus, "--where", f"doc_id = {json.loads(LINES[3])['id']!r}")
    assert_same_rows(space.rows(out), space.rows(), ["source"])
    count = call_arcmill("sql", out, "SELECT count(*) AS n FROM documents", "--json")
    assert json.loads(count.stdout) == [{"n": 30}]


def test_of_many_rivals_one_gets_the_claim(root):
    assert [winners(Storage(f"{root}/claimed")) for _ in range(5)] == [1] * 5


@pytest.mark.parametrize("size", [100, 9 << 20])
def test_a_write_is_whole_or_absent(root, size):
    storage, content = Storage(f"{root}/{size}"), os.urandom(size)
    storage.write("f/a", io.BytesIO(content))
    with pytest.raises(KeyboardInterrupt):
        storage.write("f/a", Interrupted(bytes(size)))
    storage.move("f/a", "f/b")
    assert storage.sizes("f") == {"b": size} and storage.read_bytes("f/b") == content


def test_an_outage_is_a_fault_of_the_machine(emulator, monkeypatch):
    """It stops the emulator, so it comes last."""
    root, stop = emulator
    storage = Storage(f"{root}/outage")
    storage.write("a", io.BytesIO(b"rows"))
    file, sleep = storage.open("a"), asyncio.sleep
    stop()
    # The clients would go on trying for minutes.
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: sleep(0))
    with pytest.raises(Exception) as raised:
        file.read()
    assert isinstance(for_the_driver(raised.value), MachineFault | OSError)
    for use in (storage.exists, storage.sizes, storage.read_bytes):
        with pytest.raises(OSError, match="connect"):
            use("a")
    assert call_arcmill("status", storage.url, status=1).stderr.count("\n") == 1


def test_a_store_that_ignores_the_condition_is_refused(space):
    space.write("a.jsonl", LINES[0])
    with gcs_emulator(space.folder):
        (fs := fsspec.filesystem("gs")).mkdir("plain")
        arguments = ["parse", space.inbox, "--out=gs://plain/corpus", "--model", space.model]
        assert "cannot create a file exclusively" in call_arcmill(*arguments, status=2).stderr
        assert not fs.find("plain")
