"""Knows a file by its content, when it was only touched, moved or copied."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.inputs.sources import Source, SourceError, open_source
from arcmill.corpus.ledger.hashes import file_hash
from arcmill.corpus.ledger.register import HAS_ROWS, Origin, Register, State

# Two notes of a few words that arrive together may well read the same, and still be two.
_SHORT_TEXT_BYTES = 1024
_DOWNLOADS = 16

Content = tuple[str, str, str | None]


@dataclass
class Recognition:
    # The files that are sources in their own right, with their numbers.
    sources: list[Source] = field(default_factory=list)
    digests: dict[str, str] = field(default_factory=dict)
    # The path of each file that was moved or copied, and the path that its content had.
    moved: dict[str, str] = field(default_factory=dict)
    copies: dict[str, str] = field(default_factory=dict)


class Recogniser:
    """`numbers` has the number of each path that the register knows.

    A file may stand as a copy of a source only if that one was read `alike`.
    """

    def __init__(
        self, register: Register, numbers: Mapping[str, int], alike: Callable[[Origin], bool]
    ) -> None:
        self._register, self._numbers, self._alike = register, dict(numbers), alike
        self._found = Recognition()
        # The sources whose files are accounted for, and those that lost their path to another.
        self._placed, self._displaced = set[int](), set[int]()

    def recognise(self, files: list[Source], keep_copies: bool) -> Recognition:
        changed = {o.number for f in files if (o := self._origin(f)) and not _same(o, f)}
        strangers = []
        for file in files:
            origin = self._origin(file)
            if origin and _same(origin, file) and origin.state in HAS_ROWS:
                self._keep(origin)
            elif keep_copies or not (origin and self._still_a_copy(origin, file, changed)):
                strangers.append(file)
        holders = self._hash(strangers)
        strangers = [file for file in strangers if not self._touched(file)]
        strangers = [file for file in strangers if not self._moved(file, holders)]
        first: dict[Content, int] = {}
        for file in strangers:
            self._number(file, {} if keep_copies else holders, {} if keep_copies else first)
        for origin in map(self._register.__getitem__, self._displaced - self._placed):
            self._register.put(_without_content(origin, "new"))
        self._found.sources.sort(key=lambda source: source.number)
        return self._found

    def _origin(self, file: Source) -> Origin | None:
        return self._register[number] if (number := self._numbers.get(file.path)) else None

    def _keep(self, origin: Origin) -> None:
        self._placed.add(origin.number)
        self._found.sources.append(origin.source)

    def _still_a_copy(self, origin: Origin, file: Source, changed: set[int]) -> bool:
        if not origin.copy_of or not _same(origin, file) or origin.copy_of in changed:
            return False
        holder = self._register[origin.copy_of]
        return holder.state == "whole" and holder.digest == origin.digest and self._alike(holder)

    def _content(self, file: Source) -> Content | None:
        digest = self._found.digests.get(file.path)
        return (digest, file.format, file.compression) if digest else None

    def _hash(self, files: list[Source]) -> dict[Content, list[int]]:
        """Read the files whose size is another's. Gives the sources that have their content."""
        register, digests, rows = self._register, self._found.digests, self._register.rows
        sizes = Counter(file.size for file in files if file.size and not _is_short_text(file))
        held = pc.is_in(rows["state"], pa.array(HAS_ROWS))
        held = pc.and_(held, pc.is_in(rows["size"], pa.array({f.size for f in files}, pa.int64())))
        known = set(pc.unique(rows["size"].filter(held)).to_pylist()) - {0}
        digests |= _hashes([f for f in files if f.size in known or sizes[f.size] > 1])

        # Format 1 kept no digests. A file that is gone is known by its name, size and stamp.
        old = list(register.where(pc.and_(held, pc.equal(rows["digest"], ""))))
        read = _hashes([origin.source for origin in old])
        by_looks = {_looks(file): digests.get(file.path) for file in files if old}
        for origin in old:
            if digest := read.get(origin.path) or by_looks.get(_looks(origin.source)):
                register.put(origin._replace(digest=digest))

        wanted = pc.is_in(register.rows["digest"], pa.array(set(digests.values()), pa.string()))
        holders: dict[Content, list[int]] = defaultdict(list)
        for origin in register.where(pc.and_(held, wanted)):
            holders[origin.digest, origin.format, origin.source.compression].append(origin.number)
        return holders

    def _touched(self, file: Source) -> bool:
        origin = self._origin(file)
        if not origin or origin.state not in HAS_ROWS:
            return False
        if self._content(file) != (origin.digest, origin.format, file.compression):
            return False
        self._register.put(origin := origin.at(file))
        self._keep(origin)
        return True

    def _moved(self, file: Source, holders: Mapping[Content, list[int]]) -> bool:
        content, displaced = self._content(file), self._origin(file)
        numbers = holders.get(content, []) if content else []
        candidates = (self._register[n] for n in numbers if n not in self._placed)
        holder = next((origin for origin in candidates if not _is_there(origin.source)), None)
        if holder is None:
            return False
        self._found.moved[file.path] = holder.path
        self._swap(holder, displaced)
        self._register.put(holder := holder.at(file))
        self._keep(holder)
        return True

    def _swap(self, holder: Origin, displaced: Origin | None) -> None:
        """The source that had the holder's new path takes its old one, as the paths are unique."""
        self._numbers[holder.path] = displaced.number if displaced else 0
        if displaced:
            self._register.put(displaced._replace(path=holder.path, stamp=""))
            self._displaced.add(displaced.number)

    def _number(
        self, file: Source, holders: Mapping[Content, list[int]], first: dict[Content, int]
    ) -> None:
        register, known = self._register, self._origin(file)
        origin, content = known or register.add(file), self._content(file)
        self._placed.add(origin.number)
        # One that an interrupted run planned stays what it was.
        planned = known and known.state == "new" and _same(known, file)
        if content and not planned:
            held = (n for n in holders.get(content, ()) if self._alike(register[n]))
            if (original := next(held, first.get(content))) and original != origin.number:
                copy = _without_content(origin.at(file), "copy")
                register.put(copy._replace(copy_of=original, digest=content[0]))
                if not (known and known.copy_of and _same(known, file)):
                    self._found.copies[file.path] = register[original].path
                return
        if content and not _is_short_text(file):
            first.setdefault(content, origin.number)
        self._found.sources.append(file._replace(number=self._heir(origin)))

    def _heir(self, origin: Origin) -> int:
        """A copy that changes after its original has gone was a move, made in two steps."""
        if origin.state != "copy" or origin.copy_of in self._placed:
            return origin.number
        holder = self._register[origin.copy_of]
        same = holder.state == "whole" and holder.digest == origin.digest
        if not same or holder.path in self._numbers or _is_there(holder.source):
            return origin.number
        self._register.put(origin._replace(path=holder.path).emptied("new"))
        self._register.put(holder.at(origin.source))
        self._placed.add(holder.number)
        return holder.number


def _without_content(origin: Origin, state: State) -> Origin:
    if origin.state in (*HAS_ROWS, "obsolete"):
        return origin._replace(state="obsolete", copy_of=0)
    return origin.emptied(state)


def _same(origin: Origin, file: Source) -> bool:
    return origin.source[:4] == file[:4]


def _looks(file: Source) -> tuple[str, int, str]:
    return posixpath.basename(file.path), file.size, file.stamp


def _is_short_text(file: Source) -> bool:
    return file.format == "text" and file.size < _SHORT_TEXT_BYTES


def _is_there(source: Source) -> bool:
    try:
        with open_source(source):
            return True
    except SourceError:
        return False


def _hashes(files: list[Source]) -> dict[str, str]:
    """By path, of those that can be read."""

    def attempt(file: Source) -> str:
        try:
            return file_hash(file)
        except SourceError:
            return ""

    found: Iterable[str] = map(attempt, files)
    if any("://" in file.path for file in files):
        with ThreadPoolExecutor(_DOWNLOADS) as threads:
            found = list(threads.map(attempt, files))
    return {file.path: digest for file, digest in zip(files, found, strict=True) if digest}
