"""Text from web pages: python -m benchmarks.web quality|speed|crawl WCXB/test

WCXB is a checkout of Murrough Foley's web-content-extraction-benchmark. Times are CPU time.
`quality` scores the main text, also that of resiliparse and trafilatura where they are installed.
`speed` parses the pages as WARC and their texts as JSON lines. `crawl` only writes the WARC file.
"""

import argparse
import gzip
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from arcmill.inputs.options import ReadOptions
from arcmill.inputs.pages import Page
from benchmarks.fuzz_inputs import as_response
from benchmarks.reading import records_of


class Marked(NamedTuple):
    url: str
    kind: str
    html: bytes
    main: str


def marked_pages(folder: Path, step: int) -> list[Marked]:
    pages = []
    for path in sorted(folder.glob("ground-truth/*.json"))[::step]:
        marks = json.loads(path.read_bytes())
        html = gzip.decompress((folder / "html" / f"{path.stem}.html.gz").read_bytes())
        kind, main = (
            marks["_internal"]["page_type"]["primary"],
            marks["ground_truth"].get("main_content"),
        )
        pages.append(Marked(marks.get("url") or path.stem, kind, html, main or ""))
    return pages


def word_f1(found: str, marked: str) -> float:
    ours, theirs = (Counter(re.findall(r"\w+", text.lower())) for text in (found, marked))
    both = ours.total() + theirs.total()
    return 200 * (ours & theirs).total() / both if both else 100


def _extractors() -> dict[str, Callable[[str], str | None]]:
    main, whole = ReadOptions(), ReadOptions(html="all")
    found: dict[str, Callable[[str], str | None]] = {
        "arcmill": lambda html: Page(html, main).text(),
        "arcmill --html all": lambda html: Page(html, whole).text(),
    }
    if find_spec("resiliparse"):
        plain = import_module("resiliparse.extract.html2text").extract_plain_text
        unwanted = dict.fromkeys(("alt_texts", "list_bullets", "comments"), False)
        found["resiliparse"] = lambda html: plain(html, main_content=True, **unwanted)
    if find_spec("trafilatura"):
        found["trafilatura"] = import_module("trafilatura").extract
    return found


def _quality(pages: list[Marked]) -> None:
    sources = [page.html.decode(errors="replace") for page in pages]
    for name, extract in _extractors().items():
        start = time.process_time()
        texts = [extract(html) or "" for html in sources]
        took = 1000 * (time.process_time() - start) / len(pages)
        scores: dict[str, list[float]] = {"all": []}
        for text, page in zip(texts, pages, strict=True):
            scores["all"].append(score := word_f1(text, page.main))
            scores.setdefault(page.kind, []).append(score)
        means = {kind: round(mean(own), 1) for kind, own in sorted(scores.items())}
        print(json.dumps({"extractor": name, "ms_a_page": round(took, 1), **means}), flush=True)


def write_crawl(pages: list[Marked], path: Path, repeat: int) -> None:
    members = [gzip.compress(as_response(page.url, page.html), 6) for page in pages]
    with path.open("wb") as file:
        file.writelines(members * repeat)


def _parse(dump: Path, out: Path) -> dict[str, float]:
    """A whole run with one worker. The memory is that of its largest process."""
    command = [
        sys.executable,
        "-m",
        "arcmill",
        "parse",
        dump,
        "--out",
        out,
        "--workers=1",
        "--json",
    ]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as run:
        assert run.stdout
        words, usage = json.load(run.stdout)["words"], os.wait4(run.pid, 0)[2]
    return {
        "words": words,
        "words_a_cpu_second": round(words / (usage.ru_utime + usage.ru_stime)),
        "peak_mib": usage.ru_maxrss // 1024,
    }


def _speed(pages: list[Marked], repeat: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        crawl, lines, warm = (Path(name, file) for file in ("a.warc.gz", "a.jsonl", "warm.jsonl"))
        write_crawl(pages, crawl, 1)
        records = [json.dumps({"text": r.text}) + "\n" for r in records_of(crawl, ReadOptions())]
        write_crawl(pages, crawl, repeat)
        lines.write_text("".join(records) * repeat)
        warm.write_text(records[0])
        # A child starts with its parent's peak.
        pages.clear()
        _, plain, crawled = (_parse(d, d.with_suffix(".out")) for d in (warm, lines, crawl))
    kept = crawled["words_a_cpu_second"] / plain["words_a_cpu_second"]
    print(json.dumps({"jsonl": plain, "warc": crawled, "share_kept": round(kept, 2)}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=("quality", "speed", "crawl"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--step", type=int, default=1, help="take one page in so many")
    parser.add_argument("--repeat", type=int, default=1, help="write each page so many times")
    parser.add_argument("--out", type=Path, default=Path("pages.warc.gz"), help="for crawl")
    arguments = parser.parse_args()
    pages = marked_pages(arguments.folder, arguments.step)
    if arguments.command == "quality":
        _quality(pages)
    elif arguments.command == "speed":
        _speed(pages, arguments.repeat)
    else:
        write_crawl(pages, arguments.out, arguments.repeat)


if __name__ == "__main__":
    main()
