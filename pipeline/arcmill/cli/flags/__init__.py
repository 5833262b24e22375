"""The options of the commands that write a corpus, made from the fields of `ParseOptions`."""

import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any, TypeVar

import typer

from arcmill.cli.flags.model import MODEL_FLAGS
from arcmill.cli.flags.reading import READING_FLAGS
from arcmill.cli.flags.run import RUN_FLAGS
from arcmill.corpus.options import ParseOptions
from arcmill.errors import UsageError

Command = TypeVar("Command", bound=Callable[..., None])

_FLAGS = MODEL_FLAGS | READING_FLAGS | RUN_FLAGS
ALL_FLAGS = tuple(_FLAGS)


def with_flags(names: Iterable[str]) -> Callable[[Command], Command]:
    """Give a command these options. They reach its `**flags`, each None unless it was given."""

    def extend(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
        added = [_parameter(name) for name in names]
        command.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
        return command

    return extend


def chosen_options(flags: dict[str, Any]) -> ParseOptions:
    given = {name: value for name, value in flags.items() if value not in (None, [])}
    try:
        return ParseOptions.checked(given, "")
    except UsageError as error:
        message = str(error)
        for name in given:
            message = message.replace(f" {name}: ", f" --{name.replace('_', '-')}: ")
        raise UsageError(message.removeprefix(": ")) from None


def _parameter(name: str) -> inspect.Parameter:
    field, (metavar, text) = ParseOptions.model_fields[name], _FLAGS[name]
    kind: Any = list[str] if field.default == () else field.annotation
    if field.default:
        text += f" [default: {field.default}]"
    option = typer.Option(f"--{name.replace('_', '-')}", metavar=metavar, help=text)
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
