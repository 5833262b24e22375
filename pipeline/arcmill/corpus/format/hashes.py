"""How a text or a file is known again: by the first 128 bits of its SHA-256, in hex.

Where only a text's sentences are left, as in format 1, what stood between them is unknown. Such a
text has a loose hash: `~`, and the hash of the text without its spaces and invisible characters.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import methodcaller
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.inputs.sources import Source, open_source

LOOSE = "~"
_DIGITS = 32
_HEX_DIGEST = methodcaller("hexdigest")
_UNSEEN = r"[\pZ\pC\x{FE00}-\x{FE0F}]+"
_BLOCK_BYTES, _HEAD_BYTES = 1 << 20, 1 << 12


class Fingerprint(NamedTuple):
    """Of a file's content, decompressed."""

    digest: str = ""
    length: int = 0
    # The hash of its start, which a file that was appended to has among its `head_hashes`.
    head: str = ""


def text_hashes(texts: pa.Array) -> pa.Array:
    # Every parse comes here, so the loop is left to `map`.
    digests = map(_HEX_DIGEST, map(hashlib.sha256, _bytes(texts)))
    return pc.utf8_slice_codeunits(pa.array(digests, pa.string(), size=len(texts)), 0, _DIGITS)


def loose_hashes(texts: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(LOOSE, text_hashes(_visible(texts)), "")


def loose_hashes_by_key(pieces: Iterable[pa.RecordBatch]) -> dict[int, str]:
    """From the `doc_key` and `text` of the sentences. A key that has none has an empty text."""
    digests: dict[int, hashlib._Hash] = defaultdict(hashlib.sha256)
    for batch in pieces:
        keys = batch["doc_key"].to_numpy()
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        texts = _bytes(_visible(batch["text"]), np.append(starts, len(keys)))
        for key, text in zip(keys[starts].tolist(), texts, strict=True):
            digests[key].update(text)
    hashes = {key: LOOSE + digest.hexdigest()[:_DIGITS] for key, digest in digests.items()}
    return defaultdict(lambda: LOOSE + hashlib.sha256().hexdigest()[:_DIGITS], hashes)


def id_hashes(documents: pa.RecordBatch) -> pa.Array:
    """Of each record's own id. One that was made of its source and position counts as empty."""
    ids, made = documents["doc_id"], made_ids(documents["source"], documents["position"])
    return text_hashes(pc.if_else(pc.equal(ids, made), "", ids))


def made_ids(sources: pa.Array, positions: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(sources, positions.cast(pa.string()), ":")


def name_hashes(ids: pa.Array) -> pa.Array:
    """Blanks around an id cannot be seen in a list of ids, so they count on neither side."""
    return text_hashes(pc.utf8_trim(ids, " "))


def fingerprint(source: Source) -> Fingerprint:
    return prefix_digests(source, ())[0]


def prefix_digests(source: Source, lengths: Iterable[int]) -> tuple[Fingerprint, dict[int, str]]:
    """Its fingerprint, and the digest of its first bytes for each of the lengths that it has."""
    digest, length, start, prefixes = hashlib.sha256(), 0, b"", {}
    ends = sorted({end for end in lengths if end}, reverse=True)
    with open_source(source) as stream:
        while block := stream.read(min(_BLOCK_BYTES, ends[-1] - length if ends else _BLOCK_BYTES)):
            digest.update(block)
            start += block[: _HEAD_BYTES - len(start)]
            length += len(block)
            if ends and ends[-1] == length:
                prefixes[ends.pop()] = digest.hexdigest()[:_DIGITS]
        # A sound copy of a damaged file is another file.
        digest.update((stream.damage or "").encode())
    return Fingerprint(digest.hexdigest()[:_DIGITS], length, _heads(start)[-1]), prefixes


def head_hashes(source: Source) -> list[str]:
    """The `head` of every content that this file may begin with."""
    start = b""
    with open_source(source) as stream:
        while block := stream.read(_HEAD_BYTES - len(start)):
            start += block
    return _heads(start)


def raw_hash(source: Source) -> str:
    with open_source(source) as stream:
        digest = hashlib.sha256()
        while block := stream.file.read(_BLOCK_BYTES):
            digest.update(block)
        return digest.hexdigest()[:_DIGITS]


def _heads(start: bytes) -> list[str]:
    """A head covers a power of two of bytes, so a file has few that another's can be."""
    sizes = [1 << bit for bit in range(len(start).bit_length())] or [0]
    return [hashlib.sha256(start[:size]).hexdigest()[:16] for size in sizes]


def _visible(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, _UNSEEN, "")


def _bytes(texts: pa.Array, bounds: np.ndarray | None = None) -> Iterator[memoryview]:
    """The UTF-8 of each text, or of each run of them between two bounds, where it lies."""
    _, offsets, content = (texts := texts.cast(pa.large_string())).buffers()
    if not len(texts):
        return iter(())
    ends = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    cuts = (ends if bounds is None else ends[bounds]).tolist()
    return map(memoryview(content or b"").__getitem__, map(slice, cuts, cuts[1:]))
