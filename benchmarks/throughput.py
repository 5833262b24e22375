"""Arcmill beside spaCy and UDPipe 1, on the same text and one core.

    python -m benchmarks.throughput DUMP.jsonl.gz --spacy PYTHON [--instructions avx2]

Arcmill is timed as a whole process on the whole dump. Its variants take turns, and each gives its
median run. The peers get their best case: loading is not timed, and they read chunks of about eight
sentences, spread evenly over the dump. Their rates count Arcmill's words, so that no tokenizer
gains by cutting finer.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
import time
from itertools import product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pyarrow as pa

import arcmill
from arcmill.compiling import INSTRUCTIONS_VARIABLE, instructions
from arcmill.evaluation import evaluate, hardware, measure_throughput
from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.training.sweep.pareto import Measured, plot_front
from arcmill.trees.scoring import score
from arcmill.trees.treebank import parse_treebank, read_treebank
from benchmarks import processes

_CHUNKS = """
    SELECT string_agg(text, ' ' ORDER BY sentence) AS text, sum(words)::BIGINT AS words
    FROM sentences GROUP BY doc_key, (sentence - 1) // 8 ORDER BY doc_key, min(sentence)
"""
# UDPipe parses under two thousand words a second.
_UDPIPE_WORDS = 30_000
_SAMPLE = str(Path(__file__).parent.parent / "examples/harbour.jsonl")


def spread(chunks: pa.Table, words: int) -> tuple[list[str], int]:
    """Chunks from all over the corpus with about that many words, and how many they have."""
    step = max(sum(chunks["words"].to_pylist()) // words, 1)
    chosen = chunks.take(list(range(0, len(chunks), step)))
    return chosen["text"].to_pylist(), sum(chosen["words"].to_pylist())


def time_arcmill(
    dump: str, out: str, options: list[str], environment: dict[str, str]
) -> dict[str, Any]:
    shutil.rmtree(out, ignore_errors=True)
    command = [sys.executable, "-m", "arcmill", "parse", dump, f"--out={out}", "--json"]
    with patch.dict(os.environ, environment):
        # Once, so that numba's cache is filled.
        processes.parse([_SAMPLE], *options)
        run = processes.measure([*command, "--workers=1", "--device=cpu", *options], cores=1)
    stages = run.figures["stage_seconds"]
    rate = run.figures["words"] / run.seconds
    return {
        "words": run.figures["words"],
        "seconds": round(run.seconds, 1),
        "words_per_second": round(rate),
        "core_hours_for_a_billion_words": round(1e9 / rate / 3600, 2),
        "worker_mib": run.worker_mib,
        "stage_seconds": {
            **stages,
            "start, plan, end": round(run.seconds - sum(stages.values()), 2),
        },
    }


def time_spacy(
    python: str, model: str, chunks: pa.Table, words: int, folder: str
) -> dict[str, Any]:
    texts, count = spread(chunks, words)
    (file := Path(folder, "chunks.json")).write_text(json.dumps(texts))
    script = Path(__file__).with_name("peer_spacy.py")
    figures = processes.measure([python, "-P", str(script), str(file), model], cores=1).figures
    rate = round(count / figures["seconds"])
    return {**figures, "words": count, "words_per_second": rate}


def time_udpipe(file: str, chunks: pa.Table, gold: str | None) -> dict[str, Any]:
    from ufal import udpipe

    model, on = udpipe.Model.load(file), udpipe.Pipeline.DEFAULT
    pipeline = udpipe.Pipeline(model, "tokenize", on, on, "conllu")
    texts, count = spread(chunks, _UDPIPE_WORDS)
    started = time.perf_counter()
    for text in texts:
        pipeline.process(text)
    figures = {"words": count, "words_per_second": round(count / (time.perf_counter() - started))}
    if not gold:
        return figures
    treebank = read_treebank(gold)
    found = parse_treebank("".join(map(pipeline.process, treebank.documents)), "UDPipe's output")
    return {**figures, "las": round(score(treebank.sentences, found.sentences)["las"].f1, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump", help="JSON lines with a field `text`")
    parser.add_argument("--model", default="en")
    parser.add_argument("--segmenter", choices=["udpipe", "network"])
    parser.add_argument("--instructions", action="append", default=[], help="also held to these")
    parser.add_argument("--variant", action="append", default=[], help="also with these flags")
    parser.add_argument("--release", type=Path, metavar="CHECKOUT", help="also an earlier one")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--spacy", metavar="PYTHON", help="one that has --spacy-model")
    parser.add_argument("--spacy-model", default="en_core_web_sm")
    parser.add_argument("--spacy-words", type=int, default=400_000)
    parser.add_argument("--udpipe", metavar="FILE", help="a UDPipe model with a parser")
    parser.add_argument("--gold", metavar="CONLLU", help="also give LAS from its raw text")
    parser.add_argument("--also", action="append", default=[], metavar="MODEL", help="on less text")
    parser.add_argument("--plot", type=Path, help="draw LAS against speed; needs --gold")
    given = parser.parse_args()

    options = [
        f"--model={given.model}",
        *([f"--segmenter={given.segmenter}"] * bool(given.segmenter)),
    ]
    name = f"Arcmill {Path(given.model).name}"
    ways: dict[str, tuple[list[str], dict[str, str]]] = {name: (options, {})}
    if release := given.release:
        ways["release"] = [f"--model={release}/models/en"], {"PYTHONPATH": f"{release}/pipeline"}
    for held_to, (way, (flags, variables)) in product(given.instructions, list(ways.items())):
        ways[f"{way}, {held_to}"] = flags, variables | {INSTRUCTIONS_VARIABLE: held_to}
    ways |= {flags: (options + flags.split(), {}) for flags in given.variant}
    with tempfile.TemporaryDirectory() as folder:
        turns = [
            [time_arcmill(given.dump, f"{folder}/{n}", *way) for n, way in enumerate(ways.values())]
            for _ in range(given.runs)
        ]
        results = {
            way: sorted(runs, key=lambda run: run["seconds"])[given.runs // 2]
            for way, *runs in zip(ways, *turns, strict=True)
        }
        own, chunks = results[name], arcmill.open_corpus(f"{folder}/0").sql(_CHUNKS)
        if given.spacy:
            results["spaCy"] = time_spacy(
                given.spacy, given.spacy_model, chunks, given.spacy_words, folder
            )
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    if given.udpipe:
        results["UDPipe 1"] = time_udpipe(given.udpipe, chunks, given.gold)
    if given.gold:
        chosen = LoadedModel(ParserOptions(model=given.model, segmenter=given.segmenter))
        own["las"] = round(evaluate(chosen, read_treebank(given.gold)).scores["las"].f1, 2)
    for model in given.also:
        results[f"Arcmill {Path(model).name}"] = time_other(model, chunks, given.gold)
    if peer := results.get("spaCy"):
        for figures in results.values():
            ratio = figures["words_per_second"] / peer["words_per_second"]
            figures["times_spacy"] = round(ratio, 2)
    machine = {"hardware": hardware("cpu"), "instructions": instructions()}
    print(json.dumps({**machine, **results}, indent=2))
    if given.plot:
        scored = {name: found for name, found in results.items() if "las" in found}
        points = [Measured(name, f["words_per_second"], f["las"]) for name, f in scored.items()]
        plot_front(points, given.plot, "words per second on one core", "LAS from raw text")


def time_other(model: str, chunks: pa.Table, gold: str | None) -> dict[str, Any]:
    """Another model of Arcmill's, timed as the peers are."""
    parser = LoadedModel(ParserOptions(model=model, device="cpu"))
    words = 8_000 if parser.config.network.transformer else 200_000
    rate = measure_throughput(parser, spread(chunks, words)[0]).words_per_second
    las = {"las": round(evaluate(parser, read_treebank(gold)).scores["las"].f1, 2)} if gold else {}
    return {"words_per_second": round(rate), **las}


if __name__ == "__main__":
    main()
