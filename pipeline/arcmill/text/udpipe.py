"""UDPipe 1 as a segmenter and as a tagger, with any `.udpipe` file.

Text goes in and comes out as whole strings: a call into UDPipe for each word would cost more than
everything else outside it. Each call holds the GIL, so each is kept to a second or two.
"""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from ufal import udpipe

from arcmill.arrays import Flags, offsets_of, ranges
from arcmill.errors import ArcmillError
from arcmill.text.documents.characters import to_text
from arcmill.text.documents.cleaning import LINE_BREAK, SPACE, CleanText, without_soft_hyphens
from arcmill.text.documents.cuts import Cuts
from arcmill.trees.sentences import Sentences

_ID, _FORM, _MISC = 0, 1, 9
_TAG_FIELDS = {"lemma": 2, "upos": 3, "xpos": 4, "feats": 5}
# From this many tokens on, UDPipe ends a sentence just because it is long.
_FORCED_SENTENCE_END = 400
_WORDS_A_TAGGER_CALL = 2000


class UDPipeSegmenter:
    window = 1 << 15

    def __init__(self, location: str) -> None:
        self._pipeline = _Pipeline(location, "tokenizer")

    def cut(self, text: CleanText, paragraphs: Flags) -> Cuts:
        # UDPipe reads each paragraph on its own, and knows one by the blank line before it.
        gaps = np.repeat(text.chunk_starts[paragraphs][1:], 2)
        codes = np.insert(np.where(text.blank, np.uint32(SPACE), text.codes), gaps, LINE_BREAK)
        places = np.insert(np.arange(len(text.codes)), gaps, gaps)
        rows = self._pipeline.rows(to_text(codes))

        # The words inside a multiword token have no range.
        spans = pc.extract_regex(pc.list_element(rows, _MISC), r"TokenRange=(?P<a>\d+):(?P<b>\d+)")
        token_rows = np.flatnonzero(spans.is_valid().to_numpy(zero_copy_only=False))
        starts, ends = (part.cast(pa.int64()).to_numpy() for part in spans.drop_null().flatten())
        starts, ends = places[starts], places[ends - 1] + 1

        ids = pc.list_element(rows, _ID).take(token_rows)
        firsts = np.flatnonzero(pc.match_substring_regex(ids, "^1(-|$)"))
        chosen = np.append(True, np.diff(firsts) < _FORCED_SENTENCE_END)[: len(firsts)]

        sizes = np.diff(token_rows, append=len(rows)) - 1
        multiword = np.flatnonzero(sizes > 1)
        inner = pc.list_element(rows, _FORM).take(
            ranges(token_rows[multiword] + 1, sizes[multiword])
        )
        words = pa.ListArray.from_arrays(offsets_of(sizes[multiword]), inner)
        return Cuts(starts, starts[firsts[chosen]], starts[multiword], ends[multiword], words)


class UDPipeTagger:
    def __init__(self, location: str, max_word_chars: int) -> None:
        self._pipeline = _Pipeline(location, "tagger")
        self._max_word_chars = max_word_chars

    def tag(self, sentences: Sentences) -> Sentences:
        """Sets lemma, upos, xpos and feats."""
        columns = {name: [pa.array([], pa.string())] for name in _TAG_FIELDS}
        bare = without_soft_hyphens(sentences.words["form"])
        calls = np.flatnonzero(np.diff(sentences.offsets[:-1] // _WORDS_A_TAGGER_CALL, prepend=-1))
        for first, last in zip(calls, [*calls[1:], len(sentences)], strict=False):
            offsets = sentences.offsets[first : last + 1]
            forms = bare[offsets[0] : offsets[-1]].cast(pa.string())
            capped = pc.utf8_slice_codeunits(forms, 0, self._max_word_chars)
            blocks = pc.binary_join(pa.ListArray.from_arrays(offsets - offsets[0], capped), "\n")
            rows = self._pipeline.rows("\n\n".join(blocks.to_pylist()) + "\n")
            for name, field in _TAG_FIELDS.items():
                values = pc.list_element(rows, field)
                values = pc.if_else(pc.equal(values, "_"), None, values)
                if name == "lemma":
                    # The lemma of a word's first part is not the word's.
                    whole = pc.or_(pc.equal(capped, forms), values.is_null())
                    values = pc.if_else(whole, values, forms)
                columns[name].append(values)
        return sentences.with_words(**{n: pa.concat_arrays(c) for n, c in columns.items()})


class _Pipeline:
    """One part of a UDPipe model: text in, CoNLL-U out."""

    def __init__(self, location: str, part: str) -> None:
        self._location, self._part = location, part
        # UDPipe's pipeline does not keep its model alive.
        self._model = _load(location)
        off, on = udpipe.Pipeline.NONE, udpipe.Pipeline.DEFAULT
        source, tagger = ("vertical", on) if part == "tagger" else ("tokenizer=ranges", off)
        self._pipeline = udpipe.Pipeline(self._model, source, tagger, off, "conllu")
        # Otherwise the tokenizer reads across blank lines, and one document sways the next.
        self._pipeline.setImmediate(True)
        self.rows("a\n")

    def rows(self, text: str) -> pa.Array:
        """The fields of each line but comments and blank ones."""
        error = udpipe.ProcessingError()
        output = self._pipeline.process(text, error)
        if error.occurred():
            raise ArcmillError(f"{self._location} has no usable {self._part}: {error.message}")
        lines = pc.split_pattern(pa.array([output], pa.string()), "\n").flatten()
        return pc.split_pattern(lines.filter(pc.match_substring_regex(lines, r"^\d")), "\t")


def _load(location: str) -> Any:
    try:
        path = _download(location) if "://" in location else Path(location)
        status = path.stat()
    except (OSError, ValueError, ImportError) as error:
        reason = "no such file" if isinstance(error, FileNotFoundError) else error
        raise ArcmillError(f"cannot read the UDPipe model {location}: {reason}") from None
    model = _load_version(path.resolve(), status.st_mtime_ns, status.st_size)
    if model is None:
        raise ArcmillError(f"{location} is damaged, or is not a UDPipe 1 model")
    return model


def _download(url: str) -> Path:
    import fsspec

    return Path(fsspec.open_local(f"simplecache::{url}"))


@lru_cache(maxsize=2)
def _load_version(path: Path, *_version: int) -> Any:
    return udpipe.Model.load(str(path))
