"""What dictionaries add to a small treebank: the lemmas of common words, and multiword tokens."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from os.path import commonprefix

import pyarrow as pa
from simplemma.strategies.dictionaries import DefaultDictionaryFactory
from wordfreq import top_n_list

from arcmill.encodings.word_list import WordList
from arcmill.trees.columns import count_rows, map_distinct
from arcmill.trees.sentences import Sentences
from shipping.languages.texts import WRITTEN_AS

CREDIT = (
    "Lemmas and real words: the dictionaries of Simplemma (Barbaresi), made from Měchura's lists "
    "(ODbL), Wiktionary and UniMorph (CC BY-SA), FreeLing, spaCy's lookups, Wikinflection (CC BY "
    "4.0) and open UD training splits, for the commonest words in wordfreq (Speer; CC BY-SA 4.0)."
)
OPEN_CLASSES = ("NOUN", "VERB", "ADJ")
# An edit speaks for a part of speech that has this share of the treebank's words with that edit.
_TELLING_SHARE = 0.25
# A verb has more forms than this in a Romance language, and a noun has not.
_FORMS_OF_A_VERB = 12
# A verb's form, the letters that make it a word on its own, and the pronouns joined to it.
_CLITICS = {
    "es": (r"(.+?(?:[aeiáéí]r|[aáeé]ndo))", "", "(se|me|te|nos|os)?(les|le|los|lo|las|la)?"),
    "it": (
        r"(.+?(?:[aeiou]r|[ae]ndo))",
        "e",
        "(si|mi|ti|ci|vi|gli|(?:se|me|te|ce|ve|glie)(?=..))?(lo|la|li|le|ne)?",
    ),
}
# Those that a few thousand words of a treebank may lack.
_CONTRACTIONS = {
    "cs": "abych aby bych,abys aby bys,abyste aby byste,kdyby když by,kdybych když bych,"
    "kdybys když bys,kdybychom když bychom,kdybyste když byste",
    "de": "durchs durch das,fürs für das,ums um das,übers über das,aufs auf das,ans an das,"
    "ins in das,überm über dem,unterm unter dem,vorm vor dem,hinterm hinter dem,unters unter das",
    "fr": "auxquelles à lesquelles,auxquels à lesquels,desquels de lesquels,"
    "desquelles de lesquelles,duquel de lequel,auquel à lequel",
}


def common_words(language: str, count: int) -> list[str]:
    """In lower case, and as the dictionary spells them: wordfreq has `ss` for `ß`."""
    spellings = defaultdict(set)
    for form in dictionary(language):
        spellings[form.casefold()].add(form.lower())
    ranked = (
        word
        for word in top_n_list(WRITTEN_AS.get(language, language), 10 * count)
        if word.isalpha()
    )
    return [form for word in ranked for form in sorted(spellings.get(word, ()))][:count]


def inflections(language: str, words: Iterable[str], trees: Sentences) -> Iterator[tuple[str, ...]]:
    """Form, lemma and UPOS. The dictionary has no tags, so a lemma's paradigm must tell them."""
    lemma_of, tags_of_edit = dictionary(language), _tags_of_edits(trees)
    votes = defaultdict[str, Counter[str]](Counter)
    for form, lemma in lemma_of.items():
        if tags := tags_of_edit.get(_ending_edit(form, lemma)):
            votes[lemma].update(tags)
    for word in words:
        for lemma in filter(None, dict.fromkeys(map(lemma_of.get, (word, word.title())))):
            usual = _leading(votes[lemma])
            own = tags_of_edit.get(_ending_edit(word, lemma), set())
            for tag in sorted(own & usual or own or usual) or ["NOUN"]:
                yield word, lemma.lower(), tag


def with_rare_lemmas(
    language: str, taught: Sentences, gold: Sentences, listed: WordList
) -> Sentences:
    """The dictionary's lemma for each word that a model's own list has no room for."""
    lemma_of, tags_of_edit = dictionary(language), _tags_of_edits(gold)
    known = set(listed.forms.split("\n"))

    def lemma(form: str, tag: str, guess: str) -> str:
        found = lemma_of.get(form if guess[0].isupper() else form.lower())
        # Czech CAC has lemmas such as `&camount;` for the `#` that stands in a lost number's place.
        if re.fullmatch(r"&c\w+;", guess):
            return found or form.lower()
        if not found or tag not in OPEN_CLASSES or form.lower() in known:
            return guess
        fits = tag in tags_of_edit.get(_ending_edit(form, found), {tag})
        return found if fits and found.lower() != form.lower() else guess

    columns = (taught.strings(name) for name in ("form", "upos", "lemma"))
    return taught.with_words(lemma=map_distinct(lemma, *columns).cast(pa.string()))


def multiword_tokens(language: str, trees: Sentences) -> list[str]:
    """Each is a token and its words, between spaces. A token of the treebank stays as it has it."""
    found = _CONTRACTIONS[language].split(",") if language in _CONTRACTIONS else []
    found += [line.capitalize() for line in found]
    if language in _CLITICS:
        found += _with_clitics(language)
    if language == "id":
        words = set(common_words("id", 30_000)) | set(top_n_list("id", 10_000))
        ending = (word for word in top_n_list("id", 30_000) if word.endswith("nya"))
        found += [f"{w} {w[:-3]} nya" for w in ending if len(w) > 6 and w[:-3] in words]
    whole = {form.lower() for form in trees.words["form"].to_pylist()}
    return [line for line in found if line.split()[0].lower() not in whole]


def _with_clitics(language: str) -> Iterator[str]:
    host, completion, clitics = _CLITICS[language]
    lemma_of, pattern = dictionary(language), re.compile(host + clitics)
    sizes = Counter(lemma_of.values())
    for word in top_n_list(language, 150_000):
        if (parts := pattern.fullmatch(word)) and parts[1] != word:
            stem = _without_stress(parts[1])
            verb = lemma_of.get(stem if stem.endswith("ndo") else stem + completion, "")
            # "parte" and "parlo" only look so: the dictionary has another lemma for them.
            related = _without_stress(lemma_of.get(word, verb)).startswith(verb[:-1] or "?")
            if sizes[verb] > _FORMS_OF_A_VERB and related and verb.endswith("r" + completion):
                yield " ".join([word, stem, *filter(None, parts.groups()[1:])])


def _without_stress(word: str) -> str:
    return unicodedata.normalize(
        "NFC", re.sub("(?<=[ae])\u0301", "", unicodedata.normalize("NFD", word))
    )


def _tags_of_edits(trees: Sentences) -> dict[tuple[str, str], set[str]]:
    counts = defaultdict[tuple[str, str], Counter[str]](Counter)
    for form, lemma, tag in count_rows([trees.words[name] for name in ("form", "lemma", "upos")]):
        if form and lemma and tag in OPEN_CLASSES and form.lower() != lemma.lower():
            counts[_ending_edit(form, lemma)][tag] += 1
    return {edit: _leading(tags) for edit, tags in counts.items() if tags.total() > 1}


def _leading(tags: Counter[str]) -> set[str]:
    return {tag for tag, count in tags.items() if count >= _TELLING_SHARE * tags.total()}


def _ending_edit(form: str, lemma: str) -> tuple[str, str]:
    """With the last letter of the stem, since an `n` alone is added to any kind of word."""
    form, lemma = form.lower(), lemma.lower()
    stem = len(commonprefix([form, lemma]))  # noqa: RUF071
    stem -= stem == len(lemma) and stem > 0
    return form[stem:], lemma[stem:]


@lru_cache(1)
def dictionary(language: str) -> dict[str, str]:
    return dict(DefaultDictionaryFactory().get_dictionary(WRITTEN_AS.get(language, language)))
