"""spaCy's best case, run by the Python that has spaCy.

python peer_spacy.py                                  # the installed models
python peer_spacy.py CHUNKS.json [MODEL]              # its speed
python peer_spacy.py DOCUMENTS.json MODEL OUT.conllu  # its trees
"""

import json
import sys
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import spacy
from thinc.api import NumpyOps

ENGLISH = "en_core_web_sm"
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


def conllu_lines(documents: list[str]) -> Iterator[str]:
    """White space would be a token, so it is made single spaces first."""
    for document in nlp.pipe(" ".join(part.split()) for d in documents for part in d.split("\n\n")):
        for sentence in document.sents:
            for number, word in enumerate(sentence, 1):
                is_root = word.head.i == word.i
                head = 0 if is_root else word.head.i - sentence.start + 1
                arc = f"{head}\t{'root' if is_root else word.dep_}"
                yield f"{number}\t{word.text}\t_\t_\t_\t_\t{arc}\t_\t_\n"
            yield "\n"


if __name__ == "__main__" and len(sys.argv) == 1:
    print(json.dumps(dict.fromkeys(spacy.util.get_installed_models(), 1)))
elif __name__ == "__main__":
    texts, (model, *out) = json.loads(Path(sys.argv[1]).read_bytes()), sys.argv[2:] or [ENGLISH]
    nlp = spacy.load(model, exclude=["ner"])
    if out:
        Path(out[0]).write_text("".join(conllu_lines(texts)), "utf-8")
    print(json.dumps({"version": spacy.__version__, **({} if out else fastest(texts))}))
