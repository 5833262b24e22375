"""A file's size and stamp, by which a change is noticed without reading it."""

import os
from collections.abc import Mapping
from datetime import datetime
from typing import Any

# What stores call a file's version, the most telling first. The last is a member's in a zip.
_VERSIONS = (
    *("ETag", "etag", "generation", "mtime", "last_modified", "LastModified", "created"),
    "CRC",
)
INODE = " inode "


def local_info(path: str) -> dict[str, int]:
    """fsspec's own takes several times as long, and rounds the time."""
    status = os.stat(path)  # noqa: PTH116
    times = {"mtime": status.st_mtime_ns, "ctime_ns": status.st_ctime_ns}
    return {"size": status.st_size, "mode": status.st_mode, **times}


def size_and_stamp(info: Mapping[str, Any]) -> tuple[int, str]:
    """A file counts as changed when either differs. A web server may give neither."""
    version = next((info[key] for key in _VERSIONS if info.get(key) is not None), "")
    # An old FTP server's "Jan 5 12:00" turns into "Jan 5 2026" with age, so only digits will do.
    if version == "" and str(info.get("modify")).isdigit():
        version = info["modify"]
    # A file system may give one time as a number in a listing, and as a date for a single file.
    stamp = str(version.timestamp() if isinstance(version, datetime) else version)
    # A writer can set the time of a local file back, but not that of its inode.
    return int(info["size"] or 0), stamp + (
        f"{INODE}{info['ctime_ns']}" if "ctime_ns" in info else ""
    )
