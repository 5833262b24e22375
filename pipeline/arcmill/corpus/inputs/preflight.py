"""Reads a few records before a run starts, so that a wrong --text-field fails at once."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from arcmill.corpus.inputs.options import ReadOptions
from arcmill.corpus.inputs.records import Counts, Interpreter, Record
from arcmill.corpus.inputs.sources import Source, SourceError
from arcmill.errors import UsageError

_FILES, _RECORDS = 20, 1000


def check_text_field(sources: Iterable[Source], options: ReadOptions) -> None:
    """Refuse if the first records lack the field, and none of them has it."""
    interpreter = Interpreter(options.model_copy(update={"where": ()}))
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
