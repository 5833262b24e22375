"""`arcmill serve` with several clients at once: its memory, and how long its pages take.

    python -m benchmarks.explorer CORPUS [--arcs 10000000] [--clients 8] [--word freedom]

CORPUS is repeated in a temporary folder until it has that many arcs. One client asks for collocates
as soon as the server is up, and then times each page alone, to its first rows and to its end. Then
every client asks for every page, each in an order of its own. Memory is the highest sum of the
resident sizes of the server and its workers. The status is 1 if a page fails or the memory passes 2
GB.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from urllib.request import urlopen

import psutil

from arcmill import open_corpus
from benchmarks.search import repeat_corpus

MOST_BYTES = 2e9


def pages(corpus: Path, word: str) -> dict[str, str]:
    commonest = "SELECT mode(name) FROM entities"
    name = open_corpus(corpus).sql(commonest)[0][0].as_py()
    views = {
        "overview": ("", {}),
        "concordance": ("search", {"q": word}),
        "sorted": ("search", {"q": word, "sort": "right"}),
        "sequence": ("search", {"q": f'[upos="VERB"] []{{0,2}} [lemma="{word}"]'}),
        "tree pattern": ("search", {"q": "pattern { V -[nsubj]-> S; V -[obj]-> O }"}),
        "collocates": ("word", {"lemma": word}),
        "name": ("name", {"name": name or ""}),
        "documents": ("documents", {}),
    }
    return {title: f"{page}?{urlencode(values)}" for title, (page, values) in views.items()}


def fetch(url: str) -> dict[str, float]:
    start, first, page = time.perf_counter(), 0.0, b""
    with urlopen(url) as answer:
        while piece := answer.read1():
            page += piece
            if not first and b'class="card' in page:
                first = time.perf_counter() - start
    if b"card problem" in page:
        raise RuntimeError(f"{url} failed: {page.partition(b'card problem')[2][:300]!r}")
    return {"first_s": round(first, 2), "whole_s": round(time.perf_counter() - start, 2)}


def memory(server: psutil.Process) -> int:
    total = 0
    for process in [server, *server.children(recursive=True)]:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def cpu_seconds(server: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:4]) for each in [server, *server.children(recursive=True)])


def measure(folder: str, paths: dict[str, str], clients: int) -> dict[str, Any]:
    command = [sys.executable, "-m", "arcmill", "serve", folder, "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            base = server.stdout.readline().split()[1]
            # The first page waits for a worker to start.
            fetch(f"{base}search")
            process, alone = psutil.Process(server.pid), {}
            # It counts the totals of collocates when it starts.
            started = time.perf_counter()
            fetch(base + paths["collocates"])
            waited = round(time.perf_counter() - started, 2)
            for title, path in paths.items():
                before = cpu_seconds(process)
                alone[title] = fetch(base + path)
                alone[title]["cpu_s"] = round(cpu_seconds(process) - before, 2)

            def client(seed: int) -> float:
                order = random.Random(seed).sample(list(paths.values()), len(paths))
                return max(fetch(base + path)["whole_s"] for path in order)

            with ThreadPoolExecutor(clients) as pool:
                running, peak = [pool.submit(client, seed) for seed in range(clients)], 0
                while wait(running, 0.02).not_done:
                    peak = max(peak, memory(process))
            slowest = max(future.result() for future in running)
        finally:
            server.terminate()
    return {
        "first_collocates_s": waited,
        "alone": alone,
        "clients": clients,
        "slowest_s": slowest,
        "peak_bytes": peak,
    }


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("corpus", type=Path)
    options.add_argument("--arcs", type=int, default=10_000_000)
    options.add_argument("--clients", type=int, default=8)
    options.add_argument("--word", default="freedom")
    given = options.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = given.corpus
        if open_corpus(folder).to_arrow().count_rows() < given.arcs:
            repeat_corpus(given.corpus, folder := Path(temporary), given.arcs)
        arcs = open_corpus(folder).to_arrow().count_rows()
        figures = measure(str(folder), pages(given.corpus, given.word), given.clients)
    print(json.dumps({"arcs": arcs, **figures}, indent=1))
    sys.exit(figures["peak_bytes"] > MOST_BYTES)


if __name__ == "__main__":
    main()
