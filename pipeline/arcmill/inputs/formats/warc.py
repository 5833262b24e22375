"""WARC, as Common Crawl and wget write it: a document is the main text of an HTML response."""

import io
import re
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from arcmill.inputs.formats.wet import WetReader, header_fields
from arcmill.inputs.pages import Page, is_page
from arcmill.inputs.reader import Dialect, Rejected, too_large
from arcmill.inputs.streams import HEAD_BYTES, Stream, read_at_most

_HTTP_HEAD_BYTES = 1 << 16
_HTML = ("text/html", "application/xhtml+xml")
_CHARSET = re.compile(r"charset\s*=[\s\"']*([\w:.-]+)", re.I | re.A)
_SIGNATURES = {".gz": b"\x1f\x8b", ".zst": b"\x28\xb5\x2f\xfd"}
_CODINGS = {"gzip": ".gz", "x-gzip": ".gz", "zstd": ".zst"}


class _Response(NamedTuple):
    # Those of warcio, for the record and for the response.
    warc: Any
    http: Any
    body: bytes


class WarcReader(WetReader):
    extensions = (".warc",)
    kept_by_default = ("url", "date:timestamp", "title")

    @classmethod
    def dialect(cls, path: str) -> Dialect:
        return Dialect()

    def is_counted(self, kind: str) -> bool:
        return True

    def content(self, record: Any) -> Any:
        """None for a record that is no page. Of those, little more than the header is held."""
        from warcio.statusandheaders import StatusAndHeadersParser

        if record.rec_type not in ("response", "resource"):
            return None
        start = io.BytesIO(head := record.raw_stream.read(_HTTP_HEAD_BYTES))
        warc = http = record.rec_headers
        if record.rec_type == "response":
            if head[:5].upper() != b"HTTP/":
                return None
            http = StatusAndHeadersParser([], verify=False).parse(start)
            if http.get_statuscode() != "200":
                return None
        body = start.read()
        # Common Crawl notes what a response turned out to be.
        kind = warc.get_header("WARC-Identified-Payload-Type") or ""
        if not kind or kind.startswith("text/") or kind.endswith("xml"):
            kind = kind if kind in _HTML else http.get_header("Content-Type")
        if not (kind.lower().startswith(_HTML) if kind else is_page(body.decode("latin-1"))):
            return None
        if len(body) + record.raw_stream.limit > self.options.max_record_bytes:
            return too_large(self.options)
        return _Response(warc, http, body + record.raw_stream.read())

    def fields(self, content: _Response | None) -> Mapping[str, Any] | None:
        if content is None:
            return None
        charset = _CHARSET.search(content.http.get_header("Content-Type") or "")
        page = Page(self._decoded(content), self.options, charset[1] if charset else None)
        return header_fields(content.warc) | page.fields()

    def _decoded(self, response: _Response) -> bytes:
        """Some crawlers decode a body and leave the headers that say how it was sent."""
        from warcio.bufferedreaders import ChunkedDataReader

        warc, http, body = response
        if "chunked" in http.get_header("Transfer-Encoding", "").lower():
            body = ChunkedDataReader(io.BytesIO(body)).read()
        coding = http.get_header("Content-Encoding", "").lower()
        most = self.options.max_record_bytes + 1
        if coding and not is_page(body[:HEAD_BYTES].decode("latin-1")):
            body, damage = _decompressed(body, coding, most)
            if damage and not (body and warc.get_header("WARC-Truncated")):
                raise Rejected("invalid_record", f"its {coding[:20]} body cannot be read: {damage}")
        if len(body) >= most:
            raise too_large(self.options)
        return body


def _decompressed(body: bytes, coding: str, most: int) -> tuple[bytes, str | None]:
    """About `most` bytes at most, and why there are no more if the body is damaged."""
    import brotli

    if (suffix := _CODINGS.get(coding)) and body.startswith(_SIGNATURES[suffix]):
        stream = Stream(io.BytesIO(body), suffix)
        return read_at_most(stream, most), stream.damage
    try:
        if coding == "br":
            unpacker = brotli.Decompressor()
            body, whole = unpacker.process(body, output_buffer_limit=most), unpacker.is_finished()
        elif coding == "deflate":
            # Servers send it with and without zlib's header.
            inflater = zlib.decompressobj(15 if body[:1] == b"x" else -15)
            body, whole = inflater.decompress(body, most), inflater.eof
        else:
            whole = True
    except (brotli.error, zlib.error) as error:
        return b"", str(error)
    return body, None if whole or len(body) >= most else "it is cut off"


READER = WarcReader
