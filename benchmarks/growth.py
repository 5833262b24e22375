"""Times the runs that follow a dump's first parse, each as a share of that one.

    python -m benchmarks.growth DUMP.jsonl[.gz] [--gzip] [OPTION...]

The dump is parsed without its last two hundredths. Then one is appended, then the other, after a
run has met half of its first line, and then a hundredth of the records is edited.
"""

import argparse
import gzip
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from arcmill.trees.files import read_text
from benchmarks import processes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump")
    parser.add_argument("--gzip", action="store_true")
    given, options = parser.parse_known_args()
    lines = read_text(given.dump).encode().splitlines(keepends=True)
    hundredth = len(lines) // 100
    with tempfile.TemporaryDirectory() as folder:
        file, first = Path(folder, "dump.jsonl" + ".gz" * given.gzip), dict[str, float]()
        command = [sys.executable, "-m", "arcmill", "parse", str(file), f"--out={folder}/corpus"]

        def run(name: str, added: list[bytes], mode: str = "ab") -> None:
            with file.open(mode) as end:
                end.write(gzip.compress(b"".join(added), 1) if given.gzip else b"".join(added))
            before = sum(os.times()[2:4])
            done = processes.measure(
                [*command, "--workers=1", "--max-rejects=1", "--json", *options], 1
            )
            times = {"seconds": done.seconds, "cpu_seconds": sum(os.times()[2:4]) - before}
            first.update({} if first else times)
            figures: dict[str, Any] = {"run": name, "words": done.figures["words"]}
            for kind, spent in times.items():
                figures |= {
                    kind: round(spent, 2),
                    f"share_of_{kind}": round(spent / first[kind], 3),
                }
            print(json.dumps(figures), flush=True)

        run("first", lines[: -2 * hundredth])
        run("appended", lines[-2 * hundredth : -hundredth])
        run("half a line", [lines[-hundredth][:10]])
        run("appended to half a line", [lines[-hundredth][10:], *lines[1 - hundredth :]])
        for index in range(0, len(lines), 100):
            record = json.loads(lines[index])
            lines[index] = (
                json.dumps(record | {"text": f"Edited. {record['text']}"}).encode() + b"\n"
            )
        run("edited", lines, "wb")


if __name__ == "__main__":
    main()
