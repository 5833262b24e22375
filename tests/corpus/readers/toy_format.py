"""A format as a user would add it: `ID: text` on each line, and `#` before a comment."""

from arcmill.inputs.lines import LineReader
from arcmill.inputs.reader import Frame, Reader, Rejected


class MemoReader(LineReader):
    extensions = (".memo",)

    def group(self, lines):
        return (Frame(line.fault or line.text, line.number, line.offset) for line in lines)

    def fields(self, content):
        if content.startswith("#"):
            return None
        name, colon, text = content.partition(": ")
        if not colon:
            raise Rejected("invalid_record", "no colon")
        return {"id": name, "text": text}


class BoxReader(Reader):
    extensions = (".box",)

    @classmethod
    def contents(cls, url):
        return f"zip://::{url}"

    def frames(self):
        yield Frame(Rejected("invalid_record", "a box is listed, not read"))
