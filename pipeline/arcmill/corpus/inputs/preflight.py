"""Reads a few records before a run starts, so that a misspelt field is noticed at once."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from typing import Any

from arcmill.corpus.inputs.conditions import Condition, combined
from arcmill.corpus.inputs.dialects import unescaped
from arcmill.corpus.inputs.fields import AMBIGUOUS, MISSING, as_text, field_names, folded, look_up
from arcmill.corpus.inputs.notes import Doubt
from arcmill.corpus.inputs.options import ReadOptions
from arcmill.corpus.inputs.readers import reader_class
from arcmill.corpus.inputs.readers.base import Rejected
from arcmill.corpus.inputs.records import Counts, Interpreter, Record
from arcmill.corpus.inputs.sources import Source, SourceError, open_source
from arcmill.errors import UsageError
from arcmill.languages.codes import language_code

_FILES, _RECORDS = 20, 1000
_MOST_NAMES = 2000


def check_text_field(sources: Iterable[Source], options: ReadOptions) -> None:
    """Refuse if the first records lack the field, and none of them has it."""
    interpreter = Interpreter(
        options.model_copy(update={"where": (), "languages": (), "sample": 1})
    )
    lacking: Record | None = None
    for source in islice(sources, _FILES):
        with suppress(SourceError):
            for record in islice(interpreter.read(source, None, Counts()), _RECORDS):
                if record.reason in (None, "invalid_text"):
                    return
                if record.reason == "missing_text":
                    lacking = lacking or record
    if lacking:
        raise UsageError(f"{lacking.source}: {lacking.detail}; choose one with --text-field")


def check_language_field(sources: Iterable[Source], options: ReadOptions) -> list[str]:
    """A note if none of the first records names a language there."""
    if not (field := options.language_field):
        return []
    fact = ""
    for fields in _first_records(sources, options):
        if language_code(value := look_up(fields, field)):
            return []
        if value not in (MISSING, AMBIGUOUS, None):
            fact = f"one has {as_text(value)[:60]!r}"
        fact = fact or _nearest(field, dict.fromkeys(field_names(fields)))
    note = f"--language-field {field}: none of the first records has a language's code there"
    return [f"{note}, so their languages are detected; {fact}"] * bool(fact)


def preview(sources: Iterable[Source], options: ReadOptions) -> list[Doubt]:
    """The --keep fields that none of the first records has, and the conditions that none meets."""
    absent = options.kept_fields
    unmet = {condition: condition.test() for condition in combined(options.where)}
    names: dict[str, None] = {}
    examples: dict[Condition, Any] = {}
    seen = 0
    for fields in _first_records(sources, options) if absent or unmet else ():
        seen += 1
        absent = [kept for kept in absent if look_up(fields, kept.field) is MISSING]
        for condition, meets in list(unmet.items()):
            if meets(value := look_up(fields, condition.field)) or meets(unescaped(value)):
                del unmet[condition]
            elif value not in (MISSING, AMBIGUOUS) and examples.get(condition) is None:
                examples[condition] = value
        if not absent and not unmet:
            break
        if len(names) < _MOST_NAMES:
            names |= dict.fromkeys(field_names(fields))
    if not seen:
        return []
    none = f"none of the first {seen:,} records" if seen > 1 else "no record so far"
    doubts = [
        Doubt(f"--keep {kept.field}: {none} has it; {_nearest(kept.field, names)}", kept.column)
        for kept in absent
    ]
    for condition in unmet:
        if condition in examples:
            fact = f"meets it; one has {as_text(examples[condition])[:60]!r}{_advice(condition)}"
        else:
            fact = f"has '{condition.field}'; {_nearest(condition.field, names)}"
        doubts.append(Doubt(f"--where '{condition}': {none} {fact}"))
    return doubts


def _first_records(sources: Iterable[Source], options: ReadOptions) -> Iterator[Mapping[str, Any]]:
    for source in islice(sources, _FILES):
        with suppress(SourceError), open_source(source) as stream:
            reader = reader_class(source.format)(stream, options)
            for frame in islice(reader.frames(), _RECORDS):
                with suppress(Rejected):
                    if not isinstance(frame.content, Rejected):
                        yield reader.fields(frame.content)


def _nearest(path: str, names: Iterable[str]) -> str:
    by_spelling = {folded(name): name for name in names}
    # `lang` may be meant for `metadata.lang`.
    by_spelling = {key.rpartition(".")[2]: name for key, name in by_spelling.items()} | by_spelling
    if close := get_close_matches(folded(path), by_spelling, 1):
        return f"the nearest name is '{by_spelling[close[0]]}'"
    return f"the fields are: {', '.join(islice(names, 20))[:400]}"


def _advice(condition: Condition) -> str:
    value = condition.values[0]
    if condition.operator != "=" or condition.values[1:]:
        return ""
    if value.startswith("="):
        return "; equality takes a single ="
    return f"; a list is written '{condition.field} in {value}'" if "," in value else ""
