"""Each shipped language beside spaCy's small model for it, on the same news and one core.

    python -m benchmarks.language_models NTREX_CLONE --spacy PYTHON [--treebanks UD_FOLDER]

NTREX has some 40,000 words a language, so loading is timed on neither side. Arcmill meets every
word for the first time, in a fresh process. spaCy has seen a tenth of the text, and gets its
fastest settings. Where its model for a language is not installed, the German one stands in:
all of its small models have the same layers. Both rates count Arcmill's words.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import pyarrow as pa

from arcmill.models.folder import RECORD_FILE
from arcmill.models.loaded import LoadedModel
from arcmill.models.locate import locate_model, shipped_models
from arcmill.models.options import ParserOptions
from arcmill.trees.scoring import score
from arcmill.trees.treebank import read_treebank
from benchmarks import processes
from benchmarks.languages import documents
from shipping.languages.treebanks import TREEBANKS

_RUNS, _SENTENCES_A_CHUNK = 3, 8
_SCORES = ("tokens", "sentences", "upos", "lemmas", "las")
_STAND_IN, _UNSPACED = "de", ("ja", "zh")
# These models of spaCy's have other relations than UD's.
_NOT_UD = ("de", "zh")
_WARM_UP = "1, 2 (3). A b: C d? " * 20


def time_own(model: str, chunks: Path) -> None:
    """In a process of its own."""
    parser = LoadedModel(ParserOptions(model=model, device="cpu"))
    parser.parse(pa.array([_WARM_UP], pa.large_string()))
    texts = pa.array(json.loads(chunks.read_bytes()), pa.large_string())
    started = time.perf_counter()
    words = parser.parse(texts).word_count
    print(json.dumps({"words": words, "seconds": time.perf_counter() - started}))


def peer(python: str, *arguments: object) -> dict[str, float]:
    script = Path(__file__).with_name("peer_spacy.py")
    return processes.measure([python, "-P", str(script), *map(str, arguments)], cores=1).figures


def row(model: str, given: argparse.Namespace, installed: list[str], folder: Path) -> list[str]:
    record = json.loads((locate_model(model) / RECORD_FILE).read_bytes())
    language, file = record["recipe"]["language"], folder / "chunks.json"
    gap = "" if language in _UNSPACED else " "
    chunks = [
        gap.join(lines[first : first + _SENTENCES_A_CHUNK])
        for code, lines in documents(given.clone, step=1)
        if code == language
        for first in range(0, len(lines), _SENTENCES_A_CHUNK)
    ]
    file.write_text(json.dumps(chunks))
    command = [sys.executable, "-c", _TIME_OWN, model, str(file)]
    runs = [processes.measure(command, cores=1).figures for _ in range(_RUNS)]
    words, seconds = runs[0]["words"], statistics.median(run["seconds"] for run in runs)
    cells = [language, *(f"{record['scores'][f'test_{name}']:.1f}" for name in _SCORES)]
    cells.append(f"{words / seconds:,.0f}")

    name = f"{language}_core_{'web' if language in ('en', 'zh') else 'news'}_sm"
    if name not in installed and language in _UNSPACED:
        return [*cells, "", "", ""]
    used = name if name in installed else f"{_STAND_IN}_core_news_sm"
    theirs = peer(given.spacy, file, used)["seconds"]
    cells += [f"{words / theirs:,.0f}" + " †" * (used != name), f"{theirs / seconds:.1f}", ""]
    if given.treebanks and used == name and language in TREEBANKS and language not in _NOT_UD:
        [path] = given.treebanks.glob(f"{TREEBANKS[language][0].prefix}-ud-test.conllu*")
        gold, parsed = read_treebank(str(path)), folder / "parsed.conllu"
        file.write_text(json.dumps(gold.documents))
        peer(given.spacy, file, name, parsed)
        found = read_treebank(str(parsed)).sentences
        cells[-1] = f"{score(gold.sentences, found)['las'].f1:.1f}"
    return cells


_TIME_OWN = (
    "import sys, pathlib, benchmarks.language_models as own; "
    "own.time_own(sys.argv[1], pathlib.Path(sys.argv[2]))"
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("models", nargs="*", help="by default, all that ship")
    parser.add_argument("--spacy", metavar="PYTHON", required=True)
    parser.add_argument("--treebanks", type=Path, help="also give spaCy's LAS on their test splits")
    given = parser.parse_args()
    installed = list(peer(given.spacy))
    headings = ["Model", *_SCORES, "Words/s", "spaCy's words/s", "Ratio", "spaCy's LAS"]
    print(f"| {' | '.join(headings)} |")
    with tempfile.TemporaryDirectory() as folder:
        for model in given.models or shipped_models():
            print(f"| {' | '.join(row(model, given, installed, Path(folder)))} |", flush=True)


if __name__ == "__main__":
    main()
