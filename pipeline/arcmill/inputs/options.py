"""The options for reading files. Imports nothing heavy, so a feed's file can hold these."""

import codecs
import io
import pkgutil
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from arcmill.inputs.conditions import Condition
from arcmill.inputs.fields import DateOrder, DecimalMark, Notation
from arcmill.languages.options import FallbackOptions, LanguageCode
from arcmill.plugins import installed

FormatName = str
DocumentUnit = Literal["file", "paragraph", "line"]
Quotes = Literal["doubled", "backslash", "none"]
Escapes = Literal["decode", "keep"]
PageText = Literal["main", "all", "keep"]

MIB = 1 << 20
_TYPES = ("string", "int", "float", "bool", "date", "timestamp")
_TYPE_ALIASES = {"str": "string", "int64": "int", "float64": "float", "boolean": "bool"}
_OWN_COLUMNS = ("doc_key", "doc_id", "source", "position", "sentences", "words", "model")


@cache
def known_formats() -> dict[FormatName, str]:
    """The `module:class` of each format's reader: those in `formats/`, then plugins."""
    modules = pkgutil.iter_modules([str(Path(__file__).with_name("formats"))])
    own = {module.name: f"{__package__}.formats.{module.name}:READER" for module in modules}
    return own | {
        name: path for name, path in installed("arcmill.formats").items() if name not in own
    }


class KeptField(NamedTuple):
    column: str
    field: str
    type: str

    @classmethod
    def parse(cls, text: str) -> "KeptField":
        """From `[COLUMN=]FIELD[:TYPE]`."""
        column, _, rest = text.rpartition("=")
        field, kind = rest.rsplit(":", 1) if ":" in rest else (rest, "string")
        kind = _TYPE_ALIASES.get(kind.lower(), kind.lower())
        if kind not in _TYPES or not field:
            raise ValueError(f"'{text}' is not FIELD[:TYPE] with a type of {', '.join(_TYPES)}")
        column = column or field
        return cls(f"input_{column}" if column.lower() in _OWN_COLUMNS else column, field, kind)


def _respelled(text: str) -> str:
    """Release 0.1 took `year>=2000` for a field `year>`, and so let no record through.

    The added space changes the options' digest, so the files of such a corpus are read again.
    """
    field, operator, _ = Condition.parse(text)
    misread = len(operator) == 2 and text.startswith(field + operator)
    return f"{field} {text.removeprefix(field)}" if misread else text


def split_at_commas(value: Any) -> Any:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or not all(isinstance(i, str) for i in items):
        return value
    return [name.strip() for item in items for name in item.split(",") if name.strip()]


class ReadOptions(FallbackOptions):
    """How files become records."""

    # None goes by each file's name.
    format: FormatName | None = None
    encoding: str = "utf-8"
    text_field: str = "text"
    id_field: str = "id"
    keep: tuple[str, ...] = ()
    where: tuple[str, ...] = ()
    # Fields that a whole file, or the whole input, may lack.
    optional_fields: tuple[str, ...] = ()
    # How to read a kept or compared value that has two meanings, such as 03/04/2024 or 1,234.
    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None
    # The field whose label is trusted. A record that has none there has its language detected.
    language_field: str | None = None
    # Take only the records in these; with none, all.
    languages: tuple[LanguageCode, ...] = ()
    # The share of the records to take. Which ones depends on `seed` and on the records alone.
    sample: float = Field(1, gt=0, le=1)
    seed: int = 0
    # Names for the columns of CSV or TSV files that have no header.
    columns: tuple[str, ...] = ()
    # How CSV or TSV writes a quote inside quotes. None is doubled, but lets TSV go unquoted.
    quotes: Quotes | None = None
    # What becomes of `&amp;` and the like. None decodes them in the dumps known to have them.
    escapes: Escapes | None = None
    # What is taken of a web page. `keep` leaves a field as it is, and is `main` for files of pages.
    html: PageText = "main"
    documents: DocumentUnit = "file"
    max_record_mb: float = Field(64, gt=0, le=1024)
    max_json_depth: int = Field(100, ge=1, le=500)

    _lists_of_names = field_validator(
        "keep", "columns", "languages", "optional_fields", mode="before"
    )(split_at_commas)

    @field_validator("format")
    @classmethod
    def _known_format(cls, name: str | None) -> str | None:
        if name is not None and name not in known_formats():
            raise ValueError(f"'{name}' is not one of {', '.join(known_formats())}")
        return name

    @field_validator("keep")
    @classmethod
    def _distinct_columns(cls, keep: tuple[str, ...]) -> tuple[str, ...]:
        columns = [KeptField.parse(text).column.lower() for text in keep]
        if twice := [column for column in columns if columns.count(column) > 1]:
            raise ValueError(f"the column '{twice[0]}' is kept twice")
        return keep

    @field_validator("languages")
    @classmethod
    def _in_any_order(cls, languages: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sorted(set(languages)))

    @field_validator("where")
    @classmethod
    def _conditions(cls, where: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(_respelled, where))

    @model_validator(mode="after")
    def _readable_bounds(self) -> Self:
        for text in self.where:
            Condition.parse(text).test(self.notation)
        return self

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise ValueError(f"'{encoding}' is not a text encoding that Python knows") from None
        return codecs.lookup(encoding).name.removesuffix("-sig")

    @property
    def notation(self) -> Notation:
        return Notation(self.date_order, self.decimal_mark)

    @property
    def kept_fields(self) -> list[KeptField]:
        return [KeptField.parse(text) for text in self.keep]

    @property
    def kept_types(self) -> dict[str, str]:
        return {kept.column: kept.type for kept in self.kept_fields}

    @property
    def paths(self) -> list[str]:
        """Every field that is asked for."""
        tested = [Condition.parse(text).field for text in self.where]
        own = filter(None, (self.text_field, self.id_field, self.language_field))
        return [*own, *(kept.field for kept in self.kept_fields), *tested]

    @property
    def max_record_bytes(self) -> int:
        return int(self.max_record_mb * MIB)
