"""Training recipes: every key with its default, and loading from TOML. Imports no torch."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from arcmill.encodings.config import ConstituencyEncoding, EncodingConfig, GraphConfig
from arcmill.errors import UsageError
from arcmill.models.folder import Decoding
from arcmill.models.locate import SHIPPED
from arcmill.models.options import Device
from arcmill.models.tensors import WeightBits
from arcmill.network.config import NetworkConfig, SpellingConfig
from arcmill.settings import Settings, Switchable
from arcmill.text.config import TextConfig
from arcmill.training.auxiliary import AuxiliaryData
from arcmill.training.segmenter.recipe import SegmenterRecipe, UDPipeRecipe

# The dev score that chooses the epoch to keep, or simply the last one.
Selection = Literal["las", "uas", "f1", "harmonic", "elas", "last"]


class ScheduleRecipe(Settings):
    epochs: PositiveInt = 30
    # A small treebank gets more epochs, to reach `min_steps`; `max_steps` ends any run.
    min_steps: int = Field(0, ge=0)
    max_steps: int = Field(0, ge=0)
    # Stop once this share of the epochs has brought no better dev score.
    patience: float = Field(0.4, gt=0, le=1)
    select: Selection = "las"
    # A batch is `batch_sentences` random sentences or, with 0, `batch_words` of like length.
    batch_words: PositiveInt = 500
    batch_sentences: int = Field(0, ge=0)
    # `muon` is for the encoder's matrices, and leaves the rest to AdamW.
    optimizer: Literal["adamw", "muon", "sgd"] = "adamw"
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


class LoopRecipe(ScheduleRecipe):
    # Whether attachment scores count punctuation.
    punctuation: bool = True
    device: Device = "auto"
    # 0 is one for each core, which pays only for large networks.
    threads: int = Field(1, ge=0)
    # Multiply in bfloat16 where the device has instructions for it. The weights stay float32.
    bfloat16: bool = False


class FineTuningRecipe(ScheduleRecipe):
    """Replaces `[training]` under `--from`. Its low learning rates limit forgetting."""

    # With 0 the network stays as it is.
    epochs: int = Field(10, ge=0)
    min_steps: int = Field(150, ge=0)
    max_steps: int = Field(5000, ge=0)
    # A few dozen dev sentences would choose an epoch by chance.
    select: Selection = "last"
    batch_words: PositiveInt = 400
    # With 0, only the outputs that the model did not have learn.
    learning_rate: float = Field(2e-4, ge=0)
    transformer_learning_rate: float = Field(1e-5, ge=0)
    # With `subwords`: the weight of agreeing with the original network on synthetic sentences.
    rehearsal: float = Field(4.0, ge=0)
    # For outputs that the model did not have.
    new_output_learning_rate: float = Field(0.01, gt=0)
    tune_transformer_embeddings: bool = False
    warmup: float = Field(0.1, ge=0, lt=1)
    weight_decay: float = Field(0.0, ge=0)
    clip: float = Field(1.0, ge=0)
    # Retrain these parts from the new treebank alone.
    segmenter: bool = False
    udpipe: bool = False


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
    # Which tags to train on, if the network or the encoding reads tags.
    train_on: Literal["gold", "udpipe"] = "gold"


class EntitiesRecipe(Settings):
    """Entities are learned wherever the data has them."""

    weight: float = Field(1.0, ge=0)
    # New names for labels, such as person = "PER". A label that is renamed to "O" is dropped.
    labels: dict[str, Annotated[str, Field(pattern=r"^[^\s|]+$")]] = Field(default_factory=dict)
    # A Hugging Face token classifier, which tags the trees that have no entities.
    teacher: str | None = None
    # It tags at most this many words of `distillation.corpus`, taken evenly from all of it.
    teacher_words: int = Field(1_000_000, ge=0)


class ConstituencyRecipe(Settings):
    encoding: ConstituencyEncoding = "relative-depth"
    tasks: Literal[1, 3] = 3
    weight: float = Field(1.0, ge=0)
    rules: Literal["collins", "spmrl"] = "collins"


class GraphRecipe(GraphConfig):
    weight: float = Field(1.0, ge=0)

    @property
    def config(self) -> GraphConfig:
        return GraphConfig(encoding=self.encoding, connected=self.connected)


def _one_or_more(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Paths = Annotated[tuple[str, ...], BeforeValidator(_one_or_more)]


class LexiconRecipe(Settings):
    """Real words and their lemmas, which choose among the network's likeliest edits."""

    # Files with a word a line, inflected forms included.
    words: Paths = ()
    # Files with a form, its lemma and perhaps its UPOS a line, between tabs.
    inflections: Paths = ()
    # A folder with WordNet's `index.*` and `*.exc`.
    wordnet: str | None = None
    # The parts of speech that it applies to.
    upos: tuple[str, ...] = Field(("NOUN", "VERB", "ADJ", "ADV"), min_length=1)

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not (self.words or self.inflections or self.wordnet):
            raise ValueError("it needs at least one of words, inflections, wordnet")
        return self


class MixedTreebank(Settings):
    file: str
    # Epochs cycle through a larger treebank. None takes all of it in each epoch.
    words_per_epoch: PositiveInt | None = None
    # Columns whose conventions are not those of `--train`, and which are not learned from it.
    without: tuple[Literal["lemma", "upos", "xpos", "feats"], ...] = ()


class MixtureRecipe(Settings):
    """More treebanks for the network, in any language."""

    treebanks: tuple[MixedTreebank, ...] = ()
    # Of `--train` itself.
    words_per_epoch: PositiveInt | None = None


class DistillationRecipe(Settings):
    # The model that parses `corpus`. With none, it is parsed already: a corpus, or CoNLL-U.
    teacher: str | None = None
    corpus: Paths = Field(min_length=1)
    # More arguments of `arcmill parse`, such as "--text-field=body".
    parse_arguments: tuple[str, ...] = ()
    max_words: PositiveInt = 20_000_000
    # Each epoch takes the whole treebank, and this many of the teacher's words.
    words_per_epoch: PositiveInt = 400_000
    # Also learn a label that the treebank lacks, once the teacher gives it so often.
    new_labels_from: PositiveInt | None = None
    # A model of the same encoding, whose probabilities are half of these trees' targets.
    probabilities_from: str | None = None
    # The shares of the teacher's sentences that get another case, and that lose their final mark.
    recased: float = Field(0, ge=0, le=1)
    unpunctuated: float = Field(0, ge=0, le=1)


class CardRecipe(Settings):
    """Text for the model card."""

    description: str = "A dependency parser trained with Arcmill."
    licence: str = "Not stated: the terms of the training data apply."
    sources: tuple[str, ...] = ()


class Recipe(Settings):
    name: str = Field(pattern=r"^[\w.+-]+$")
    # An ISO 639 code, such as "de".
    language: str | None = Field(None, pattern=r"^[a-z]{2,3}$")
    seed: int = Field(1, ge=0, lt=2**32)
    decoding: Decoding = "exact"
    # Bits per weight in the saved file.
    weight_bits: WeightBits = 16
    encoding: EncodingConfig = EncodingConfig()
    network: NetworkConfig = NetworkConfig(spelling=SpellingConfig())
    dependency: DependencyRecipe = DependencyRecipe()
    tags: TagsRecipe = TagsRecipe()
    lexicon: Switchable[LexiconRecipe] = None
    entities: EntitiesRecipe = EntitiesRecipe()
    constituency: Switchable[ConstituencyRecipe] = None
    graph: Switchable[GraphRecipe] = None
    auxiliary: Switchable[AuxiliaryData] = None
    mixture: MixtureRecipe = MixtureRecipe()
    distillation: Switchable[DistillationRecipe] = None
    training: LoopRecipe = LoopRecipe()
    fine_tuning: FineTuningRecipe = FineTuningRecipe()
    text: TextConfig = TextConfig()
    segmenter: Switchable[SegmenterRecipe] = None
    udpipe: Switchable[UDPipeRecipe] = UDPipeRecipe()
    card: CardRecipe = CardRecipe()

    @model_validator(mode="after")
    def _possible(self) -> Self:
        udpipe_tags, teaching = self.text.tagger == "udpipe", self.distillation
        faults = {
            "text.segmenter = 'network' needs a [segmenter] section": (
                self.text.segmenter == "network" and not self.segmenter
            ),
            "text.tagger = 'udpipe' needs udpipe.tagger = true": (
                udpipe_tags and not (self.udpipe and self.udpipe.tagger)
            ),
            "text.segmenter = 'udpipe' needs a [udpipe] section": (
                self.text.segmenter == "udpipe" and not self.udpipe
            ),
            "fine_tuning.udpipe needs a [udpipe] section": (
                self.fine_tuning.udpipe and not self.udpipe
            ),
            "network.tags needs text.tagger = 'udpipe'": self.network.tags and not udpipe_tags,
            "tags.train_on = 'udpipe' needs text.tagger = 'udpipe'": (
                self.tags.train_on == "udpipe" and not udpipe_tags
            ),
            f"training.select = '{self.training.select}' needs a [constituency] section": (
                self.training.select in ("f1", "harmonic") and not self.constituency
            ),
            "training.select = 'elas' needs a [graph] section": (
                self.training.select == "elas" and not self.graph
            ),
            "dependency.weight = 0 needs a constituency.weight or a graph.weight above 0": not any(
                task and task.weight for task in (self.dependency, self.constituency, self.graph)
            ),
            "distillation.corpus must be one parsed corpus, or distillation.teacher be set": (
                teaching and not teaching.teacher and len(teaching.corpus) > 1
            ),
            "distillation.probabilities_from needs network.boundaries = false": (
                teaching and teaching.probabilities_from and self.network.boundaries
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
    overrides = list(overrides)
    # An override such as training.epochs applies to fine-tuning too.
    both = tuple(f"training.{key}=" for key in ScheduleRecipe.model_fields)
    mirrored = [
        each.replace("training", "fine_tuning", 1)
        for each in overrides
        if each.replace(" ", "").startswith(both)
    ]
    if mirrored:
        # A wrong value is reported under the key that was written.
        Recipe.checked(recipe_values(name, overrides), f"recipe {name}")
    return Recipe.checked(recipe_values(name, [*mirrored, *overrides]), f"recipe {name}")


def shipped_recipes() -> list[str]:
    return sorted(_shipped_files())


def _shipped_files() -> dict[str, Path]:
    return {path.stem: path for path in SHIPPED.glob("recipes/*/*.toml")}


def recipe_values(name: str, overrides: Iterable[str]) -> dict[str, Any]:
    values = _read(_find(name, Path()), ())
    for override in overrides:
        values = _merged(values, _nested(override))
    return values


def _find(name: str, beside: Path) -> Path:
    if shipped := _shipped_files().get(name):
        return shipped
    if not (beside / name).is_file():
        known = ", ".join(shipped_recipes())
        raise UsageError(f"there is no recipe '{name}': name a TOML file or one of {known}")
    return (beside / name).resolve()


def _read(path: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    if path in children:
        raise UsageError(f"{path}: 'extends' leads back to this file")
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise UsageError(f"{path} is not TOML in UTF-8: {error}") from None
    parent = values.pop("extends", None)
    inherited = _read(_find(str(parent), path.parent), (*children, path)) if parent else {}
    # A card describes one model, so it is not inherited.
    inherited.pop("card", None)
    return _merged(inherited, {"name": "-".join(path.stem.split()), **values})


def _nested(override: str) -> dict[str, Any]:
    key, equals, text = override.partition("=")
    if not equals or not key.strip():
        raise UsageError(f"--set {override}: write key=value, such as training.epochs=10")
    try:
        value: Any = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text.strip()  # a string needs no quotes
    *sections, last = key.strip().split(".")
    nested = {last: value}
    for section in reversed(sections):
        nested = {section: nested}
    return nested


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merged(merged[key], value) if both_tables else value
    return merged
