"""What reading and changing a large corpus costs: seconds, CPU seconds and peak memory.

    python -m benchmarks.large_corpus LARGE SMALL [--only NAME...]

Both come from `benchmarks.host_scale`, and SMALL has a hundredth of the words. First come one
document's facts in each, in a warm process. Then each command runs in a process of its own, and
writes all of its rows. `delete` and `compact` work on a copy made of hard links. The status is 1 if
the facts take twice as long in LARGE, or a command passes 2 GB.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from arcmill import open_corpus
from arcmill.analytics.database.queries import ready_queries
from benchmarks.search import best_of

MOST_BYTES = 2e9
PARAMETERS = {
    "collocates": ["lemma=take"],
    "keywords": ["by=party", "value=Republican"],
    "subtrees": ["relation=obj"],
}
# A child starts with its parent's peak memory, so a small parent stands in between.
_MEASURE = (
    "import os, subprocess, sys; child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL);"
    "_, status, used = os.wait4(child.pid, 0);"
    "print(status, used.ru_utime + used.ru_stime, used.ru_maxrss)"
)


def one_document(large: Path, small: Path) -> float:
    """The larger of the two ratios of time: by the document's id, and by its key."""
    typical = "SELECT doc_id FROM documents ORDER BY abs(words - 500), doc_id LIMIT 1"
    doc_id, ratios = open_corpus(small).sql(typical)[0][0].as_py(), []
    for column in ("doc_id", "doc_key"):
        runs = []
        for corpus in map(open_corpus, (small, large)):
            value = corpus.sql(f"SELECT {column} FROM documents WHERE doc_id = $id", id=doc_id)
            query = f"FROM facts WHERE {column} = $value"
            facts = partial(corpus.sql, query, value=value[0][0].as_py())
            runs.append(best_of(7, lambda: len(facts())))  # noqa: B023
        for name, run in zip(("small", "large"), runs, strict=True):
            title = f"{run['matches']} facts by {column}, {name}"
            print(f"{title:<32}{run['query_s']:8.3f}{run['cpu_s']:8.3f}", flush=True)
        ratios.append(runs[1]["query_s"] / runs[0]["query_s"])
    return max(ratios)


def commands(large: Path, work: Path) -> dict[str, list[str]]:
    copy = str(shutil.copytree(large, work / "copy", copy_function=os.link))
    sql = ["sql", str(large), f"--out={work}/rows.parquet"]
    return {
        **{
            name: [*sql, name, *(f"-p{each}" for each in PARAMETERS.get(name, ()))]
            for name in ready_queries()
        },
        "search": [
            "search",
            str(large),
            "pattern { V -[nsubj]-> S; V -[obj]-> O }",
            "--by=V.lemma",
        ],
        "verify": ["verify", str(large)],
        "delete": ["delete", copy, "--where=doc_key = (SELECT max(doc_key) FROM documents)"],
        "compact": ["compact", copy],
    }


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("large", type=Path)
    options.add_argument("small", type=Path)
    options.add_argument("--only", nargs="+", metavar="NAME", help="commands, or `document`")
    given = options.parse_args()
    print(f"{'':<32}{'s':>8}{'CPU s':>8}{'MiB':>8}")
    failed = (
        "document" in (given.only or ["document"]) and one_document(given.large, given.small) >= 2
    )
    with tempfile.TemporaryDirectory(dir=given.large.parent) as work:
        every = commands(given.large, Path(work))
        for name in filter(every.get, given.only or every):
            started, command = time.perf_counter(), [sys.executable, "-m", "arcmill", *every[name]]
            said = subprocess.check_output([sys.executable, "-Sc", _MEASURE, *command])
            status, cpu, kib = map(float, said.split())
            figures = f"{time.perf_counter() - started:8.1f}{cpu:8.1f}{kib / 1024:8.0f}"
            print(f"{name:<32}{figures}{'  failed' * bool(status)}", flush=True)
            failed |= bool(status) or kib * 1024 > MOST_BYTES
    sys.exit(failed)


if __name__ == "__main__":
    main()
