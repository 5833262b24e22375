"""What a run is asked to do. Imports nothing heavy, so a feed's file can hold these."""

from typing import Literal, get_args

from pydantic import Field

from arcmill.corpus.inputs.options import MIB, DocumentUnit, FormatName, KeptField, ReadOptions
from arcmill.settings import Settings
from arcmill.store.options import ParserOptions

__all__ = [
    "MIB",
    "STAGES",
    "DocumentUnit",
    "FormatName",
    "KeptField",
    "ModelChange",
    "ParseOptions",
    "ReadOptions",
    "RunOptions",
    "Stage",
]

ModelChange = Literal["keep", "reparse"]
Stage = Literal["segment", "predict", "decode", "publish"]

# What each shard goes through, after the plan.
STAGES: tuple[Stage, ...] = get_args(Stage)


class RunOptions(Settings):
    """Where the work is done. Each stage of a run may have its own."""

    # None is one for each core.
    workers: int | None = Field(None, ge=1)
    scheduler: str | None = None
    # Seconds after which the claim of a run that gives no sign of life lapses.
    lease: float = Field(600, gt=0)


class ParseOptions(ReadOptions, ParserOptions, RunOptions):
    """Every option of `arcmill parse` and `arcmill stage plan`, under its flag's name."""

    # None goes by the size of the input.
    shard_mb: float | None = Field(None, gt=0, allow_inf_nan=False)
    # A share of the run's records. None is `summary.DEFAULT_REJECTS`.
    max_rejects: float | None = Field(None, ge=0, le=1)
    on_model_change: ModelChange | None = None
    dedup: bool = False
    keep_copies: bool = False
    # The number of small parts a table past which the run ends by compacting; 0 or None is never.
    compact_above: int | None = Field(None, ge=0)

    def arguments(self, *names: str) -> list[str]:
        """Command-line arguments for the options in `names`, or for all that were set."""
        return [
            f"--{name.replace('_', '-')}" + ("" if item is True else f"={item}")
            for name, value in self.model_dump(exclude_none=True).items()
            if name in (names or self.model_fields_set)
            for item in (value if isinstance(value, tuple) else [value])
            if item is not False
        ]
