"""What the URL of an input says: its file's name, its wildcards, and the archive around it."""

import posixpath
import re
from urllib.parse import unquote, urlsplit

from arcmill.corpus.inputs.fields import well_formed
from arcmill.storage.urls import WEB, links, without_password


def shown(path: str) -> str:
    """An input's path as tables and messages have it."""
    return well_formed(without_password(path))


def container_of(url: str) -> str:
    """The rest of a chain: the archive that holds the file. Empty for any other file."""
    return "::".join(links(url)[2])


def file_name(url: str) -> str:
    """The name that tells a file's format and compression."""
    link = links(url)[1]
    if link.startswith(WEB):
        name = posixpath.basename(unquote(urlsplit(link).path))
        # Some servers name the file in the query: get.php?file=a.jsonl
        return name if "?" not in link or not _is_script(name) else posixpath.basename(link)
    return posixpath.basename(link.partition("?versionId=")[0] if "://" in link else link)


def fixed_part(location: str) -> str:
    """The location up to its first wildcard. A query's `?` is none."""
    link = links(location)[1]
    wildcard = r"\*" if link.startswith(WEB) else r"[*?\[]"
    return re.split(wildcard, link, maxsplit=1)[0] if re.search(wildcard, link) else location


def _is_script(name: str) -> bool:
    return posixpath.splitext(name)[1].lower() in ("", ".php", ".cgi", ".asp", ".aspx", ".jsp")
