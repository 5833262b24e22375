"""udtools, the UD project's own scorer and validator, and a short way to write CoNLL-U."""

import io

from udtools import udeval
from udtools.validator import Validator

_METRICS = {"feats": "UFeats"} | {
    name: name.upper() for name in ("upos", "xpos", "uas", "las", "elas", "eulas")
}


def conllu(*rows):
    """A sentence from comments and rows like `1|Bees|2|nsubj`: id, form, head, relation, MISC."""
    lines = []
    for row in rows:
        if row and not row.startswith("#"):
            number, form, head, relation, misc = [*row.split("|", 4), "_", "_", "_"][:5]
            row = "\t".join([number, form, "_", "_", "_", "_", head, relation, "_", misc])
        lines.append(row)
    return "\n".join(lines) + "\n\n"


def official_counts(gold, system, names):
    loaded = (udeval.load_conllu(io.StringIO(text), "text", {}) for text in (gold, system))
    scores = udeval.evaluate(*loaded)
    found = {name: scores[_METRICS.get(name, name.capitalize())] for name in names}
    return {name: (s.correct, s.gold_total, s.system_total) for name, s in found.items()}


def assert_valid(text, folder):
    path, report = folder / "checked.conllu", io.StringIO()
    path.write_bytes(text.encode())
    state = Validator(lang="en", level=2, output=report).validate_files([str(path)])
    assert state.passed(), report.getvalue()
