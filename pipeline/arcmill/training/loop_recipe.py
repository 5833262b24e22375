"""The sections of a recipe that say how a network learns. Imports nothing heavy."""

from typing import Literal

from pydantic import Field, PositiveInt

from arcmill.settings import Settings
from arcmill.store.options import Device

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


class LoopRecipe(ScheduleRecipe):
    # Whether attachment scores count punctuation.
    punctuation: bool = True
    device: Device = "auto"
    # 0 is one for each core, which pays only for large networks.
    threads: int = Field(1, ge=0)


class FineTuningRecipe(ScheduleRecipe):
    """Stands in for `[training]` under `--from`, gently enough that little is forgotten."""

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
    # How firmly a network with `subwords` is held to its old answers on made-up sentences.
    rehearsal: float = Field(4.0, ge=0)
    # For outputs that the model did not have.
    new_output_learning_rate: float = Field(0.01, gt=0)
    tune_transformer_embeddings: bool = False
    warmup: float = Field(0.1, ge=0, lt=1)
    weight_decay: float = Field(0.0, ge=0)
    clip: float = Field(1.0, ge=0)
    # Train these anew, from the new treebank alone, in the place of the model's own.
    segmenter: bool = False
    udpipe: bool = False
