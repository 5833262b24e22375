"""Trains UDPipe 1's own parser on top of a model's UDPipe tokenizer and tagger, as a peer.

python -m benchmarks.train_udpipe TRAIN DEV OUT.udpipe [--iterations 10]
"""

import argparse
from pathlib import Path
from typing import Any

from ufal import udpipe

from arcmill.models.locate import locate_model
from arcmill.text.config import UDPIPE_FILE
from arcmill.trees.files import read_text


def read(path: str) -> Any:
    reader, sentences = udpipe.InputFormat.newConlluInputFormat(), udpipe.Sentences()
    reader.setText(read_text(path))
    while reader.nextSentence(sentence := udpipe.Sentence()):
        sentences.push_back(sentence)
    return sentences


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "dev", "out"):
        parser.add_argument(name)
    parser.add_argument("--model", default="en")
    parser.add_argument("--iterations", type=int, default=10, help="10 is UDPipe's own default")
    given = parser.parse_args()
    reused, error = (
        f"from_model=file:{locate_model(given.model) / UDPIPE_FILE}",
        udpipe.ProcessingError(),
    )
    parts = (reused, reused, f"iterations={given.iterations}")
    model = udpipe.Trainer.train(
        "morphodita_parsito", read(given.train), read(given.dev), *parts, error
    )
    if error.occurred():
        parser.exit(1, error.message)
    Path(given.out).write_bytes(model)


if __name__ == "__main__":
    main()
