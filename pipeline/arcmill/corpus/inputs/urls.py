"""fsspec URLs, whole: with their host, their query, and the other links of a `::` chain."""

import posixpath
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from fsspec import AbstractFileSystem, get_filesystem_class

from arcmill.corpus.inputs.fields import well_formed
from arcmill.storage.folders import url_of

_PASSWORD = re.compile(r"(://[^/:@]*):[^/]*@")
_CHAIN = re.compile(r"::(?![^\[\]/]*\])")  # not in an IPv6 address
_WEB = ("http://", "https://")


def shown(path: str) -> str:
    """An input's path as tables and messages have it."""
    return well_formed(_PASSWORD.sub(r"\1@", path))


def file_url(location: str, fs: AbstractFileSystem, file: str) -> str:
    """The URL by which any process finds `file`, which `fs` listed for `location`."""
    if "://" not in location:
        return file
    before, link, after = _links(location)
    scheme, _, rest = link.partition("://")
    kind = get_filesystem_class(scheme)
    if link.startswith(_WEB):
        own = file
    elif kind._get_kwargs_from_urls(link):
        # Such a file system has the host, port or user in itself, and not in its paths.
        host = f"{scheme}://{rest.partition('/')[0]}/"
        root = kind._strip_protocol(host).strip("/")
        own = host + file.lstrip("/").removeprefix(root).lstrip("/")
    else:
        own = f"{scheme}://{file}" if before or after else url_of(fs, file)
    if after and "://" not in after[-1]:
        after[-1] = str(Path(after[-1]).expanduser().resolve())
    return "::".join([*before, own, *after])


def container_of(url: str) -> str:
    """The rest of a chain: the archive that holds the file. Empty for any other file."""
    return "::".join(_links(url)[2])


def file_name(url: str) -> str:
    """The name that tells a file's format and compression."""
    link = _links(url)[1]
    if link.startswith(_WEB):
        name = posixpath.basename(unquote(urlsplit(link).path))
        # Some servers name the file in the query: get.php?file=a.jsonl
        return name if "?" not in link or not _is_script(name) else posixpath.basename(link)
    return posixpath.basename(link.partition("?versionId=")[0] if "://" in link else link)


def fixed_part(location: str) -> str:
    """The location up to its first wildcard. A query's `?` is none."""
    link = _links(location)[1]
    wildcard = r"\*" if link.startswith(_WEB) else r"[*?\[]"
    return re.split(wildcard, link, maxsplit=1)[0] if re.search(wildcard, link) else location


def _is_script(name: str) -> bool:
    return posixpath.splitext(name)[1].lower() in ("", ".php", ".cgi", ".asp", ".aspx", ".jsp")


def _links(location: str) -> tuple[list[str], str, list[str]]:
    """The link that names the files, between the caches before it and the containers after."""
    if "::" not in location or "://" not in location:
        return [], location, []
    links = _CHAIN.split(location)
    place = next(place for place, link in enumerate(links) if "://" in link)
    return links[:place], links[place], links[place + 1 :]
