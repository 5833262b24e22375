"""The flags that say how files become records: a placeholder for the value, and the help."""

from arcmill.inputs.options import known_formats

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
    "documents": (None, "What a document is in plain text."),
    "max_record_mb": ("FLOAT", "A larger record is rejected."),
    "max_json_depth": ("N", "A record that nests deeper is rejected."),
}
