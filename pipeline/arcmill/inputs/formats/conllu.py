"""CoNLL-U, cut into documents. A record's text is its lines; the segment stage reads them."""

import re
from collections.abc import Iterator, Mapping

from arcmill.inputs.lines import BLANK_LINE, Line, LineBlock, LineReader
from arcmill.inputs.options import MIB
from arcmill.inputs.reader import Frame

_NEWDOC = re.compile(r"^ *#[ \t]*newdoc\b", re.MULTILINE)
_COMMENT = re.compile(r"^ *#([^=\n]+)=(.*)$", re.MULTILINE)
_FORM = re.compile(r"^\d+\t([^\t\n]*)", re.MULTILINE)
_FIRST_WORD = re.compile(r"^ *\d", re.MULTILINE)
# A file without `# newdoc` may be of any size, so its documents end at the first chance past this.
_UNMARKED_BYTES = 4 * MIB
# Comments are held until it is known whose they are.
_MOST_COMMENT_BYTES = 1 << 16


class ConlluReader(LineReader):
    extensions = (".conllu",)
    fixed_text = True

    def group(self, lines: Iterator[Line]) -> Iterator[Frame]:
        block: LineBlock | None = None
        marked = False
        for sentence_start, run in self._sentence_openings(lines):
            newdoc = sentence_start and any(_NEWDOC.match(line.text) for line in run)
            if block and sentence_start and (newdoc or self._full(block, marked)):
                yield block.frame()
                block = None
            if not block and not all(line.blank for line in run):
                block, marked = LineBlock(run[0], self.options), newdoc
            if block:
                for line in run:
                    block.add(line)
        if block:
            yield block.frame()

    def fields(self, content: str) -> Mapping[str, str]:
        """The comments before the first word, such as `meta::genre`, are the document's fields."""
        word = _FIRST_WORD.search(content)
        comments = _COMMENT.findall(content, 0, word.start() if word else len(content))
        fields = {name.strip(): value.strip() for name, value in comments}
        key = "sent_id" if self.options.documents == "line" else "newdoc id"
        return fields | {"id": fields.get(key, ""), "text": content}

    def prose(self, text: str) -> str:
        return " ".join(_FORM.findall(text, 0, 1 << 18))

    def _full(self, block: LineBlock, marked: bool) -> bool:
        most = min(_UNMARKED_BYTES, self.options.max_record_bytes // 2)
        return self.options.documents == "line" or (not marked and block.size > most)

    def _sentence_openings(self, lines: Iterator[Line]) -> Iterator[tuple[bool, list[Line]]]:
        """Each sentence's comments and first word together, marked True; other lines apart."""
        held: list[Line] = []
        size, between = 0, True
        for line in lines:
            if not between or (line.blank and not held):
                between = line.blank
                yield False, [line]
            else:
                held.append(line)
                size += line.size + 1
                if size > _MOST_COMMENT_BYTES or not (line.blank or _is_comment(line)):
                    yield True, held
                    held, size, between = [], 0, False
            self.join_until = None if between else BLANK_LINE
        if held:
            yield False, held


def _is_comment(line: Line) -> bool:
    return line.text.lstrip().startswith("#")


READER = ConlluReader
