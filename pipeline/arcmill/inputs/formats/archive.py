"""A zip or tar file is listed as a folder. It is itself read only for the reject that it earns."""

from collections.abc import Iterator

from arcmill.inputs.archives import archive_at
from arcmill.inputs.reader import DAMAGED, Frame, Reader, Rejected
from arcmill.inputs.sources import bare_name


class ArchiveReader(Reader):
    extensions = (".zip", ".tar", ".tgz", ".tbz", ".tbz2", ".txz")

    @classmethod
    def contents(cls, url: str) -> str:
        return f"{'zip' if bare_name(url).endswith('.zip') else 'tar'}://::{url}"

    def frames(self) -> Iterator[Frame]:
        fault = archive_at(self.contents(self.stream.url), fresh=True)[0].fault
        yield Frame(Rejected(*fault.args) if fault else Rejected(DAMAGED, "it could not be listed"))


READER = ArchiveReader
