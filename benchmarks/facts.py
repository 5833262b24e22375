"""Quotations in each language of NTREX-128, and what the tables of facts cost.

    python -m benchmarks.facts NTREX [LANGUAGE ...]
    python -m benchmarks.facts NTREX LANGUAGE ... --sample SEED [--model DIR]

NTREX is a copy of github.com/MicrosoftTranslator/NTREX (CC BY-SA 4.0). The cost is the CPU time of
making the three tables and their names and encoding them as Parquet, over that of parsing the text
in one batch. A corpus's parse also reads its input and writes its other tables.

`--sample` prints a hundred random asserted facts for a reader to judge, each with its sentence.
They come from every second document. The rules for doubtful trees were chosen on the others.
"""

import argparse
import random
import time
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from arcmill.corpus.format.tables import ARGUMENTS, FACTS, QUOTATIONS, ParsedBatch
from arcmill.facts.rows import extract
from arcmill.models.loaded import LoadedModel
from arcmill.models.locate import shipped_models
from arcmill.models.options import ParserOptions
from benchmarks.languages import NTREX_CODES

_CODES = {language: name for name, language in NTREX_CODES.items()}


def documents(folder: Path, language: str) -> list[str]:
    name = f"newstest2019-{'src' if language == 'en' else 'ref'}.{_CODES[language]}.txt"
    lines = (folder / "NTREX-128" / name).read_text("utf-8").splitlines()
    ids = (folder / "DOCUMENT_IDS.tsv").read_text("utf-8").split()
    runs = groupby(zip(ids, lines, strict=True), lambda pair: pair[0])
    return ["\n".join(line for _, line in run) for _, run in runs]


def measure(model: LoadedModel, language: str, texts: list[str]) -> tuple[int, float]:
    """The number of quotations, and the cost."""
    began = time.process_time()
    trees = model.parse(pa.array(texts, pa.large_string()))
    parsed_at = time.process_time()
    keys = trees.info["document"]
    numbered = trees.with_info(
        doc_key=keys, doc_id=keys.cast(pa.string()), sentence=np.arange(len(trees))
    )
    parsed = ParsedBatch(numbered, language)
    for table in (FACTS, ARGUMENTS, QUOTATIONS):
        rows = pa.table(table.batch(parsed))
        pq.write_table(rows, pa.BufferOutputStream(), compression="zstd")
    return len(rows), (time.process_time() - parsed_at) / (parsed_at - began)


def print_sample(model: LoadedModel, language: str, texts: list[str], seed: int) -> None:
    trees = model.parse(pa.array(texts[1::2], pa.large_string()))
    facts = pa.table(extract(trees, language).facts).to_pylist()
    asserted = [fact for fact in facts if fact["modality"] == "asserted"]
    print(f"{language}: {len(asserted)} of {len(facts)} facts are asserted")
    for number, fact in enumerate(random.Random(seed).sample(asserted, 100), 1):
        subject, other = (
            f"{fact[side] or '-'}" + f" = {fact[f'{side}_name']}" * fact[f"{side}_resolved"]
            for side in ("subject", "object")
        )
        predicate = "NOT " * fact["negated"] + fact["predicate"]
        sentence = trees.info["text"][fact["sentence_index"]]
        print(f"{number} [{subject} | {predicate} | {other}] {sentence}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ntrex", type=Path)
    parser.add_argument("languages", nargs="*", default=list(shipped_models()))
    parser.add_argument("--sample", type=int, metavar="SEED")
    parser.add_argument("--model", help="in place of the shipped one")
    given = parser.parse_args()
    for language in given.languages:
        model = LoadedModel(ParserOptions(model=given.model or language))
        texts = documents(given.ntrex, language)
        if given.sample is not None:
            print_sample(model, language, texts, given.sample)
            continue
        measure(model, language, texts[:5])
        count, cost = measure(model, language, texts)
        print(f"{language}: {count} quotations; the tables cost {cost:.0%} of the parse")


if __name__ == "__main__":
    main()
