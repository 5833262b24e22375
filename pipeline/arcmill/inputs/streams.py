"""The bytes of an input file, decompressed in bounded memory, with damage noted and not raised."""

import bz2
import copy
import io
import lzma
import re
import sys
import zlib
from collections.abc import Callable
from functools import cached_property, partial
from typing import IO, Any, Protocol

_BLOCK = 1 << 16
HEAD_BYTES = 4096
# How zstd, which may need a window of 2 GiB, and zlib report a failed allocation.
_NO_MEMORY = re.compile("not enough memory|Error -4 ")


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int) -> bytes: ...


class _Gzip:
    """zlib behind the interface that the other three share."""

    def __init__(self) -> None:
        self._zlib = zlib.decompressobj(zlib.MAX_WBITS | 16)
        self.eof, self.needs_input, self.unused_data = False, True, b""

    def __copy__(self) -> "_Gzip":
        twin = _Gzip()
        vars(twin).update(vars(self), _zlib=self._zlib.copy())
        return twin

    def decompress(self, data: bytes, max_length: int) -> bytes:
        output = self._zlib.decompress(self._zlib.unconsumed_tail + data, max_length)
        self.eof, self.unused_data = self._zlib.eof, self._zlib.unused_data
        self.needs_input = len(output) < max_length
        return output


def _zstd() -> _Decompressor:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    # `zstd --long=31` needs a window of 2 GiB, which is refused by default.
    return zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: 31})


DECOMPRESSORS: dict[str, Callable[[], _Decompressor]] = {
    ".gz": _Gzip,
    ".gzip": _Gzip,
    ".bz2": bz2.BZ2Decompressor,
    # Left to guess the format, it takes a file of zeros for an empty one.
    ".xz": partial(lzma.LZMADecompressor, lzma.FORMAT_XZ),
    ".zst": _zstd,
    ".zstd": _zstd,
}


class Stream(io.RawIOBase):
    """A file's content. Where it is cut off or corrupt the stream ends, and `damage` says why.

    The standard library's file classes will not do: those for bzip2 and xz take a corrupt later
    member for the end of the file, and none tells a corrupt file from a failing disk or network.
    """

    def __init__(self, file: IO[bytes], compression: str | None, url: str = "") -> None:
        self.file, self.compression, self.url = file, compression, url
        self.damage: str | None = None
        self._member: _Decompressor | None = None
        self._has_member = False
        self._unread = b""
        # What `head` has read, and `read` has not yet given.
        self._ahead = b""

    @cached_property
    def head(self) -> bytes:
        """The first bytes, which `read` still gives. To be asked for before any other reading."""
        head = b""
        while len(head) < HEAD_BYTES and (data := self.read(HEAD_BYTES - len(head))):
            head += data
        self._ahead = head
        return head

    def start_at(self, offset: int) -> None:
        """Only in a file that is not compressed."""
        self._ahead = b""
        self.file.seek(offset)

    def bookmark(self) -> Callable[[], "Stream"]:
        """What makes a stream that goes on from here. Only at the start, or in gzip."""
        position, state = self.file.tell(), vars(self) | {"_member": copy.copy(self._member)}

        def resume() -> Stream:
            stream = Stream(self.file, None)
            vars(stream).update(state, _member=copy.copy(state["_member"]))
            stream.file.seek(position)
            return stream

        return resume

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        """Stay open when a wrapper is collected: the file belongs to whoever opened it."""

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def read(self, size: int = -1) -> bytes:
        if size < 0:
            return self.readall()
        if self._ahead:
            data, self._ahead = self._ahead[:size], self._ahead[size:]
            return data
        if self.compression is None:
            return self.file.read(size)
        while size and not self.damage:
            if self._member is None:
                if not self._find_member():
                    # Even no content takes a header, so this is what a failed download leaves.
                    self.damage = None if self._has_member else "the compressed file is empty"
                    break
                self._member, self._has_member = DECOMPRESSORS[self.compression](), True
            if output := self._decompress(self._member, size):
                return output
        return b""

    def _find_member(self) -> bool:
        # xz and tape archives pad with zeros after a member. Before the first, they are damage.
        while data := self._unread or self.file.read(_BLOCK):
            self._unread = data.lstrip(b"\0") if self._has_member else data
            if self._unread:
                return True
        return False

    def _decompress(self, member: _Decompressor, size: int) -> bytes:
        data, self._unread = self._unread, b""
        if not data and member.needs_input and not (data := self.file.read(_BLOCK)):
            self.damage = "the compressed file is cut off"
            return b""
        try:
            output = member.decompress(data, size)
        except MemoryError:
            raise
        except Exception as error:  # each codec has a class of its own
            if _NO_MEMORY.search(str(error)):
                raise MemoryError(str(error)) from None
            self.damage = f"the compressed data is corrupt ({error})"
            return b""
        if member.eof:
            self._member, self._unread = None, member.unused_data
        return output


def read_at_most(stream: Stream, size: int) -> bytes:
    """Fewer only at the end."""
    pieces = []
    while size and (piece := stream.read(min(size, 1 << 20))):
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)
