"""CPU time a word of the 8-bit network, for a model's own encoder and for scans in its place.

    python -m benchmarks.encoders DUMP [--model en] [--scan 6x96 --scan 8x64]

A scan has random weights, since time does not depend on them, and the model's inputs and outputs.
The networks take turns, and each one's fastest round counts. Word vectors are then all cached.
"""

import argparse
import json
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from arcmill.compiling import instructions
from arcmill.models.folder import VOCABULARIES_FILE, WEIGHTS_FILE
from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.models.tensors import load_tensors
from arcmill.network.batching import distinct_words
from arcmill.network.encoders import ScanConfig
from arcmill.network.int8.inference import Int8Inference
from arcmill.network.torch.model import Network
from arcmill.network.vocabularies import Vocabularies
from arcmill.trees.files import read_text, split_lines
from arcmill.trees.sentences import Sentences

_SENTENCES, _ROUNDS = 1500, 15


def with_scan(model: LoadedModel, shape: str | None) -> Int8Inference:
    """`shape` is LAYERSxWIDTH, or None for the model as it is."""
    config, weights = model.config.network, load_tensors(model.folder / WEIGHTS_FILE)
    vocabularies = Vocabularies.load(model.folder / VOCABULARIES_FILE)
    if shape:
        layers, width = map(int, shape.split("x"))
        config = config.model_copy(update={"encoder": ScanConfig(layers=layers, width=width)})
        fresh = Network(config, vocabularies, model.folder).state_dict()
        weights |= {k: v.numpy() for k, v in fresh.items() if not k.startswith("lexers.")}
    return Int8Inference(config, vocabularies, weights, model.folder, model.options.max_word_chars)


def steps(engine: Int8Inference, sentences: Sentences) -> list[Callable[[], object]]:
    """Each does the work of the one before, and more: word vectors, the encoder, the outputs."""
    roles = {output.role for output in engine.vocabularies.outputs} - {"auxiliary"}

    def run(encode: bool) -> None:
        words = distinct_words(sentences, None, 64)
        blocks = engine._encoder.encode(engine._vectors(words), words.type_of_word, sentences)
        for _ in blocks if encode else ():
            pass

    return [partial(run, False), partial(run, True), partial(engine, sentences, roles)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump", help="JSON lines with a field `text`")
    parser.add_argument("--model", default="en")
    parser.add_argument("--scan", action="append", help="LAYERSxWIDTH; repeatable")
    given = parser.parse_args()
    model = LoadedModel(ParserOptions(model=given.model, device="cpu"))
    lines = [line for line in split_lines(read_text(given.dump)) if line.strip()]
    texts = [json.loads(line)["text"] for line in lines[:_SENTENCES]]
    sentences = model.segment(pa.array(texts, pa.large_string()))
    sentences = sentences.take(range(min(len(sentences), _SENTENCES)))
    shapes = [None, *(given.scan or ["6x96", "8x64", "4x128"])]
    engines = [with_scan(model, shape) for shape in shapes]
    best = np.full((len(engines), 3), np.inf)
    for _ in range(_ROUNDS):
        for engine, own in zip(engines, best, strict=True):
            for number, step in enumerate(steps(engine, sentences)):
                started = time.process_time()
                step()
                own[number] = min(own[number], time.process_time() - started)
    for shape, engine, own in zip(shapes, engines, 1e6 * best / sentences.word_count, strict=True):
        parts = zip(("vectors", "encoder", "outputs"), np.diff(own, prepend=0), strict=True)
        figures = {
            "encoder": shape or engine.config.encoder.kind,
            "instructions": instructions(),
            "multiply_adds": engine.config.encoder.multiply_adds,
            "microseconds_a_word": {k: round(v, 2) for k, v in (*parts, ("all", own[-1]))},
        }
        print(json.dumps(figures))


if __name__ == "__main__":
    main()
