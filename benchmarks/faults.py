"""Kills `arcmill parse` at random moments, and checks that it always ends with the reference rows.

    python -m benchmarks.faults --kills 50 [--s3] [--workers 2]

Half of the rounds start from a corpus in which one input has changed since. After each kill, the
tables must be readable and hold no row twice.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from operator import itemgetter
from pathlib import Path
from typing import Any

import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from arcmill.corpus.format.folder import open_folder
from arcmill.corpus.format.tables import keyed_tables, tables
from arcmill.corpus.upkeep.verify import verify
from arcmill.storage.folders import Storage
from benchmarks.object_store import BUCKET, s3_server

SAMPLE = Path(__file__).parent.parent / "examples" / "harbour.jsonl"
KEYS = {
    "arcs": ["doc_key", "sentence", "word"],
    "sentences": ["doc_key", "sentence"],
    "edges": ["doc_key", "sentence", "word", "head", "deprel"],
    "entities": ["doc_key", "sentence", "first_word"],
    "documents": ["doc_key"],
    "rejects": ["source", "position"],
}
Rows = Mapping[str, list[dict[str, Any]]]


def _order(table: str) -> list[str]:
    """A derived table has no key, and keeps the order of its rows within a sentence."""
    return KEYS.get(table, KEYS["sentences"])


def read_rows(out: str, provenance: bool = False) -> Rows:
    """What a reader who knows nothing of the manifest sees; by default, but for who and when."""
    storage, rows = Storage(out), {}
    for table in tables():
        parts = []
        for name in storage.sizes(table):
            with storage.open(f"{table}/{name}") as file:
                parts.append(pq.read_table(file))
        order = [(key, "ascending") for key in _order(table)]
        rows[table] = pa.concat_tables(parts).sort_by(order).to_pylist() if parts else []
    for document in rows["documents"] if not provenance else ():
        for name in ("parse_run", "ingested_at"):
            document.pop(name, None)
    return rows


def write_inputs(folder: Path) -> None:
    """A file that is cut into ranges, one that is cut by copying, and small ones."""
    folder.mkdir()
    lines = [*SAMPLE.read_bytes().splitlines(keepends=True), b"{broken\n"]
    (folder / "large.jsonl").write_bytes(b"".join(lines * 3))
    # With the same content, it would be a copy of the other.
    packed = pa.compress(b"".join([b"\n", *lines * 3]), "zstd", asbytes=True)
    (folder / "packed.jsonl.zst").write_bytes(packed)
    for number in range(6):
        (folder / f"small-{number}.txt").write_text(f"Boat {number} left the harbour at noon.")


class Trial:
    def __init__(self, work: Path, root: str, model: str, workers: int, seed: int) -> None:
        self._inputs, self._root, self._random = work / "inputs", root, random.Random(seed)
        write_inputs(self._inputs)
        self._command = [sys.executable, "-m", "arcmill", "parse", str(self._inputs)]
        self._command += [f"--model={model}", f"--workers={workers}", "--shard-mb=0.003"]
        self._command += ["--max-rejects=1", "--on-overwrite=replace"]
        started = time.monotonic()
        self._run(f"{root}/reference")
        self._seconds = time.monotonic() - started
        self._reference = read_rows(f"{root}/reference")

    def kill(self, times: int) -> int:
        """Kill runs this many times in all. Gives the number of rounds that it took."""
        rounds = 0
        while times:
            rounds += 1
            out = f"{self._root}/round-{rounds}"
            if rounds % 2 == 0:
                self._parse_an_older_version(out)
            # Up to three kills in a row, so that resuming is killed too.
            for _ in range(3):
                if not (times and self._run(out, self._random.uniform(0.1, 1) * self._seconds)):
                    break
                times -= 1
                check_whole_and_single(read_rows(out))
            self._run(out)
            assert not verify(open_folder(out))[1], f"{out} is not sound"
            found, expected = map(by_position, (read_rows(out), self._reference))
            assert _rounded(found) == _rounded(expected), f"{out} has other rows"
        return rounds

    def _parse_an_older_version(self, out: str) -> None:
        files = {file: file.read_bytes() for file in self._inputs.glob("[ls]*[e3].*")}
        for file, content in files.items():
            file.write_bytes(content.replace(b"the", b"one more"))
        self._run(out)
        for file, content in files.items():
            file.write_bytes(content)

    def _run(self, out: str, kill_after: float | None = None) -> bool:
        """Whether the run was killed: it alone, or together with its workers."""
        command = [*self._command, f"--out={out}"]
        with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
            try:
                assert process.wait(kill_after) == 0, "the run failed"
                return False
            except psutil.TimeoutExpired:
                workers = process.children(recursive=True)
                for victim in [process, *(workers if self._random.random() < 0.5 else [])]:
                    with suppress(psutil.NoSuchProcess):
                        victim.kill()
        wait_for_death(workers)
        return True


def wait_for_death(processes: list[psutil.Process]) -> None:
    deadline = time.monotonic() + 60
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, "a worker outlived its run"
                time.sleep(0.02)


def check_whole_and_single(rows: Rows) -> None:
    """What holds at every moment: no row stands twice, and each document has all its arcs."""
    for table, own in rows.items():
        assert len({tuple(row[key] for key in KEYS.get(table, row)) for row in own}) == len(own)
    words = sum(document["words"] for document in rows["documents"])
    known = {document["doc_key"] for document in rows["documents"]}
    assert words == sum(arc["doc_key"] in known for arc in rows["arcs"]), "a document lacks arcs"


def by_position(rows: Rows) -> Rows:
    """With a document's place in its file for a key, as an edited file's keys tell its past."""
    places = {row["doc_key"]: (row["source"], row["position"]) for row in rows["documents"]}
    keyed = {
        table: [row | {"doc_key": places[row["doc_key"]]} for row in rows[table]]
        for table in keyed_tables()
    }
    return {**rows, **{t: sorted(keyed[t], key=itemgetter(*_order(t))) for t in keyed}}


def _rounded(rows: Rows) -> Rows:
    """Small files may be packed in another way after a kill, which moves the last digits."""
    arcs = [{**arc, "confidence": _Nearly(arc["confidence"])} for arc in rows["arcs"]]
    return {**rows, "arcs": arcs}


class _Nearly(float):
    def __eq__(self, other: object) -> bool:
        return isinstance(other, float) and abs(self - other) < 1e-4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--s3", action="store_true", help="write to an S3 server on loopback")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--model", default="en")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work, ExitStack() as stack:
        if arguments.s3:
            os.environ.update(stack.enter_context(s3_server()))
        root = f"s3://{BUCKET}" if arguments.s3 else work
        trial = Trial(Path(work), root, arguments.model, arguments.workers, arguments.seed)
        rounds = trial.kill(arguments.kills)
    print(f"{arguments.kills} kills in {rounds} rounds: each ended with the reference rows")


if __name__ == "__main__":
    main()
