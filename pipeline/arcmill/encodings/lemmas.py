"""A lemma as an edit script: the label that turns a form into its lemma.

A script has five fields: the case, how many characters to cut from the front and from the back,
and what to add there. Where form and lemma share nothing, it is `=lemma`. The case `plain`
also drops thousands separators and straightens apostrophes, which no one edit does for all words.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from difflib import SequenceMatcher
from functools import lru_cache

# Tried in this order, so that most words share the first.
_CASES: dict[str, Callable[[str], str]] = {
    "lower": str.lower,
    "keep": str,
    "title": str.capitalize,
    "upper": str.upper,
}
_SEPARATOR = "\t"  # which no CoNLL-U field holds
NO_EDIT = _SEPARATOR.join(["0", "0", "", ""])
_PLAIN = f"plain{_SEPARATOR}{NO_EDIT}"
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")


def script_for(form: str, lemma: str | None) -> str | None:
    if lemma is None:
        return None
    return _PLAIN if _plain(form) == lemma != form.lower() else _edit_script(form, lemma)


def _plain(form: str) -> str:
    return _THOUSANDS.sub("", form.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))


def _edit_script(form: str, lemma: str) -> str:
    best, longest = f"={lemma}", 0
    for case, recase in _CASES.items():
        cased = recase(form)
        if cased == lemma:
            return _SEPARATOR.join([case, "0", "0", "", ""])
        start, lemma_start, size = SequenceMatcher(None, cased, lemma, False).find_longest_match()
        if size > longest:
            cuts = [str(start), str(len(cased) - start - size)]
            additions = [lemma[:lemma_start], lemma[lemma_start + size :]]
            best, longest = _SEPARATOR.join([case, *cuts, *additions]), size
    return best


def apply_script(form: str, script: str | None) -> str | None:
    """The lemma; the form itself where the script would cut all of it away."""
    if script is None:
        return None
    if script.startswith("="):
        return script[1:]
    if script == _PLAIN:
        return _plain(form)
    case, cut_front, cut_back, add_front, add_back = _fields(script)
    stem = _CASES[case](form)[cut_front : -cut_back or None].strip()
    return add_front + stem + add_back if stem else form


@lru_cache(1 << 12)
def _fields(script: str) -> tuple[str, int, int, str, str]:
    case, cut_front, cut_back, add_front, add_back = script.split(_SEPARATOR)
    return case, int(cut_front), int(cut_back), add_front, add_back


def edit_between(form: str, lemma: str) -> str:
    """A script without its case, for a form and a lemma in lower case."""
    return _edit(_edit_script(form, lemma))


def with_case(case: str, edit: str) -> str:
    return edit if edit.startswith("=") else f"{case}{_SEPARATOR}{edit}"


def apply_edit(form: str, edit: str) -> str:
    return apply_script(form, with_case("keep", edit)) or form


def choose_listed(form: str, scripts: Sequence[str], edits: Sequence[str]) -> str:
    """The best of `scripts` whose lemma the listed `edits` allow, or else the first edit."""
    if _edit(scripts[0]) in edits:
        return scripts[0]
    lemmas = [apply_script(form, with_case("lower", edit)) for edit in edits]
    found = [(apply_script(form, script) or "").lower() for script in scripts]
    if found[0] in lemmas:
        return scripts[0]
    edit = next((edits[lemmas.index(lemma)] for lemma in found if lemma in lemmas), edits[0])
    case = scripts[0].partition(_SEPARATOR)[0]
    return with_case(case if case in _CASES else "lower", edit)


def listed_lemma(form: str, scripts: Sequence[str], edits: Sequence[str]) -> str | None:
    """Edits are in lower case, so one that changes the start of `Häuser` would lose its capital."""
    script = choose_listed(form, scripts, edits)
    lemma = apply_script(form, script)
    if lemma and script != scripts[0] and form[:1].isupper() and not lemma[0].isupper():
        capital = (apply_script(form, scripts[0]) or "")[:1].isupper()
        return lemma[0].upper() + lemma[1:] if capital else lemma
    return lemma


def build_lexicon(counts: Counter[tuple[str | None, ...]]) -> dict[str, list[str]]:
    """From counts of form and script: each edited form in lower case, with its scripts by rank."""
    edits: Counter[tuple[str, str]] = Counter()
    for (form, script), count in counts.items():
        if form and script and _edit(script) != NO_EDIT:
            edits[form.lower(), script] += count
    lexicon: dict[str, list[str]] = {}
    for form, script in sorted(edits, key=lambda pair: (pair[0], -edits[pair], pair[1])):
        lexicon.setdefault(form, []).append(script)
    return lexicon


def merge_lexicons(*lexicons: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """The scripts of an earlier one rank first."""
    return {
        form: list(dict.fromkeys(script for each in lexicons for script in each.get(form, ())))
        for form in sorted(set[str]().union(*lexicons))
    }


class Lemmatizer:
    """Checks predicted scripts against the treebank's.

    A wrong script invents words: that of `drank` turns `rose` into `rink`. So a known form gets
    only an edit seen with it. If `strict`, a new form gets only one seen with the same ending.
    """

    def __init__(self, lexicon: Mapping[str, Sequence[str]], *, strict: bool) -> None:
        self._lexicon = lexicon
        places = (_place(form, script) for form, scripts in lexicon.items() for script in scripts)
        self._allowed = set(places) if strict else None

    def __call__(self, form: str, script: str | None) -> str | None:
        if script is not None and _edit(script) != NO_EDIT:
            if known := self._lexicon.get(form.lower()):
                script = script if _edit(script) in map(_edit, known) else known[0]
            elif self._allowed is not None and _place(form.lower(), script) not in self._allowed:
                return _CASES.get(script.partition(_SEPARATOR)[0], str)(form)
        return apply_script(form, script)


@lru_cache(1 << 12)
def _edit(script: str) -> str:
    """The script without its case."""
    return script.split(_SEPARATOR, 1)[-1]


def _place(form: str, script: str) -> tuple[str, str, str]:
    """The edit, the start that it cuts, and the end that it changes with one letter before."""
    if script.startswith("="):
        return script, form, ""
    _, cut_front, cut_back, _, add_back = _fields(script)
    return _edit(script), form[:cut_front], form[-cut_back - 1 :] if cut_back or add_back else ""
