"""Whether the text states a clause: its negation and its modality.

A clause under another word is asserted only where that word is known to entail it. So a word that
the lists lack gives `unknown`, never a false statement.
"""

import numpy as np

from arcmill.arrays import Flags, Offsets
from arcmill.facts.clauses import (
    ALMOST,
    ASKED,
    ASSERTED,
    ATTEMPTED,
    CONDITIONAL,
    DENIED,
    FUTURE,
    INTENDED,
    POSSIBLE,
    PREVENTED,
    REPORTED,
    REQUESTED,
    UNKNOWN,
    WANTED,
    Clauses,
)
from arcmill.facts.words import MODALITIES, Modalities

# The confidence under which an arc is too weak to assert by: in general, for a verb that continues
# another, and for an object that follows a verb with no subject, since it may be the subject.
WEAK, WEAK_CONJUNCT, WEAK_LONE_OBJECT = 0.7, 0.55, 0.95


def _first_of(*choices: tuple[Flags, Modalities | np.int8]) -> Modalities:
    """The value of the first choice that holds and is not `asserted`."""
    found = np.zeros(len(choices[0][0]), np.int8)
    for holds, value in choices:
        found += (holds & (found == 0)) * value
    return found


class Truth:
    """`quoted` are the words that stand in quotation marks with their whole clause."""

    def __init__(self, c: Clauses, quoted: Flags) -> None:
        self._clauses = c
        self.adverbs = c.words.modality("adverbs")
        self._read_negation()
        own = self._own_modality()
        self._pass_down(own, self._frames(quoted))
        self.modality[(self.modality == ASSERTED) & self._doubtful()] = UNKNOWN

    def _doubtful(self) -> Flags:
        """Where the tree is likely to be wrong, or leaves the subject to a guess."""
        c, w = self._clauses, self._clauses.words
        if not w.lexicon.settings.negation:
            # Without its lists, any word of a language might deny what is said.
            return c.predicate
        rows, clause = w.rows, w.climb(~c.predicate)
        found = w.has_several(w.related("nsubj$|nsubj:pass")) | w.has_several(c.objects)
        # A negation that the rules could not place.
        stray = self._negations & ~c.predicate & ~w.related("case|discourse|amod")
        said = self.negated | self.denied[c.subject] | self.denied[c.object]
        found |= w.has(stray, clause) & ~said & ~w.has(self.denied & w.related("conj"), clause)
        # An order or a question, though it has no mark of one: "Wenden Sie den Streit ab".
        opens = w.first & c.finite & (c.own_subject > rows)
        found |= opens & w.lexicon.settings.inverts_conditions & ~c.saying
        # A subject has no preposition and is no reflexive, and an adverb is no complement.
        led = w.has(w.related("case|mark") & (rows < w.head) & ~w.related("fixed"))
        found |= ((led & ~c.predicate | w.featured("Reflex=Yes")) & w.related("nsubj"))[
            c.own_subject
        ]
        found |= c.copular & w.tagged("ADV") & w.has(c.complement)
        found |= c.continues & c.infinitive & ~c.has_auxiliary & ~c.infinitive[c.first]
        if w.lexicon.settings.joins_particles:
            # A particle that has lost its verb changes the meaning of one of them.
            lost = (
                (w.tagged("ADP") | w.related("compound:prt"))
                & w.after(w.punctuation)
                & ~w.particles
            )
            found |= w.in_sentence(lost) & c.verbal & ~c.has_auxiliary & (w.particle < 0)
        found |= (c.relative | c.participial) & c.verbal[c.governor]
        # A borrowed subject must agree, and have no rival in between.
        plural = w.featured("Number=Plur") & w.featured("VerbForm=Fin")
        single = w.featured("Number=Sing") | w.tagged("PROPN") & ~w.featured("Number=")
        single &= ~w.has(w.related("conj"))
        found |= (c.own_subject < 0) & (plural | w.has(plural & c.auxiliaries)) & single[c.subject]
        rival = w.child(w.related("conj") & c.predicate & c.has_subject)[c.first]
        found |= c.continues & (rival >= 0) & (rival < rows)
        least = np.where(c.continues, WEAK_CONJUNCT, WEAK)
        borrows = (c.own_subject < 0) | c.relative
        found |= borrows & ~c.controlled & (w.head >= 0) & (w.confidence < least)
        # Another noun between a clause and its antecedent may be the true one.
        nouns = np.cumsum(w.tagged("NOUN|PROPN") & ~w.related("flat|compound"))
        start = np.where(c.relative, w.child(c.pronouns)[c.first], c.first)
        reaches = (start > c.governor) & (nouns[start] > nouns[c.governor])
        named = w.tagged("PROPN")[start - 1 - w.before(w.punctuation)[start]]
        found |= (c.relative | c.participial) & reaches & (named | (w.confidence[c.first] < 0.9))
        # Likewise another clause between a participle and the verb whose subject it takes.
        verbs = np.cumsum(c.predicate & c.finite)
        free = c.adverbial & ~c.finite & ~c.has_subject & (rows > c.governor)
        found |= free & ((verbs > verbs[c.governor]) | (c.subject < 0))
        found |= free & (c.infinitive | (c.subject != c.subject[c.governor]))
        # With a second pronoun, a reflexive stands for an unknown subject: "se le detuvo".
        pronouns = w.tagged("PRON") & w.related("obj|iobj|obl:arg") & ~c.clitics
        found |= c.continues & w.has(c.clitics) & w.has(pronouns)
        speaks = w.featured("Person=[12]")
        third = ~speaks & ~w.tagged("PRON") | w.featured("Person=3|PronType=Dem")
        found |= speaks & (c.subject >= 0) & (third & ~w.has(w.related("conj")))[c.subject]
        return found | self._malformed(clause)

    def _malformed(self, clause: Offsets) -> Flags:
        """Clauses with parts that do not go together. `clause` is each word's predicate."""
        c, w = self._clauses, self._clauses.words
        verb, has_object = w.tagged("VERB"), c.own_object >= 0
        tensed = verb & w.featured("VerbForm=Fin")
        found = w.related("dep") | c.copular & verb & (tensed | has_object)
        found |= w.has(tensed & w.related("amod|compound|flat|nmod|obl|obj|nsubj"), clause[w.head])
        # Whatever became of a quotation, its speaker has spoken.
        found &= ~(c.saying & ~c.copular & (c.own_subject >= 0))
        found |= c.continues & w.has(w.related("expl$") & ~c.clitics)
        past = w.featured("VerbForm=Part") & ~w.featured("Tense=Pres|Voice=Act")
        found |= c.participial & past & has_object
        found |= (w.tagged("ADJ") & ~w.has(w.related("det|nmod|obl")))[c.subject] & c.relative
        # An infinitive continues no finite verb: "gab zu, dort gewesen zu sein".
        untensed = w.has(c.auxiliaries & c.infinitive) & w.has(w.related("mark"))
        found |= c.continues & untensed & ~untensed[c.first] & ~c.infinitive[c.first]
        # A negation between two verbs may belong to either.
        found |= has_object & w.has(w.related("xcomp") & self._own_negation)
        # What is wanted or said is the clause, and the object is a part of that.
        aims = (c.governs == WANTED) | (c.governs == INTENDED) | (c.governs == ATTEMPTED)
        found |= aims & has_object & w.has(w.related("xcomp") & c.predicate)
        fronted = has_object & (c.own_object < c.own_subject) & ~w.tagged("PRON")[c.own_object]
        found |= c.saying & fronted & w.has(w.related("ccomp"))
        # A headline leaves out the auxiliary of a passive: "Man shot in park".
        bare = tensed & w.featured("Tense=Past") & ~has_object & ~w.has(c.complement)
        return found | bare & ~w.in_sentence(w.punctuation) & w.lexicon.gapped

    def _read_negation(self) -> None:
        c, w = self._clauses, self._clauses.words
        settings = w.lexicon.settings
        words = (w.featured("(Polarity|PronType)=Neg") | w.listed("negation")) & ~w.listed(
            "neutral"
        )
        # French "un pas" and "match nul"
        words &= ~w.has(w.related("det")) & ~(w.related("amod") | w.tagged("PROPN")) | c.predicate
        restrictive = w.listed("restrictives") & w.related("advmod|case|mark")
        restrictive &= ~(w.related("mark") & c.finite[w.head])
        weak = w.listed("weak_negation")
        words &= ~restrictive & ~(weak & w.in_sentence(restrictive))
        if prefix := settings.negative_prefix:
            words |= w.spelled(f"(?i)^{prefix}", w.tagged("VERB|AUX") & ~w.listed("not_prefixed"))
        # Part of an idiom of modality, such as Japanese "かもしれない".
        idiom = w.has(w.related("fixed") & (c.marker_modality > 0)) | (c.marker_modality > 0)
        words &= (
            ~(w.related("fixed") & idiom[w.head]) & (c.marker_modality == 0) & (self.adverbs == 0)
        )
        words &= (c.governs == 0) | ~w.related("advmod")
        self._negations = words
        self.words = words & w.related("advmod|aux|cop|det|cc|mark|case|fixed")
        served = np.where(c.auxiliaries[c.served], w.head[c.served], c.served)
        said = w.has(self.words & ~w.related("case"), served) | words & ~self.words
        said |= c.without & c.verbal
        alternative = w.has(w.related("cc") & w.listed("alternatives"))
        later = w.related("conj")
        # Of a noun or a pronoun: "no oars or sails".
        self.denied = said | later & alternative & said[w.head]
        self.disjoined = later & (alternative | w.has(later & alternative)[w.head])
        self.disjoined = (self.disjoined | w.has(self.disjoined)) & ~self.denied
        contrast = w.has(w.related("cc") & w.listed("contrasts"))
        shared = c.continues & ~contrast & (c.shares_auxiliary | alternative | ~c.finite)
        adjunct = self.denied & w.related("obl|advmod|iobj|xcomp") & ~self.words & ~c.verbal
        adjunct &= ~c.copular
        total = adjunct & (w.tagged("PRON") | w.listed("times") | w.related("iobj|xcomp"))
        self._doubted = w.has(adjunct & ~total)
        said |= w.has(total)
        self._own_negation = said | shared & said[c.first]

    def _own_modality(self) -> Modalities:
        c, w = self._clauses, self._clauses.words
        plain = w.listed("plain_auxiliaries") | self.words | w.related("cop")
        plain |= w.related("aux:pass") & (c.governs == 0)
        # German "werden" makes the future of an infinitive, and the passive of a participle.
        twice = w.has(c.auxiliaries & (c.governs == FUTURE) & c.infinitive)
        bare = c.infinitive | c.copular & ~w.related("cop") | w.has(c.auxiliaries & c.infinitive)
        plain &= ~((c.governs == FUTURE) & (twice | bare)[w.head] & ~w.related("cop"))
        modals = np.where(c.governs > 0, c.governs, UNKNOWN) * ~plain
        subjunctive = np.int8(MODALITIES.index(w.lexicon.settings.subjunctive))
        moods = _first_of(
            (w.featured("Mood=Cnd|Mood=Sub.*Tense=(Past|Imp)"), CONDITIONAL),
            (w.featured("Mood=Sub"), subjunctive),
            (w.featured("Mood=Imp"), REQUESTED),
            (w.featured("Tense=Fut|Aspect=Perf.*Tense=Pres.*VerbForm=Fin"), FUTURE),
        )
        self._subjunctive = w.featured("Mood=Sub") | w.has(c.auxiliaries & w.featured("Mood=Sub"))
        adverbs = self.adverbs * ((self.adverbs != ALMOST) | c.verbal[c.served])
        self._adverb = c.strongest(adverbs, w.related("advmod|obl|parataxis|discourse|fixed|case"))
        everywhere = c.predicate
        modal = c.strongest(modals, c.auxiliaries)
        mood = _first_of((everywhere, c.strongest(moods, c.auxiliaries)), (everywhere, moods))
        self._mood = mood * (modal == 0)
        own = _first_of(
            (everywhere, modal),
            (everywhere, self._adverb),
            (everywhere, mood),
            (self._doubted, UNKNOWN),
            (self.disjoined & c.verbal, POSSIBLE),
        )
        return _first_of((everywhere, own), (c.continues & ~c.has_auxiliary, own[c.first]))

    def _frames(self, quoted: Flags) -> Modalities:
        """What holds for a whole sentence, or for a whole quotation."""
        c, w = self._clauses, self._clauses.words
        # The parser may attach "according to X" or "X said" anywhere.
        source = w.listed("sources") & ~c.verbal
        stranded = c.saying & c.verbal & (w.head < 0) & ~c.has_target & ~c.passive
        stranded &= ~w.has(c.complement) & w.has(c.predicate & (w.rows < w.head))
        closing = c.saying & c.verbal & c.has_subject & w.after(w.punctuation & w.last)
        closing &= ~c.relative & ~c.complement & ~c.passive & ~c.has_marker & ~c.has_target
        tags = c.tag | stranded | c.inverted | closing
        reported = w.in_sentence(source) | w.in_sentence(tags) & ~tags
        # "He said that A, and B": B may be his too.
        follows = w.related("conj|parataxis") & ~c.continues & ~c.saying & (w.rows > w.head)
        follows &= (c.saying & w.has(c.complement) | c.saying & ~c.has_target)[w.head]
        return _first_of(
            (reported | quoted | follows | (self._adverb == REPORTED), REPORTED),
            (w.in_sentence(c.unknown_tag) & ~c.unknown_tag, UNKNOWN),
        )

    def _pass_down(self, own: Modalities, frames: Modalities) -> None:
        c, w = self._clauses, self._clauses.words
        first, governor, head = c.first, c.governor, w.head
        has_own = c.has_marker & (first != w.rows)
        marker = np.where(has_own, c.marker, c.marker[first])
        finite = c.finite[first]
        governs, saying = c.governs[governor], c.saying[governor]
        acts_on = (c.has_target | c.passive)[governor]
        affirmed = c.complement & finite & w.listed("affirming")[governor]
        implied = c.complement & ~finite & (w.listed("implicatives") & c.verbal)[governor]
        # "keep going", but "keep them from going"
        implied = implied & ~((governs > 0) & acts_on) | affirmed
        factive = c.complement & finite & w.listed("factives")[governor]
        flips = c.complement & w.listed("negating")[governor] & ~factive
        flips &= ~((governs > 0) & (acts_on | finite))
        root = governor < 0
        beside = w.related("parataxis|list")[first] & c.predicate[governor] & ~c.tag
        beside &= ~(c.governing & ~c.has_target)[governor] & finite
        entailed = c.adverbial & c.entailed[first]
        bare = c.adverbial & ~finite & (~c.has_marker[first] | c.without[first]) & ~c.infinitive
        bare &= w.featured("VerbForm")
        modifies = c.relative | c.participial
        known = flips | implied | factive | root | beside | entailed | bare | modifies | c.tag
        # "If A, B", and "Had he known, B"
        condition = c.adverbial & (w.rows < head) & c.finite & ~c.has_marker & ~c.tag
        condition &= w.lexicon.settings.inverts_conditions & (c.own_subject > w.rows)
        condition = w.has(condition | c.adverbial & (c.marker == CONDITIONAL))
        question = w.spelled("[?？¿]", w.punctuation)
        asked = w.has(question) | root & w.in_sentence(question & w.last)
        fragment = root & (c.has_marker & ~c.entailed & ~c.marked("plain_markers"))[first]
        fragment |= root & (c.infinitive & ~c.has_auxiliary & ~c.has_subject)[first]
        fragment |= root & (w.has(c.auxiliaries & c.infinitive) & ~c.finite)[first]
        told = c.complement & ~known & (marker != CONDITIONAL)
        reported = saying & (finite & (governs != DENIED) | (governs == 0))
        strong = _first_of(
            (told & ((governs == DENIED) | (governs == PREVENTED)), governs),
            (~c.complement & ~c.tag & (marker != INTENDED) | (marker == CONDITIONAL), marker),
            (asked[first] & ~c.tag, ASKED),
        )
        weak = _first_of(
            (told & reported, REPORTED),
            (told & ~(finite & (governs == PREVENTED)), governs),
            (~known | root, marker),
            (condition | condition[first], CONDITIONAL),
            (~known | fragment, UNKNOWN),
        )
        # A subjunctive that its governor asks for says no more than the governor does.
        own = own * ~(self._subjunctive & (own == self._mood) & ((weak > 0) | c.complement))
        modality = _first_of((c.predicate, strong), (c.predicate, own), (c.predicate, weak))

        above = w.climb(~c.predicate)[governor]
        definite = w.featured("Definite=Def|PronType=Dem|Poss=Yes") | w.listed("definite")
        definite = w.has(definite & w.related("det") | w.related("nmod:poss")) | definite
        definite = ((definite | w.tagged("PROPN")) & ~c.copular)[governor]
        framing = (told & (reported | (governs == REPORTED) | (governs == DENIED))) * REPORTED
        frames = _first_of((frames > 0, frames), (c.predicate, framing))
        frames = frames[w.climb((frames == 0) & ~c.tag & ~(c.saying & (head < 0)))]

        negated = self._own_negation ^ flips
        denied = self.denied[c.subject] | self.denied[c.object] & ~c.copular
        rows = np.flatnonzero(c.predicate)
        up = above[rows]
        # Whether it is true just when its governor is, and whether it then is false when that is.
        follows = (flips | implied | bare | beside)[rows]
        two_way = (implied & (~acts_on | w.related("csubj")[first]))[rows]
        carries = two_way | (told & c.controlled & ~reported & (strong == 0) & (governs > 0))[rows]
        presupposed = (entailed | factive | modifies & ~definite)[rows]
        spoilt = (told | flips | implied | bare | factive | modifies & ~definite)[rows] & ~carries
        doubtful = modifies[rows] & self.denied[governor[rows]]
        self.modality, self.negated = modality.copy(), negated.copy()
        start, start_negated = modality[rows], negated[rows]
        # Each round settles one more level of clauses.
        while True:
            over, over_negated = self.modality[up], (self.negated | denied)[up]
            unsure = (over > 0) & (over != REPORTED)
            found = _first_of(
                (spoilt & over_negated | doubtful, UNKNOWN),
                (unsure & ((start == DENIED) | (start == PREVENTED)), UNKNOWN),
                (
                    (over == DENIED) & c.complement[rows],
                    UNKNOWN * (start > 0) + DENIED * (start == 0),
                ),
                (start > 0, start),
                (follows, over),
                (presupposed & unsure, UNKNOWN),
                (presupposed, over),
                (start == 0, frames[rows]),
            )
            found_negated = start_negated ^ (carries & over_negated)
            if (found == self.modality[rows]).all() and (found_negated == self.negated[rows]).all():
                break
            self.modality[rows], self.negated[rows] = found, found_negated
