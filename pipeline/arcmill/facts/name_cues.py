"""What each word tells of names and pronouns, as bits of one integer.

They come from its tags, and from the lists in the `[names]` section of its language's file.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import Flags, Offsets, kernel
from arcmill.languages.grammar import grammar_of
from arcmill.trees.columns import strings_of
from arcmill.trees.sentences import Sentences

NOUN, PROPN, PRON, DET, PUNCT, VERB, ADP, PART = (1 << n for n in range(8))
SUBJECT, OBJECT, POSSESSOR, NMOD, COMPOUND, FLAT, APPOS = (1 << n for n in range(8, 15))
CONJ, CCOMP, XCOMP, ADVCL, PARATAXIS, ACL, RELCL, COPULA = (1 << n for n in range(16, 24))
EXPLETIVE, CSUBJ, PASSIVE, CASE = (1 << n for n in range(24, 28))
# Grammatical gender. Of a possessive, gender and number are the possessor's.
MASC, FEM, NEUT, PLURAL = (1 << n for n in range(28, 32))
THIRD_PERSON, REFLEXIVE, POSSESSIVE, RELATIVE = (1 << n for n in range(32, 36))
OF_POSSESSOR, CAPITALIZED, UPPER = 1 << 15, 1 << 36, 1 << 37
TITLE, PERSON, MALE, FEMALE, MALE_NAME, FEMALE_NAME, SUFFIX = (1 << n for n in range(38, 45))
LEGAL, COMPANY, BRANCH, LOCATIVE, WHO, WHICH, QUOTE, BRACKET = (1 << n for n in range(45, 53))
# These are set on the head of a name, once its label is settled.
NAMED_PERSON, NAMED_GROUP, NAMED_THING = (1 << n for n in range(53, 56))
NAMED = NAMED_PERSON | NAMED_GROUP | NAMED_THING
# These are set by lemma, on the verbs whose subject is a pronoun.
ACT, IMPERSONAL = 1 << 56, 1 << 57

_UPOS = {
    "NOUN": NOUN, "PROPN": PROPN, "PRON": PRON, "DET": DET,
    "PUNCT": PUNCT, "VERB": VERB, "ADP": ADP, "PART": PART,
}  # fmt: skip
_DEPRELS = {
    "nsubj": SUBJECT, "nsubj:pass": SUBJECT | PASSIVE, "obj": OBJECT, "iobj": OBJECT,
    "nmod": NMOD, "nmod:poss": POSSESSOR, "det:poss": POSSESSOR, "compound": COMPOUND,
    "nmod:desc": COMPOUND, "flat": FLAT, "appos": APPOS, "conj": CONJ, "ccomp": CCOMP,
    "xcomp": XCOMP, "advcl": ADVCL, "parataxis": PARATAXIS, "acl": ACL, "acl:relcl": ACL | RELCL,
    "cop": COPULA, "expl": EXPLETIVE, "csubj": CSUBJ, "case": CASE,
}  # fmt: skip
_LISTS = {
    "titles": TITLE | PERSON,
    "male_titles": TITLE | PERSON | MALE,
    "female_titles": TITLE | PERSON | FEMALE,
    "people": PERSON,
    "men": PERSON | MALE,
    "women": PERSON | FEMALE,
    "male_names": MALE_NAME,
    "female_names": FEMALE_NAME,
    "suffixes": SUFFIX,
    "legal_forms": LEGAL | COMPANY,
    "companies": COMPANY,
    "branches": BRANCH,
    "locatives": LOCATIVE,
    "who": WHO,
    "which": WHICH,
}
_MARKS = dict.fromkeys([*"\"'“”„‘’‚«»‹›", "``", "''"], QUOTE) | dict.fromkeys("()", BRACKET)


class Cues(NamedTuple):
    bits: Offsets
    # The row of each word's head, or -1.
    heads: Offsets
    # Each word's sentence, and its document, both numbered within the batch.
    sentence: Offsets
    document: Offsets
    # Whether white space, or the start of a sentence, comes before it.
    spaced: Flags
    # Its form in lower case and with no full stops: `U.S.` and `US` are one word.
    plain: pa.DictionaryArray

    def has(self, bits: int, rows: Offsets) -> Flags:
        """Whether each of these words has any of these bits."""
        found: Flags = self.bits[rows] & bits != 0
        return found

    def having(self, bits: int) -> Offsets:
        """The rows of the words that have any of these bits."""
        return _having(self.bits, bits)


@kernel
def _having(words: Offsets, bits: int) -> Offsets:
    rows, count = np.empty(len(words), np.int64), 0
    for row in range(len(words)):
        rows[count] = row
        count += words[row] & bits != 0
    return rows[:count]


def cues_of(trees: Sentences, language: str | None) -> Cues:
    forms = trees.words["form"].dictionary_encode()
    written, ids = forms.dictionary.cast(pa.string()), forms.indices.to_numpy()
    plain = pc.replace_substring(pc.utf8_lower(written), ".", "")
    listed, listed_bits = _lexicon(language)
    of_form = listed_bits[pc.index_in(plain, listed).fill_null(-1).to_numpy()]
    capital = pc.utf8_is_upper(pc.utf8_slice_codeunits(written, 0, 1))
    of_form |= np.asarray(capital) * CAPITALIZED | np.asarray(pc.utf8_is_upper(written)) * UPPER
    bits = of_form.take(ids)
    for column, of_value in (
        ("upos", _upos_bits),
        ("deprel", _relation_bits),
        ("feats", _feature_bits),
    ):
        bits |= _bits(trees, column, of_value)
    third = _having(bits, THIRD_PERSON)
    # A possessive article agrees with what is possessed, unless it has features for both.
    bits[
        third[bits[third] & (DET | POSSESSIVE | OF_POSSESSOR) == DET | POSSESSIVE]
    ] &= ~THIRD_PERSON

    heads = trees.head_rows
    if trees.has_values("lemma"):
        verbs = heads[third[bits[third] & SUBJECT != 0]]
        verbs = verbs[verbs >= 0]
        lemmas = trees.words["lemma"].take(verbs).cast(pa.string())
        for key, bit in (("acts", ACT), ("impersonal", IMPERSONAL)):
            own = pa.array(grammar_of(language).names.get(key, ()), pa.string())
            bits[verbs[np.asarray(pc.is_in(lemmas, own))]] |= bit

    keys = trees.info["doc_key" if "doc_key" in trees.info else "document"].to_numpy()
    sentence = trees.sentence_of_word
    starts, ends = (trees.words[edge].to_numpy() for edge in ("start_char", "end_char"))
    spaced = np.append(True, starts[1:] > ends[:-1])
    spaced[trees.offsets[:-1]] = True
    document = np.repeat(np.cumsum(np.append(False, keys[1:] != keys[:-1])), trees.lengths)
    encoded = pa.DictionaryArray.from_arrays(forms.indices, plain)
    return Cues(bits, heads, sentence, document, spaced, encoded)


def _bits(trees: Sentences, column: str, of_value: Callable[[str], int]) -> Offsets:
    if not trees.has_values(column):
        return np.zeros(trees.word_count, np.int64)
    encoded = trees.words[column].dictionary_encode()
    table = np.array([*map(of_value, strings_of(encoded.dictionary.fill_null(""))), 0], np.int64)
    found: Offsets = table.take(encoded.indices.cast(pa.int32()).fill_null(-1).to_numpy())
    return found


def _upos_bits(upos: str) -> int:
    return _UPOS.get(upos, 0)


@lru_cache(maxsize=1024)
def _relation_bits(deprel: str) -> int:
    return _DEPRELS.get(deprel) or _DEPRELS.get(deprel.partition(":")[0], 0)


@lru_cache(maxsize=4096)
def _feature_bits(feats: str) -> int:
    of = {name: value for name, _, value in (pair.partition("=") for pair in feats.split("|"))}
    genders = of.get("Gender[psor]", of.get("Gender", "")).split(",")
    kinds = of.get("PronType", "").split(",")
    plural = of.get("Number[psor]", of.get("Number")) in ("Plur", "Ptan")
    third = of.get("Person") == "3" and ("Prs" in kinds or "Emp" in kinds)
    return (
        MASC * ("Masc" in genders)
        | FEM * ("Fem" in genders)
        | NEUT * ("Neut" in genders)
        | PLURAL * plural
        | THIRD_PERSON * (third and (plural or genders != [""]))
        | REFLEXIVE * ("Reflex" in of)
        | POSSESSIVE * ("Poss" in of)
        | OF_POSSESSOR * ("Gender[psor]" in of)
        | RELATIVE * ("Rel" in kinds)
    )


@cache
def _lexicon(language: str | None) -> tuple[pa.Array, Offsets]:
    """The listed words and their bits. One more entry, of no bits, stands for all other words."""
    bits = defaultdict(int, _MARKS)
    for key, own in _LISTS.items():
        for word in grammar_of(language).names.get(key, ()):
            bits[word] |= own
    return pa.array(list(bits), pa.string()), np.array([*bits.values(), 0], np.int64)
