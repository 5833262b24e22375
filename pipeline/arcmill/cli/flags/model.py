"""The flags that say which parser runs, and how: a placeholder for the value, and the help."""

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
