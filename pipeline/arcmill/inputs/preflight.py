"""Reads a few records before a run starts, so that a misspelt field is noticed at once."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from typing import Any

from arcmill.errors import UsageError
from arcmill.inputs.conditions import Condition, Test, combined
from arcmill.inputs.fields import (
    AMBIGUOUS,
    MISSING,
    Ambiguous,
    as_text,
    field_names,
    folded,
    look_up,
    read_numbers,
    typed,
)
from arcmill.inputs.options import KeptField, ReadOptions
from arcmill.inputs.reader import Reader, Rejected, open_reader
from arcmill.inputs.records import Counts, Doubt, Interpreter, Record, take_records, unescaped
from arcmill.inputs.sources import Source, SourceError, open_source, shown
from arcmill.languages.codes import language_code

FIRST_FILES, _RECORDS = 20, 1000
_MOST_NAMES, _SAMPLE_CHARS = 2000, 250_000
_UNFILTERED = {"where": (), "languages": (), "sample": 1}
# A search that goes past this many records tells the user what it is for.
_QUIET_RECORDS = 200_000


def check_text_field(sources: Iterable[Source], options: ReadOptions) -> None:
    """Refuse if the first records lack the text's field, or if all lack another that is named."""
    sources = list(sources)
    _check_text_field(sources, options)
    _check_named_fields(sources, options)


def _check_text_field(sources: list[Source], options: ReadOptions) -> None:
    interpreter = Interpreter(options.model_copy(update=_UNFILTERED), detecting=False)
    lacking: Record | None = None
    for source in islice(sources, FIRST_FILES):
        with suppress(SourceError):
            for record in islice(interpreter.read(source, None, Counts()), _RECORDS):
                if record.reason in (None, "invalid_text"):
                    return
                if record.reason == "missing_text":
                    lacking = lacking or record
    if lacking:
        raise UsageError(f"{lacking.source}: {lacking.detail}; choose one with --text-field")


def first_languages(sources: Iterable[Source], options: ReadOptions) -> set[str | None]:
    """Those of the first records, which tell how mixed the input is."""
    # A filter could make it read the whole input.
    interpreter = Interpreter(options.model_copy(update=_UNFILTERED))

    def records() -> Iterator[Record]:
        for source in sources:
            with suppress(SourceError):
                yield from interpreter.read(source, None, Counts())

    found = {each.language for each in take_records(islice(records(), _RECORDS), _SAMPLE_CHARS)}
    return found & set(options.languages) if options.languages else found


def _named_fields(options: ReadOptions) -> dict[str, str]:
    """The fields that decide which records enter and under what id, each with its option."""
    named = {Condition.parse(text).field: "--where" for text in options.where}
    if options.id_field not in ("", "id"):
        named[options.id_field] = "--id-field"
    if options.language_field:
        named[options.language_field] = "--language-field"
    optional = set(map(folded, options.optional_fields))
    return {field: flag for field, flag in named.items() if folded(field) not in optional}


def _check_named_fields(sources: list[Source], options: ReadOptions) -> None:
    """A field may be rare, so the search goes on to the end of the input."""
    absent, names, seen = _named_fields(options), dict[str, None](), 0

    def fault(records: str) -> str:
        field, flag = next(iter(absent.items()))
        return f"{flag}: {records} has the field '{field}'; {_nearest(field, names)}"

    for source in sources if absent else ():
        for count, (reader, fields) in enumerate(_records(source, options), 1):
            absent = {f: flag for f, flag in absent.items() if look_up(fields, f) is MISSING}
            if not absent:
                return
            if count <= _RECORDS and len(names) < _MOST_NAMES:
                names |= dict.fromkeys(field_names(fields))
            if (seen := seen + 1) == _QUIET_RECORDS:
                print(f"{fault('no record so far')}. Searching the rest.", file=sys.stderr)
            if count >= _RECORDS and reader.fixed_fields and all("." not in f for f in absent):
                break
    if seen:
        advice = f"If only later inputs have it, pass --optional-fields {next(iter(absent))}"
        raise UsageError(f"{fault('no record')}. {advice}")


def check_language_field(sources: Iterable[Source], options: ReadOptions) -> list[str]:
    """Notes on the first records: named fields that they lack, and values with two meanings."""
    first = list(islice(sources, FIRST_FILES))
    notes = (_language_notes, _lacking_notes, _ambiguity_notes)
    return [note for find in notes for note in find(first, options)]


def _lacking_notes(sources: list[Source], options: ReadOptions) -> Iterator[str]:
    for field, flag in _named_fields(options).items():
        lacking = []
        for source in sources if flag != "--language-field" else ():
            held = (look_up(r, field) is not MISSING for r in _first_records([source], options))
            if next(held, True) is False and not any(held):
                lacking.append(shown(source.path))
        if lacking:
            more = f" and {len(lacking) - 1} more files" * (len(lacking) > 1)
            yield f"{flag}: the first records of {lacking[0]}{more} have no field '{field}'"


def _ambiguity_notes(sources: list[Source], options: ReadOptions) -> Iterable[str]:
    """Refuses numbers whose point may group digits, as others in their field have a comma."""
    kinds = {kept.field: kept.type for kept in options.kept_fields if kept.type != "string"}
    compared = [c.field for c in combined(options.where) if c.operator[0] in "<>"]
    numeric = {*compared, *(field for field, kind in kinds.items() if kind == "float")}
    notes, commas, points = dict[str, str](), dict[str, str](), dict[str, str]()
    # Other fields may be dear: for its title, each page would be parsed.
    typed_only = tuple(text for text in options.keep if KeptField.parse(text).field in kinds)
    options = options.model_copy(update={"keep": typed_only})
    for fields in _first_records(sources, options) if kinds or compared else ():
        for field, kind in kinds.items():
            try:
                value = look_up(fields, field)
                if typed(value, kind, options.notation) is None and _has_digits(value):
                    fact = f"{as_text(value)[:60]!r} cannot be read as {kind}"
                    notes.setdefault(field, f"--keep {field}: {fact}. Such values become null")
            except Ambiguous as ambiguous:
                if "ambiguous" not in notes.get(field, ""):
                    notes[field] = f"--keep {field}: {ambiguous}. Such values become null"
        for field in () if options.decimal_mark else numeric:
            if isinstance(value := look_up(fields, field), str):
                if list(meanings := read_numbers(value)) == ["comma"]:
                    commas[field] = value
                elif "." in value and len(meanings) > 1:
                    points[field] = value
    for field in sorted(commas.keys() & points.keys()):
        doubt = Ambiguous(points[field], "--decimal-mark", read_numbers(points[field]))
        raise UsageError(f"the field '{field}' also has {commas[field]!r}, so {doubt}")
    return notes.values()


def _has_digits(value: Any) -> bool:
    """Unlike `n/a`, which is meant to be null."""
    return isinstance(value, str | int | float) and any(map(str.isdigit, str(value)[:60]))


def _language_notes(sources: list[Source], options: ReadOptions) -> list[str]:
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
    unmet = {condition: condition.test(options.notation) for condition in combined(options.where)}
    names: dict[str, None] = {}
    examples: dict[Condition, Any] = {}
    seen = 0
    for fields in _first_records(sources, options) if absent or unmet else ():
        seen += 1
        absent = [kept for kept in absent if look_up(fields, kept.field) is MISSING]
        for condition, meets in list(unmet.items()):
            if _may_meet(meets, value := look_up(fields, condition.field)):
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


def _may_meet(meets: Test, value: Any) -> bool:
    try:
        return meets(value) or meets(unescaped(value))
    except Ambiguous:
        return True


def _first_records(sources: Iterable[Source], options: ReadOptions) -> Iterator[Mapping[str, Any]]:
    for source in islice(sources, FIRST_FILES):
        yield from (fields for _, fields in _records(source, options, _RECORDS))


def _records(
    source: Source, options: ReadOptions, most: int | None = None
) -> Iterator[tuple[Reader, Mapping[str, Any]]]:
    with suppress(SourceError), open_source(source) as stream:
        reader = open_reader(source.format, stream, options)
        for frame in islice(reader.frames(), most):
            with suppress(Rejected):
                sound = not isinstance(frame.content, Rejected)
                if sound and (fields := reader.fields(frame.content)) is not None:
                    yield reader, fields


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
