"""Inputs, output and models on S3 and on an FTP server."""

import gzip
import io
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import fsspec
import pytest

from arcmill.corpus.format.claim import claimed
from arcmill.errors import ArcmillError
from arcmill.models.locate import upload_folder
from arcmill.storage.folders import Storage
from benchmarks.faults import Trial
from benchmarks.object_store import BUCKET, s3_server
from tests.corpus.readers.dumps import ftp_server, sources_at
from tests.corpus.support import LINES, assert_same_rows
from tests.support import call_arcmill, run_arcmill

pytestmark = pytest.mark.xdist_group("s3")
ROOT = f"s3://{BUCKET}"


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    cache = {"XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache"))}
    with s3_server() as environment, patch.dict(os.environ, environment | cache):
        yield fsspec.filesystem("s3", use_listings_cache=False)


def test_everything_on_s3_grows_as_on_a_disk(s3, space):
    upload_folder(Path(space.model), f"{ROOT}/model")
    arguments = ["parse", f"{ROOT}/inbox", f"--out={ROOT}/corpus", f"--model={ROOT}/model"]
    files = {
        "a.jsonl": "".join(LINES * 2).encode(),
        "b.jsonl.gz": gzip.compress("".join(LINES[::-1] * 2).encode()),
        "c.jsonl": LINES[0].encode(),
        "d.jsonl": LINES[1].encode(),
    }
    for changes, documents in ((files, 34), ({"d.jsonl": LINES[2].encode()}, 1)):
        for name, content in changes.items():
            s3.pipe_file(f"{ROOT}/inbox/{name}", content)
            space.write(name, content)
        result = call_arcmill(
            *arguments, "--shard-mb=0.003", "--workers=1", "--json", "--on-overwrite=replace"
        )
        assert json.loads(result.stdout)["documents"] == documents
        space.parse(on_overwrite="replace")
    assert_same_rows(space.rows(f"{ROOT}/corpus"), space.rows(), ["source"])
    count = call_arcmill("sql", f"{ROOT}/corpus", "SELECT count(*) AS n FROM documents", "--json")
    assert json.loads(count.stdout) == [{"n": 34}]


def test_folders_and_globs_on_s3(s3):
    for name in ["a.txt", "b/c.txt", "b/d/e.txt", "b/_temporary/f.txt", "b/_SUCCESS"]:
        s3.pipe_file(f"{ROOT}/tree/{name}", b"Bees")
    everything = ["a.txt", "b/c.txt", "b/d/e.txt"]
    patterns = {"": everything, "**/*.txt": everything, "*": everything, "*/*.txt": ["b/c.txt"]}
    for pattern, names in patterns.items():
        found = [source.path for source in sources_at(f"{ROOT}/tree/{pattern}")]
        assert found == [f"{ROOT}/tree/{name}" for name in names]


def test_a_corpus_on_ftp_keeps_its_host_and_stores_no_password(space):
    space.write("a.jsonl", *LINES[:3])
    with ftp_server(space.folder) as url:
        out = f"{url}/deep/corpus"
        command = ["parse", f"{url}/{space.inbox.name}", f"--out={out}", "--model", space.model]
        said = run_arcmill(*command, "--workers=1")
        space.write("b.jsonl", *LINES[3:5])
        again = run_arcmill(*command, "--workers=1")
        count = run_arcmill("sql", out, "SELECT count(*) AS n FROM documents", "--json")
        refused = run_arcmill("status", out.replace("secret", "secrets"), status=1)
    assert json.loads(count.stdout) == [{"n": 5}]
    assert len(space.rows(space.folder / "deep/corpus")["documents"]) == 5
    assert out.replace(":secret", "") in refused.stderr and refused.stderr.count("\n") == 1
    assert all("secret" not in run.stdout + run.stderr for run in (said, again, refused))
    files = [path for path in (space.folder / "deep").rglob("*") if path.is_file()]
    assert files and all(b"secret" not in path.read_bytes() for path in files)


def test_threads_share_a_folder_on_ftp(tmp_path):
    with ftp_server(tmp_path) as url, ThreadPoolExecutor(4) as threads:
        storage = Storage(f"{url}/a/b")
        assert storage.url == f"{url}/a/b".replace(":secret", "")
        list(threads.map(lambda n: storage.write_json(f"c/{n}", n), range(8)))
        assert list(threads.map(lambda n: storage.read_json(f"c/{n}"), range(8))) == [*range(8)]
        with pytest.raises(FileExistsError):
            storage.create("c/1", b"")
        storage.remove(["c/1", "c/1"])
        assert len(Storage(storage.url).sizes("c")) == 7


def test_a_claim_on_s3_is_exclusive(s3):
    storage = Storage(f"{ROOT}/claimed")
    with claimed(storage, "one", 60), pytest.raises(ArcmillError, match="in use"):
        claimed(storage, "two", 60).__enter__()
    with pytest.raises(FileExistsError):
        storage.create("_arcmill/claims/1.json", b"{}")


def test_a_large_file_on_s3_is_whole_and_moves(s3):
    storage, content = Storage(f"{ROOT}/large"), os.urandom(9 << 20)
    storage.write("a", io.BytesIO(content))
    storage.move("a", "b")
    assert storage.sizes("") == {"b": len(content)} and storage.read_bytes("b") == content


def test_a_bucket_that_is_not_there_is_one_line(s3, space):
    space.write("a.jsonl", LINES[0])
    result = run_arcmill(
        "parse", space.inbox, "--out=s3://absent/x", "--model", space.model, status=1
    )
    assert "bucket" in result.stderr and result.stderr.count("\n") == 1


def test_missing_credentials_are_one_line(s3, tmp_path):
    anonymous = {k: v for k, v in os.environ.items() if not k.startswith("AWS_") or "KEY" not in k}
    absent = dict.fromkeys(
        ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"), str(tmp_path / "none")
    )
    result = run_arcmill("status", f"{ROOT}/corpus", status=1, env=anonymous | absent)
    assert result.stderr == "arcmill: Unable to locate credentials\n"


def test_kills_at_random_moments(s3, tmp_path, tiny_model):
    assert Trial(tmp_path, f"{ROOT}/kills", tiny_model, workers=1, seed=2).kill(3)
