"""A web page: a document is its main text."""

from collections.abc import Iterator, Mapping
from typing import Any

from arcmill.inputs.pages import Page
from arcmill.inputs.reader import DAMAGED, Frame, Reader, Rejected, too_large
from arcmill.inputs.streams import read_at_most


class HtmlReader(Reader):
    extensions = (".html", ".htm", ".xhtml")
    fixed_text = fixed_fields = True

    def frames(self) -> Iterator[Frame]:
        content = read_at_most(self.stream, self.options.max_record_bytes + 1)
        if len(content) > self.options.max_record_bytes:
            yield Frame(too_large(self.options))
        elif content or not self.stream.damage:
            yield Frame(content)
        if self.stream.damage:
            yield Frame(Rejected(DAMAGED, self.stream.damage))

    def fields(self, content: bytes) -> Mapping[str, Any]:
        return Page(content, self.options).fields()


READER = HtmlReader
