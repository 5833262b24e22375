"""The parts that a network is assembled from. Imports nothing heavy."""

from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from arcmill.network.encoders import AnyEncoder, BiLSTMConfig
from arcmill.settings import Settings, Switchable

# The slope below 0 of the outputs' hidden layers.
LEAK = 0.1


class SpellingConfig(Settings):
    """Summed embeddings of the lower-cased word, its affixes and its shape."""

    size: PositiveInt = 128
    prefixes: int = Field(2, ge=0)
    suffixes: int = Field(4, ge=0)
    min_count: PositiveInt = 2


class WordsConfig(Settings):
    """An embedding of the word as it is written."""

    size: PositiveInt = 100
    # A word2vec or fastText text file to start from, and how many of its words to keep.
    vectors: str | None = None
    max_vectors: PositiveInt = 200_000


class CharactersConfig(Settings):
    """The last states of a BiLSTM over the word's characters."""

    embedding: PositiveInt = 30
    hidden: PositiveInt = 25  # in each direction


class SubwordsConfig(Settings):
    """A pretrained transformer's input vectors, frozen and reduced by PCA."""

    source: str
    size: PositiveInt = 128
    # Keep only this many subwords, those that the training data uses most; 0 keeps all.
    keep: int = Field(0, ge=0)


class TagsConfig(Settings):
    """An embedding of the word's part of speech, which UDPipe supplies at parse time."""

    column: Literal["upos", "xpos"] = "upos"
    size: PositiveInt = 25


class TransformerConfig(Settings):
    """A fine-tuned Hugging Face encoder, by name or folder."""

    source: str
    # Subwords in one window, special ones included; never more than the encoder takes.
    window: int = Field(512, ge=8)
    # Keep only this many of its lower layers; 0 keeps all.
    layers: int = Field(0, ge=0)
    # Compute in bfloat16, as on CUDA, on a CPU that has instructions for it.
    cpu_bf16: bool = False
    # Predict in 8 bits on a CPU that does not compute in bfloat16, unless the precision is float32.
    cpu_int8: bool = False


class NetworkConfig(Settings):
    spelling: Switchable[SpellingConfig] = None
    words: Switchable[WordsConfig] = None
    characters: Switchable[CharactersConfig] = None
    subwords: Switchable[SubwordsConfig] = None
    tags: Switchable[TagsConfig] = None
    transformer: Switchable[TransformerConfig] = None
    encoder: AnyEncoder = BiLSTMConfig()
    # The size of a hidden layer before the tree outputs, and before tags and entities; 0 for none.
    tree_hidden: int = Field(0, ge=0)
    tag_hidden: int = Field(0, ge=0)
    # Put a start and an end symbol, each with a label of its own, around every sentence.
    boundaries: bool = False
    dropout: float = Field(0.33, ge=0, lt=1)
    # In training, a word seen n times is hidden with probability a / (a + n).
    word_dropout: float = Field(1.0, ge=0)

    @property
    def needs_torch(self) -> bool:
        """Whether it has a part that the 8-bit engine cannot run."""
        return bool(self.transformer or self.characters)

    def hidden_before(self, role: str) -> int:
        """The size of the hidden layer that the outputs of this role share."""
        sizes = {"tags": self.tag_hidden, "entities": self.tag_hidden, "auxiliary": 0}
        return sizes.get(role, self.tree_hidden)

    @model_validator(mode="after")
    def _has_an_input(self) -> Self:
        inputs = ("spelling", "words", "characters", "subwords", "tags", "transformer")
        if not any(getattr(self, name) for name in inputs):
            raise ValueError(f"it needs at least one of {', '.join(inputs)}")
        return self
