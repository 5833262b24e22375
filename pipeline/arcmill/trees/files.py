"""The text of an annotation file: a treebank, bracketed trees or a table of words."""

import lzma
import zlib

from arcmill.errors import ArcmillError


def read_text(path: str) -> str:
    """A whole UTF-8 file at a path or fsspec URL, decompressed as its extension says."""
    from arcmill.storage.folders import locate

    try:
        filesystem, location = locate(path)
        with filesystem.open(location, "rb", compression="infer") as file:
            data: bytes = file.read()
    except FileNotFoundError:
        raise ArcmillError(f"{path}: no such file") from None
    except (OSError, EOFError, ValueError, ImportError, zlib.error, lzma.LZMAError) as error:
        raise ArcmillError(f"{path}: cannot be read: {error}") from None
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ArcmillError(f"{path}, line {line}: not UTF-8; save the file as UTF-8") from None


def split_lines(text: str) -> list[str]:
    """Lines that end in LF, CRLF or CR. Unlike `splitlines`, U+2028 and its kin stay inside."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").split("\n")
