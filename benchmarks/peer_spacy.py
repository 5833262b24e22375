"""spaCy's best case, run by the Python that has spaCy.

python peer_spacy.py CHUNKS.json MODEL
"""

import json
import sys
import time
from itertools import product
from pathlib import Path

import spacy
from thinc.api import NumpyOps

# Each pair is tried on a tenth of the text, and the fastest is timed on all of it.
BATCH_SIZES = (4, 16, 64, 256)
# spaCy's own BLIS has only plain code for a CPU that it does not know. NumPy's BLAS may do better.
USE_BLIS = (True, False)


def seconds_for(chunks: list[str], batch_size: int, use_blis: bool) -> float:
    for _, component in nlp.pipeline:
        for layer in component.model.walk() if getattr(component, "model", None) else ():
            layer.ops = NumpyOps(use_blis=use_blis)
    started = time.perf_counter()
    for _ in nlp.pipe(chunks, batch_size=batch_size):
        pass
    return time.perf_counter() - started


def fastest(chunks: list[str]) -> dict[str, object]:
    sample = chunks[::10]
    seconds_for(sample, BATCH_SIZES[1], use_blis=True)
    size, blis = min(product(BATCH_SIZES, USE_BLIS), key=lambda pair: seconds_for(sample, *pair))
    return {"batch_size": size, "blis": blis, "seconds": seconds_for(chunks, size, blis)}


if __name__ == "__main__":
    nlp = spacy.load(sys.argv[2], exclude=["ner"])
    texts = json.loads(Path(sys.argv[1]).read_bytes())
    print(json.dumps({"version": spacy.__version__, **fastest(texts)}))
