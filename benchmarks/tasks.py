"""What a feed's five tasks cost beside its one fused task, without Airflow's own share.

    python -m benchmarks.tasks DUMP... [--workers N]

Each dump is parsed both ways by the commands that the tasks run.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Iterable
from typing import Any

from arcmill.operations.feeds import Feed
from arcmill.operations.program import Program


def measure(feed: Feed, tasks: Iterable[Any]) -> str:
    before, started = os.times(), time.perf_counter()
    for task in tasks:
        ending = Program().run(feed.command(task, "benchmark"), lambda _: None)
        assert ending.status == 0, ending.last_message
    after = os.times()
    cpu = (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
    return f"{time.perf_counter() - started:.1f} s, {cpu:.1f} CPU s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dumps", nargs="+")
    parser.add_argument("--workers", type=int, default=1)
    arguments = parser.parse_args()
    # The first is parsed once before, so that nothing is compiled while the clock runs.
    trials: list[tuple[str, bool | None]] = [(arguments.dumps[0], None)]
    trials += [(dump, fused) for dump in arguments.dumps for fused in (False, True)]
    for dump, fused in trials:
        with tempfile.TemporaryDirectory() as out:
            feed = Feed(
                inputs=(dump,), output=out, workers=arguments.workers, fused=fused is not False
            )
            cost = measure(feed, feed.task_ids)
        if fused is not None:
            print(f"{dump}, {'one task' if fused else 'five tasks'}: {cost}", flush=True)


if __name__ == "__main__":
    main()
