"""A year of hourly runs of a feed, each with one new file, in one process.

    python -m benchmarks.year [--runs 8760] [--archive]

Every file stays in the inbox, and is listed by every run, unless `--archive` takes it away.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from threadpoolctl import threadpool_limits

from arcmill.corpus.format.folder import open_folder
from arcmill.corpus.format.tables import tables
from arcmill.corpus.options import ParseOptions
from arcmill.corpus.run import commands as run
from arcmill.corpus.upkeep.verify import verify
from arcmill.operations.feeds import Feed
from benchmarks.inline_pool import InlinePool

_PLANS = 5


def deliver(inbox: Path, hour: int) -> Path:
    texts = (f"Boat {hour}-{number} left the harbour at noon. It was late." for number in range(5))
    file = inbox / f"{hour:05}.jsonl"
    file.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts) + "{broken\n")
    return file


def plan_seconds(inbox: Path, out: Path) -> float:
    """The whole command of a feed's first task, at its median."""
    stage, times = [sys.executable, "-m", "arcmill", "stage"], []
    for _ in range(_PLANS):
        started = time.perf_counter()
        subprocess.run([*stage, "plan", inbox, f"--out={out}"], check=True, capture_output=True)
        times.append(time.perf_counter() - started)
    subprocess.run([*stage, "release", f"--out={out}"], check=True, capture_output=True)
    return round(statistics.median(times), 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=8760)
    parser.add_argument("--archive", action="store_true")
    given = parser.parse_args()
    options = ParseOptions(compact_above=Feed.model_fields["compact_above"].default)
    most, plans = dict.fromkeys((*tables(), "_arcmill"), 0), {}
    with (
        tempfile.TemporaryDirectory() as work,
        patch("arcmill.corpus.run.driver.open_pool", InlinePool),
        threadpool_limits(1),
    ):
        (inbox := Path(work, "inbox")).mkdir()
        out = Path(work, "corpus")
        for hour in range(1, given.runs + 1):
            file = deliver(inbox, hour)
            whole = plan_seconds(inbox, out) if hour in (10, given.runs) else None
            record = run.parse([str(inbox)], str(out), options).run
            if whole:
                plans[hour] = {"command": whole, "work": round(record.planned - record.started, 3)}
            for folder in most:
                files = sum(1 for path in (out / folder).rglob("*") if path.is_file())
                most[folder] = max(most[folder], files)
            if given.archive:
                file.unlink()
        totals, faults = verify(open_folder(out))
        assert not faults and totals.count("documents") == 5 * given.runs
        books = sum(path.stat().st_size for path in (out / "_arcmill").rglob("*.*"))
    print(json.dumps({"most_files": most, "bookkeeping_bytes": books, "plan_seconds": plans}))


if __name__ == "__main__":
    main()
