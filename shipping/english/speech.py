"""Trees of quoted speech as novels have it, which the treebanks lack: `"No," returned the judge.`

What is said comes from a treebank. Who said it, and how, is made from the lists below.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random

_SPOKE = """
    said:say asked:ask cried:cry returned:return replied:reply answered:answer added:add
    continued:continue exclaimed:exclaim whispered:whisper muttered:mutter murmured:murmur
    observed:observe remarked:remark repeated:repeat retorted:retort demanded:demand
    inquired:inquire rejoined:rejoin resumed:resume pursued:pursue began:begin called:call
    shouted:shout interrupted:interrupt protested:protest suggested:suggest urged:urge
    growled:growl snapped:snap sighed:sigh laughed:laugh echoed:echo thought:think pleaded:plead
    declared:declare insisted:insist admitted:admit agreed:agree explained:explain warned:warn
    roared:roar gasped:gasp sobbed:sob stammered:stammer persisted:persist concluded:conclude
    ordered:order announced:announce objected:object ventured:venture offered:offer wrote:write
    hissed:hiss grumbled:grumble assented:assent interposed:interpose mused:muse sang:sing
    barked:bark noted:note argued:argue recalled:recall countered:counter reported:report
"""
_ADDRESSED = "asked:ask told:tell warned:warn assured:assure reminded:remind begged:beg"
_PEOPLE = """
    man woman boy girl doctor captain judge stranger lady widow clerk major general priest farmer
    sailor lawyer landlord cook king queen child officer sergeant driver nurse teacher squire
    visitor other mother father aunt uncle sister brother friend wife husband companion host guard
    minister manager coach mayor professor inspector servant baron maid merchant pilot voice
"""
_QUALITIES = "old young little poor tall good elderly big worthy"
_MANNERS = """
    coldly softly quietly gravely sharply angrily slowly eagerly gently calmly dryly bitterly
    hastily firmly cheerfully sadly impatiently warmly again presently
"""
_WITH = "smile sigh laugh frown shrug nod groan grin"
_DOING = "smiling:smile laughing:laugh rising:rise frowning:frown turning:turn blushing:blush"
_PAST = "Mood=Ind|Number=Sing|Person=3|Tense=Past|VerbForm=Fin"
_MARKS = {",": ",", ".": ".", "?": ".", "!": "."}
_QUOTATION_MARKS = ['""', '""', "“”", "“”", "''", "‘’"]
_LONGEST_QUOTATION = 12


@dataclass(frozen=True, eq=False)
class Word:
    # FORM, LEMMA, UPOS, XPOS and FEATS.
    fields: tuple[str, ...]
    deprel: str
    head: "Word | None" = None
    touches: bool = False
    # The multiword token that it begins, with the next word.
    token: str | None = None


def speech_trees(treebank: str, count: int, chance: Random) -> str:
    """So many sentences of CoNLL-U, around the short ones of `treebank`."""
    blocks = [[line.split("\t") for line in b.splitlines()] for b in treebank.split("\n\n")]
    rows = [[row for row in block if len(row) == 10 and "." not in row[0]] for block in blocks]
    quotable = [sentence for sentence in rows if _is_quotable(sentence)]
    names = sorted({name for sentence in rows for name in _subject_names(sentence)})
    made = (_conllu(_speech(said, names, chance)) for said in chance.sample(quotable, count))
    return "# newdoc id = speech\n" + "".join(made)


def _is_quotable(rows: list[list[str]]) -> bool:
    if not 2 <= len(rows) <= _LONGEST_QUOTATION or rows[-1][1] not in (".", "?", "!"):
        return False
    plain = all(re.fullmatch(r"[A-Za-z',]+", row[1]) and "Typo" not in row[5] for row in rows[:-1])
    pairs = all(int(b) - int(a) == 1 for row in rows for a, b in re.findall(r"(.+)-(.+)", row[0]))
    return plain and pairs and rows[0][1].istitle() and rows[-1][7] == "punct"


def _subject_names(rows: list[list[str]]) -> Iterator[str]:
    return (r[1] for r in rows if (r[4], r[7]) == ("NNP", "nsubj") and r[1].istitle())


def _speech(rows: list[list[str]], names: list[str], chance: Random) -> list[Word]:
    addressed = chance.random() < 0.1
    form, lemma = _one(_ADDRESSED if addressed else _SPOKE, chance).split(":")
    verb = Word((form, lemma, "VERB", "VBD", _PAST), "root")
    if addressed:
        pronoun = chance.choice([("he", "Masc"), ("she", "Fem")])
        feats = f"Case=Nom|Gender={pronoun[1]}|Number=Sing|Person=3|PronType=Prs"
        subject = Word((pronoun[0], pronoun[0], "PRON", "PRP", feats), "nsubj", verb)
        tag = [subject, verb, *_person(verb, "iobj", names, chance)]
    else:
        speaker = _person(verb, "nsubj", names, chance)
        tag = [verb, *speaker] if chance.random() < 0.85 else [*speaker, verb]
    return [*_quotation(rows, verb, chance), *tag, *_manner(verb, chance), _mark(".", verb)]


def _quotation(rows: list[list[str]], verb: Word, chance: Random) -> list[Word]:
    tokens = {row[0].split("-")[0]: row[1] for row in rows if "-" in row[0]}
    by_id, made = {row[0]: row for row in rows[:-1] if "-" not in row[0]}, dict[str, Word]()

    def word(number: str) -> Word:
        if number not in made:
            row = by_id[number]
            head, deprel = (verb, "ccomp") if row[6] == "0" else (word(row[6]), row[7])
            touches = "SpaceAfter=No" in row[9]
            made[number] = Word(tuple(row[1:6]), deprel, head, touches, tokens.get(number))
        return made[number]

    words = [word(number) for number in by_id]
    top = next(each for each in words if each.head is verb)
    opening, closing = tuple(chance.choice(_QUOTATION_MARKS))
    return [
        Word((opening, '"' if opening in '"“' else "'", "PUNCT", "``", "_"), "punct", top, True),
        *words,
        replace(_mark(rows[-1][1].replace(".", ","), top), touches=True),
        Word((closing, '"' if closing in '"”' else "'", "PUNCT", "''", "_"), "punct", top),
    ]


def _person(verb: Word, deprel: str, names: list[str], chance: Random) -> list[Word]:
    if chance.random() < 0.35 and names:
        return [
            Word((name := chance.choice(names), name, "PROPN", "NNP", "Number=Sing"), deprel, verb)
        ]
    noun = Word((form := _one(_PEOPLE, chance), form, "NOUN", "NN", "Number=Sing"), deprel, verb)
    words = [Word(("the", "the", "DET", "DT", "Definite=Def|PronType=Art"), "det", noun)]
    if chance.random() < 0.25:
        form, gender = chance.choice([("his", "Masc"), ("her", "Fem")])
        feats = f"Case=Gen|Gender={gender}|Number=Sing|Person=3|Poss=Yes|PronType=Prs"
        words = [Word((form, form, "PRON", "PRP$", feats), "nmod:poss", noun)]
    if chance.random() < 0.2:
        form = _one(_QUALITIES, chance)
        words.append(Word((form, form, "ADJ", "JJ", "Degree=Pos"), "amod", noun))
    return [*words, noun]


def _manner(verb: Word, chance: Random) -> list[Word]:
    kind = chance.choice(["none", "none", "adverb", "adverb", "with", "doing"])
    if kind == "none":
        return []
    if kind == "adverb":
        words = [Word((form := _one(_MANNERS, chance), form, "ADV", "RB", "_"), "advmod", verb)]
    elif kind == "doing":
        form, lemma = _one(_DOING, chance).split(":")
        words = [Word((form, lemma, "VERB", "VBG", "Tense=Pres|VerbForm=Part"), "advcl", verb)]
    else:
        noun = Word((form := _one(_WITH, chance), form, "NOUN", "NN", "Number=Sing"), "obl", verb)
        article = Word(("a", "a", "DET", "DT", "Definite=Ind|PronType=Art"), "det", noun)
        words = [Word(("with", "with", "ADP", "IN", "_"), "case", noun), article, noun]
    return [_mark(",", words[-1]), *words] if kind == "doing" or chance.random() < 0.6 else words


def _mark(form: str, head: Word) -> Word:
    return Word((form, form, "PUNCT", _MARKS[form], "_"), "punct", head)


def _one(choices: str, chance: Random) -> str:
    return chance.choice(choices.split())


def _conllu(words: list[Word]) -> str:
    before_mark = [following.fields[0] in _MARKS for following in words[1:]] + [False]
    misc = [
        "SpaceAfter=No" if w.touches or b else "_" for w, b in zip(words, before_mark, strict=True)
    ]
    lines = ["# newpar"]
    for place, word in enumerate(words):
        if word.token:
            lines.append(
                "\t".join([f"{place + 1}-{place + 2}", word.token, *"_" * 7, misc[place + 1]])
            )
            misc[place + 1] = "_"
        head = words.index(word.head) + 1 if word.head else 0
        lines.append(
            "\t".join([str(place + 1), *word.fields, str(head), word.deprel, "_", misc[place]])
        )
    return "\n".join(lines) + "\n\n"
