"""fsspec URLs: their hosts, their passwords, and the links of a `::` chain."""

import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

# A feed's task uses this module in Airflow's environment, which may lack fsspec.
if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

WEB = ("http://", "https://")
# In git's schemes, what follows the colon is a repository or a branch.
_LOGIN = re.compile(r"\b(?!git(?:hub)?:)(\w+://[^/:@]*)(?::([^/]*))?(@(?:(?!::\w+:)[^/?#\s])*)")
_CHAIN = re.compile(r"::(?![^\[\]/]*\])")  # not in an IPv6 address
# Stored URLs have no password, so worker processes inherit them in this variable.
PASSWORDS = "ARCMILL_URL_PASSWORDS"


def without_password(text: str) -> str:
    """A URL, or a message that holds URLs, as it may be stored or shown."""
    return _LOGIN.sub(r"\1\3", text) if "@" in text else text


def remember_passwords(url: str) -> None:
    """Let this process and its children open URLs of the same user and host without them."""
    if given := {user + host: word for user, word, host in _LOGIN.findall(url) if word}:
        os.environ[PASSWORDS] = json.dumps(json.loads(os.getenv(PASSWORDS, "{}")) | given)


def with_password(url: str) -> str:
    """The URL with its own passwords, which are remembered, or else with the remembered ones."""
    remember_passwords(url)
    known = json.loads(os.getenv(PASSWORDS, "{}"))

    def login(match: re.Match[str]) -> str:
        word = known.get(match[1] + match[3])
        return f"{match[1]}:{word}{match[3]}" if word else match[0]

    return _LOGIN.sub(login, url)


def links(location: str) -> tuple[list[str], str, list[str]]:
    """The link that names the files, between the caches before it and the containers after."""
    if "::" not in location or "://" not in location:
        return [], location, []
    parts = _CHAIN.split(location)
    place = next(place for place, link in enumerate(parts) if "://" in link)
    return parts[:place], parts[place], parts[place + 1 :]


def file_url(location: str, fs: "AbstractFileSystem", path: str, file: str) -> str:
    """The URL by which any process finds `file`, given that `location` is `path` in `fs`."""
    if "://" not in location or location.startswith(("file://", "local://")):
        return file
    before, link, after = links(location)
    scheme, _, typed = link.partition("://")
    host, _, below = typed.partition("/")
    if link.startswith(WEB):
        own = file
    elif after or not host or typed.strip("/") == path.strip("/"):
        own = f"{scheme}://{file}" if before or after else fs.unstrip_protocol(file)
    else:
        # The paths of FTP, SFTP and HDFS lack the host. Azure's start with just its container.
        bare = re.split("[?#]", below)[0].strip("/") == path.strip("/")
        container = "" if bare else path.lstrip("/").partition("/")[0]
        own = f"{scheme}://{host}/{file.lstrip('/').removeprefix(container).lstrip('/')}"
    if after and "://" not in after[-1]:
        after[-1] = str(Path(after[-1]).expanduser().resolve())
    return "::".join(map(without_password, [*before, own, *after]))
