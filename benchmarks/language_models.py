"""Each shipped language's scores and speed, and the speed of a dump that mixes them all.

    python -m benchmarks.language_models NTREX_CLONE [--release CHECKOUT]

NTREX has only some 40,000 words a language, so loading is not timed. Each run is a fresh process
on one core. It warms up on the text spelt backwards, which leaves the words new, and on the first
six documents. `CHECKOUT` is an earlier release, which runs in turns.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from arcmill.models.folder import RECORD_FILE
from arcmill.models.locate import shipped_models
from benchmarks import processes
from benchmarks.languages import documents

_RUNS, _MIXED_TIMES = 3, 4
_SCORES = ("words", "sentences", "upos", "lemmas", "las")
_UNSPACED = ("ja", "zh")
# Only public names, which every release has.
_TIMED = """
import json, pathlib, sys, time
sys.path[:0] = sys.argv[3:]
import arcmill, pyarrow
parser = arcmill.load(sys.argv[1], device="cpu")
texts = pyarrow.array(json.loads(pathlib.Path(sys.argv[2]).read_bytes()))
parser(pyarrow.array([text[::-1] for text in texts.to_pylist()])).arcs
parser(texts[:6]).arcs
started = time.perf_counter()
words = len(parser(texts[6:]).arcs)
print(json.dumps({"rate": words / (time.perf_counter() - started)}))
"""


def rate(model: object, texts: Path, *source: Path) -> float:
    command = [sys.executable, "-P", "-c", _TIMED, *map(str, (model, texts, *source))]
    return float(processes.measure(command, cores=1).figures["rate"])


def row(language: str, texts: Path, release: Path | None) -> list[str]:
    scores = json.loads((shipped_models()[language] / RECORD_FILE).read_bytes())["scores"]
    cells = [language, *(f"{scores[f'test_{name}']:.1f}" for name in _SCORES)]
    cells.append(f"{names:.1f}" if (names := scores.get("test_entities_gold_words")) else "")
    own, ratios = [], []
    for _ in range(_RUNS):
        own.append(rate(language, texts))
        if release and (earlier := release / "models" / language).exists():
            ratios.append(own[-1] / rate(earlier, texts, release / "pipeline"))
    ratio = f"{statistics.median(ratios):.2f}" if ratios else ""
    return [*cells, f"{round(statistics.median(own), -3):,.0f}", ratio]


def parsed(texts: list[str], folder: Path) -> tuple[dict[str, Any], int]:
    """What `arcmill parse` says of them, and the peak MiB of the process that parsed."""
    file = folder / "dump.jsonl"
    file.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    run = processes.parse([str(file)])
    return run.figures | {"seconds": run.seconds}, max(run.main_mib, run.worker_mib)


def mixed(texts: dict[str, list[str]], folder: Path) -> str:
    """Whole processes, less the time that a run of one short text takes."""
    start = min(parsed(["The ship has left."], folder)[0]["seconds"] for _ in range(_RUNS))
    alone = [parsed(own * _MIXED_TIMES, folder)[0] for own in texts.values()]
    mean = statistics.fmean(run["words"] / (run["seconds"] - start) for run in alone)
    dump = [text for own in texts.values() for text in own] * _MIXED_TIMES
    run, peak = parsed(random.Random(1).sample(dump, len(dump)), folder)
    together = run["words"] / (run["seconds"] - start)
    return (
        f"All {len(texts)} mixed: {run['words']:,} words, {together:,.0f} a second, "
        f"{together / mean:.0%} of their mean alone, in {peak} MiB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("languages", nargs="*", help="by default, all that ship")
    parser.add_argument("--release", type=Path, metavar="CHECKOUT")
    given = parser.parse_args()
    texts: dict[str, list[str]] = {name: [] for name in given.languages or shipped_models()}
    for language, lines in documents(given.clone, step=1):
        texts.get(language, []).append(("" if language in _UNSPACED else " ").join(lines))
    print(f"| {' | '.join(['Model', *_SCORES, 'entities', 'Words/s', 'Times the release'])} |")
    with tempfile.TemporaryDirectory() as folder:
        for language, own in texts.items():
            (file := Path(folder, "texts.json")).write_text(json.dumps(own))
            print(f"| {' | '.join(row(language, file, given.release))} |", flush=True)
        print(mixed(texts, Path(folder)))


if __name__ == "__main__":
    main()
