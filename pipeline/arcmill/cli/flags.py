"""The flags of the commands that write a corpus, made from the fields of `ParseOptions`."""

import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any, TypeVar

import typer

from arcmill.corpus.options import ParseOptions
from arcmill.errors import UsageError
from arcmill.inputs.options import known_formats

# For each flag: a placeholder for its value, and its help.
MODEL_FLAGS: dict[str, tuple[str | None, str]] = {
    "model": (
        "MODEL",
        "A shipped model, a folder, a URL, models:/NAME@ALIAS, "
        "or auto for the model of each document's language. With UDPipe the default is en.",
    ),
    "model_for": ("LANGUAGE=MODEL", "Under auto, your own model for a language. Repeatable."),
    "fallback_language": ("LANGUAGE", "What a text that is too short to tell counts as."),
    "segmenter": (None, "What finds sentences and words. The default is the model's."),
    "tagger": (None, "What gives tags and lemmas. The default is the model's."),
    "udpipe": ("FILE", "A UDPipe 1 model to use in place of the model's own."),
    "enhanced": (None, "Also write UD's enhanced graph, as the table edges."),
    "device": (None, "Where prediction runs. auto takes a GPU only for a large network."),
    "precision": (None, "The arithmetic of the networks on a CPU."),
    "newlines": (
        None,
        "A single line break ends a sentence unless the text is hard-wrapped there (auto), "
        "is a space, always ends one (break), or is all that ends one (line). "
        "WET and WikiExtractor's text default to break.",
    ),
    "max_sentence_words": ("N", "A longer sentence is split, and flagged."),
    "max_word_chars": ("N", "The parser sees this much of a word; the tables hold all of it."),
}
READING_FLAGS: dict[str, tuple[str | None, str]] = {
    "format": (
        "NAME",
        f"One of {', '.join(known_formats())}. The default goes by each file's name.",
    ),
    "encoding": ("NAME", "The encoding of text files that have no byte order mark."),
    "text_field": ("FIELD", "The field, or dotted path, that holds the text."),
    "id_field": ("FIELD", "The field that holds the document's id."),
    "keep": ("FIELD[:TYPE],...", "Fields to copy to documents. Repeatable."),
    "where": (
        "CONDITION",
        "Take only the records that meet it: lang=en, 'year>=2000', 'lang!=en', "
        "'lang in en,de'. Repeatable.",
    ),
    "optional_fields": ("FIELD,...", "Fields that a whole file, or all of the input, may lack."),
    "date_order": (None, "How to read a date such as 03/04/2024 in --keep and --where."),
    "decimal_mark": (None, "How to read a number such as 1,234 in --keep and --where."),
    "language_field": ("FIELD", "Trust this field's label in place of detection. Implies auto."),
    "languages": ("LANGUAGE,...", "Take only the records in these languages. Implies auto."),
    "sample": ("SHARE", "Take only this share of the records, such as 0.01."),
    "seed": ("N", "Another number gives another sample."),
    "columns": ("NAME,...", "The columns of CSV or TSV files that have no header."),
    "quotes": (None, "How CSV or TSV writes a quote inside quotes. Spark uses backslash."),
    "escapes": (None, "HTML escapes. The default decodes those of Reddit and WikiExtractor."),
    "html": (None, "Take a web page's main text or all of it, or keep a page in a field as it is."),
    "documents": (None, "What a document is in plain text."),
    "max_record_mb": ("FLOAT", "A larger record is rejected."),
    "max_json_depth": ("N", "A record that nests deeper is rejected."),
}
RUN_FLAGS: dict[str, tuple[str | None, str]] = {
    "workers": ("N", "Processes on this machine. The default is one for each core."),
    "scheduler": ("ADDRESS", "Use this Dask cluster, and start none."),
    "shard_mb": ("FLOAT", "MiB of input in a shard. The default follows the input's size."),
    "max_rejects": ("SHARE", "End with status 1 past this share of rejects, such as 0.01."),
    "on_model_change": (None, "What happens to rows of another model, or of other options."),
    "on_overwrite": (
        None,
        "For a file that lost over a tenth of its documents. By default its rows stay, "
        "and the run fails.",
    ),
    "forget": ("OPTION,...", "Go back to the default of options that the corpus remembers."),
    "tables": ("TABLE,...", "Write only these of entities and the derived tables, such as facts."),
    "dedup": (
        None,
        "Drop a record whose text is exactly that of a document, or an earlier record.",
    ),
    "keep_copies": (None, "Parse a file even if the corpus has another with the same bytes."),
    "compact_above": ("N", "End by compacting if a table has more than N small parts."),
    "lease": ("SECONDS", "A run's claim on the corpus expires if it is not renewed in this time."),
}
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
