"""The cutter's labels: for each character, whether a token starts there, and how to spell it out.

Spelling out a multiword token gives its words with spaces between: "can't" takes a space before
the n, and German "im" turns its m into "n dem".
"""

from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

import regex

# No word starts with a combining mark, and no multiword token holds emoji or invisible characters.
_IMPLAUSIBLE = regex.compile(
    r"(^| )[\p{M}\p{GCB=V}\p{GCB=T}]|[\p{Default_Ignorable_Code_Point}\p{So}\p{Emoji_Modifier}]"
)


class Edit(NamedTuple):
    starts_token: bool
    before: str = ""
    keep: bool = True
    after: str = ""


# Labels 0 and 1 of every cutter.
PLAIN_EDITS = (Edit(False), Edit(True))


def find_edits(token: str, words: Sequence[str]) -> list[Edit]:
    """An edit for each character of `token`, such that `spell_out` gives `words`, but for case."""
    source, target = ([char.lower() for char in text] for text in (token, " ".join(words)))
    edits = [Edit(index == 0) for index in range(len(token))]
    matcher = SequenceMatcher(None, source, target, autojunk=False)
    for change, start, end, target_start, target_end in matcher.get_opcodes():
        if change == "equal":
            continue
        text = "".join(target[target_start:target_end])
        edits[start:end] = [edit._replace(keep=False) for edit in edits[start:end]]
        if start < len(token):
            edits[start] = edits[start]._replace(before=text)
        else:
            edits[-1] = edits[-1]._replace(after=text)
    return edits


def spell_out(token: str, edits: Sequence[Edit]) -> list[str]:
    """The words of `token`: just itself, unless the edits make two or more."""
    recase = str.upper if token.isupper() and len(token) > 1 else str
    text = "".join(
        recase(edit.before) + char * edit.keep + recase(edit.after)
        for char, edit in zip(token, edits, strict=True)
    )
    if token[0].isupper():
        text = text[:1].upper() + text[1:]
    words = text.split()
    return words if len(words) > 1 and not _IMPLAUSIBLE.search(text) else [token]
