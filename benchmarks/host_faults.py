"""Parses on several hosts while they fail, and checks that the rows are an undisturbed run's.

    python -m benchmarks.host_faults [--rounds 10] [--at-once 5] [--seed 1] [--logs DIR]

Each round has hosts of its own, as `benchmarks.hosts` makes them, and one parse from S3 to S3. The
workers' network has delay and loss. The other four faults come in a random order, each when the
parse has come further, and may overlap. The command may be run once more, after the last of them.
The reference is parsed on one host, from a disk to a disk.
"""

import argparse
import gzip
import json
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from arcmill.corpus.format.folder import open_folder
from arcmill.corpus.upkeep.verify import verify
from arcmill.storage.folders import Storage
from benchmarks.faults import SAMPLE, Rows, read_rows
from benchmarks.hosts import BUCKET, Site, become_switch, wait_until

OPTIONS = ("--model=en", "--keep=topic", "--shard-mb=0.004", "--max-rejects=1")
DELAY, LOSS = 0.2, 0.02
# Dask gives a silent peer up after 30 s. Each cut-off is either shorter or longer than that.
CUT_OFF_SECONDS, STORE_SECONDS = (15, 45), 60
# A fault begins each time that so many more shards are stored.
_STEP = 3


def write_inputs(folder: Path) -> None:
    """Files that are cut by ranges and by copying, and small ones, with a broken line in each."""
    folder.mkdir()
    records = [json.loads(line) for line in SAMPLE.read_text("utf-8").splitlines()]

    def lines(name: str, size: int) -> bytes:
        text = "{broken\n"
        while len(text) < size:
            record = records[(number := text.count("\n")) % len(records)]
            text += json.dumps(record | {"id": f"{name}-{number}"}) + "\n"
        return text.encode()

    (folder / "large.jsonl").write_bytes(lines("large", 70_000))
    (folder / "packed.jsonl.gz").write_bytes(gzip.compress(lines("packed", 30_000), 0))
    for number in range(6):
        (folder / f"small-{number}.jsonl").write_bytes(lines(f"small-{number}", 500))


def comparable(out: str) -> Rows:
    """Every column of every table, but for the run's name and time, and the inputs' folder."""
    rows = read_rows(out)
    for row in (*rows["documents"], *rows["rejects"]):
        row["source"] = row["source"].rpartition("/")[2]
    return rows


class Round:
    def __init__(self, site: Site, seed: int) -> None:
        self._site, self._random, self._seed = site, random.Random(seed), seed
        self._started = time.monotonic()
        self._out = Storage(f"s3://{BUCKET}/corpus")
        self.events: list[str] = []

    def run(self, inputs: Path, reference: Path) -> dict[str, Any]:
        site, choose = self._site, self._random.choice
        self._out.fs.mkdir(BUCKET)
        self._out.fs.put(f"{inputs}/", f"{BUCKET}/inputs/", recursive=True)
        killed, cut_off = self._random.sample(site.workers, 2)

        def kill_a_host() -> None:
            self._note(f"{killed.name} loses power")
            killed.unplug()
            killed.power_off()

        def cut_a_host_off(seconds: int) -> None:
            self._note(f"{cut_off.name} is cut off")
            cut_off.unplug()
            time.sleep(seconds)
            cut_off.plug()
            self._note(f"{cut_off.name} returns")

        def restart_the_scheduler(how: signal.Signals) -> None:
            self._note(f"the scheduler gets {how.name}")
            site.scheduler.stop(how)
            time.sleep(seconds_down)
            site.start_scheduler()
            self._note("the scheduler starts")

        def stop_the_store(hangs: bool) -> None:
            self._note("the store hangs" if hangs else "the store is killed")
            site.store.unplug() if hangs else site.store.stop(signal.SIGKILL)
            time.sleep(STORE_SECONDS)
            site.store.plug() if hangs else site.start_store()
            self._note("the store is back")

        seconds_down = choose((0, 20))
        faults: list[Callable[[], None]] = [
            kill_a_host,
            partial(cut_a_host_off, choose(CUT_OFF_SECONDS)),
            partial(restart_the_scheduler, choose((signal.SIGKILL, signal.SIGTERM))),
            partial(stop_the_store, choose((False, True))),
        ]
        self._random.shuffle(faults)
        parse = partial(site.parse, f"s3://{BUCKET}/inputs", f"--out={self._out.url}", *OPTIONS)
        with site.bad_network(DELAY, LOSS, self._seed) as relay, ThreadPoolExecutor(4) as threads:
            run, begun = parse(), []
            for number, fault in enumerate(faults):
                self._wait_for_shards(1 + number * _STEP, run)
                assert run.poll() != 0, "the parse ended before its faults"
                begun.append(threads.submit(fault))
            for future in begun:
                future.result()
            assert run.poll() != 0, "the parse ended before its faults"
        self._note("the network is sound")
        if reruns := int(run.wait(1200) != 0):
            self._note("the command is run again")
            assert parse().wait(1200) == 0, "the second run failed too"
        self._note("the parse has ended")
        assert relay.lost, "no packet was lost"
        assert not (problems := verify(open_folder(self._out.url))[1]), problems
        found, expected = comparable(self._out.url), comparable(str(reference))
        assert not (other := [t for t in expected if found[t] != expected[t]]), f"{other} differ"
        rows = sum(map(len, found.values()))
        return {"reruns": reruns, "rows": rows, "frames": relay.carried, "lost": relay.lost}

    def _wait_for_shards(self, count: int, run: Any) -> None:
        # From the store's disk, since the store may be down.
        parts = self._site.store.disk / "objects" / BUCKET / "corpus" / "documents"

        def reached() -> bool:
            return run.poll() is not None or len(list(parts.glob("0*"))) >= count

        wait_until(reached, f"{count} shards", 1200)

    def _note(self, event: str) -> None:
        self.events.append(f"{time.monotonic() - self._started:.0f} s: {event}")


def one_round(work: Path, logs: Path, seed: int) -> None:
    become_switch()
    with closing(Site(logs / f"round-{seed}", workers=4)) as site:
        trial = Round(site, seed)
        try:
            figures = trial.run(work / "inputs", work / "reference")
        finally:
            print(f"round {seed}: {'; '.join(trial.events)}", file=sys.stderr)
    print(json.dumps({"round": seed, **figures}))


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--rounds", type=int, default=10)
    options.add_argument("--at-once", type=int, default=5, help="each takes 2 GB")
    options.add_argument("--seed", type=int, default=1)
    options.add_argument("--logs", type=Path, default=Path("build/hosts"))
    options.add_argument("--round-in", type=Path, help=argparse.SUPPRESS)
    given = options.parse_args()
    if given.round_in:
        one_round(given.round_in, given.logs, given.seed)
        return
    with tempfile.TemporaryDirectory() as work, ThreadPoolExecutor(given.at_once) as threads:
        write_inputs(Path(work, "inputs"))
        parse = ["-m", "arcmill", "parse", f"{work}/inputs", f"--out={work}/reference", *OPTIONS]
        subprocess.run([sys.executable, *parse, "--workers=1"], check=True, capture_output=True)

        def passes(seed: int) -> bool:
            shutil.rmtree(given.logs / f"round-{seed}", ignore_errors=True)
            own = [f"--round-in={work}", f"--logs={given.logs}", f"--seed={seed}"]
            return not subprocess.call([sys.executable, "-m", "benchmarks.host_faults", *own])

        passed = sum(threads.map(passes, range(given.seed, given.seed + given.rounds)))
    print(f"{passed} of {given.rounds} rounds ended with the reference rows. Logs: {given.logs}")
    sys.exit(passed < given.rounds)


if __name__ == "__main__":
    main()
