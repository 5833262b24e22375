"""Works out the lemmas that each listed form can have, so that parsing only looks them up."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from os.path import commonprefix

import orjson

from arcmill.encodings.lemmas import edit_between
from arcmill.encodings.word_list import INFLECTED, Paradigm, WordList
from arcmill.training.lexicon.sources import Knowledge
from arcmill.trees.columns import count_rows
from arcmill.trees.sentences import Sentences

# An ending is regular once the treebank changes it alike in so many words.
_REGULAR_FROM = 5


class Habits:
    """How a treebank lemmatises its words."""

    def __init__(self, trees: Sentences, inflected: Sequence[str] = ()) -> None:
        counts = count_rows([trees.words[name] for name in ("form", "lemma", "upos", "feats")])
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
            # A slip's lemma is that of the word that was meant.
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


def build_word_list(known: Knowledge, trees: Sentences, tags: Sequence[str]) -> WordList:
    habits, attested = Habits(trees), defaultdict[str, dict[str, list[str]]](dict)
    for (form, name), lemmas in habits.seen.items():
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
            for ending, added in reversed(habits.endings[tag])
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
        "\n".join(forms), of_form, list(map(orjson.loads, numbers)), sorted(habits.inflected)
    )


def with_corrections(listed: WordList, trees: Sentences) -> WordList:
    """A fine-tuning's lemmas come first among those that their forms can have."""
    place_of = {form: place for place, form in enumerate(listed.forms.split("\n"))}
    of_form, paradigms = list(listed.paradigm_of_form), list(listed.paradigms)
    for (form, name), lemmas in Habits(trees, listed.inflected).seen.items():
        if form in place_of:
            old = paradigms[of_form[place_of[form]]]
            edits = [edit_between(form, lemma) for lemma in lemmas]
            if not set(edits) <= set(old.get(name, edits)):
                of_form[place_of[form]] = len(paradigms)
                paradigms.append({**old, name: list(dict.fromkeys([*edits, *old[name]]))})
    return replace(listed, paradigm_of_form=of_form, paradigms=paradigms)


def _usual(lemmas: list[str], known: Knowledge) -> list[str]:
    """A dictionary may have variants, such as `lense`, that a list of words in use leaves out."""
    return [lemma for lemma in lemmas if lemma in known.words] or lemmas
