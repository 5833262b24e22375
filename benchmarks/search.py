"""`arcmill search --count` against hand-written SQL, on two cores.

    python -m benchmarks.search CORPUS [--arcs 20000000]

CORPUS, parsed or imported, is repeated in a temporary folder until it has that many arcs. Each
three-node pattern has several hand-written queries, run in plain DuckDB, and the fastest counts.
`query` is the time inside a warm process; `command` and the memory are those of a whole process.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from arcmill import open_corpus
from arcmill.inputs.sources import KEYS_PER_SOURCE

PART_ARCS, ROW_GROUP = 1_000_000, 122_880
JOIN = "JOIN {arcs} b USING (doc_key, sentence"
CASES = {
    "pattern { V [upos=VERB]; V -[nsubj]-> S; V -[obj]-> O }": [
        f"""SELECT count(*) FROM {{arcs}} a {JOIN}, head)
        WHERE a.deprel = 'nsubj' AND b.deprel = 'obj' AND b.head_upos = 'VERB'""",
        """SELECT sum(n) FROM (
            SELECT count(*) FILTER (deprel = 'nsubj') * count(*) FILTER (deprel = 'obj') AS n
            FROM {arcs} WHERE deprel IN ('nsubj', 'obj') AND head_upos = 'VERB'
            GROUP BY doc_key, sentence, head)""",
    ],
    "pattern { V [lemma=have]; V -[obj]-> O; O -[amod]-> A }": [
        f"""SELECT count(*) FROM {{arcs}} a {JOIN}) WHERE b.head = a.word
        AND a.head_lemma = 'have' AND a.deprel = 'obj' AND b.deprel = 'amod'"""
    ],
    "pattern { V [Tense=Past]; V -[nsubj]-> S; V -[obj]-> O }": [
        f"""SELECT count(*) FROM {{arcs}} a {JOIN}, head) JOIN {{arcs}} v USING (doc_key, sentence)
        WHERE v.word = a.head AND a.deprel = 'nsubj' AND b.deprel = 'obj'
        AND contains(v.feats, 'Tense=Past')"""
    ],
    "pattern { V [upos=VERB]; V -[nsubj]-> S; V -[obj]-> O } without { V -[aux]-> A }": [
        """SELECT sum(n) FROM (
            SELECT count(*) FILTER (deprel = 'nsubj') * count(*) FILTER (deprel = 'obj') AS n
            FROM {arcs} WHERE deprel IN ('nsubj', 'obj', 'aux') AND head_upos = 'VERB'
            GROUP BY doc_key, sentence, head HAVING NOT bool_or(deprel = 'aux'))""",
        f"""SELECT count(*) FROM {{arcs}} a {JOIN}, head)
        ANTI JOIN (FROM {{arcs}} WHERE deprel = 'aux') USING (doc_key, sentence, head)
        WHERE a.deprel = 'nsubj' AND b.deprel = 'obj' AND b.head_upos = 'VERB'""",
    ],
}
PLAIN_DUCKDB = "import duckdb, sys; duckdb.sql(sys.argv[1]).fetchall()"


def repeat_corpus(source: Path, target: Path, arcs: int) -> int:
    """Write copies of `source` under new keys, until there are `arcs` arcs. Returns how many."""
    corpus = open_corpus(source)
    tables = {n: corpus.to_arrow(n).to_table() for n in ("arcs", "sentences", "documents")}
    sources = pc.max(tables["documents"]["doc_key"]).as_py() // KEYS_PER_SOURCE + 1
    size = len(tables["arcs"])
    copies, per_part = math.ceil(arcs / size), max(PART_ARCS // size, 1)
    for folder in ("_arcmill", "rejects"):
        shutil.copytree(source / folder, target / folder)
    for name, table in tables.items():
        (target / name).mkdir()
        ordered = table.sort_by("doc_key")
        for first in range(0, copies, per_part):
            shifted = [
                pc.add(ordered["doc_key"], copy * sources * KEYS_PER_SOURCE)
                for copy in range(first, min(first + per_part, copies))
            ]
            part = pa.concat_tables(ordered.set_column(0, "doc_key", keys) for keys in shifted)
            path = target / name / f"{first:06}.parquet"
            pq.write_table(part, path, row_group_size=ROW_GROUP, compression="zstd")
    return copies * size


def plain_count(query: str) -> int:
    with duckdb.connect() as connection:
        return int(connection.execute(query).fetchall()[0][0] or 0)


def best_of(repeats: int, count: Callable[[], int]) -> dict[str, float]:
    runs = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        matches = count()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return {"matches": matches, "query_s": min(runs)[0], "cpu_s": min(cpu for _, cpu in runs)}


def whole_process(*arguments: str) -> dict[str, float]:
    start = time.perf_counter()
    # A child starts with its parent's peak memory, so a small parent stands in between.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    output = subprocess.check_output([sys.executable, "-Sc", measure, sys.executable, *arguments])
    return {"command_s": time.perf_counter() - start, "peak_mib": int(output.split()[-1]) / 1024}


def compare(folder: Path, pattern: str, repeats: int) -> dict[str, dict[str, float]]:
    queries = [query.format(arcs=f"'{folder}/arcs/*.parquet'") for query in CASES[pattern]]
    by_hand = {query: best_of(repeats, partial(plain_count, query)) for query in queries}
    search = best_of(repeats, partial(open_corpus(folder).count, pattern))
    if any(run["matches"] != search["matches"] for run in by_hand.values()):
        sys.exit(f"the counts differ for {pattern}")
    best = min(queries, key=lambda query: by_hand[query]["query_s"])
    return {
        "search": search
        | whole_process("-m", "arcmill", "search", str(folder), pattern, "--count"),
        "sql": by_hand[best] | whole_process("-c", PLAIN_DUCKDB, best),
    }


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("corpus", type=Path)
    options.add_argument("--arcs", type=int, default=20_000_000)
    options.add_argument("--repeats", type=int, default=3)
    options.add_argument("--json", action="store_true")
    given = options.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as folder:
        arcs = repeat_corpus(given.corpus, Path(folder), given.arcs)
        results = {pattern: compare(Path(folder), pattern, given.repeats) for pattern in CASES}
    if given.json:
        print(json.dumps({"arcs": arcs, "patterns": results}))
        return
    print(f"{arcs:,} arcs")
    for pattern, sides in results.items():
        search, sql = sides["search"], sides["sql"]
        print(f"\n{pattern}\n{search['matches']:,} matches\n{'search':>20}{'SQL':>10}{'ratio':>10}")
        for key in ("query_s", "cpu_s", "command_s", "peak_mib"):
            print(f"{key:<10}{search[key]:10.2f}{sql[key]:10.2f}{search[key] / sql[key]:10.2f}")


if __name__ == "__main__":
    main()
