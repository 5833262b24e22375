"""Claims, writes and errors on stores that behave as the clients of other stores do."""

import io
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import FunctionType, SimpleNamespace

import fsspec
import pytest
from botocore.exceptions import ClientError, EndpointConnectionError
from fsspec import AbstractFileSystem
from fsspec.implementations.arrow import ArrowFSWrapper
from fsspec.implementations.memory import MemoryFileSystem
from pyarrow.fs import LocalFileSystem
from s3fs.errors import translate_boto_error

from arcmill.corpus.format import claim
from arcmill.corpus.pools import for_the_driver
from arcmill.errors import ArcmillError, MachineFault, UsageError, is_for_the_user, is_machine_fault
from arcmill.inputs.sources import Source, open_source
from arcmill.inputs.stamps import size_and_stamp
from arcmill.storage import outages
from arcmill.storage.folders import Storage, exists, writing_whole
from tests.corpus.readers.dumps import ftp_server


def store(protocol="s3", **methods):
    """A folder in memory, on a file system with this protocol and these methods."""

    kind = type("Store", (MemoryFileSystem,), {"protocol": (protocol, "trial"), **methods})
    fsspec.register_implementation("trial", kind, clobber=True)
    return Storage(f"trial://{uuid.uuid4().hex}")


def put(fs, path, value, **options):
    MemoryFileSystem._open(fs, path, "wb").write(value)


def winners(storage, rivals=6):
    """How many get the claim, of those who ask for it at the same moment."""
    start = threading.Barrier(rivals)

    def contend(number):
        start.wait()
        try:
            return bool(held.enter_context(claim.claimed(storage, f"run-{number}", 600)))
        except ArcmillError as error:
            assert "in use" in str(error)
            return False

    with ExitStack() as held, ThreadPoolExecutor(rivals) as threads:
        return sum(threads.map(contend, range(rivals)))


@pytest.fixture(params=["ftp", "hdfs"])
def file_server(request, tmp_path):
    if request.param == "ftp":
        with ftp_server(tmp_path) as url:
            yield Storage(url)
    else:
        # What fsspec reaches HDFS through, over a local disk.
        storage = Storage(tmp_path)
        kind = type("Hdfs", (ArrowFSWrapper,), {"protocol": "hdfs"})
        storage.fs, storage.local = kind(LocalFileSystem()), False
        yield storage


def test_of_many_rivals_on_a_file_server_one_gets_the_claim(file_server):
    assert [winners(file_server, 4) for _ in range(3)] == [1] * 3


def test_a_creator_who_stalls_before_the_last_step_blocks_nobody_and_loses(
    file_server, monkeypatch
):
    rename = file_server.fs.mv

    def overtaken(*paths):
        monkeypatch.undo()
        file_server.create("a/file", b"quick")
        rename(*paths)

    monkeypatch.setattr(file_server.fs, "mv", overtaken)
    with pytest.raises(FileExistsError):
        file_server.create("a/file", b"slow")
    assert file_server.sizes("a") == {"file": 5}


def test_an_export_to_a_file_server_is_whole_or_absent(file_server, tmp_path):
    with writing_whole(file_server.fs, file_server.path("a")) as file:
        file.write(b"whole")
    with pytest.raises(KeyError), writing_whole(file_server.fs, file_server.path("a")) as file:
        file.write(b"cut")
        raise KeyError
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"whole"}


def s3_error(status, code):
    response = {"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": status}}
    return translate_boto_error(ClientError(response, "PutObject"))


def unimplemented(*arguments, **options):
    raise s3_error(501, "NotImplemented")


@pytest.mark.parametrize(
    "methods",
    [
        {"pipe_file": put},
        {"pipe_file": lambda fs, path, value: put(fs, path, value)},
        {"pipe_file": unimplemented},
        {
            "pipe_file": AbstractFileSystem.pipe_file,
            "_open": lambda fs, path, mode, **_: MemoryFileSystem._open(
                fs, path, mode.replace("x", "w")
            ),
        },
    ],
    ids=["ignores the condition", "has no mode", "answers 501", "checks and then writes"],
)
def test_a_store_that_cannot_exclude_is_refused(methods):
    storage = store(**methods)
    with pytest.raises(UsageError, match="cannot create a file exclusively"):
        claim.claimed(storage, "one", 60).__enter__()
    assert not storage.fs.find(storage.root)


@pytest.mark.parametrize(
    "refusal", [(412, "PreconditionFailed"), (412, "412"), (409, "ConditionalRequestConflict")]
)
@pytest.mark.parametrize("winner", ["rival", "nobody", "own first request"])
def test_a_refused_conditional_write_is_a_lost_race(refusal, winner):
    requests = []

    def pipe_file(fs, path, value, mode="overwrite"):
        requests.append(path)
        first = len(requests) == 1
        if first and winner != "nobody":
            put(fs, path, value.replace(b'"one"', b'"two"') if winner == "rival" else value)
        if first or (mode == "create" and fs.exists(path)):
            raise s3_error(*refusal)
        put(fs, path, value)

    storage = store(pipe_file=pipe_file)
    if winner == "rival":
        with pytest.raises(ArcmillError, match="in use by the run 'two'"):
            claim.claimed(storage, "one", 60).__enter__()
    else:
        with claim.claimed(storage, "one", 60):
            assert claim.holder_of(storage).run_id == "one"


class Interrupted(io.BytesIO):
    def read(self, size=-1):
        if self.tell() or size < 0:
            raise KeyboardInterrupt
        return super().read(size)


@pytest.mark.parametrize("size", [100, 9 << 20])
def test_an_interrupted_write_leaves_the_old_file_where_autocommit_is_ignored(size):
    def open_file(fs, path, mode, **options):
        file = MemoryFileSystem._open(fs, path, mode, **options | {"autocommit": True})
        file.commit()
        return file

    storage = store("abfs", _open=open_file)
    storage.write("a", io.BytesIO(b"old"))
    with pytest.raises(KeyboardInterrupt):
        storage.write("a", Interrupted(bytes(size)))
    assert storage.read_bytes("a") == b"old"


def test_a_move_on_azure_does_not_trust_a_copy_that_is_still_pending():
    storage = store("abfs", cp_file=lambda fs, source, target: put(fs, target, b""))
    storage.write("a", io.BytesIO(b"rows"))
    storage.move("a", "b")
    assert (storage.read_bytes("a"), storage.read_bytes("b")) == (None, b"rows")


def raising(error, module):
    """A function of that module which raises the error."""

    def fail(*arguments, **options):
        raise error

    return FunctionType(fail.__code__, {"__name__": module}, closure=fail.__closure__)


@pytest.mark.parametrize(
    ("kind", "module"),
    [
        (type("HttpError", (Exception,), {"__module__": "gcsfs.retry"}), "other"),
        (type("RefreshError", (Exception,), {"__module__": "google.auth.exceptions"}), "other"),
        (type("RequestError", (Exception,), {"__module__": "azure.core.exceptions"}), "other"),
        (ValueError, "gcsfs.retry"),
        (RuntimeError, "adlfs.spec"),
        (EOFError, "ftplib"),
    ],
)
def test_a_clients_own_error_is_a_fault_of_the_machine(kind, module):
    fail = raising(kind("The service is down\nRequestId: 1"), module)
    with pytest.raises(kind) as raised:
        fail()
    assert is_for_the_user(raised.value)
    assert isinstance(for_the_driver(raised.value), MachineFault)
    storage = store(cat_file=fail, info=fail)
    for use in (storage.read_bytes, storage.exists, lambda name: exists(f"trial://{name}")):
        with pytest.raises(OSError, match=r"^The service is down$"):
            use("a")


@pytest.mark.parametrize("module", ["arcmill.text.pipeline", "google.protobuf", "azurelike"])
def test_the_same_error_from_elsewhere_is_not(module):
    with pytest.raises(ValueError) as raised:
        raising(ValueError("no"), module)()
    assert not is_machine_fault(raised.value) and not is_for_the_user(raised.value)


def test_a_host_of_the_same_name_does_not_take_a_live_claim_for_dead(tmp_path, monkeypatch):
    if not (boot := Path("/proc/sys/kernel/random/boot_id")).exists():
        pytest.skip("not Linux")
    storage, read = Storage(tmp_path), Path.read_text
    # Here, its number belongs to another process.
    process = claim.Process.current()._replace(started=1)
    storage.save(
        "_arcmill/claims/1.json", claim.Holder(run_id="one", process=process, expires=1e12)
    )
    assert claim.holder_of(storage) is None
    monkeypatch.setattr(Path, "read_text", lambda path: "other" if path == boot else read(path))
    with pytest.raises(ArcmillError, match="in use by the run 'one'"):
        claim.claimed(storage, "two", 60).__enter__()


@pytest.fixture
def flaky(monkeypatch):
    """A store, and a list of the errors that its next requests raise."""
    errors = []

    def failing(method):
        def request(*arguments, **options):
            if errors:
                raise errors.pop(0)
            return method(*arguments, **options)

        return request

    def opened(fs, path, mode="rb", **options):
        if mode != "rb":
            return MemoryFileSystem._open(fs, path, mode, **options)
        file = io.BytesIO(MemoryFileSystem.cat_file(fs, path))
        file.read = failing(file.read)
        return file

    monkeypatch.setenv(outages.PATIENCE, "60")
    monkeypatch.setattr(outages, "_known", {})
    monkeypatch.setattr(outages, "pause", lambda: None)
    names = ("cat_file", "pipe_file", "ls", "info", "rm_file", "cp_file")
    methods = {name: failing(getattr(MemoryFileSystem, name)) for name in names}
    return store(_open=opened, **methods), errors


DOWN = EndpointConnectionError(endpoint_url="http://127.0.0.1:9")


@pytest.mark.parametrize("error", [DOWN, s3_error(503, "ServiceUnavailable"), TimeoutError()])
def test_an_outage_is_waited_out_in_every_request(flaky, error, capsys):
    storage, errors = flaky
    storage.write_json("a", 1)
    source = Source(storage.path("a"), "text", *size_and_stamp(storage.fs.info(storage.path("a"))))

    def after_an_outage(request, *arguments):
        errors.extend([error] * 3)
        result = request(*arguments)
        assert not errors
        return result

    with ExitStack() as stack:
        stream = after_an_outage(stack.enter_context, open_source(source))
        assert after_an_outage(stream.read) == b"1"
    after_an_outage(storage.write_json, "a", 22)
    after_an_outage(storage.create, "b", b"")
    after_an_outage(storage.move, "a", "c")
    after_an_outage(storage.remove, ["b"])
    assert after_an_outage(storage.exists, "c") and after_an_outage(storage.read_json, "c") == 22
    assert after_an_outage(storage.sizes, "") == {"c": 2}
    assert after_an_outage(storage.open("c").read) == b"22"
    said = capsys.readouterr().err
    assert said.count("does not answer") == said.count("answers again") == 10


def test_no_wait_for_a_wrong_address_or_a_refusal_and_none_without_end(flaky, monkeypatch):
    storage, errors = flaky

    def fails_after(count, *coming):
        errors[:] = coming
        with pytest.raises(OSError):
            storage.read_bytes("a")
        assert len(coming) - len(errors) == count

    fails_after(1, DOWN, DOWN)
    errors.clear()
    assert storage.read_bytes("a") is None
    fails_after(1, s3_error(403, "AccessDenied"), DOWN)
    clock = [0]
    monkeypatch.setattr(outages, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(outages, "pause", lambda: clock.insert(0, clock[0] + 25))
    fails_after(4, *[DOWN] * 9)
    # The patience is the store's, and not each request's.
    fails_after(1, DOWN, DOWN)
