"""The network segmenter's part of a training recipe. Imports nothing heavy."""

from pydantic import Field, PositiveInt

from arcmill.settings import Settings


class LabelerRecipe(Settings):
    epochs: PositiveInt
    width: PositiveInt
    dilations: tuple[PositiveInt, ...]
    # How many feature values get an embedding of their own.
    known_keys: PositiveInt
    learning_rate: float = Field(gt=0)
    dropout: float = Field(ge=0, lt=1)
    # A feature value seen n times is hidden with probability rarity / (rarity + n).
    rarity: float = Field(ge=0)


class CutterRecipe(LabelerRecipe):
    epochs: PositiveInt = 10
    width: PositiveInt = 16
    dilations: tuple[PositiveInt, ...] = (1,)
    known_keys: PositiveInt = 24000
    learning_rate: float = Field(0.01, gt=0)
    dropout: float = Field(0.1, ge=0, lt=1)
    rarity: float = Field(1.0, ge=0)


class SentenceRecipe(LabelerRecipe):
    epochs: PositiveInt = 20
    width: PositiveInt = 32
    dilations: tuple[PositiveInt, ...] = (1, 2, 4, 1)
    known_keys: PositiveInt = 14000
    learning_rate: float = Field(0.01, gt=0)
    dropout: float = Field(0.2, ge=0, lt=1)
    rarity: float = Field(4.0, ge=0)
    # The share of sentences that lose their final punctuation in an epoch.
    unpunctuated: float = Field(0.05, ge=0, le=1)


class SegmenterRecipe(Settings):
    cutter: CutterRecipe = CutterRecipe()
    sentences: SentenceRecipe = SentenceRecipe()
