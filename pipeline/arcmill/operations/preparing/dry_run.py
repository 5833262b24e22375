"""What `plan` does with a feed's inputs and output, as far as that goes without writing."""

import os
from pathlib import Path

from arcmill.corpus.format.folder import check_output, find_folder
from arcmill.errors import UsageError
from arcmill.inputs.listing import list_sources
from arcmill.inputs.preflight import check_text_field, preview
from arcmill.inputs.records import Doubt, Note
from arcmill.operations.feeds import Feed
from arcmill.storage.folders import Storage


def check_inputs(feed: Feed) -> list[str]:
    """Gives notes. An empty inbox is no fault, since a schedule will often find one."""
    listing = list_sources(feed.inputs, feed.format, Storage(feed.output).url, allow_empty=True)
    check_text_field(listing.sources.values(), feed)
    notes: list[Note | Doubt] = [*listing.notes(), *preview(listing.sources.values(), feed)]
    return [note.message for note in notes]


def check_destination(feed: Feed) -> None:
    storage = Storage(feed.output)
    check_output(storage)
    if storage.local:
        check_writable(Path(storage.root))
    corpus = find_folder(storage)
    if corpus and not corpus.kept.items() <= feed.kept_types.items():
        kept = ", ".join(f"{name}:{kind}" for name, kind in corpus.kept.items())
        raise UsageError(f"{storage.url} keeps {kept}: `keep` must name them all")


def check_writable(folder: Path) -> None:
    """That it is, or could be made, a folder to write in."""
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise UsageError(f"{folder} cannot be written: {nearest} is not a writable folder")
