"""A fault of a disk, a network or memory never becomes a reject."""

import errno
import gzip
import io
import subprocess
import sys
import tempfile

import aiohttp
import botocore.exceptions
import fsspec
import pyarrow as pa
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from arcmill.inputs.options import ReadOptions
from arcmill.inputs.reader import reader_class
from arcmill.inputs.sources import SourceError, open_source
from tests.corpus.readers.dumps import (
    COMPRESS,
    arrow,
    conllu,
    jsonl,
    parquet,
    records_of,
    sources_at,
    warc,
)
from tests.corpus.readers.published import long_window

TEXTS = [f"The tide turned {n * 7919 % 10007} times." for n in range(200)]
LINES = jsonl(*({"text": text} for text in TEXTS))
FILES = {
    "a.jsonl": LINES,
    **{f"a.jsonl{suffix}": compress(LINES) for suffix, compress in COMPRESS.items()},
    "a.csv": ("id,text\n" + "".join(f'1,"{text}\n{text}"\n' for text in TEXTS)).encode(),
    "a.txt": LINES,
    "wiki_00": "".join(f'<doc id="1">\n{text}\n</doc>\n' for text in TEXTS).encode(),
    "a.conllu": conllu(*TEXTS),
    "a.wet": b"".join(warc(text.encode()) for text in TEXTS),
    "a.parquet": parquet({"text": TEXTS * 40}, row_group_size=400),
    "a.parquet.gz": gzip.compress(parquet({"text": TEXTS})),
    "a.arrow": arrow({"text": TEXTS}),
    "a.feather": arrow({"text": TEXTS}, pa.ipc.new_file),
}
# None is a transfer that ends early, with no error.
FAULTS = [
    OSError(errno.EIO, "Input/output error"),
    OSError("no number"),
    ConnectionResetError(),
    TimeoutError(),
    EOFError(),
    ValueError("I/O operation on closed file"),
    botocore.exceptions.ReadTimeoutError(endpoint_url="store"),
    aiohttp.ClientPayloadError("not completed"),
    MemoryError(),
    None,
]


class Failing(io.BytesIO):
    """Fails in the read that would pass byte `at`."""

    def __init__(self, content, at, fault):
        super().__init__(content)
        self.at, self.fault = at, fault

    def read(self, size=-1):
        if self.tell() <= self.at < self.tell() + size:
            if self.fault:
                raise self.fault
            size = self.at - self.tell()
        return super().read(size)


@pytest.fixture
def stored(tmp_path):
    def store(name):
        fsspec.filesystem("memory").pipe(url := f"memory://{tmp_path.name}/{name}", FILES[name])
        return sources_at(url)[0]

    yield store
    fsspec.filesystem("memory").rm(tmp_path.name, recursive=True)


def assert_no_reject(source, expected):
    records = []
    with pytest.raises(expected):
        records.extend(records_of(source))
    assert not any(record.reason for record in records)


@pytest.mark.parametrize("name", FILES)
def test_a_failing_read_leaves_the_input_for_later(stored, monkeypatch, name):
    source, content = stored(name), FILES[name]
    whole = list(records_of(source))
    assert whole
    assert not any(record.reason for record in whole)
    for fault in FAULTS:
        for at in (4, len(content) // 2, len(content) - 2):
            opened = Failing(content, at, fault)
            monkeypatch.setattr(MemoryFileSystem, "_open", lambda *_, file=opened, **__: file)
            assert_no_reject(source, MemoryError if isinstance(fault, MemoryError) else SourceError)
    monkeypatch.undo()
    assert list(records_of(source)) == whole


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_a_failing_read_does_not_decide_how_a_file_is_cut(stored, monkeypatch, name):
    source, content = stored(name), FILES[name]
    opened = Failing(content, len(content) - 2, FAULTS[1])
    monkeypatch.setattr(MemoryFileSystem, "_open", lambda *_, **__: opened)
    with pytest.raises(SourceError, match="no number"), open_source(source) as stream:
        reader_class(source.format)(stream, ReadOptions()).spans(1000)


@pytest.mark.parametrize("method", ["info", "_open"])
def test_a_store_that_is_down_leaves_the_input_for_later(stored, monkeypatch, method):
    def fail(*_, **__):
        raise botocore.exceptions.EndpointConnectionError(endpoint_url="store")

    source = stored("a.jsonl")
    with monkeypatch.context() as patch:
        patch.setattr(MemoryFileSystem, method, fail)
        assert_no_reject(source, SourceError)


@pytest.mark.parametrize("method", ["write", "read"])
def test_a_failing_scratch_disk_is_no_damage(stored, monkeypatch, method):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile.SpooledTemporaryFile, method, fail)
    assert_no_reject(stored("a.parquet.gz"), SourceError)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_no_room_for_the_zstd_window_is_no_damage():
    program = """
import io, resource, sys
from arcmill.inputs.streams import Stream
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
Stream(io.BytesIO(sys.stdin.buffer.read()), ".zst").read(100)
"""
    command = [sys.executable, "-c", program]
    result = subprocess.run(command, input=long_window(LINES), capture_output=True, check=False)
    assert result.stderr.splitlines()[-1].startswith(b"MemoryError")
