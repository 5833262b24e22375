"""How time and memory grow with the input and shrink with workers, and what start-up costs.

    python -m benchmarks.scaling workers|size|files|new-words|records|start-up [DUMP] [--times N]

Each figure is that of a whole `arcmill parse` process, with a core for each worker.
"""

import argparse
import base64
import json
import random
import statistics
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from arcmill.trees.files import read_text
from benchmarks import processes

Figures = dict[str, Any]


def figures_of(run: processes.Measured) -> Figures:
    counts = {name: run.figures[name] for name in ("files", "shards", "words")}
    memory = {"main_mib": run.main_mib, "worker_mib": run.worker_mib}
    return {**counts, "seconds": round(run.seconds, 1), **memory}


def repeated(given: argparse.Namespace, folder: Path, times: int) -> list[str]:
    """The dump, decompressed, that many times in one file."""
    (file := folder / f"{times}.jsonl").write_text(read_text(given.dump) * times, "utf-8")
    return [str(file)]


def workers(given: argparse.Namespace, folder: Path) -> Figures:
    """`ceiling` is what the machine gives two runs that share nothing, a core each."""
    parse = partial(processes.parse, repeated(given, folder, given.times or 1), *given.options)
    one, two = parse(workers=1), parse(workers=2)
    with ThreadPoolExecutor(2) as threads:
        apart = statistics.mean(threads.map(lambda core: parse(skip=core).seconds, (0, 1)))
    return {
        "one": figures_of(one),
        "two": figures_of(two),
        "speedup": round(one.seconds / two.seconds, 2),
        "ceiling": round(2 * one.seconds / apart, 2),
    }


def against_a_tenth(given: argparse.Namespace, make: Callable[[int], list[str]]) -> Figures:
    runs = (processes.parse(make(n), *given.options, workers=given.workers) for n in (1, 10))
    return dict(zip(("tenth", "whole"), map(figures_of, runs), strict=True))


def size(given: argparse.Namespace, folder: Path) -> Figures:
    return against_a_tenth(given, lambda tenths: repeated(given, folder, tenths))


def files(given: argparse.Namespace, folder: Path) -> Figures:
    def make(tenths: int) -> list[str]:
        (inbox := folder / str(tenths)).mkdir()
        for number in range(10_000 * tenths):
            (inbox / f"{number}.txt").write_text(f"Boat {number} left the harbour at noon.")
        return [str(inbox)]

    return against_a_tenth(given, make)


def new_words(given: argparse.Namespace, folder: Path) -> Figures:
    """Each sentence has a word that no cache has seen."""

    def make(tenths: int) -> list[str]:
        lines = (
            f'{{"text": "The zq{number:x}ish boat left."}}\n' for number in range(10**5 * tenths)
        )
        (file := folder / f"{tenths}.jsonl").write_text("".join(lines))
        return [str(file)]

    return against_a_tenth(given, make)


def records(given: argparse.Namespace, folder: Path) -> Figures:
    """One very large record: of base64, and of the dump's texts."""
    prose = " ".join(json.loads(line)["text"] for line in read_text(given.dump).split("\n") if line)
    texts = {
        "5 MB of base64": base64.b64encode(random.Random(1).randbytes(3_750_000)).decode(),
        "50 MB of text": (prose * (1 + 50_000_000 // len(prose)))[:50_000_000],
    }
    found = {}
    for name, text in texts.items():
        (file := folder / "one.jsonl").write_text(json.dumps({"text": text}) + "\n")
        found[name] = figures_of(processes.parse([str(file)], *given.options))
    return found


def start_up(given: argparse.Namespace, folder: Path) -> Figures:
    (file := folder / "one.txt").write_text("The ferry left the harbour at noon.")
    bare = [sys.executable, "-c", "import torch"]
    pairs = [
        (processes.parse([str(file)], *given.options), processes.measure(bare, 1)) for _ in range(6)
    ]
    own, torch = (
        statistics.median(run.seconds for run in runs[1:]) for runs in zip(*pairs, strict=True)
    )
    return {"parse": round(own, 2), "import_torch": round(torch, 2), "ratio": round(own / torch, 2)}


def main() -> None:
    measures = (workers, size, files, new_words, records, start_up)
    kinds = {measure.__name__.replace("_", "-"): measure for measure in measures}
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("kind", choices=list(kinds))
    parser.add_argument("dump", nargs="?", help="JSON lines, for `workers`, `size` and `records`")
    parser.add_argument("--times", type=int, help="repeat the dump, for `workers`")
    parser.add_argument("--workers", type=int, default=1, help="for the runs against a tenth")
    given, options = parser.parse_known_args()
    given.options = options
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(kinds[given.kind](given, Path(folder))))


if __name__ == "__main__":
    main()
