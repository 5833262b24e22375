"""The flags that say how a run is carried out: a placeholder for the value, and the help."""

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
    "dedup": (
        None,
        "Drop a record whose text is exactly that of a document, or an earlier record.",
    ),
    "keep_copies": (None, "Parse a file even if the corpus has another with the same bytes."),
    "compact_above": ("N", "End by compacting if a table has more than N small parts."),
    "lease": ("SECONDS", "The claim of a run that gives no sign of life lapses after this."),
}
