"""The predict stage on a GPU, and how far its heads agree with the CPU's.

    python -m benchmarks.gpu DUMP --model en --model models/accurate [--workers 8]

`predict` is one process with the words already segmented. `parse` is the whole command.
"""

import argparse
import json
import time
from typing import Any

import numpy as np
import pyarrow as pa

from arcmill.evaluation import hardware
from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.trees.files import read_text, split_lines
from benchmarks import processes

_BATCH_SENTENCES, _COMPARED_SENTENCES = 4000, 500


def measure(model: str, dump: str, workers: int, device: str) -> dict[str, Any]:
    on_device, on_cpu = (LoadedModel(ParserOptions(model=model, device=d)) for d in (device, "cpu"))
    texts = [json.loads(line)["text"] for line in split_lines(read_text(dump)) if line.strip()]
    sentences = on_device.segment(pa.array(texts, pa.large_string()))
    order = np.arange(len(sentences))
    sample = sentences.take(order[:_COMPARED_SENTENCES])
    heads = [parser.decode(parser.predict(sample)).heads for parser in (on_device, on_cpu)]
    batches = [sentences.take(order[i : i + _BATCH_SENTENCES]) for i in order[::_BATCH_SENTENCES]]
    started = time.perf_counter()
    for batch in batches:
        on_device.predict(batch)
    seconds = time.perf_counter() - started
    whole = processes.parse([dump], f"--model={model}", f"--device={device}", workers=workers)
    return {
        "model": on_device.model_id,
        "hardware": hardware(on_device.device),
        "predict_words_per_second": round(sentences.word_count / seconds),
        "parse_words_per_second": round(whole.figures["words"] / whole.seconds),
        "heads_agree_percent": round(100 * float(np.mean(heads[0] == heads[1])), 3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump", help="JSON lines with a field `text`")
    parser.add_argument("--model", action="append", help="repeatable; en by default")
    parser.add_argument("--workers", type=int, default=8)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    given = parser.parse_args()
    for model in given.model or ["en"]:
        print(json.dumps(measure(model, given.dump, given.workers, given.device)), flush=True)


if __name__ == "__main__":
    main()
