"""The network segmenter's part of a training recipe. Imports nothing heavy."""

from typing import Literal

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
    # Of UPOS as a second output, where rows have tags.
    tag_weight: float = Field(0.05, ge=0)
    # Multiplies the rates of the patterns.
    generated: float = Field(1.0, ge=0)
    # The share of the text that is put in capitals or in Title Case.
    recased: float = Field(0.06, ge=0, le=1)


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
    # Each epoch takes the whole treebank, and about this many tokens of the unlabelled text.
    text_tokens: PositiveInt = 300_000


class SegmenterRecipe(Settings):
    # Shipped pattern files by name, or others by path.
    patterns: tuple[str, ...] = ("common",)
    # Unlabelled, edited text: JSON lines with `text`, or plain files. Blank lines part paragraphs.
    text: tuple[str, ...] = ()
    text_words: PositiveInt = 4_000_000
    # Word lists, a word a line. Their words stay whole, but for those the treebank often cuts.
    words: tuple[str, ...] = ()
    # More CoNLL-U files whose sentences and words it learns. They need no trees.
    treebanks: tuple[str, ...] = ()
    # Files with a multiword token and its words a line, for those that the treebanks lack.
    multiwords: tuple[str, ...] = ()
    # Tokens, in lower case, that are one word or several by their context, as French "des" is.
    ambiguous: tuple[str, ...] = ()
    # Added to the score of every sentence end. By default it makes the fewest errors on dev.
    bias: float | None = None
    cutter: CutterRecipe = CutterRecipe()
    sentences: SentenceRecipe = SentenceRecipe()


class UDPipeRecipe(Settings):
    # A trained UDPipe model, which is then taken as it is.
    file: str | None = None
    tokenizer_dimension: Literal[16, 24, 64] = 24
    # An epoch takes as long on any treebank. With 0, UDPipe's generic rules stand in.
    tokenizer_epochs: int = Field(20, ge=0)
    tagger: bool = True
    tagger_iterations: int = Field(4, ge=1)
