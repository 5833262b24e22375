"""The clauses of a batch: their predicates, what each hangs from, and who does what in it."""

import numpy as np

from arcmill.arrays import Flags, Offsets
from arcmill.facts.words import MODALITIES, Modalities, Words

(
    ASSERTED, UNKNOWN, REPORTED, DENIED, PREVENTED, ALMOST, POSSIBLE, NECESSARY, FUTURE,
    CONDITIONAL, WANTED, INTENDED, ATTEMPTED, REQUESTED, ASKED,
) = (np.int8(n) for n in range(len(MODALITIES)))  # fmt: skip
NOMINAL = "NOUN|PROPN|PRON|NUM|SYM|X|DET"


class Clauses:
    """Each array has an entry for every word, and most mean something only for a predicate.

    `given` is the subject that an annotated graph gives each word.
    """

    def __init__(self, w: Words, given: Offsets) -> None:
        self.words = w
        self.copula = w.child(w.related("cop"))
        self.copular = self.copula >= 0
        # The word that a function word serves: in "according to X", both serve X.
        self.served = w.head[w.climb(w.related("fixed"))]
        self.function = w.related("aux|cop|mark|case|fixed")
        self.verbal = w.tagged("VERB") & ~self.function & ~w.related("amod|compound|flat")
        # After a comma and before a name or a stop, a word of saying is a verb whatever its tag.
        self.closes = (
            w.listed("saying") & w.before(w.punctuation) & w.after(w.tagged("PUNCT|PROPN"))
        )
        self.closes &= ~w.has(w.related("det|case|amod")) & ~w.tagged("VERB") & (w.head >= 0)
        self.verbal |= self.closes
        self.predicate = self.verbal | self.copular | w.has(w.related("nsubj|csubj"))
        self.predicate |= w.has(w.related("xcomp")) & ~(w.tagged("NOUN|PROPN") & (w.head >= 0))
        self.predicate |= w.related("xcomp|ccomp|advcl") & w.tagged("ADJ|AUX")
        self._read_forms()
        self._lift_clauses()
        self._read_links()
        self._find_subjects(given)
        self._find_objects()

    def strongest(self, values: Modalities, among: Flags) -> Modalities:
        """For each word, the value of the first of these that serves it and has one."""
        rows = np.flatnonzero(among & (values > 0))
        heads, first = np.unique(self.served[rows], return_index=True)
        found = np.zeros(len(values), np.int8)
        found[heads] = values[rows[first]]
        found[-1] = 0
        return found

    def marked(self, name: str) -> Flags:
        """Whether each word has a preposition or conjunction of this list."""
        return self.words.has(self.markers & self.words.listed(name), self.served)

    def _read_forms(self) -> None:
        w = self.words
        self.auxiliaries = w.related("aux|cop")
        self.has_auxiliary = w.has(self.auxiliaries)
        self.has_subject = w.has(w.related("nsubj|csubj|expl:subj"))
        tensed, untensed = (
            w.featured("VerbForm=Fin"),
            w.featured("VerbForm=(Inf|Ger|Part|Conv|Sup)"),
        )
        # Czech has participles for its past tense.
        tensed = tensed | w.featured("Tense=Past.*Part.*Voice=Act") & w.featured("Polarity")
        self.infinitive = w.featured("VerbForm=Inf")
        self.finite = tensed | w.has(self.auxiliaries & tensed) | self.has_subject & ~untensed
        self.marker_modality = w.modality("markers")
        # "when" and the like are adverbs to some treebanks.
        opens = w.related("advmod") & (w.rows < w.head) & w.related("advcl")[w.head]
        opens &= (self.marker_modality > 0) | w.listed("entailing_markers")
        self.markers = w.related("mark|case") | opens
        self.markers |= w.related("fixed") & self.markers[w.head]
        self.finite |= self.marked("complementizers") & ~untensed
        self.has_marker = w.has(self.markers & ~(w.related("case") & self.copular[w.head]))
        self.marker = self.strongest(self.marker_modality, self.markers)
        self.entailed = self.marked("entailing_markers") & (self.marker == 0)
        self.without = w.has(self.markers & w.listed("negation") & ~w.tagged("AUX"), self.served)
        self.governs = w.modality("governors")
        self.saying = w.listed("saying")
        self.governing = (self.governs > 0) | self.saying | w.listed("negating")
        self.governing |= w.listed("implicatives")
        self.pronouns = w.featured("PronType=[A-Za-z,]*Rel") | w.listed("relatives")
        self.pronouns &= ~w.related("det|mark")

    def _lift_clauses(self) -> None:
        """Give "denied claims that ..." and "accused him of ..." the clause under their object."""
        w, head = self.words, self.words.head
        clause = w.related("acl$|advcl|xcomp|ccomp") & self.predicate & self.has_marker
        clause &= ~self.predicate[head] & ~w.has(self.pronouns) & ~self.entailed
        clause &= (self.marker == 0) | (self.marker == INTENDED)
        verbs = w.climb(~self.predicate & w.related("obj|iobj|obl|nmod|advmod"))[head]
        governs = self.governs[verbs]
        opposes = (governs == DENIED) | (governs == PREVENTED)
        content = (self.governs == REPORTED) | self.saying
        accuses = (governs == REPORTED) & (self.marker == 0)
        accuses &= ~w.related("acl") | w.tagged("PROPN|PRON")[head]
        takes = w.listed("placeholders")[head] & self.governing[verbs] | opposes & content[head]
        takes |= ~self.finite & ~self.governing[head] & (opposes | accuses)
        self.lifted = clause & takes & self.verbal[verbs] & ~w.has(w.related("ccomp|xcomp"))[verbs]
        # Of two subjects before "..., said", the first is the speaker.
        subjects = w.related("nsubj")
        twice = w.has_several(subjects) & (self.saying & ~self.has_subject)[head] & (w.rows < head)
        speakers = subjects & twice[head] & (w.child(subjects)[head] == w.rows)
        w.head = np.where(self.lifted, verbs, np.where(speakers, head[head], head))
        self.has_subject |= w.has(speakers)

    def _read_links(self) -> None:
        w, head = self.words, self.words.head
        self.first = first = w.climb(w.related("conj") & self.predicate & self.predicate[head])
        self.governor = governor = head[first]
        later = first != w.rows
        self.continues = later & ~self.has_subject
        # "may buy and sell", but not "may buy and has sold"
        self.shares_auxiliary = self.continues & ~self.finite & self.has_auxiliary[first]
        self.finite |= self.shares_auxiliary & self.finite[first]
        relative = w.related("acl:relcl|advcl:relcl") | w.related("acl") & w.has(self.pronouns)
        self.relative = relative[first]
        self.participial = (w.related("acl") & ~self.has_marker & ~self.finite)[first]
        self.participial &= ~self.relative & ~self.infinitive & ~self.has_subject
        self.participial &= w.featured("VerbForm")
        complement = w.related("ccomp|xcomp|csubj") & self.predicate
        # The parser may take what was said for a clause beside its verb.
        loose = w.related("parataxis|advcl|dep") & self.finite & ~self.has_marker & (w.rows < head)
        complement |= self.lifted | loose & (self.saying & ~w.has(complement))[head]
        takes_clause = self.governing
        # Treebanks call the clause of "accused of bribing" adverbial.
        oblique = w.related("advcl|obl") & self.predicate & self.has_marker & ~self.entailed
        oblique &= ~self.without & ((self.marker == 0) | (self.marker == INTENDED))
        oblique &= takes_clause[head] & ~w.has(complement)[head]
        oblique &= (self.marker == 0) | (
            ~w.has(w.related("obj")) & ~self.saying & (self.governs > PREVENTED)
        )[head]
        content = (
            w.related("acl|nmod") & self.predicate & ~relative & ~self.participial & ~self.lifted
        )
        self.complement = (complement | oblique | content)[first]
        self.adverbial = w.related("advcl")[first] & ~self.complement & ~self.relative
        self.controlled = (self.complement & ~self.finite & ~self.has_subject) & self.predicate
        self.controlled &= self.predicate[governor]
        self.controlled &= ~w.related("csubj")[first] | w.has(w.related("iobj"))[governor]
        self.controlled &= ~content[first] | self.copular[governor] & takes_clause[governor]
        # "Smith said" beside a clause, not over it.
        bare = self.verbal & ~w.has(complement | oblique & self.predicate) & (head >= 0)
        inverted = w.related("obj") & w.tagged("PROPN|PRON|NOUN") & ~self.has_subject[head]
        bare &= ~w.has(w.related("obj") & ~inverted & ~w.tagged("PRON"))
        aside = w.related("parataxis|dep|discourse|appos")
        self.unknown_tag = bare & aside & self.has_subject & (w.rows > head) & ~takes_clause
        aside = aside | w.related("advcl|conj|acl|ccomp") & self.finite & ~self.relative & (
            (~self.continues & ~self.has_marker)
            | self.marked("sources")
            | (self.marker == REPORTED)
        ) & ~(w.related("ccomp") & takes_clause[head])
        last = w.after(w.punctuation) & w.after(w.last)
        aside |= (
            self.relative & last & ~w.has(self.pronouns) & w.in_sentence(w.punctuation & ~w.last)
        )
        # "..., said Smith", wherever the parser has put it
        leads = w.has(w.related("nsubj") & (w.rows < head))
        comma = w.spelled("^[,—–-]$", w.punctuation)
        self.inverted = (self.saying & self.verbal & self.finite & ~leads & ~self.relative) & (
            w.before(comma) | w.before(self.auxiliaries & w.before(comma))
        )
        self.inverted &= ~w.has(complement & (w.rows > head))
        aside |= self.inverted
        self.tag = bare & (aside | self.closes) & (self.saying | (self.governs == REPORTED))
        self.relative &= ~self.tag
        self.complement &= ~self.tag

    def _find_subjects(self, given: Offsets) -> None:
        w, rows, head = self.words, self.words.rows, self.words.head
        first, governor = self.first, self.governor
        self.clitics = w.listed("reflexives") & w.tagged("PRON") & w.related("expl|obj|iobj|nsubj")
        self.stands_for = np.where(self.pronouns & self.relative[head], governor[head], rows)
        subjects = w.related("nsubj") & ~w.related("nsubj:outer") & ~self.clitics
        subjects |= (
            w.related("csubj") & ~self.controlled & (rows < head) & ~w.has(w.related("expl"))[head]
        )
        # In `"...," said Smith`, what stands before the comma is not the speaker.
        mark = w.listed("closing_marks")
        resumes = (
            self.saying & w.before(w.punctuation) & (w.before(mark) | w.before(w.before(mark)))
        )
        subjects &= ~(resumes[head] & (rows < head))
        # "and this summer moved"
        timed = subjects & w.listed("times") & (first != rows)[head]
        timed &= ~w.listed("times")[w.child(subjects)[first[head]]]
        subjects &= ~timed
        self.has_subject &= ~w.has(timed)
        self.continues |= w.has(timed)
        own = w.child(subjects)
        objects = w.related("obj") & ~self.clitics
        # A speaker who follows the verb is often taken for its object: "...," said the colonel.
        speaks = self.tag | resumes | self.saying & w.has(w.related("ccomp") & (rows < head))
        speakers = w.related("obj|nmod|flat|compound$") & (rows > head) & (speaks & (own < 0))[head]
        speakers &= ~w.has(w.related("case") & ~w.listed("name_links")) & w.tagged(NOMINAL)
        own = np.where(own < 0, w.child(speakers), own)
        self.own_subject, self.objects = own, objects & (own[head] != rows)
        self.own_object = w.child(self.objects)
        self.recipients = w.related("iobj") & ~self.clitics
        self.recipients |= w.related("obl:arg") & (
            self.marked("recipient_markers") | ~w.has(self.markers) & w.featured("Case=Dat")
        )
        # Neither "sich" nor the "es" that stands for a clause does anything.
        empty = (
            w.featured("Reflex=Yes")
            | w.listed("placeholders")
            & w.has(w.related("xcomp"))[head]
            & w.listed("negating")[head]
        )
        target = w.child(self.objects & ~empty)
        target = np.where(target < 0, w.child(self.recipients & ~empty), target)
        self.has_target = target >= 0
        self._find_passives()

        subject = self.stands_for[own]
        lacking = (own < 0) & self.predicate & ~self.has_subject
        subject = np.where(lacking & self.participial, governor, subject)
        # Under "stop", "ask" or "accuse" it is the object that acts.
        controls = self.controlled & ~w.listed("subject_control")[governor]
        controls |= (
            self.adverbial
            & self.has_marker
            & ~self.finite
            & (self.marker == 0)
            & ~(self.entailed | self.without)
        )
        controls &= lacking & self.has_target[governor] & ~self.passive[governor]
        subject = np.where(controls, self.stands_for[target[governor]], subject)
        subject = np.where(lacking & (given >= 0), given, subject)
        ordered = (self.governs == REQUESTED) & ~self.passive & ~w.listed("subject_control")
        purpose = (self.marker[first] == INTENDED) & self.passive[governor]
        inherits = self.controlled & ~ordered[governor] | self.adverbial & ~self.finite & ~purpose
        inherits |= self.continues
        tops = w.climb(inherits & lacking & (subject < 0), np.where(first == rows, head, first))
        self.subject = subject[tops]
        # Whether a relative pronoun stands where the subject does.
        self.by_pronoun = (self.stands_for[own] != own)[tops]
        self._make_reflexives_passive()

    def _find_passives(self) -> None:
        w = self.words
        marked = w.related("aux:pass|nsubj:pass|csubj:pass|expl:pass")
        marked = marked | self.auxiliaries & w.listed("passive_auxiliaries")
        passive = (w.has(marked) | w.featured("Voice=Pass")) & ~self._infinitive_of_future()
        past = w.featured("VerbForm=Part") & ~w.featured("Tense=Pres|Voice=Act")
        past &= ~self.has_auxiliary & (self.own_object < 0)
        passive |= past & (self.participial | self.adverbial & ~self.finite)
        passive |= past & self.continues & passive[self.first]
        self.passive = passive & ~self.copular

    def _infinitive_of_future(self) -> Flags:
        """German "wird kaufen", whose auxiliary is often taken for the passive's."""
        w = self.words
        future = w.has(w.related("aux:pass") & (self.governs == FUTURE))
        return future & self.infinitive

    def _make_reflexives_passive(self) -> None:
        w, subject = self.words, self.subject
        reflexive = w.has(self.clitics) & (self.own_object < 0) & ~self.copular
        follows = (self.own_subject > w.rows) & ~w.listed("pronominal") & ~self.governing
        self.passive |= reflexive & w.tagged("NOUN")[subject] & (follows | w.listed("transitive"))

    def _find_objects(self) -> None:
        w, rows, head = self.words, self.words.rows, self.words.head
        first, governor = self.first, self.governor
        has_clause = w.has(w.related("ccomp|xcomp"))
        wanting = (self.own_object < 0) & ~has_clause & ~self.copular
        # "the nets Ana mends"
        gapped = self.relative & self.has_subject & wanting & ~self.passive & w.lexicon.gapped
        gapped &= ~w.has(self.pronouns | w.related("obl") & w.tagged("ADP"))[first]
        gapped &= ~w.listed("circumstances")[governor] & ~self.has_marker
        found = np.where(gapped, governor, self.stands_for[self.own_object])
        # The first verb's object or agent is shared only when it follows the later verb too.
        shares = self.continues & wanting & (found[first] > rows)
        found = np.where(shares, found[first], found)
        self.object = np.where(self.copular, rows, found)

        determined = w.has(w.related("det|nmod:poss|flat")) | w.featured("Number=Plur|Definite=Def")
        circumstance = w.listed("times") | w.listed("units") | w.listed("means") & ~determined
        circumstance |= w.tagged("ADV|SYM|NUM") & ~w.has(w.related("nmod"))
        circumstance |= w.tagged("ADJ") & ~determined
        bare = w.tagged("NOUN") & ~determined & bool(w.lexicon.settings.means)
        agents = w.related("obl") & self.marked("agent_markers") & ~bare
        agents = (agents | w.related("obl:agent")) & ~circumstance & self.passive[head]
        agent = w.child(agents)
        self.own_agent = agent
        agent = np.where((agent < 0) & self.continues & (agent[first] > rows), agent[first], agent)
        self.agent = np.where(self.passive, self.stands_for[agent], -1)
        # The "it" of "It was reported that ..." names nothing.
        empty = (
            self.passive & w.has(w.related("ccomp|csubj")) & w.listed("placeholders")[self.subject]
        )
        self.subject = np.where(empty, -1, self.subject)


class Phrases:
    """The first and last word of what each word heads."""

    def __init__(self, c: Clauses) -> None:
        w, rows, head = c.words, c.words.rows, c.words.head
        self._words = w
        self.low, self.high = low, high = w.extents(~w.related("parataxis") & ~c.tag)
        stop = w.spelled("^([,;:(—–、（]|--)+$", w.punctuation)
        # "the plant, which closed" is about the plant whatever follows.
        self.set_off = np.where(rows > head, w.before(stop)[low], w.after(stop)[high])
        self.modifiers = w.related("det|amod|compound|flat|nummod|nmod|fixed|goeswith|clf")
        self.modifiers = self.modifiers & ~w.particles
        self.negations = w.featured("(Polarity|PronType)=Neg") | w.listed("negation")
        degree = w.related("advmod") & w.tagged("ADJ|ADV|NUM|SYM")[head] & (high == head - 1)
        degree |= (
            w.related("obl:unmarked|obl:npmod")
            & w.tagged("ADJ|ADV")[head]
            & (rows < head)
            & (rows > c.copula[head])
        )
        self.modifiers |= degree & ~(self.negations & c.predicate[head])
        further = w.related("acl|appos") | w.related("obl|advmod|advcl|ccomp|xcomp|obj") & ~(
            c.predicate[head] | (rows < head) & w.related("advmod")
        )
        # Where commas are grammar, as in German, a pronoun after one begins an essential clause.
        essential = (
            ~self.set_off | c.complement | c.relative & w.lexicon.settings.comma_before_clauses
        )
        self.parts = self.modifiers | further & essential & ~c.tag
        self.own_low, self.own_high = w.reach(self.parts, low, high)
        self.short_low, self.short_high = w.reach(self.modifiers, low, high)

    def beside(self, heads: Offsets, verbs: Offsets) -> tuple[Offsets, Offsets]:
        """The phrases of `heads`, short of these words, which they may dominate or surround."""
        low, high = self.own_low[heads], self.own_high[heads]
        for lows, highs in ((self.short_low, self.short_high), (self._words.rows,) * 2):
            low = np.where((low <= verbs) & (verbs < heads), lows[heads], low)
            high = np.where((heads < verbs) & (verbs <= high), highs[heads], high)
        return low, high
