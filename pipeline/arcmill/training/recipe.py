"""A recipe: all that decides what a training makes of a treebank. Imports nothing heavy."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from arcmill.encodings.config import ConstituencyEncoding, EncodingConfig, GraphConfig
from arcmill.network.config import NetworkConfig, SpellingConfig
from arcmill.settings import Settings, Switchable
from arcmill.store.folder import Decoding
from arcmill.store.tensors import WeightBits
from arcmill.text.config import TextConfig
from arcmill.training.auxiliary.labels import AuxiliaryData
from arcmill.training.loop_recipe import FineTuningRecipe, LoopRecipe, ScheduleRecipe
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
    # The parts of speech that it speaks for.
    upos: tuple[str, ...] = Field(("NOUN", "VERB", "ADJ", "ADV"), min_length=1)

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not (self.words or self.inflections or self.wordnet):
            raise ValueError("it needs at least one of words, inflections, wordnet")
        return self


class MixedTreebank(Settings):
    file: str
    # Epochs go round a larger treebank. None takes all of it in each.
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
    # The shares of the teacher's sentences that get another case, and that lose their final mark.
    recased: float = Field(0, ge=0, le=1)
    unpunctuated: float = Field(0, ge=0, le=1)


class CardRecipe(Settings):
    """What the model card cannot know by itself."""

    description: str = "A dependency parser trained with Arcmill."
    licence: str = "Not stated: the terms of the training data apply."
    sources: tuple[str, ...] = ()


class Recipe(Settings):
    name: str = Field(pattern=r"^[\w.+-]+$")
    # An ISO 639 code, such as "de".
    language: str | None = Field(None, pattern=r"^[a-z]{2,3}$")
    seed: int = Field(1, ge=0, lt=2**32)
    decoding: Decoding = "exact"
    # What a weight of the network takes on disk.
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
    # Whoever sets training.epochs for one run means it for a fine-tuning too.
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
