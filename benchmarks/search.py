"""The time and memory of a search, on two cores.

    python -m benchmarks.search CORPUS [--arcs 20000000]
    python -m benchmarks.search CORPUS --words the take freedom [--arcs 100000000] [--keep DIR]

CORPUS, parsed or imported, is repeated under new keys until it has that many arcs. With `--keep`
the copy stays, and is used again. It is only for reading.

With `--words`, it times the first page of each word's concordance with its count, and of its
collocates. Without, it times `search --count` for three-node patterns against the best of several
hand-written queries in plain DuckDB. `query` is the time inside a warm process; `command` and the
memory are those of a whole process.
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
from typing import Any

import duckdb
import pyarrow.compute as pc

from arcmill import open_corpus
from arcmill.corpus.format.folder import open_folder
from arcmill.corpus.format.manifest import COPIES, read_manifest
from arcmill.corpus.format.parts import drafting, read_batches
from arcmill.corpus.format.tables import keyed_tables
from arcmill.inputs.sources import KEYS_PER_SOURCE
from arcmill.storage.folders import Storage

PART_ARCS, PAGE = 1_000_000, 50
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
FIGURES = ("query_s", "cpu_s", "command_s", "peak_mib")
PLAIN_DUCKDB = "import duckdb, sys; duckdb.sql(sys.argv[1]).fetchall()"


def repeat_corpus(source: Path, target: Path, arcs: int) -> None:
    """Write copies of `source` under new keys, in its own row groups, until there are `arcs`."""
    stored = open_folder(source).storage
    edition, manifest = read_manifest(stored)
    batches = [
        (table, batch)
        for bundle in manifest.bundles
        for table in keyed_tables()
        if table in bundle.parts
        for batch in read_batches(stored, bundle.file(table))
    ]
    shift = (max(b.keys[1] for b in manifest.bundles) // KEYS_PER_SOURCE + 1) * KEYS_PER_SOURCE
    size = sum(bundle.rows("arcs") for bundle in manifest.bundles)
    copies, per_part = math.ceil(arcs / size), max(PART_ARCS // size, 1)
    bundles = []
    for first in range(0, copies, per_part):
        with drafting(manifest.kept) as drafts:
            for copy in range(first, min(first + per_part, copies)):
                for table, batch in batches:
                    keys = pc.add(batch["doc_key"], copy * shift)
                    drafts.add(table, batch.set_column(0, "doc_key", keys))
            name = f"{first:09}-0000000-0000000000"
            bundles.append(drafts.publish(Storage(target), name, staged=False))
    shutil.copytree(source / "_arcmill", target / "_arcmill", dirs_exist_ok=True)
    copied = manifest.model_copy(update={"bundles": tuple(bundles)})
    for folder in COPIES:
        (target / folder / edition.file).write_text(copied.model_dump_json(), "utf-8")


def first_pages(folder: Path, word: str, repeats: int) -> dict[str, dict[str, float]]:
    corpus = open_corpus(folder)

    def concordance(**options: Any) -> int:
        corpus.concordance(word, PAGE, **options)
        return corpus.count(word)

    search = ["-m", "arcmill", "search", str(folder), word, f"--limit={PAGE}"]
    sql = ["-m", "arcmill", "sql", str(folder), "collocates", f"-plemma={word}", "-ptop=10"]
    return {
        "concordance": best_of(repeats, concordance) | whole_process(*search),
        "sorted": best_of(repeats, partial(concordance, sort="right"))
        | whole_process(*search, "--sort=right"),
        "collocates": best_of(repeats, lambda: len(corpus.sql("collocates", lemma=word, top=10)))
        | whole_process(*sql),
    }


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
    options.add_argument("--words", nargs="+")
    options.add_argument("--keep", type=Path, metavar="DIR")
    options.add_argument("--repeats", type=int, default=3)
    options.add_argument("--json", action="store_true")
    given = options.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    measure = first_pages if given.words else compare
    with tempfile.TemporaryDirectory() as temporary:
        folder = given.keep or Path(temporary)
        if not (folder / "_arcmill").exists():
            repeat_corpus(given.corpus, folder, given.arcs)
        arcs = open_corpus(folder).to_arrow().count_rows()
        results = {query: measure(folder, query, given.repeats) for query in given.words or CASES}
    if given.json:
        print(json.dumps({"arcs": arcs, "patterns": results}))
        return
    print(f"{arcs:,} arcs")
    if given.words:
        print(f"{'':<28}{'count':>12}{''.join(f'{key:>11}' for key in FIGURES)}")
        for word, pages in results.items():
            for page, run in pages.items():
                figures = "".join(f"{run[key]:11.2f}" for key in FIGURES)
                print(f"{word:<16}{page:<12}{run['matches']:12,}{figures}")
        return
    for pattern, sides in results.items():
        search, sql = sides["search"], sides["sql"]
        print(f"\n{pattern}\n{search['matches']:,} matches\n{'search':>20}{'SQL':>10}{'ratio':>10}")
        for key in FIGURES:
            print(f"{key:<10}{search[key]:10.2f}{sql[key]:10.2f}{search[key] / sql[key]:10.2f}")


if __name__ == "__main__":
    main()
