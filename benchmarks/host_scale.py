"""One parse on several hosts, from S3 to S3, and what it costs each of them.

    python -m benchmarks.host_scale TEXTS.jsonl.gz... [--words 100000000] [--keep DIR]

The records are shuffled, and repeated under new ids until they have about that many words. They go
into eight files, of which one is compressed. The hosts are those of `benchmarks.hosts`. `--keep`
copies the corpus to a folder. The status is 1 if the main process passes 300 MiB.
"""

import argparse
import gzip
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Any

from arcmill.corpus.format.tables import tables
from arcmill.storage.folders import Storage
from benchmarks.hosts import BUCKET, Site, become_switch

FILES, MAIN_MIB = 8, 300
# English has about so many words, with its punctuation, to each run of characters between blanks.
_WORDS_A_TOKEN = 1.12


def write_inputs(texts: list[Path], folder: Path, words: int) -> None:
    records = [json.loads(line) for path in texts for line in gzip.open(path)]  # noqa: SIM115
    random.Random(1).shuffle(records)

    def repeated() -> Iterator[dict[str, Any]]:
        return (record | {"id": f"{record['id']}/{n}"} for n in count() for record in records)

    stream, written = repeated(), 0.0
    for number in range(1, FILES + 1):
        name = f"{folder}/{number}.jsonl"
        with gzip.open(f"{name}.gz", "wt", 1) if number == 2 else Path(name).open("w") as file:
            while written < words * number / FILES:
                file.write(json.dumps(record := next(stream)) + "\n")
                written += len(record["text"].split()) * _WORDS_A_TOKEN


def measure(site: Site, inputs: Path, keep: Path | None) -> dict[str, Any]:
    out = Storage(f"s3://{BUCKET}/corpus")
    out.fs.mkdir(BUCKET)
    out.fs.put(f"{inputs}/", f"{BUCKET}/inputs/", recursive=True)
    before, started = site.requests(), time.monotonic()
    idle = {host.name: host.usage() for host in site.hosts}
    run = site.parse(f"s3://{BUCKET}/inputs", f"--out={out.url}", "--keep=year:int,party")
    while run.poll() is None:
        for host in site.hosts:
            host.sample()
        with suppress(subprocess.TimeoutExpired):
            summary = run.communicate(timeout=1)[0]
    seconds, hosts = time.monotonic() - started, {}
    if run.returncode:
        sys.exit(f"the parse failed: see {site.main.log}")
    for host in site.hosts:
        # What the run added to each count. A peak is no count.
        used = zip(
            host.usage()._asdict().items(), idle[host.name]._replace(peak_mib=0), strict=True
        )
        hosts[host.name] = {name: round(late - early, 1) for (name, late), early in used}
    requests = {kind: n - before.get(kind, 0) for kind, n in site.requests().items()}
    stored = {name: out.sizes(name) for name in (*tables(), "_arcmill/ledger")}
    if keep:
        out.fs.get(f"{out.root}/", str(keep), recursive=True)
    return {
        "summary": json.loads(summary),
        "seconds": round(seconds),
        "hosts": hosts,
        "requests": {kind: n for kind, n in requests.items() if n},
        "input_bytes": sum(file.stat().st_size for file in inputs.iterdir()),
        "files": {name: len(sizes) for name, sizes in stored.items()},
        "bytes": {name: sum(sizes.values()) for name, sizes in stored.items()},
    }


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("texts", type=Path, nargs="+")
    options.add_argument("--words", type=int, default=100_000_000)
    options.add_argument("--workers", type=int, default=4)
    options.add_argument("--keep", type=Path, metavar="DIR")
    options.add_argument("--logs", type=Path, default=Path("build/hosts"))
    given = options.parse_args()
    become_switch()
    given.logs.mkdir(parents=True, exist_ok=True)
    logs = Path(tempfile.mkdtemp(prefix="scale-", dir=given.logs))
    with tempfile.TemporaryDirectory() as work:
        write_inputs(given.texts, Path(work), given.words)
        # So that the kernels are compiled once, and not on each host.
        warm = ["-m", "arcmill", "parse", "examples/harbour.jsonl", f"--out={work}/warm"]
        subprocess.run([sys.executable, *warm], check=True, capture_output=True)
        shutil.rmtree(f"{work}/warm")
        with closing(Site(logs, given.workers)) as site:
            figures = measure(site, Path(work), given.keep)
    print(json.dumps(figures, indent=1))
    sys.exit(figures["hosts"]["main"]["peak_mib"] > MAIN_MIB)


if __name__ == "__main__":
    main()
