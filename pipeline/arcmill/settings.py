"""The base of every typed configuration: recipes, model folders, feeds and run options."""

from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from arcmill.errors import UsageError


class Settings(BaseModel):
    """Immutable, hashable, and strict about unknown keys."""

    # Validators are built on first use, which keeps them out of start-up.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @classmethod
    def stored(cls, values: Any) -> Self:
        """From a file that Arcmill wrote. Keys that a later release added are left out."""
        return cls.model_validate(values, extra="ignore", context="stored")

    @classmethod
    def checked(cls, values: Mapping[str, Any], origin: str, *, stored: bool = False) -> Self:
        """Validate `values`, or raise one line that names `origin` and each key at fault."""
        try:
            return cls.stored(values) if stored else cls.model_validate(values)
        except ValidationError as error:
            faults = "; ".join(_describe(fault) for fault in error.errors())
            raise UsageError(f"{origin}: {faults}") from None


def _describe(fault: Mapping[str, Any]) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        return f"unknown key '{key}'"
    message = fault["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else str(message)


def _false_is_none(value: Any) -> Any:
    return None if value is False else {} if value is True else value


Section = TypeVar("Section", bound=Settings)
# TOML has no null, so `section = false` turns a section off, and `true` takes its defaults.
Switchable = Annotated[Section | None, BeforeValidator(_false_is_none)]
