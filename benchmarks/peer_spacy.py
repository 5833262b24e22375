"""spaCy's best case, run by the Python that has spaCy: python peer_spacy.py CHUNKS.json"""

import json
import sys
import time
from pathlib import Path

import spacy

# Each is tried on a fifth of the text, and the fastest is timed on all of it.
BATCH_SIZES = (4, 16, 64, 256)


def seconds_for(chunks: list[str], batch_size: int) -> float:
    started = time.perf_counter()
    for _ in nlp.pipe(chunks, batch_size=batch_size):
        pass
    return time.perf_counter() - started


if __name__ == "__main__":
    chunks = json.loads(Path(sys.argv[1]).read_bytes())
    nlp = spacy.load("en_core_web_sm", exclude=["ner"])
    sample = chunks[::5]
    seconds_for(sample, BATCH_SIZES[1])
    best = min(BATCH_SIZES, key=lambda size: seconds_for(sample, size))
    figures = {"batch_size": best, "seconds": seconds_for(chunks, best)}
    print(json.dumps({"version": spacy.__version__, **figures}))
