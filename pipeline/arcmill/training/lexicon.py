"""Builds a model's word list from word lists, inflection tables, WordNet and treebanks.

Each form's possible lemmas are worked out here, so that parsing only looks them up.
"""

import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from os.path import commonprefix
from pathlib import Path

import orjson

from arcmill.encodings.lemmas import edit_between
from arcmill.encodings.word_list import INFLECTED, WORD_LIST_FILE, Paradigm, WordList
from arcmill.errors import ArcmillError
from arcmill.storage.drafts import appearing_whole
from arcmill.training.checkpoints import checkpoint_folder
from arcmill.training.data import Data
from arcmill.training.recipe import LexiconRecipe, Recipe
from arcmill.trees.columns import count_rows
from arcmill.trees.files import read_text, split_lines
from arcmill.trees.sentences import Sentences

_LEMMATISED = ("form", "lemma", "upos", "feats")


_WORDNET_PARTS = {"noun": "NOUN", "verb": "VERB", "adj": "ADJ", "adv": "ADV"}


@dataclass
class Dictionary:
    """The words and lemmas of the recipe's `[lexicon]` files, in lower case."""

    # Real words, inflected or not.
    words: set[str] = field(default_factory=set)
    # By part of speech.
    lemmas: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    # By form and part of speech: its listed lemmas, which may be irregular.
    listed: dict[tuple[str, str], list[str]] = field(default_factory=lambda: defaultdict(list))


def read_sources(recipe: LexiconRecipe) -> Dictionary:
    known = Dictionary()
    for path in recipe.words:
        # Possessives and phrases are never one word of a tree.
        lines = (line.lower() for _, line in _lines(path))
        known.words.update(line for line in lines if "'" not in line and len(line.split()) == 1)
    for path in recipe.inflections:
        for number, line in _lines(path):
            fields = [cell.strip() for cell in line.split("\t")]
            if len(fields) not in (2, 3) or not all(fields):
                raise ArcmillError(
                    f"{path}, line {number}: expected a form, a lemma and perhaps a UPOS tag, "
                    "with tabs between them"
                )
            for tag in fields[2:] or recipe.upos:
                known.listed[fields[0].lower(), tag].append(fields[1].lower())
                known.lemmas[tag].add(fields[1].lower())
    if recipe.wordnet:
        for part, tag in _WORDNET_PARTS.items():
            for _, line in _lines(f"{recipe.wordnet}/index.{part}"):
                # Unlike a line of the licence, an entry names its part of speech.
                if line.split()[1:2] == [part.replace("adv", "r")[0]]:
                    known.lemmas[tag].add(line.split()[0])
            for _, line in _lines(f"{recipe.wordnet}/{part}.exc"):
                form, *lemmas = line.split()
                if "_" not in line:
                    known.listed[form, tag] += lemmas
    return known


def _lines(path: str) -> Iterator[tuple[int, str]]:
    lines = [line.strip() for line in split_lines(read_text(path))]
    if not any(lines):
        raise ArcmillError(f"{path} holds no words")
    return ((number, line) for number, line in enumerate(lines, 1) if line)


# An ending is regular once the treebank changes it alike in so many words.
_REGULAR_FROM = 5


class TreebankLemmas:
    """How a treebank lemmatises its words."""

    def __init__(self, trees: Sentences, inflected: Sequence[str] = ()) -> None:
        counts = count_rows([trees.words[name] for name in _LEMMATISED])
        rows = [
            (form.lower(), lemma.lower(), tag, feats or "", count)
            for (form, lemma, tag, feats), count in counts.most_common()
            if form and lemma and tag
        ]
        edited: Counter[str] = Counter()
        for form, lemma, _, feats, _ in rows:
            edited[feats] += 1 if form != lemma else -1
        # The values of `feats` under which most words differ from their lemmas.
        self.inflected = set(inflected) or {
            feats for feats, lead in edited.items() if feats and lead > 0
        }
        # By form and class: its lemmas, the commonest first.
        self.seen: dict[tuple[str, str], list[str]] = defaultdict(list)
        forms_of: dict[tuple[str, str, str], set[str]] = defaultdict(set)
        for form, lemma, tag, feats, _ in rows:
            # A typo has the lemma of the intended word.
            if "Typo=Yes" not in feats:
                self.seen[form, tag + INFLECTED * (feats in self.inflected)].append(lemma)
            stem = len(commonprefix([form, lemma]))  # noqa: RUF071
            if 0 < stem < len(form):
                forms_of[tag, form[stem:], lemma[stem:]].add(form)
        # By part of speech: an ending and what replaces it, the commonest first.
        self.endings: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for rule in sorted(forms_of, key=lambda rule: (-len(forms_of[rule]), rule)):
            if len(forms_of[rule]) >= _REGULAR_FROM:
                self.endings[rule[0]].append(rule[1:])


def build_word_list(known: Dictionary, trees: Sentences, tags: Sequence[str]) -> WordList:
    usage, attested = TreebankLemmas(trees), defaultdict[str, dict[str, list[str]]](dict)
    for (form, name), lemmas in usage.seen.items():
        # The network alone serves a word of another class that is its own lemma.
        if name.removesuffix(INFLECTED) in tags or form not in lemmas:
            attested[form][name] = lemmas
    irregular: dict[tuple[str, str], list[str]] = defaultdict(list)
    for (form, tag), lemmas in known.listed.items():
        for lemma in lemmas:
            irregular[lemma, tag].append(form)

    def regular_lemmas(form: str, tag: str, real: set[str]) -> list[str]:
        found = {
            form.removesuffix(ending) + added: ending
            for ending, added in reversed(usage.endings[tag])
            if form.endswith(ending) and form.removesuffix(ending) + added in real
        }
        lemmas = [lemma for lemma in reversed(found) if len(lemma) > 1]
        # `codding` is listed for `cod`, so `coding` belongs to another lemma.
        others = {lemma: irregular.get((lemma, tag), ()) for lemma in lemmas}
        free = [w for w in lemmas if not any(other.endswith(found[w]) for other in others[w])]
        return _usual(free or lemmas, known)

    def paradigm(form: str) -> Paradigm:
        lemmas_of = {}
        for tag in tags if form in real_forms else ():
            real = known.lemmas.get(tag) or known.words
            listed = _usual(known.listed.get((form, tag), []), known)
            derived = listed or regular_lemmas(form, tag, real)
            own = [form] if form in real else []
            # An irregular form is taken for one even where the tags miss it, unless it is a lemma.
            lemmas_of[tag] = listed if listed and not own else [form, *derived]
            if derived or own:
                lemmas_of[tag + INFLECTED] = listed or [*derived, *own]
            else:
                lemmas_of[tag + INFLECTED] = regular_lemmas(form, tag, known.words) or [form]
        lemmas_of |= attested.get(form, {})
        edits = {
            lemma: edit_between(form, lemma) for lemma in set[str]().union(*lemmas_of.values())
        }
        return {name: [edits[w] for w in dict.fromkeys(each)] for name, each in lemmas_of.items()}

    real_forms = known.words | {form for form, _ in known.listed}
    forms = sorted(real_forms | attested.keys())
    numbers = {b"{}": 0}
    of_form = [numbers.setdefault(orjson.dumps(paradigm(form)), len(numbers)) for form in forms]
    return WordList(
        "\n".join(forms), of_form, list(map(orjson.loads, numbers)), sorted(usage.inflected)
    )


def with_corrections(listed: WordList, trees: Sentences) -> WordList:
    """Rank the lemmas of a fine-tuning treebank first among those listed for their forms."""
    place_of = {form: place for place, form in enumerate(listed.forms.split("\n"))}
    of_form, paradigms = list(listed.paradigm_of_form), list(listed.paradigms)
    for (form, name), lemmas in TreebankLemmas(trees, listed.inflected).seen.items():
        if form in place_of:
            old = paradigms[of_form[place_of[form]]]
            edits = [edit_between(form, lemma) for lemma in lemmas]
            if not set(edits) <= set(old.get(name, edits)):
                of_form[place_of[form]] = len(paradigms)
                paradigms.append({**old, name: list(dict.fromkeys([*edits, *old[name]]))})
    return replace(listed, paradigm_of_form=of_form, paradigms=paradigms)


def _usual(lemmas: list[str], known: Dictionary) -> list[str]:
    """A dictionary may have variants, such as `lense`, that a list of words in use leaves out."""
    return [lemma for lemma in lemmas if lemma in known.words] or lemmas


def write_word_list(recipe: Recipe, data: Data, folder: Path, checkpoints: Path) -> None:
    """Learn from `--train`, and from the mixed-in treebanks whose lemmas are not left out."""
    assert recipe.lexicon
    known, tags = read_sources(recipe.lexicon), recipe.lexicon.upos
    treebanks = [(data.splits["train"].sentences, data.checksums["train"])]
    pairs = zip(recipe.mixture.treebanks, data.mixed, strict=True)
    treebanks += [mixed for each, mixed in pairs if "lemma" not in each.without]
    key = (
        tags,
        [checksum for _, checksum in treebanks],
        "dev" in data.checksums,  # otherwise part of train is held out
        sorted(known.words),
        list(known.listed.items()),
        {tag: sorted(lemmas) for tag, lemmas in known.lemmas.items()},
    )
    with checkpoint_folder(checkpoints, "lexicon", *key) as work:
        if not (finished := work / "finished").exists():
            trees = Sentences.concat([each.select(_LEMMATISED) for each, _ in treebanks])
            with appearing_whole(finished) as draft:
                draft.mkdir()
                build_word_list(known, trees, tags).save(draft)
        shutil.copyfile(finished / WORD_LIST_FILE, folder / WORD_LIST_FILE)
