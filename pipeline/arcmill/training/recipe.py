"""A recipe: all that decides what a training makes of a treebank. Imports nothing heavy."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from arcmill.encodings.config import EncodingConfig
from arcmill.network.config import NetworkConfig
from arcmill.settings import Settings, Switchable
from arcmill.store.folder import Decoding
from arcmill.store.options import Device
from arcmill.text.config import TextConfig
from arcmill.training.auxiliary.labels import AuxiliaryData
from arcmill.training.recipe_files import recipe_values
from arcmill.training.segmenter.recipe import SegmenterRecipe
from arcmill.training.segmenter.udpipe import UDPipeRecipe


class DependencyRecipe(Settings):
    # 1: arc label and relation as one label. 2: one output for each. 3: one for each part too.
    tasks: Literal[1, 2, 3] = 2
    # With a weight of 0 an output still learns, but teaches the encoder nothing.
    weight: float = Field(1.0, ge=0)


class TagsRecipe(Settings):
    weight: float = Field(0.5, ge=0)
    # A lemma's edit script that is seen less often is not learned.
    min_lemma_count: PositiveInt = 1
    # Edit a new word only if the treebank edits its ending so. A small treebank lacks too many.
    strict_lemmas: bool = False
    # Whose tags stand in the training data where the network or the encoding reads tags.
    train_on: Literal["gold", "udpipe"] = "gold"


class ConstituencyRecipe(Settings):
    tasks: Literal[1, 3] = 3
    weight: float = Field(1.0, ge=0)
    rules: Literal["collins", "spmrl"] = "collins"


def _one_or_more(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


class DistillationRecipe(Settings):
    # The model that parses `corpus`. With none, `corpus` is a folder that is already parsed.
    teacher: str | None = None
    corpus: Annotated[tuple[str, ...], BeforeValidator(_one_or_more)] = Field(min_length=1)
    # More arguments of `arcmill parse`, such as "--text-field=body".
    parse_arguments: tuple[str, ...] = ()
    max_words: PositiveInt = 20_000_000
    # Each epoch takes the whole treebank, and this many of the teacher's words.
    words_per_epoch: PositiveInt = 400_000


class LoopRecipe(Settings):
    epochs: PositiveInt = 30
    # A small treebank gets more epochs, to reach `min_steps`; `max_steps` ends any run.
    min_steps: int = Field(0, ge=0)
    max_steps: int = Field(0, ge=0)
    # Stop once this share of the epochs has brought no better dev score.
    patience: float = Field(0.4, gt=0, le=1)
    select: Literal["las", "uas", "f1", "harmonic"] = "las"
    # Whether attachment scores count punctuation.
    punctuation: bool = True
    # A batch is `batch_sentences` random sentences or, with 0, `batch_words` of like length.
    batch_words: PositiveInt = 500
    batch_sentences: int = Field(0, ge=0)
    optimizer: Literal["adamw", "sgd"] = "adamw"
    learning_rate: float = Field(0.004, gt=0)
    transformer_learning_rate: float = Field(5e-5, ge=0)
    tune_transformer_embeddings: bool = True
    # So many of the transformer's lowest layers stay as they are, and need no backward pass.
    frozen_transformer_layers: int = Field(0, ge=0)
    # Whether the transformer's own dropout is on. On a CPU it is a large share of a step.
    transformer_dropout: bool = True
    # `linear` warms up, then falls to 0. `inverse` divides by 1 + decay * epoch.
    schedule: Literal["linear", "inverse"] = "linear"
    warmup: float = Field(0.05, ge=0, lt=1)
    decay: float = Field(0.05, ge=0)
    momentum: float = Field(0.9, ge=0, lt=1)
    weight_decay: float = Field(0.01, ge=0)
    # The largest gradient norm; 0 for no limit.
    clip: float = Field(5.0, ge=0)
    label_smoothing: float = Field(0.0, ge=0, lt=1)
    # Evaluate and keep a moving average of the weights over about this share of the steps.
    averaging: float = Field(0.0, ge=0, le=1)
    device: Device = "auto"
    # 0 is one for each core, which pays only for large networks.
    threads: int = Field(1, ge=0)


class CardRecipe(Settings):
    """What the model card cannot know by itself."""

    description: str = "A dependency parser trained with Arcmill."
    licence: str = "Not stated: the terms of the training data apply."
    sources: tuple[str, ...] = ()


class Recipe(Settings):
    name: str = Field(pattern=r"^[\w.+-]+$")
    seed: int = Field(1, ge=0, lt=2**32)
    decoding: Decoding = "exact"
    encoding: EncodingConfig = EncodingConfig()
    network: NetworkConfig
    dependency: DependencyRecipe = DependencyRecipe()
    tags: TagsRecipe = TagsRecipe()
    constituency: Switchable[ConstituencyRecipe] = None
    auxiliary: Switchable[AuxiliaryData] = None
    distillation: Switchable[DistillationRecipe] = None
    training: LoopRecipe = LoopRecipe()
    text: TextConfig = TextConfig()
    segmenter: Switchable[SegmenterRecipe] = None
    udpipe: UDPipeRecipe = UDPipeRecipe()
    card: CardRecipe = CardRecipe()

    @model_validator(mode="after")
    def _possible(self) -> Self:
        udpipe_tags, teaching = self.text.tagger == "udpipe", self.distillation
        faults = {
            "text.segmenter = 'network' needs a [segmenter] section": (
                self.text.segmenter == "network" and not self.segmenter
            ),
            "text.tagger = 'udpipe' needs udpipe.tagger = true": (
                udpipe_tags and not self.udpipe.tagger
            ),
            "network.tags needs text.tagger = 'udpipe'": self.network.tags and not udpipe_tags,
            "tags.train_on = 'udpipe' needs text.tagger = 'udpipe'": (
                self.tags.train_on == "udpipe" and not udpipe_tags
            ),
            f"training.select = '{self.training.select}' needs a [constituency] section": (
                self.training.select in ("f1", "harmonic") and not self.constituency
            ),
            "dependency.weight = 0 needs a constituency.weight above 0": (
                not self.dependency.weight and not (self.constituency and self.constituency.weight)
            ),
            "distillation.corpus must be one parsed corpus, or distillation.teacher be set": (
                teaching and not teaching.teacher and len(teaching.corpus) > 1
            ),
            "network.encoder.layers = 0 needs network.transformer": (
                not self.network.encoder.layers and not self.network.transformer
            ),
        }
        if found := [message for message, fault in faults.items() if fault]:
            raise ValueError("; ".join(found))
        return self


def load_recipe(name: str, overrides: Iterable[str] = ()) -> Recipe:
    """A shipped recipe or a TOML file, changed by each `key=value`."""
    return Recipe.checked(recipe_values(name, overrides), f"recipe {name}")
