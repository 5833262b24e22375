"""Which name a third-person or relative pronoun stands for, where there is little doubt.

`he` and `she` go to the most salient person who agrees with them, if no rival comes close. Rivals
include people who have no name, such as `the lawyer`. `it` and `they` have too many rivals for
that, and are resolved only to the subject of a clause above them, or of the sentence before.
"""

import numpy as np

from arcmill.arrays import Flags, Offsets, Scores, kernel
from arcmill.facts import name_cues as cue
from arcmill.facts.name_cues import Cues

_NOMINAL = cue.NOUN | cue.PROPN | cue.NAMED
_GENDERS = cue.MALE | cue.FEMALE
_NO_RIVAL = cue.NAMED | cue.PLURAL | cue.FLAT | cue.XCOMP | cue.APPOS | cue.COMPOUND
_CLAUSES = cue.CCOMP | cue.XCOMP | cue.ADVCL | cue.CONJ | cue.PARATAXIS
# How far back a person is looked for.
_SENTENCES, _WORDS = 6, 200
# What is left of a mention's salience after each sentence.
_DECAY = 0.4
# The least salience that resolves a pronoun, and how many times a rival's it must be.
_LEAST, _MARGIN = 0.2, 2.0
# A pronoun that was resolved on less than this counts for less.
_SURE = 1.0
# A name's salience grows with this power of the number of its mentions.
_FAME = 0.25


def resolve_pronouns(
    cues: Cues, heads: Offsets, names: Offsets, bits: Offsets
) -> tuple[Offsets, Offsets]:
    """The rows of the pronouns that were resolved, and the name of each.

    Mention `i` has its head at row `heads[i]`. Its name is a number, and `bits[i]` are its kind
    and gender.
    """
    flags = cues.bits.copy()
    # Only a mention's head is a candidate.
    flags[cues.having(cue.PROPN)] &= ~(cue.PROPN | cue.PERSON | _GENDERS)
    flags[heads] = cues.bits[heads] & ~(cue.PERSON | _GENDERS | cue.NOUN) | cue.PROPN | bits
    untagged = heads[bits & cue.NAMED == 0]
    flags[untagged] |= cues.bits[untagged] & (cue.PERSON | _GENDERS)
    referent = np.full(len(flags), -1)
    referent[heads] = names
    cues = cues._replace(bits=flags)
    _share_appositions(cues, referent)

    # The last entry is what the root's head, -1, finds.
    below, subject = np.zeros(len(flags) + 1, np.int64), np.full(len(flags) + 1, -1)
    _dependents(flags, cues.heads, below, subject)
    rows = cues.having(cue.THIRD_PERSON | cue.RELATIVE)
    rows = rows[cues.has(cue.PRON | cue.DET, rows) & ~cues.has(cue.EXPLETIVE | cue.PROPN, rows)]
    relative = cues.has(cue.RELATIVE, rows)
    gendered = cues.has(cue.MASC | cue.FEM, rows) & ~cues.has(cue.PLURAL, rows)
    relatives, others = rows[relative], rows[~relative & ~gendered]
    people = rows[~relative & gendered]
    nouns = _antecedents(cues, below, relatives)
    relatives, nouns = relatives[nouns >= 0], nouns[nouns >= 0]
    referent[relatives] = referent[nouns]
    flags[relatives] |= flags[nouns] & (cue.NAMED | _GENDERS)

    roots, root_before = np.flatnonzero(cues.heads < 0), np.full(cues.sentence[-1] + 2, -1)
    root_before[cues.sentence[roots] + 1] = roots
    earlier = root_before[cues.sentence[others]]
    earlier[cues.document[earlier] != cues.document[others]] = -1
    _groups(others, subject[earlier], flags, cues.heads, below, subject, referent)

    quoted, speaker = _quotations(cues, below)
    salience = np.zeros(len(flags), np.float32)
    _weigh(flags, cues.heads, below, salience)
    fame = (np.bincount(names) ** _FAME).astype(np.float32)
    _people(
        people, flags, cues.heads, subject, cues.sentence, cues.document, quoted, speaker,
        salience, fame, referent, np.zeros(len(heads), np.int64),
    )  # fmt: skip
    rows = rows[referent[rows] >= 0]
    return rows, referent[rows]


def _share_appositions(cues: Cues, referent: Offsets) -> None:
    """In `the mayor, Ann Lee` and `Ann Lee, the mayor`, the noun stands for the name."""
    flags, heads, rows = cues.bits, cues.heads, cues.having(cue.APPOS)
    rows = rows[heads[rows] >= 0]
    for noun, name in ((rows, heads[rows]), (heads[rows], rows)):
        fits = flags[noun] & (cue.NOUN | cue.PROPN) != 0
        fits &= flags[noun] & (cue.NAMED | cue.PLURAL) == 0
        fits &= (flags[name] & cue.NAMED_PERSON != 0) | (
            (flags[name] & cue.NAMED_GROUP != 0) & (flags[noun] & cue.PERSON == 0)
        )
        noun, name = noun[fits], name[fits]
        referent[noun] = referent[name]
        flags[noun] |= flags[name] & (cue.NAMED | _GENDERS)
        flags[name] |= flags[noun] & _GENDERS


@kernel
def _dependents(flags: Offsets, heads: Offsets, below: Offsets, subject: Offsets) -> None:
    """Gather the bits of each word's dependents, and the row of its subject."""
    for row in range(len(flags)):
        if heads[row] >= 0:
            below[heads[row]] |= flags[row]
            if flags[row] & cue.SUBJECT:
                subject[heads[row]] = row


def _antecedents(cues: Cues, below: Offsets, rows: Offsets) -> Offsets:
    """The word that each relative pronoun's clause belongs to, or -1 if that is in doubt."""
    clause = cues.heads[rows]
    for _ in range(3):
        clause = np.where(cues.has(cue.RELCL, clause) | (clause < 0), clause, cues.heads[clause])
    noun = cues.heads[clause]
    found = cues.has(cue.RELCL, clause) & (clause >= 0) & (noun >= 0) & (noun < rows)
    person, who = cues.has(cue.NAMED_PERSON, noun), cues.has(cue.WHO, rows)
    group = cues.has(cue.NAMED_GROUP, noun)
    found &= np.where(person, ~cues.has(cue.WHICH, rows), ~who | group)
    found &= ~cues.has(cue.CONJ, noun) & (below[noun] & cue.CONJ == 0)
    # `the son of Ann Lee, who` and `the sale of Acme, which` can be read in two ways.
    rival = cues.has(cue.PERSON | cue.NAMED_PERSON, cues.heads[noun])
    found &= ~cues.has(cue.NMOD, noun) | person & ~rival
    return np.where(found, noun, -1)


def _quotations(cues: Cues, below: Offsets) -> tuple[Flags, Flags]:
    """Whether each word is in quotation marks, and whether it is the speaker of such words."""
    count = len(cues.bits)
    marks = cues.having(cue.QUOTE)
    marks = marks[cues.has(cue.PUNCT, marks)]
    # A mark opens if it is joined to the next word, and not to the one before.
    opens = cues.spaced[marks] & ~np.append(cues.spaced, True)[marks + 1]
    starts = np.searchsorted(cues.document, np.arange(cues.document[-1] + 1))
    changes = np.sort(np.append(2 * starts, 2 * marks + opens))
    quoted = np.repeat(changes % 2 == 1, np.diff(changes // 2, append=count))
    marked = np.zeros(cues.sentence[-1] + 1, np.bool_)
    marked[cues.sentence[marks]] = True
    rows = cues.having(cue.SUBJECT)
    rows = rows[marked[cues.sentence[rows]] & ~quoted[rows]]
    verbs = cues.heads[rows]
    speaker = np.zeros(count, np.bool_)
    speaker[rows] = (below[verbs] & (cue.CCOMP | cue.PARATAXIS) != 0) | cues.has(
        cue.PARATAXIS, verbs
    )
    return quoted, speaker


@kernel
def _weigh(flags: Offsets, heads: Offsets, below: Offsets, salience: Scores) -> None:
    """How strongly each word suggests that a later `he` or `she` means it."""
    for row, bits in enumerate(flags):
        head = heads[row]
        pronoun = bits & cue.THIRD_PERSON and bits & (cue.MASC | cue.FEM) and not bits & cue.PLURAL
        if pronoun or bits & cue.NAMED_PERSON:
            likelihood = 1.0
        elif not bits & _NOMINAL or bits & _NO_RIVAL or below[row] & cue.COPULA:
            continue
        elif bits & cue.PERSON:
            likelihood = 0.7
        elif bits & cue.PROPN:
            likelihood = 0.6
        # In a language with genders, `he` may be a thing. Whoever says something may be a person.
        elif bits & (cue.MASC | cue.FEM) or (bits & cue.SUBJECT and below[head] & cue.CCOMP):
            likelihood = 0.3
        else:
            continue
        if bits & cue.SUBJECT and not flags[head] & (cue.ACL | cue.ADVCL):
            role = 4.0
        elif bits & cue.SUBJECT or pronoun:
            role = 3.0
        elif bits & cue.OBJECT:
            role = 2.2
        elif bits & cue.POSSESSOR or head < 0:
            role = 1.5
        else:
            role = 0.5 if bits & (cue.APPOS | cue.COMPOUND) else 1.0
        salience[row] = likelihood * role


@kernel
def _groups(
    rows: Offsets,
    earlier: Offsets,
    flags: Offsets,
    heads: Offsets,
    below: Offsets,
    subject: Offsets,
    referent: Offsets,
) -> None:
    """`Acme said it would sell its shares`: both are the nearest subject above them.

    `earlier` is the subject of the sentence before each pronoun's, or -1.
    """
    for place, row in enumerate(rows):
        bits, at = flags[row], heads[row]
        deliberate = False
        if bits & cue.SUBJECT:
            deliberate = flags[at] & cue.ACT != 0
            # `it was a mistake`, `it was reported` and `it happened` are about no company.
            transitive = below[at] & (cue.OBJECT | cue.XCOMP | cue.CCOMP) and flags[at] & cue.VERB
            if not (deliberate or transitive) or below[at] & cue.CSUBJ or bits & cue.PASSIVE:
                continue
            if flags[at] & cue.IMPERSONAL or (heads[at] >= 0 and not flags[at] & _CLAUSES):
                continue
            at = heads[at]
        elif not bits & (cue.POSSESSIVE | cue.REFLEXIVE):
            continue
        while at >= 0 and not 0 <= subject[at] < row and not flags[at] & cue.ACL:
            at = heads[at]
        owner = subject[at]
        if deliberate and heads[heads[row]] < 0 and not bits & cue.PLURAL:
            owner = earlier[place]
        if not 0 <= owner < row or not flags[owner] & (cue.NAMED_GROUP | cue.NAMED_THING):
            continue
        if below[owner] & cue.CONJ or (bits & cue.PLURAL and not flags[owner] & cue.NAMED_GROUP):
            continue
        rivals = 0
        for other in range(owner + 1, row):
            its = flags[other]
            if its & (cue.OBJECT | cue.SUBJECT) and referent[other] != referent[owner]:
                thing = its & _NOMINAL and not its & (cue.PERSON | cue.NAMED_PERSON)
                if deliberate and not bits & cue.PLURAL and not its & (cue.PROPN | cue.SUBJECT):
                    continue
                if thing and (its ^ bits) & cue.PLURAL == 0:
                    rivals += 1
        if not rivals:
            referent[row] = referent[owner]
            flags[row] |= flags[owner] & cue.NAMED


@kernel
def _people(
    rows: Offsets,
    flags: Offsets,
    heads: Offsets,
    subject: Offsets,
    sentence: Offsets,
    document: Offsets,
    quoted: Flags,
    speaker: Flags,
    salience: Scores,
    fame: Scores,
    referent: Offsets,
    learned: Offsets,
) -> None:
    """Set `referent` for each `he` and `she`. Someone with no name is `-2 - row` of a mention.

    `learned` holds the gender that a name has shown by its pronouns so far.
    """
    people, scores = np.empty(_WORDS + 1, np.int64), np.empty(_WORDS + 1, np.float64)
    for row in rows:
        bits, head = flags[row], heads[row]
        gender, opposite = (cue.MALE, cue.FEMALE) if bits & cue.MASC else (cue.FEMALE, cue.MALE)
        clash = cue.NEUT | (cue.FEM if bits & cue.MASC else cue.MASC)
        clause = head
        while clause >= 0 and subject[clause] < 0 and not flags[clause] & cue.ACL:
            clause = heads[clause]
        local = subject[clause]
        # In `Lee thanked him`, he is not Lee.
        barred = -1
        if local >= 0 and local != row and not bits & (cue.POSSESSIVE | cue.REFLEXIVE):
            if clause == head or (flags[head] & (cue.XCOMP | cue.CONJ) and heads[head] == clause):
                barred = referent[local] if referent[local] != -1 else -2 - local
        elif bits & cue.POSSESSIVE and head >= 0:
            # Nor is he the father in `his father`.
            barred = referent[head] if referent[head] != -1 else -2 - head
        # In `After his speech, Lee left`, the name comes later.
        top = head
        while top >= 0 and heads[top] >= 0 and not flags[top] & (cue.CCOMP | cue.CONJ):
            top = heads[top]
        ahead = subject[top] if row < subject[top] < top else -1

        count = 0
        for step in range(0 if ahead >= 0 else 1, min(_WORDS, row) + 1):
            other = row - step if step else ahead
            distance = sentence[row] - sentence[other]
            if distance > _SENTENCES or document[other] != document[row]:
                break
            score, its = salience[other] * _DECAY**distance, flags[other]
            person = referent[other] if referent[other] != -1 else -2 - other
            known = its & _GENDERS
            if not known and person >= 0:
                known = learned[person]
            if not score or person == barred or known == opposite or its & clash:
                continue
            if not known and not its & cue.THIRD_PERSON:
                score *= 0.8 if gender == cue.MALE else 0.5
            if person >= 0:
                score *= fame[person]
            if quoted[row] and speaker[other]:
                # People who are quoted call themselves `I`.
                score *= 0.02
            elif quoted[other] and not quoted[row]:
                score *= 0.2
            if other == local and bits & (cue.POSSESSIVE | cue.REFLEXIVE):
                score *= 10 if bits & cue.REFLEXIVE else 2
            place = 0
            while place < count and people[place] != person:
                place += 1
            if place == count:
                people[place], scores[place] = person, 0
                count += 1
            scores[place] += score

        best, first, second = -2 - row, 0.0, 0.0
        for place in range(count):
            if scores[place] > first:
                best, first, second = people[place], scores[place], first
            elif scores[place] > second:
                second = scores[place]
        referent[row] = best if first >= _LEAST and first >= _MARGIN * second else -2 - row
        if referent[row] >= 0:
            # Doubt is passed on to the pronouns that follow.
            salience[row] *= min(1.0, first / _SURE) * (1 - second / first)
            learned[best] = gender
