"""Fuzz one reader: python -m benchmarks.fuzz_readers csv --seconds 600

Each case is made from its seed, so `--first SEED --cases 1` runs a failure again.
"""

import argparse
import io
import json
import re
import signal
import sys
import tempfile
import time
import traceback
from dataclasses import dataclass
from pathlib import Path
from random import Random
from types import FrameType
from typing import Any

from arcmill.inputs.lines import LineReader
from arcmill.inputs.listing import list_sources
from arcmill.inputs.options import MIB, FormatName, ReadOptions, known_formats
from arcmill.inputs.reader import Reader, Span, reader_class
from arcmill.inputs.records import Counts, Interpreter, Record, batches
from arcmill.inputs.sources import Source, SourceError
from arcmill.inputs.streams import Stream
from benchmarks import fuzz_inputs as inputs

TARGETS = (*known_formats(), "compressed")
# CPU time, so that a busy machine does not look like a hang. A case takes about a millisecond.
_HANG_SECONDS = 10


@dataclass
class _File:
    data: bytes
    format: FormatName
    options: ReadOptions

    def reader(self, span: Span | None, chunk_size: int) -> Reader:
        reader = reader_class(self.format)(Stream(io.BytesIO(self.data), None), self.options, span)
        if isinstance(reader, LineReader):
            reader.chunk_size = chunk_size
        return reader

    def read(self, spans: list[Span] | list[None], chunk_size: int) -> tuple[list[Record], Counts]:
        interpreter, counts = Interpreter(self.options), Counts()
        source = Source("dump", self.format, len(self.data), "", 1)
        readers = (self.reader(span, chunk_size) for span in spans)
        return [r for one in readers for r in interpreter.interpret(one, source, counts)], counts


def _check_well_formed(format_name: FormatName, texts: list[str], data: bytes) -> None:
    records, _ = _File(data, format_name, ReadOptions(documents="paragraph")).read([None], MIB)
    if format_name == "conllu":
        texts = [inputs.as_conllu(*pair)[:-1] for pair in enumerate(texts)]
    assert [record.text for record in records] == texts, "a well-formed file is misread"


def _check_spoiled(file: _File, random: Random) -> None:
    records, counts = file.read([None], MIB)
    positions = [record.position for record in records]
    assert positions == sorted(set(positions)), "positions repeat"
    assert len(records) + counts.filtered == counts.records, "a record is not accounted for"
    assert all((r.reason is None) != (r.doc_id is None) for r in records), "neither or both"
    assert all(len(r.text.encode()) <= file.options.max_record_bytes for r in records), "too large"
    assert sum(map(len, batches(records, file.options))) == len(records), "a batch lost rows"
    if file.format == "jsonl" or (file.format, file.options.documents) == ("text", "line"):
        _check_line_count(file, counts.records)
    chunk_size = random.choice([7, 16, 50, 200, MIB])
    spans = file.reader(None, MIB).spans(random.choice([1, 30, 100, 300]))
    # By their text, since a kept NaN does not equal itself.
    again = repr(file.read(spans or [None], chunk_size))
    assert again == repr((records, counts)), "spans or chunks change the records"


def _check_line_count(file: _File, records: int) -> None:
    reader = file.reader(None, MIB)
    assert isinstance(reader, LineReader)
    # Bytes that are no text are one reject as a whole.
    list(reader.frames())
    if reader.encoding != "utf-8" or reader.stream.damage:
        return
    lines = [line.removeprefix(b"\xef\xbb\xbf") for line in re.split(b"\r\n|\r|\n", file.data)]
    limit = file.options.max_record_bytes
    filled = sum(len(line) > limit or bool(line.decode(errors="replace").strip()) for line in lines)
    assert records == filled, "a line is not one record"


def _check_compressed(random: Random) -> None:
    suffix, compress = random.choice(list(inputs.COMPRESSORS.items()))
    members = [text.encode() * random.choice([1, 1, 50]) for text in inputs.random_texts(random, 3)]
    packed, content = [compress(member) for member in members[:3]], b"".join(members[:3])

    def read(data: bytes) -> tuple[bytes, str | None]:
        stream, size = Stream(io.BytesIO(data), suffix), random.choice([1, 7, 100, 1 << 16])
        return b"".join(iter(lambda: stream.read(size), b"")), stream.damage

    whole = b"".join(packed)
    assert read(whole) == (content, None), "whole members are misread"
    cut = random.randrange(len(whole))
    start, damage = read(whole[:cut])
    between_members = cut in [len(b"".join(packed[:n])) for n in range(1, len(packed))]
    assert content.startswith(start), "a cut file gives other bytes"
    assert bool(damage) != between_members, "a cut goes unnoticed"
    result, damage = read(inputs.overwrite(whole, random))
    # Arrow writes zstd without a checksum.
    assert damage or result == content or suffix == ".zst", "corruption goes unnoticed"
    read(inputs.spoil(whole, random))


def _check_archive(random: Random) -> None:
    texts = inputs.random_texts(random, 3)
    files = {f"in/{number}.txt": text.encode() for number, text in enumerate(texts)}
    suffix = random.choice([".zip", ".tar", ".gz", ".gz", ".bz2", ".xz"])
    whole = inputs.as_zip(files) if suffix == ".zip" else inputs.as_tar(files)
    whole = inputs.COMPRESSORS.get(suffix, bytes)(whole)

    def read(data: bytes) -> list[str | None]:
        """None for each sign that something was lost."""
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "a.zip" if suffix == ".zip" else "a.tgz").write_bytes(data)
            listing = list_sources([folder], None, "", allow_empty=True)
            found: list[str | None] = [None] * len(listing.notes())
            for source in listing.sources.values():
                try:
                    records = Interpreter(ReadOptions()).read(source, None, Counts())
                    found += [None if record.reason else record.text for record in records]
                except SourceError:
                    found.append(None)
            return found

    assert read(whole) == texts, "a well-formed archive is misread"
    cut = read(whole[: random.randrange(len(whole))])
    assert cut == texts or None in cut, "a cut goes unnoticed"
    spoiled = read(random.choice([inputs.spoil, inputs.overwrite])(whole, random))
    # Nothing guards the content of a plain tar file.
    assert spoiled == texts or None in spoiled or suffix == ".tar", "corruption goes unnoticed"


def run_case(target: Any, seed: int) -> None:
    random = Random(seed)
    if target == "compressed":
        _check_compressed(random)
        return
    if target == "archive":
        _check_archive(random)
        return
    texts = inputs.fit_for(target, inputs.random_texts(random, 3))
    data = inputs.well_formed_file(target, texts, random)
    _check_well_formed(target, texts, data)
    options = ReadOptions(
        encoding=random.choice(["utf-8"] * 9 + ["cp1252"]),
        keep=("year:" + random.choice(["string", "int", "float", "bool", "date", "timestamp"]),),
        where=random.choice([(), (), (), ("year=2020",), ("year>=2020",)]),
        sample=random.choice([1, 1, 1, 0.5]),
        quotes=random.choice([None, None, None, "backslash", "doubled", "none"]),
        columns=random.choice([()] * 7 + [("id", "text", "year")]),
        documents=random.choice(["file", "paragraph", "paragraph", "line"]),
        max_record_mb=random.choice([20, 60, 150, 400, MIB, MIB]) / MIB,
        max_json_depth=random.choice([2, 100]),
    )
    has_offsets = target in ("parquet", "arrow", "xlsx")
    spoil = inputs.overwrite if has_offsets and random.random() < 0.9 else inputs.spoil
    if target == "xlsx" and random.random() < 0.8:
        spoil = inputs.spoil_a_member
    _check_spoiled(_File(spoil(data, random), target, options), random)


def _hang(number: int, frame: FrameType | None) -> None:
    raise AssertionError(f"no end after {_HANG_SECONDS} s of CPU time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=float, default=600, help="by the clock")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--cases", type=int, default=sys.maxsize)
    arguments = parser.parse_args()
    signal.signal(signal.SIGPROF, _hang)
    start, cpu_start = time.monotonic(), time.process_time()
    cases, failed = 0, list[int]()
    while cases < arguments.cases and time.monotonic() - start < arguments.seconds:
        signal.setitimer(signal.ITIMER_PROF, _HANG_SECONDS)
        try:
            run_case(arguments.target, arguments.first + cases)
        except Exception:
            failed.append(arguments.first + cases)
            if len(failed) <= 5:
                print(f"seed {failed[-1]}: {traceback.format_exc(-2)}", file=sys.stderr, flush=True)
        cases += 1
    signal.setitimer(signal.ITIMER_PROF, 0)
    figures = {
        "target": arguments.target,
        "cases": cases,
        "failures": len(failed),
        "seconds": round(time.monotonic() - start),
        "cpu_seconds": round(time.process_time() - cpu_start, 1),
    }
    print(json.dumps(figures))
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
