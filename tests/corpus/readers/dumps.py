"""Writing small dumps, and reading them as a run does."""

import bz2
import gzip
import io
import json
import logging
import lzma
import threading
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import FTPHandler
from pyftpdlib.ioloop import IOLoop
from pyftpdlib.servers import FTPServer

from arcmill.inputs.listing import list_sources
from arcmill.inputs.options import ReadOptions
from arcmill.inputs.reader import open_reader
from arcmill.inputs.records import Counts, Interpreter
from arcmill.inputs.sources import open_source

COMPRESS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def parquet(table, **options):
    out = io.BytesIO()
    pq.write_table(pa.table(table), out, **options)
    return out.getvalue()


def arrow(columns, create=pa.ipc.new_stream, **options):
    out, table = io.BytesIO(), pa.table(columns)
    with create(out, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table)
    return out.getvalue()


def warc(body, kind="conversion", length=None, **headers):
    lines = ["WARC/1.0", f"WARC-Type: {kind}", f"Content-Length: {length or len(body)}"]
    lines += [f"WARC-{name.replace('_', '-')}: {value}" for name, value in headers.items()]
    return "\r\n".join([*lines, "", ""]).encode() + body + b"\r\n\r\n"


def conllu(*sentences):
    return "".join(
        "".join(f"{n}\t{form}" + "\t_" * 8 + "\n" for n, form in enumerate(words.split(), 1)) + "\n"
        for words in sentences
    ).encode()


@contextmanager
def ftp_server(folder, shut=None):
    """Gives its URL, with the password `secret`. It refuses to list the subfolder `shut`."""
    logging.getLogger("pyftpdlib").addHandler(logging.NullHandler())
    users = DummyAuthorizer()
    users.add_user("reader", "secret", str(folder), perm="elrdfmw")
    if shut:
        users.override_perm("reader", str(shut), "e")
    handler = type("Own", (FTPHandler,), {"authorizer": users, "auth_failed_timeout": 0})
    server, done = FTPServer(("127.0.0.1", 0), handler, IOLoop()), threading.Event()

    def serve():
        while not done.is_set():
            server.ioloop.loop(0.01, blocking=False)
        server.close_all()

    (thread := threading.Thread(target=serve, daemon=True)).start()
    try:
        yield f"ftp://reader:secret@127.0.0.1:{server.address[1]}"
    finally:
        done.set()
        thread.join()


def sources_at(location, format_name=None):
    return list(list_sources([location], format_name, "", allow_empty=False).sources.values())


def records_of(source, **options):
    return Interpreter(ReadOptions(**options)).read(source, None, Counts())


class Dumps:
    """`read` also reads each file in spans, where it has any, and demands the same records."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def source(self, name, content, format_name=None):
        (source,) = sources_at(str(self.write(name, content)), format_name)
        return source

    def read(self, name, content, span_bytes=1, **values):
        options = ReadOptions(**values)
        source = self.source(name, content, options.format)
        with open_source(source) as stream:
            self.spans = open_reader(source.format, stream, options).spans(span_bytes)
        records, self.counts = self._read(source, options, [None])
        if self.spans:
            assert self._read(source, options, self.spans) == (records, self.counts)
        return records

    def texts(self, name, content, **values):
        """Each document's text, and each reject's reason in brackets."""
        records = self.read(name, content, **values)
        return [f"[{record.reason}]" if record.reason else record.text for record in records]

    def _read(self, source, options, spans):
        counts, interpreter = Counts(), Interpreter(options)
        return [r for span in spans for r in interpreter.read(source, span, counts)], counts
