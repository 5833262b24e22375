"""The registry of encodings, and the settings that choose one.

Imports nothing heavy: an encoding's module is imported when it is first used.
"""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal

from pydantic import field_validator

from arcmill.plugins import installed
from arcmill.settings import Settings

if TYPE_CHECKING:
    from arcmill.encodings.base import Encoding

ENTRY_POINT_GROUP = "arcmill.encodings"

_ENCODINGS: dict[str, str] = {
    "absolute": "arcmill.encodings.head_selection:Absolute",
    "relative": "arcmill.encodings.head_selection:Relative",
    "rel-pos": "arcmill.encodings.head_selection:RelativeToTag",
    "brackets": "arcmill.encodings.brackets:Brackets",
    "2p-greedy": "arcmill.encodings.brackets:GreedyPlanes",
    "2p-prop": "arcmill.encodings.brackets:PropagatedPlanes",
    "arc-standard": "arcmill.encodings.transitions.classic:ArcStandard",
    "arc-eager": "arcmill.encodings.transitions.classic:ArcEager",
    "arc-hybrid": "arcmill.encodings.transitions.classic:ArcHybrid",
    "covington": "arcmill.encodings.transitions.classic:Covington",
    "attardi": "arcmill.encodings.transitions.classic:Attardi",
    "arc-swift": "arcmill.encodings.transitions.classic:ArcSwift",
    "4bit": "arcmill.encodings.four_bit:FourBit",
    "7bit": "arcmill.encodings.four_bit:SevenBit",
    "hexa": "arcmill.encodings.hexa:Hexa",
    "hierarchical": "arcmill.encodings.hierarchical:Hierarchical",
}


def encoding_names() -> list[str]:
    return list({**_ENCODINGS, **installed(ENTRY_POINT_GROUP)})


def load_encoding(name: str) -> "Encoding":
    factory: Callable[[], Encoding] = resolve_name(
        _ENCODINGS.get(name) or installed(ENTRY_POINT_GROUP)[name]
    )
    return factory()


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
        if name not in _ENCODINGS and name not in installed(ENTRY_POINT_GROUP):
            raise ValueError(f"no encoding '{name}'; there are {', '.join(encoding_names())}")
        return name


class GraphConfig(Settings):
    encoding: GraphEncodingName = "graph-2p"
    # Every word is reached from the root, as in UD's enhanced graphs and unlike in SDP's.
    connected: bool = True
