"""What differs between languages: their words, and the habits of their treebanks."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Conventions:
    """The defaults are what UD's guidelines ask of every language."""

    # The relations that name their preposition, subordinator or conjunction: `obl:in`.
    marked: frozenset[str] = frozenset({"obl", "nmod", "advcl", "acl"})
    # The markers that each of them may name. None allows any.
    markers: Mapping[str, frozenset[str]] | None = None
    spellings: Mapping[str, str] = field(default_factory=dict)
    # Adverbs that mark a clause as a subordinator does.
    marking_adverbs: frozenset[str] = frozenset()
    # Of two subordinators the first is named: `om te` gives `advcl:om`.
    first_mark: bool = False
    # `obl` and `nmod` end in the word's morphological case: `obl:na:acc`.
    case_feature: bool = False
    # A later conjunct of the root is a root too.
    shared_root: bool = False
    # The subject of a controlled verb is `nsubj:xsubj`, not `nsubj`.
    xsubj: bool = True
    # An antecedent takes the place of its relative pronoun.
    relatives: bool = True
    # Verbs whose subject, not their object, does what their complement says.
    subject_control: frozenset[str] = frozenset()
    # Where a relative clause may lack its pronoun, the nouns that are then no object of it.
    circumstances: frozenset[str] | None = None


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_BEFORE_ANYTHING = _words(
    "about after against as as_to at before behind between beyond for from in including inside "
    "instead_of into like near of on over past prior_to since such_as than to toward towards "
    "under until upon with"
)
_BEFORE_NOUNS = _words(
    "aboard above according_to across along along_with alongside amid amidst among amongst around "
    "as_for as_of as_opposed_to aside astride atop barring because_of below beneath beside "
    "besides but by circa concerning despite down due_to during except except_for excluding "
    "following given in_between in_case_of minus next_to notwithstanding off on_board onto "
    "opposite out out_of outside per post re regarding round save through throughout thru till "
    "underneath unlike unto up up_to versus via within without"
)
_BEFORE_ADVERBIALS = _words(
    "although as_if as_opposed_to as_though as_well_as because besides by cause despite due_to "
    "except given if in_case in_order in_that lest once provided rather_than so so_as_to so_that "
    "that though through till unless when where whereas whether while whilst without"
)
_ENGLISH = Conventions(
    marked=Conventions.marked | {"conj"},
    markers={
        "nmod": _BEFORE_ANYTHING | _BEFORE_NOUNS,
        "obl": (_BEFORE_ANYTHING | _BEFORE_NOUNS | {"rather_than"}) - {"such_as"},
        "advcl": _BEFORE_ANYTHING | _BEFORE_ADVERBIALS,
        "acl": _BEFORE_ANYTHING | _words("if regarding that when where whether why"),
        "conj": _words(
            "and and_or and_yet as_well_as but et let_alone minus nor not_to_mention or plus "
            "rather_than so yet"
        ),
    },
    spellings={"&": "and", "+": "plus", "@": "at", "vs": "versus", "vs.": "versus"},
    marking_adverbs=_words("when where"),
    first_mark=True,
    subject_control=_words("promise strike"),
    circumstances=_words(
        "day direction hour minute moment month night place reason second time way week year"
    ),
)
_SLAVIC = Conventions(case_feature=True, shared_root=True)
_CONVENTIONS = {
    "en": _ENGLISH,
    "nl": Conventions(marked=_ENGLISH.marked, first_mark=True),
    "sv": Conventions(marked=_ENGLISH.marked, xsubj=False),
    "fi": Conventions(marked=frozenset(), xsubj=False, relatives=False),
    "cs": _SLAVIC,
    "sk": _SLAVIC,
}


def conventions_of(language: str | None) -> Conventions:
    """By a code such as `en`."""
    return _CONVENTIONS.get(language or "", Conventions())
