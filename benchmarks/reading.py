"""What reading costs: python -m benchmarks.reading speed DUMP | bombs

Times are CPU time. Each bomb is read in a process of its own, whose peak memory is reported.
"""

import argparse
import json
import multiprocessing
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from arcmill.inputs.listing import list_sources
from arcmill.inputs.options import MIB, ReadOptions
from arcmill.inputs.records import Counts, Interpreter, Record, batches


class Bomb(NamedTuple):
    """One huge record and then a good one."""

    name: str
    head: bytes
    filler: bytes
    tail: bytes
    options: dict[str, Any]


_LINE = b"The ferry left the harbour at noon and came back at six.\n"
_NEXT_JSON = b'\n{"text": "Bees hum."}\n'
_WARC = b"WARC/1.0\r\nWARC-Type: conversion\r\nContent-Length: %s\r\n\r\n"
_NEXT_WARC = b"\r\n\r\n" + _WARC % b"9" + b"Bees hum.\r\n\r\n"
BOMBS = [
    Bomb("line.jsonl", b'{"text": "', b"a", b'"}' + _NEXT_JSON, {}),
    Bomb("field.csv", b'id,text\n1,"', _LINE, b'"\n2,Bees hum.\n', {}),
    Bomb("breaks.csv", b'id,text\n1,"', b"\n", b'"\n2,Bees hum.\n', {}),
    Bomb("line.tsv", b"id\ttext\n1\t", b"a", b"\n2\tBees hum.\n", {}),
    Bomb("paragraph.txt", b"", b"a\n", b"\nBees hum.\n", {"documents": "paragraph"}),
    Bomb("wiki_00", b'<doc id="1">\n', _LINE, b"</doc>" + _NEXT_JSON, {}),
    Bomb("body.wet", _WARC % b"SIZE", b"a", _NEXT_WARC, {}),
    Bomb("element.json", b'[{"text": "', b"a", b'"}, "Bees hum."]', {}),
    Bomb("sentence.conllu", b"# newdoc\n", b"1\ta\n", b"\n# newdoc\n1\tBees\n", {}),
]
_NESTED = Bomb("nested.jsonl", b'{"text": ', b"[", _NEXT_JSON, {})


def write_bomb(bomb: Bomb, folder: Path, mebibytes: int) -> Path:
    """As zstd, in which the same frame can be repeated."""
    block = bomb.filler * (MIB // len(bomb.filler))
    head = bomb.head.replace(b"SIZE", b"%d" % (len(block) * mebibytes))
    packed = [pa.compress(part, "zstd", asbytes=True) for part in (head, block, bomb.tail)]
    path = folder / f"{bomb.name}.zst"
    path.write_bytes(packed[0] + packed[1] * mebibytes + packed[2])
    return path


def records_of(path: Path, options: ReadOptions) -> Iterator[Record]:
    listing = list_sources([str(path)], options.format, "", allow_empty=False)
    counts = Counts()
    for source in listing.sources.values():
        yield from Interpreter(options).read(source, None, counts)


def _peak_mebibytes() -> int:
    """Linux only. `ru_maxrss` would include the peak of the parent process."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) // 1024


def _read_bomb(path: Path, options: ReadOptions) -> dict[str, Any]:
    before, start = _peak_mebibytes(), time.process_time()
    reasons = [record.reason for record in records_of(path, options)]
    return {
        "file": path.name,
        "bytes": path.stat().st_size,
        "reasons": reasons,
        "cpu_seconds": round(time.process_time() - start, 1),
        "added_peak_mib": _peak_mebibytes() - before,
    }


def _bombs(mebibytes: int) -> None:
    context = multiprocessing.get_context("fork")
    with tempfile.TemporaryDirectory() as folder:
        for bomb, size in [*((bomb, mebibytes) for bomb in BOMBS), (_NESTED, 63)]:
            path = write_bomb(bomb, Path(folder), size)
            with ProcessPoolExecutor(1, context) as pool:
                figures = pool.submit(_read_bomb, path, ReadOptions(**bomb.options)).result()
            print(json.dumps(figures), flush=True)


def _speed(path: Path) -> None:
    options = ReadOptions()
    lengths = [len(record.text.split()) for record in records_of(path, options)]
    times = []
    for _ in range(5):
        start = time.process_time()
        for _batch in batches(records_of(path, options), options):
            pass
        times.append(time.process_time() - start)
    figures = {
        "records": len(lengths),
        "words": sum(lengths),
        "microseconds_a_word": round(min(times) * 1e6 / sum(lengths), 3),
        "peak_mib": _peak_mebibytes(),
    }
    print(json.dumps(figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("speed").add_argument("dump", type=Path)
    commands.add_parser("bombs").add_argument("--mib", type=int, default=1024)
    arguments = parser.parse_args()
    if arguments.command == "speed":
        _speed(arguments.dump)
    else:
        _bombs(arguments.mib)


if __name__ == "__main__":
    main()
