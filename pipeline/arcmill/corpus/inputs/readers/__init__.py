"""One reader for each input format. A reader finds records; `records` interprets them."""

from importlib import import_module

from arcmill.corpus.inputs.options import FormatName
from arcmill.corpus.inputs.readers.base import Reader

# Imported on first use: most runs need one of them.
_READERS: dict[FormatName, str] = {
    "jsonl": "json_lines.JsonLinesReader",
    "parquet": "parquet.ParquetReader",
    "arrow": "arrow.ArrowReader",
    "csv": "delimited.CsvReader",
    "tsv": "tabbed.TsvReader",
    "text": "plain_text.TextReader",
    "wiki": "wiki.WikiReader",
    "wet": "wet.WetReader",
    "conllu": "treebank.ConlluReader",
}


def reader_class(format_name: FormatName) -> type[Reader]:
    module, name = _READERS[format_name].split(".")
    found: type[Reader] = getattr(import_module(f"{__name__}.{module}"), name)
    return found
