"""Everything that says which parser to load. Imports nothing heavy."""

from typing import Literal

from arcmill.text.options import TextOptions

Device = Literal["auto", "cpu", "cuda"]


class ParserOptions(TextOptions):
    # A shipped model's name, a folder, an fsspec URL or models:/NAME@ALIAS.
    model: str = "en"
    device: Device = "auto"
    enhanced: bool = False
