"""What a run is asked to do. Imports nothing heavy, so a feed's file can hold these."""

from typing import Literal, get_args

from pydantic import Field, field_validator

from arcmill.inputs.options import ReadOptions, split_at_commas
from arcmill.models.options import AUTO, ParserOptions
from arcmill.settings import Settings

ModelChange = Literal["keep", "reparse"]
Overwrite = Literal["replace", "keep-both"]
Stage = Literal["segment", "predict", "decode", "publish"]

# What each shard goes through, after the plan.
STAGES: tuple[Stage, ...] = get_args(Stage)
# What a corpus remembers of a run. The rest says how the work is done, and decides no row.
REMEMBERED = {
    *ReadOptions.model_fields,
    *ParserOptions.model_fields,
    *("dedup", "keep_copies", "on_overwrite"),
} - {"device", "precision"}


class RunOptions(Settings):
    """Where the work is done. Each stage of a run may have its own."""

    # None is one for each core.
    workers: int | None = Field(None, ge=1)
    scheduler: str | None = None
    # Seconds after which a run's claim expires unless it is renewed.
    lease: float = Field(600, gt=0)


class ParseOptions(ReadOptions, ParserOptions, RunOptions):
    """Every option of `arcmill parse` and `arcmill stage plan`, under its flag's name."""

    model: str = AUTO
    # None goes by the size of the input.
    shard_mb: float | None = Field(None, gt=0, allow_inf_nan=False)
    # A share of the run's records. None is `summary.DEFAULT_REJECTS`.
    max_rejects: float | None = Field(None, ge=0, le=1)
    on_model_change: ModelChange | None = None
    # For a file that lost many documents. With None its rows stay, and the run fails.
    on_overwrite: Overwrite | None = None
    # Options that the corpus remembers, and that go back to their defaults.
    forget: tuple[str, ...] = ()
    # The tables to write, beside those that every corpus has. With none, those that it has.
    tables: tuple[str, ...] = ()
    dedup: bool = False
    keep_copies: bool = False
    # The number of small parts a table past which the run ends by compacting; 0 or None is never.
    compact_above: int | None = Field(None, ge=0)

    _lists = field_validator("forget", "tables", mode="before")(split_at_commas)

    @field_validator("forget")
    @classmethod
    def _remembered(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        names = tuple(name.lstrip("-").replace("-", "_") for name in given)
        if unknown := [name for name in names if name not in REMEMBERED]:
            raise ValueError(f"'{unknown[0]}' is no option that a corpus remembers")
        return names

    def arguments(self, *names: str) -> list[str]:
        """Command-line arguments for the options in `names`, or for all that were set."""
        values = self.model_dump(include=set(names or self.model_fields_set), exclude_none=True)
        # No flag says "none" or "off", and without one the corpus's own value would apply.
        off = (name for name, value in values.items() if value is False or value == ())
        off = (name for name in off if name in REMEMBERED & self.model_fields_set)
        values["forget"] = (*values.get("forget", ()), *off)
        return [
            f"--{name.replace('_', '-')}" + ("" if item is True else f"={item}")
            for name, value in values.items()
            for item in (value if isinstance(value, tuple) else [value])
            if item is not False
        ]
