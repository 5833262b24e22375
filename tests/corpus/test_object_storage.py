"""Inputs, output and models on S3."""

import gzip
import json
import os
from pathlib import Path
from unittest.mock import patch

import fsspec
import pytest

from arcmill.corpus.ledger.claim import claimed
from arcmill.errors import ArcmillError
from arcmill.storage.folders import Storage
from arcmill.store.remote import upload_folder
from benchmarks.faults import Trial
from benchmarks.object_store import BUCKET, s3_server
from tests.corpus.support import LINES, assert_same_rows
from tests.support import run_arcmill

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
        "b.jsonl.gz": gzip.compress("".join(LINES * 2).encode()),
        "c.jsonl": LINES[0].encode(),
        "d.jsonl": LINES[1].encode(),
    }
    for changes, documents in ((files, 34), ({"d.jsonl": LINES[2].encode()}, 1)):
        for name, content in changes.items():
            s3.pipe_file(f"{ROOT}/inbox/{name}", content)
            space.write(name, content)
        result = run_arcmill(*arguments, "--shard-mb=0.003", "--workers=1", "--json")
        assert json.loads(result.stdout)["documents"] == documents
        space.parse()
    assert_same_rows(space.rows(f"{ROOT}/corpus"), space.rows(), ["source"])
    count = run_arcmill("sql", f"{ROOT}/corpus", "SELECT count(*) AS n FROM documents", "--json")
    assert json.loads(count.stdout) == [{"n": 34}]


def test_a_claim_on_s3_is_exclusive(s3):
    storage = Storage(f"{ROOT}/claimed")
    with claimed(storage, "one", 60), pytest.raises(ArcmillError, match="in use"):
        claimed(storage, "two", 60).__enter__()
    with pytest.raises(FileExistsError):
        storage.create("_arcmill/claims/1.json", b"{}")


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
