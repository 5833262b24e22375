"""Polish has no treebank to ship on. Rules cut its words, and the teacher reads them as Slovak."""

import re
from collections.abc import Iterable, Iterator

import pyarrow as pa

from arcmill.trees.columns import map_distinct
from arcmill.trees.sentences import Sentences
from shipping.languages.dictionaries import dictionary

# The endings of "być" that join a past form or a conjunction, as Slovak spells them.
_ENDINGS = {"em": "som", "m": "som", "eś": "si", "ś": "si", "śmy": "sme", "ście": "ste"}
_ENDING = f"({'|'.join(_ENDINGS)})?"
_VERB = re.compile(rf"(?i)(\w*?(?:ł[aoy]?|li|powin(?:ien|n[aiy])))(by)?{_ENDING}")
_CONJUNCTION = re.compile(rf"(?i)((?:a|że|aże|gdy|jak|o|choć|jeśli)?by){_ENDING}")
_TOKEN = re.compile(r"https?://\S+\w|\d+(?:[.,:]\d+)+|\w+(?:['’]\w+)?|\.\.\.|\S")
_ABBREVIATIONS = (
    "al|ang|dr|gen|godz|hab|im|in|inż|kpt|ks|łac|mgr|niem|np|nr|ok|pl|płk|por|prof|przyp|ps|pt|"
    "św|tel|tj|tys|tzn|tzw|ul|ur|ust|wg|woj|ww|zm|zob"
)
_END = re.compile(r"""[.!?…]+["”»)]* (?=(?:[„"«(]|[—–-] )?(\w))""")
_NO_END = re.compile(rf"\b(?:(?i:{_ABBREVIATIONS})|[A-ZŁŚŻ])\. $")


def sentences(paragraphs: Iterable[str]) -> Iterator[str]:
    """As CoNLL-U without trees."""
    for paragraph in paragraphs:
        ends = (end.end() for end in _END.finditer(paragraph) if end[1].isupper())
        cuts = [end for end in ends if not _NO_END.search(paragraph, max(end - 9, 0), end)]
        for start, end in zip([0, *cuts], [*cuts, None], strict=True):
            text = paragraph[start:end].strip()
            yield "# newpar\n" * (not start) + "\n".join([f"# text = {text}", *_lines(text)])


def _lines(text: str) -> Iterator[str]:
    count = 0
    for token in _TOKEN.findall(text):
        parts = words_of(token)
        if parts[1:]:
            yield "\t".join([f"{count + 1}-{count + len(parts)}", token, *"_" * 8])
        for count, word in enumerate(parts, count + 1):  # noqa: B020
            yield "\t".join([str(count), word, *"_" * 8])


def words_of(token: str) -> list[str]:
    """ "miałem" is "miał" and "em", as UD has it. "stołem" is a noun, and stays whole."""
    found = _CONJUNCTION.fullmatch(token)
    if not found and dictionary("pl").get(token.lower(), "").endswith(("ć", "c", "ien")):
        found = _VERB.fullmatch(token)
    return [part for part in found.groups() if part] if found else [token]


def multiword_tokens(tokens: Iterable[str]) -> list[str]:
    """Each is a token and its words, between spaces."""
    return [" ".join([token, *words]) for token in tokens if len(words := words_of(token)) > 1]


def as_slovak(words: Sentences) -> Sentences:
    def form(word: str, token: str | None) -> str:
        return _ENDINGS.get(word, word) if token else word

    forms = map_distinct(form, words.strings("form"), words.strings("token"))
    return words.with_words(form=forms.cast(pa.string()))


def lemmas(words: Sentences) -> pa.Array:
    def lemma(form: str, tag: str, token: str | None) -> str:
        if token and form in _ENDINGS:
            return "być"
        spelled = form if tag in ("PROPN", "X") else form.lower()
        inflects = tag in ("NOUN", "PROPN", "VERB", "AUX", "ADJ", "DET", "PRON", "NUM")
        found = dictionary("pl").get(spelled, spelled) if inflects else spelled
        return form[0] + found[1:] if tag == "PROPN" and found[0] == form[0].lower() else found

    columns = (words.strings(name) for name in ("form", "upos", "token"))
    return map_distinct(lemma, *columns).cast(pa.string())
