"""How raw text becomes words. Imports nothing heavy, so plans and feeds can hold these."""

from typing import Literal

from pydantic import Field

from arcmill.settings import Settings

Engine = Literal["udpipe", "network"]
Newlines = Literal["auto", "space", "break", "line"]
Precision = Literal["int8", "float32"]


class TextOptions(Settings):
    # None takes the model's own default.
    segmenter: Engine | None = None
    tagger: Engine | None = None
    # A UDPipe model to use in place of the one in the model's folder.
    udpipe: str | None = None
    # A single line break ends a sentence unless the text is hard-wrapped there; is a space; always
    # ends a sentence; or is the only thing that ends one.
    newlines: Newlines = "auto"
    max_sentence_words: int = Field(256, ge=1)
    # The networks and UDPipe's tagger see at most this much of a word; the tables hold all of it.
    max_word_chars: int = Field(64, ge=2)
    # The arithmetic of the networks on a CPU. It is no part of a corpus's reading options.
    precision: Precision = "int8"
