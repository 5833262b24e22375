"""Kills compact, delete, reparse and the upgrade at random moments, while queries run.

    python -m benchmarks.upkeep_faults --kills 50 [--s3] [--format-1 CORPUS]

A kill falls between the command's claim on the corpus and its end. After a rerun, the corpus must
be sound and have the rows of an undisturbed run.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

import arcmill
from arcmill.corpus.format.claim import holder_of
from arcmill.corpus.format.folder import open_folder
from arcmill.corpus.upkeep.verify import verify
from arcmill.storage.folders import Storage
from benchmarks.faults import check_whole_and_single, read_rows, wait_for_death, write_inputs
from benchmarks.object_store import BUCKET, s3_server

COMMANDS = ("compact", "delete", "reparse", "upgrade")
_FORMAT_1 = Path(__file__).parent.parent / "tests/formats/version_1"
_ARCMILL = [sys.executable, "-m", "arcmill"]
_MISMATCHES = """
    SELECT count(*) AS documents, count(*) FILTER (
        d.n IS DISTINCT FROM 1 OR d.words != coalesce(a.n, 0) OR d.sentences != coalesce(s.n, 0)
    ) AS wrong
    FROM (SELECT doc_key, count(*) n, max(words) words, max(sentences) sentences
        FROM documents GROUP BY 1) d
    FULL JOIN (SELECT doc_key, count(*) n FROM arcs GROUP BY 1) a USING (doc_key)
    FULL JOIN (SELECT doc_key, count(*) n FROM sentences GROUP BY 1) s USING (doc_key)
"""


class Outcome(NamedTuple):
    rounds: int
    queries: int


def check_query(corpus: arcmill.Corpus) -> int:
    """No document stands twice or by half. Gives their number."""
    [found] = corpus.sql(_MISMATCHES).to_pylist()
    assert not found["wrong"], f"a query of {corpus} saw {found}"
    return int(found["documents"])


class UpkeepTrial:
    def __init__(self, work: Path, root: str, models: tuple[str, str], old: Path) -> None:
        self._root, self._old, self._random = root, old, random.Random(1)
        self._start, self._other_model = work / "start", models[1]
        write_inputs(work / "inputs")
        parse = ["parse", str(work / "inputs"), f"--out={self._start}", f"--model={models[0]}"]
        options = ["--workers=1", "--shard-mb=0.003", "--max-rejects=1"]
        subprocess.run([*_ARCMILL, *parse, *options], check=True, stdout=subprocess.DEVNULL)

    def kill(self, name: str, times: int) -> Outcome:
        out = self._copy(name, "reference")
        counts = {check_query(arcmill.open_corpus(out))}
        seconds = self._run(name, out)
        assert seconds is not None
        counts.add(check_query(arcmill.open_corpus(out)))
        expected, rounds, queries = read_rows(out), 0, 0
        while times:
            out, done = self._copy(name, str(rounds := rounds + 1)), threading.Event()
            with ThreadPoolExecutor(1) as thread:
                seen = thread.submit(_query_until, out, done)
                try:
                    # Up to three kills in a row, so that resuming is killed too.
                    for _ in range(3):
                        if not times or self._run(name, out, self._random.uniform(0, seconds)):
                            break
                        times -= 1
                        check_whole_and_single(read_rows(out))
                    self._run(name, out)
                finally:
                    done.set()
            queries += len(seen.result())
            assert counts.issuperset(seen.result()), "a query saw a state between two"
            assert not verify(open_folder(out))[1], f"{out} is not sound"
            assert read_rows(out) == expected, f"{out} has other rows"
        return Outcome(rounds, queries)

    def _copy(self, name: str, suffix: str) -> str:
        folder = self._old if name == "upgrade" else self._start
        storage = Storage(f"{self._root}/{name}-{suffix}")
        for file in filter(Path.is_file, folder.rglob("*")):
            with file.open("rb") as content:
                storage.write(str(file.relative_to(folder)), content)
        return storage.url

    def _run(self, name: str, out: str, kill_after: float | None = None) -> float | None:
        """The seconds for which it held the claim, or None if it was killed in them."""
        command = {
            "delete": ["delete", "--where=position % 3 = 0"],
            "reparse": ["reparse", f"--model={self._other_model}", "--workers=1"],
            # It changes nothing else.
            "upgrade": ["delete", "--where=false"],
        }.get(name, [name])
        storage, quiet = Storage(out), subprocess.DEVNULL
        with psutil.Popen([*_ARCMILL, *command, out], stdout=quiet, stderr=quiet) as process:
            while process.poll() is None and not holder_of(storage):
                time.sleep(0.005)
            started = time.monotonic()
            while holder_of(storage):
                if kill_after is not None and time.monotonic() > started + kill_after:
                    workers = process.children(recursive=True)
                    for victim in [process, *(workers if self._random.random() < 0.5 else [])]:
                        with suppress(psutil.NoSuchProcess):
                            victim.kill()
                    wait_for_death([process, *workers])
                    return None
                time.sleep(0.005)
            seconds = time.monotonic() - started
            assert process.wait() == 0, f"{name} failed on {out}"
        return seconds


def _query_until(out: str, done: threading.Event) -> list[int]:
    corpus, counts = arcmill.open_corpus(out), []
    while not done.is_set():
        counts.append(check_query(corpus))
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50, help="of each command")
    parser.add_argument("--s3", action="store_true", help="write to an S3 server on loopback")
    parser.add_argument("--format-1", type=Path, default=_FORMAT_1 / "corpus", metavar="CORPUS")
    parser.add_argument("--only", choices=COMMANDS, action="append")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as work, ExitStack() as stack:
        if given.s3:
            os.environ.update(stack.enter_context(s3_server()))
        root, models = f"s3://{BUCKET}" if given.s3 else work, ("en", str(_FORMAT_1 / "model"))
        trial = UpkeepTrial(Path(work), root, models, given.format_1)
        for name in given.only or COMMANDS:
            rounds, queries = trial.kill(name, given.kills)
            print(f"{name}: {given.kills} kills in {rounds} rounds, {queries} queries", flush=True)


if __name__ == "__main__":
    main()
