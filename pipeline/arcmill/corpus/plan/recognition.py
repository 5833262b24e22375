"""Knows a file by its content, when it was touched, moved, copied, compressed or appended to."""

import os
import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.format.hashes import (
    Fingerprint,
    fingerprint,
    head_hashes,
    prefix_digests,
    raw_hash,
)
from arcmill.corpus.format.sources import HAS_ROWS, Register, SourceEntry
from arcmill.inputs.sources import Source, SourceError, bare_name, modified, open_source

# Two notes of a few words that arrive together may well read the same, and still be two.
_SHORT_TEXT_BYTES = 1024
_DOWNLOADS = 16
# A name such as part-00000.json comes back every day, so only its latest sources are looked at.
_NAMESAKES = 3

Found = TypeVar("Found")


@dataclass
class Recognition:
    # The files that are sources in their own right, with their numbers.
    sources: list[Source] = field(default_factory=list)
    fingerprints: dict[str, Fingerprint] = field(default_factory=dict)
    # The path of each file that was moved or copied, and the path that its content had.
    moved: dict[str, str] = field(default_factory=dict)
    copies: dict[str, str] = field(default_factory=dict)
    # The sources that have rows, and whose files another source's content has overwritten.
    overwritten: list[int] = field(default_factory=list)
    # The path that each source had before this run gave it one.
    left: dict[int, str] = field(default_factory=dict)
    # The length that each source had whose file begins with all of it, and has more.
    grown: dict[int, int] = field(default_factory=dict)


class Recogniser:
    """`numbers` has the number of each path that the register knows.

    A file may stand as a copy of a source only if that one was read `alike`. One that `resembles`
    a source starts with nearly the same records.
    """

    def __init__(
        self,
        register: Register,
        numbers: Mapping[str, int],
        alike: Callable[[SourceEntry], bool],
        resembles: Callable[[SourceEntry, Source], bool],
    ) -> None:
        self._register, self._numbers, self._alike = register, dict(numbers), alike
        self._found, self._resembles = Recognition(), resembles
        # The sources whose files are accounted for, and those that lost their path to another.
        self._placed, self._displaced = set[int](), set[int]()
        # By path: the sources whose whole content a file begins with, the longest first.
        self._within: dict[str, list[int]] = {}
        # By path: the sources of the same name that it only starts like.
        self._namesakes: dict[str, list[int]] = {}
        # By path: a known copy that has its content.
        self._twins: dict[str, SourceEntry] = {}
        # The sources whose files were neither left alone nor appended to.
        self._rewritten = set[int]()
        # The new digest of each source that grew.
        self._grown: dict[int, str] = {}

    def recognise(self, files: list[Source], keep_copies: bool) -> Recognition:
        unplaced = []
        for file in files:
            if (entry := self._entry(file)) and _same(entry, file) and _has_rows(entry):
                self._keep(entry)
            else:
                unplaced.append(file)
        self._fingerprint_format_1(unplaced)
        changed = {f: [o] for f in unplaced if (o := self._entry(f)) and _has_rows(o)}
        self._compare(changed)
        unplaced = [file for file in unplaced if not self._stayed(file)]
        self._rewritten = {entry.number for [entry] in changed.values()} - self._placed
        unplaced = [file for file in unplaced if keep_copies or not self._still_a_copy(file)]
        self._compare(self._candidates(unplaced))
        # Of two files that begin with one source, the longer is that source and the other a copy.
        by_length = sorted(unplaced, key=lambda file: -self._fingerprint(file).length)
        moved = {file for file in by_length if self._moved(file)}
        moved |= {file for file in unplaced if file not in moved and self._moved_and_edited(file)}
        moved |= self._moved_and_edited_early([file for file in unplaced if file not in moved])
        first: dict[tuple[str, str], int] | None = None if keep_copies else {}
        for file in unplaced:
            if file not in moved:
                self._number(file, first)
        self._update_copies(self._grown)
        displaced = map(self._register.__getitem__, sorted(self._displaced - self._placed))
        self._found.overwritten = [entry.number for entry in displaced if _has_rows(entry)]
        self._found.sources.sort(key=lambda source: source.number)
        return self._found

    def _entry(self, file: Source) -> SourceEntry | None:
        return self._register[number] if (number := self._numbers.get(file.path)) else None

    def _fingerprint(self, file: Source) -> Fingerprint:
        return self._found.fingerprints.get(file.path, Fingerprint())

    def _keep(self, entry: SourceEntry) -> None:
        self._placed.add(entry.number)
        self._found.sources.append(entry.source)

    def _still_a_copy(self, file: Source) -> bool:
        entry = self._entry(file)
        return bool(entry and _same(entry, file) and self._is_held(entry))

    def _is_held(self, copy: SourceEntry) -> bool:
        """Whether the source that it is a copy of still has all of its content."""
        if not copy.copy_of or copy.copy_of in self._rewritten - self._placed:
            return False
        holder = self._register[copy.copy_of]
        return _holds(holder, copy) and self._alike(holder)

    def _with_rows(self, mask: pa.ChunkedArray, *states: str) -> list[SourceEntry]:
        held = pc.is_in(self._register.rows["state"], pa.array([*HAS_ROWS, *states]))
        return list(self._register.where(pc.and_(held, mask)))

    def _fingerprint_format_1(self, files: list[Source]) -> None:
        """It kept no digests. A file that is gone is known by its name, size and time."""
        if not files or not (old := self._with_rows(pc.equal(self._register.rows["digest"], ""))):
            return
        by_looks = {_looks(file): file for file in files}
        sources = [by_looks.get(_looks(entry.source), entry.source) for entry in old]
        found = _each(fingerprint, sources)
        for entry, source in zip(old, sources, strict=True):
            if source in found:
                self._register.put(entry.holding(found[source]))

    def _candidates(self, files: list[Source]) -> dict[Source, list[SourceEntry]]:
        """The files that are worth reading whole, each with the sources that it may hold."""
        rows, kin, changed = self._register.rows, defaultdict(list), self._rewritten
        # A compressed file's size tells nothing of its content.
        packed = files[1:] and any(file.compression for file in files)
        heads = _each(head_hashes, files) if packed or self._register.count_with_rows() else {}
        wanted = pa.array({head for own in heads.values() for head in own}, pa.string())
        for entry in self._with_rows(pc.is_in(rows["head"], wanted), "copy"):
            kin[entry.head].append(entry)
        # Format 2 kept no heads, so there a size or a name has to hint at a source.
        sizes = pa.array({file.size for file in files}, pa.int64())
        stems = pa.array({_stem(file.path) for file in files}, pa.large_binary())
        hinted = pc.or_(pc.is_in(rows["size"], sizes), pc.is_in(_stems(rows), stems))
        hinted = pc.or_(hinted, pc.is_in(rows["number"], pa.array(changed, pa.int64())))
        hints: dict[object, list[SourceEntry]] = defaultdict(list)
        for entry in self._with_rows(pc.and_(pc.equal(rows["head"], ""), hinted)):
            for hint in (entry.size, _stem(entry.path), *[None] * (entry.number in changed)):
                hints[hint].append(entry)

        # Files that arrive together may be copies of each other.
        looks = Counter(look for file in files for look in _arrival(file, heads.get(file)))
        candidates = {}
        for file in files:
            own = [entry for head in heads.get(file, ()) for entry in kin.get(head, ())]
            own += (o for hint in (file.size, _stem(file.path), None) for o in hints.get(hint, ()))
            if own or any(looks[look] > 1 for look in _arrival(file, heads.get(file))):
                candidates[file] = list({entry.number: entry for entry in own}.values())
        return candidates

    def _compare(self, candidates: Mapping[Source, Sequence[SourceEntry]]) -> None:
        def read(file: Source) -> tuple[Fingerprint, dict[int, str], str]:
            own = candidates[file]
            # Format 2 hashed a compressed file as it was.
            packed = any(not o.head and o.source.compression and o.size == file.size for o in own)
            return *prefix_digests(file, map(_length, own)), raw_hash(file) if packed else "none"

        for file, (whole, prefixes, raw) in _each(read, list(candidates)).items():
            self._found.fingerprints[file.path] = whole
            within, namesakes = [], []
            for entry in (o for o in candidates[file] if o.format == file.format):
                if entry.state == "copy":
                    self._twins |= {file.path: entry} if entry.digest == whole.digest else {}
                elif entry.digest in (whole.digest, raw):
                    if entry.digest != whole.digest:
                        self._update_copies({entry.number: whole.digest})
                    self._register.put(entry := self._register[entry.number].holding(whole))
                    within.append(entry)
                elif entry.records and prefixes.get(_length(entry)) == entry.digest:
                    within.append(entry)
                elif entry.length >= _SHORT_TEXT_BYTES and _same_name(entry, file):
                    namesakes.append(entry.number)
            self._within[file.path] = [o.number for o in sorted(within, key=_length, reverse=True)]
            self._namesakes[file.path] = namesakes

    def _stayed(self, file: Source) -> bool:
        """Whether it was only touched or appended to."""
        if stayed := self._within.get(file.path):
            self._place(self._register[stayed[0]], file)
        return bool(stayed)

    def _moved(self, file: Source) -> bool:
        for holder in map(self._register.__getitem__, self._within.get(file.path, ())):
            # A short note may well begin with the words of another.
            telling = self._is_whole(holder, file) or not _is_short_text(holder.source)
            if telling and self._is_free(holder):
                self._place(holder, file)
                return True
        return False

    def _moved_and_edited(self, file: Source) -> bool:
        """It has the name and the start of one source that is gone, and its own path is new."""
        holders = map(self._register.__getitem__, self._namesakes.get(file.path, ()))
        gone = [
            h for h in holders if h.path not in self._numbers and not h.retired and self._is_free(h)
        ]
        if len(gone) != 1 or self._entry(file):
            return False
        self._take_path(gone[0], file)
        self._found.sources.append(file._replace(number=gone[0].number))
        return True

    def _moved_and_edited_early(self, files: list[Source]) -> set[Source]:
        """Those that have the name and nearly all of the first records of a source that is gone."""
        files = [
            f
            for f in files
            if not self._entry(f) and not self._within.get(f.path) and not _is_short_text(f)
        ]
        if not files or not self._register.count_with_rows():
            return set()
        rows, namesakes = self._register.rows, defaultdict(list)
        stems = pa.array({_stem(file.path) for file in files}, pa.large_binary())
        large = pc.and_(
            pc.greater_equal(rows["length"], _SHORT_TEXT_BYTES), pc.greater(rows["documents"], 1)
        )
        for entry in self._with_rows(pc.and_(large, pc.is_in(_stems(rows), stems))):
            if entry.path not in self._numbers and not entry.retired and self._alike(entry):
                namesakes[bare_name(entry.path), entry.format].append(entry)

        def origin(file: Source) -> SourceEntry | None:
            latest = namesakes[bare_name(file.path), file.format][: -_NAMESAKES - 1 : -1]
            return next((o for o in latest if self._is_free(o) and self._resembles(o, file)), None)

        moved = set()
        named = [file for file in files if (bare_name(file.path), file.format) in namesakes]
        for file, holder in _each(origin, named).items():
            if holder and holder.number not in self._placed:
                self._take_path(self._register[holder.number], file)
                self._found.sources.append(file._replace(number=holder.number))
                moved.add(file)
        return moved

    def _is_whole(self, holder: SourceEntry, file: Source) -> bool:
        return holder.digest == self._fingerprint(file).digest

    def _is_free(self, holder: SourceEntry) -> bool:
        """Whether its own file no longer stands for it."""
        if holder.number in self._placed:
            return False
        listed = self._numbers.get(holder.path) == holder.number
        return holder.retired or listed or not _is_there(holder.source)

    def _place(self, holder: SourceEntry, file: Source) -> None:
        """The file has all of the holder's content, and may have more."""
        whole = self._is_whole(holder, file)
        if whole and holder.path != file.path:
            self._found.moved[file.path] = holder.path
        # A file that is partly published was cut by its compression.
        recut = holder.state == "partial" and holder.source.compression != file.compression
        holder = self._take_path(holder._replace(stale=holder.stale or recut), file)
        if whole:
            self._register.put(holder.at(file))
        else:
            self._grown[holder.number] = self._fingerprint(file).digest
            self._found.grown[holder.number] = _length(holder)
        self._found.sources.append(file._replace(number=holder.number))

    def _take_path(self, holder: SourceEntry, file: Source) -> SourceEntry:
        if (displaced := self._entry(file)) and displaced.number != holder.number:
            self._retire(displaced)
        if self._numbers.get(holder.path) == holder.number:
            del self._numbers[holder.path]
        self._numbers[file.path] = holder.number
        self._found.left.setdefault(holder.number, holder.path)
        self._placed.add(holder.number)
        self._register.put(holder := holder._replace(path=file.path, stamp="", retired=False))
        return holder

    def _retire(self, entry: SourceEntry) -> None:
        kept = entry if entry.state in (*HAS_ROWS, "obsolete") else entry.emptied("new")
        self._register.put(kept._replace(retired=True))
        self._displaced.add(entry.number)
        del self._numbers[entry.path]

    def _number(self, file: Source, first: dict[tuple[str, str], int] | None) -> None:
        """`first` has the first file of this run with each content; None keeps copies."""
        register, known = self._register, self._entry(file)
        content = self._fingerprint(file).digest, file.format
        # One that an interrupted run planned stays what it was.
        planned = known and known.state == "new" and _same(known, file)
        if first is not None and self._fingerprint(file).length and not planned:
            holders = map(register.__getitem__, self._within.get(file.path, ()))
            held = (h.number for h in holders if self._is_whole(h, file) and self._alike(h))
            if (twin := self._twins.get(file.path)) and self._is_held(twin):
                self._note_copy(file, register[twin.copy_of], twin.copy_within)
                return
            if original := next(held, first.get(content)):
                self._note_copy(file, register[original])
                return
        entry = known or register.add(file)
        self._placed.add(entry.number)
        if first is not None and content[0] and not _is_short_text(file):
            first.setdefault(content, entry.number)
        self._found.sources.append(file._replace(number=self._successor(entry, file)))

    def _note_copy(self, file: Source, original: SourceEntry, within: str = "") -> None:
        if (known := self._entry(file)) and known.state in (*HAS_ROWS, "obsolete"):
            self._retire(known)
            known = None
        entry = (known or self._register.add(file)).at(file).emptied("copy")
        entry = entry.holding(self._fingerprint(file))
        self._register.put(entry._replace(copy_of=original.number, copy_within=within))
        if not (known and known.copy_of and modified(known.source) == modified(file)):
            self._found.copies[file.path] = original.path

    def _successor(self, entry: SourceEntry, file: Source) -> int:
        """A copy that changes after its original has gone was a move, made in two steps."""
        if entry.state == "copy":
            holder = self._register[entry.copy_of]
            if _holds(holder, entry) and holder.path not in self._numbers and self._is_free(holder):
                return self._take_path(holder, file).number
        return entry.number

    def _update_copies(self, digests: Mapping[int, str]) -> None:
        """A copy stays one when its original grows, and so gets a new digest."""
        grown = pc.is_in(self._register.rows["copy_of"], pa.array(digests, pa.int64()))
        for copy in list(self._register.where(grown)):
            if _holds(self._register[copy.copy_of], copy):
                self._register.put(copy._replace(copy_within=digests[copy.copy_of]))


def _holds(holder: SourceEntry, copy: SourceEntry) -> bool:
    return holder.state == "whole" and holder.digest in (copy.digest, copy.copy_within)


def _has_rows(entry: SourceEntry) -> bool:
    return entry.state in HAS_ROWS


def _length(entry: SourceEntry) -> int:
    return entry.length if entry.head else entry.size


def _same(entry: SourceEntry, file: Source) -> bool:
    return entry.source[:4] == file[:4]


def _same_name(entry: SourceEntry, file: Source) -> bool:
    return bare_name(entry.path) == bare_name(file.path)


def _looks(file: Source) -> tuple[str, int, str]:
    return posixpath.basename(file.path), *modified(file)


def _stem(path: str) -> bytes:
    return os.fsencode(posixpath.basename(path).partition(".")[0])


def _stems(rows: pa.Table) -> pa.ChunkedArray:
    return pc.struct_field(pc.extract_regex(rows["path"], "(?P<stem>[^/.]*)[^/]*$"), 0)


def _arrival(file: Source, heads: list[str] | None) -> list[object]:
    """What a file shares with its copy, or with its compressed twin."""
    if not file.size or _is_short_text(file):
        return []
    return [file.size, *(heads or ())[-1:]]


def _is_short_text(file: Source) -> bool:
    return file.format in ("text", "markdown", "html") and file.size < _SHORT_TEXT_BYTES


def _is_there(source: Source) -> bool:
    try:
        with open_source(source):
            return True
    except SourceError:
        return False


def _each(read: Callable[[Source], Found], files: list[Source]) -> dict[Source, Found]:
    """The results for those that can be read."""

    def attempt(file: Source) -> Found | None:
        try:
            return read(file)
        except SourceError:
            return None

    found: Iterable[Found | None] = map(attempt, files)
    if any("://" in file.path for file in files):
        with ThreadPoolExecutor(_DOWNLOADS) as threads:
            found = list(threads.map(attempt, files))
    return {file: result for file, result in zip(files, found, strict=True) if result is not None}
