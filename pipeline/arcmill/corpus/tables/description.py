"""The file that makes a folder a corpus, and names its format."""

from typing import NamedTuple

from arcmill.formats import CORPUS_FORMAT
from arcmill.storage.folders import Storage

DESCRIPTION = "_arcmill/corpus.json"


class CorpusDescription(NamedTuple):
    version: int
    # The kept columns of format 1. Later they are in the manifest, and change with it.
    kept: dict[str, str]


def read_description(storage: Storage) -> CorpusDescription | None:
    if (stored := storage.read_json(DESCRIPTION)) is None:
        return None
    kept = CORPUS_FORMAT.upgraded(stored, storage.url).get("kept", {})
    return CorpusDescription(stored["format_version"], kept)


def write_description(storage: Storage) -> None:
    storage.write_json(DESCRIPTION, CORPUS_FORMAT.stamp)
