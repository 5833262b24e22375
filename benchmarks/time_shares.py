"""Where one worker's time goes, and how near its network comes to the core's 8-bit peak.

    python -m benchmarks.time_shares DUMP [--segmenter udpipe]

The run stays in this process, with timers around UDPipe and around each network's forward pass.
The whole is the process's CPU time, start-up included.
"""

import argparse
import json
import re
import tempfile
import time
from collections import defaultdict
from typing import Any
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

from arcmill.arrays import kernel
from arcmill.compiling import instructions
from arcmill.corpus.options import ParseOptions
from arcmill.corpus.run import commands as run
from arcmill.models.folder import WEIGHTS_FILE
from arcmill.models.locate import locate_model
from arcmill.models.tensors import load_tensors
from arcmill.network.inference import Inference
from arcmill.network.int8.matrices import PANEL, TILE, Rows, pack, padded, set_tile
from arcmill.text import udpipe
from arcmill.text.learned.labeler import Int8Labeler
from benchmarks.inline_pool import InlinePool

# Done once for each distinct word, so left out of the count.
_BY_TYPE = re.compile(r"lexers\.|encoder\.entry\.")


def add_timer(owner: type, method: str, name: str, seconds: dict[str, float]) -> None:
    original = getattr(owner, method)

    def timed(*arguments: Any) -> Any:
        started = time.process_time()
        result = original(*arguments)
        seconds[name] += time.process_time() - started
        return result

    setattr(owner, method, timed)


@kernel
def _repeat_product(inputs: Any, matrix: Any, outputs: Any, times: int) -> None:
    for turn in range(times):
        set_tile(inputs, None, 0, matrix, outputs, turn % 2 * TILE)


def peak_rate() -> float:
    """The core's 8-bit operations a second, on a deep product that fits its first-level cache."""
    depth, repeats, times = 640, 200_000, []
    operands = Rows.blank(TILE, depth).bytes, pack(np.ones((depth, PANEL))), padded(2 * TILE, PANEL)
    for _ in range(10):
        started = time.process_time()
        _repeat_product(*operands, repeats)
        times.append(time.process_time() - started)
    return 2 * TILE * PANEL * depth * repeats / min(times)


def operations_a_word(model: str) -> int:
    weights = load_tensors(locate_model(model) / WEIGHTS_FILE)
    return sum(
        2 * array.size
        for name, array in weights.items()
        if array.ndim == 2 and not _BY_TYPE.match(name)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump")
    parser.add_argument("--model", default="en")
    parser.add_argument("--segmenter", choices=["udpipe", "network"])
    given = parser.parse_args()
    seconds: dict[str, float] = defaultdict(float)
    add_timer(Inference, "__call__", "parser's network", seconds)
    add_timer(udpipe._Pipeline, "rows", "UDPipe", seconds)
    add_timer(Int8Labeler, "scores", "segmenter's networks", seconds)
    options = ParseOptions(model=given.model, segmenter=given.segmenter, device="cpu")
    with threadpool_limits(1), tempfile.TemporaryDirectory() as out:
        with patch("arcmill.corpus.run.driver.open_pool", InlinePool):
            words = run.parse([given.dump], out, options).totals.counts["words"]
        whole = time.process_time()
        peak = peak_rate()
    reached = operations_a_word(given.model) * words / seconds["parser's network"]
    seconds["all else"] = whole - sum(seconds.values())
    figures = {
        "words": words,
        "seconds": round(whole, 1),
        "percent": {name: round(100 * value / whole, 1) for name, value in seconds.items()},
        "operations_a_word": operations_a_word(given.model),
        "instructions": instructions(),
        "network_gops": round(reached / 1e9),
        "peak_gops": round(peak / 1e9),
        "percent_of_peak": round(100 * reached / peak),
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
