"""Which encoding a model or a command uses. Imports nothing heavy."""

from typing import Literal

from pydantic import field_validator

from arcmill.encodings.registry import encoding_names, is_encoding
from arcmill.settings import Settings

ConstituencyEncoding = Literal["relative-depth", "in-order"]
# The list-based transition system, and brackets in so many planes.
GraphEncodingName = Literal["graph-list", "graph-1p", "graph-2p", "graph-3p", "graph-4p"]


class EncodingConfig(Settings):
    name: str = "4bit"
    # The tags that an encoding such as rel-pos counts heads by.
    tags: Literal["upos", "xpos"] = "upos"
    # Pseudo-projective lifting: relations record the moves, and decoding undoes them.
    lift: bool = False

    @field_validator("name")
    @classmethod
    def _known(cls, name: str) -> str:
        if not is_encoding(name):
            raise ValueError(f"no encoding '{name}'; there are {', '.join(encoding_names())}")
        return name


class GraphConfig(Settings):
    encoding: GraphEncodingName = "graph-2p"
    # Every word is reached from the root, as in UD's enhanced graphs and unlike in SDP's.
    connected: bool = True
