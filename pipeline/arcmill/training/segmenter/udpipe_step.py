"""One call of UDPipe's trainer, as a program. `training.segmenter.udpipe` runs it."""

import ctypes
import os
import signal
import sys
from pathlib import Path

from ufal import udpipe

_PR_SET_PDEATHSIG = 1


def main(folder: str, train: str, dev: str, tokenizer: str, tagger: str, out: str) -> None:
    # Python's own handler would not run until UDPipe returns.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # Options name files by relative paths, as UDPipe would split any path at a semicolon.
    os.chdir(folder)
    error = udpipe.ProcessingError()
    model = udpipe.Trainer.train(
        "morphodita_parsito", _read(train), _read(dev), tokenizer, tagger, "none", error
    )
    if error.occurred():
        sys.exit(f"\n{error.message}")
    Path(out).write_bytes(model)


def _read(name: str) -> object:
    reader, error = udpipe.InputFormat.newConlluInputFormat(), udpipe.ProcessingError()
    reader.setText(Path(name).read_text(encoding="utf-8"))
    sentences = udpipe.Sentences()
    while reader.nextSentence(sentence := udpipe.Sentence(), error):
        sentences.push_back(sentence)
    if error.occurred():
        sys.exit(error.message)
    return sentences


if __name__ == "__main__":
    main(*sys.argv[1:])
