-- Who did what, from Universal Dependencies relations: `statements` by the numbers of the words,
-- and `triples` as lemmas and names.
--
--   passives      "Nets are mended by Ana" gives (Ana, mend, net); with no agent, subject is null
--   particles     "She gave it up" gives (she, give up, it)
--   conjuncts     "Ana and Bo buy and sell fish" gives four rows
--   relatives     "the nets that Ana mends" gives (Ana, mend, net)
--   control       "Ana wants to mend nets" and "Bo asked Ana to mend nets" give (Ana, mend, net)
--   participles   "the crew mending the nets" gives (crew, mend, net)
--   negation      not, never, or no or neither on an argument, but not "not only"
--
-- A sentence's `edges` say who shares what. Where it has none, that is worked out from its tree.
-- The lists of words are English, but for negation. Other languages are covered where they mark
-- Polarity=Neg, PronType=Neg, PronType=Rel and obl:agent.

-- The listed words are those of the shipped languages whose treebanks give them no such feature.
CREATE OR REPLACE MACRO denies(lemma, feats) AS
    regexp_matches(coalesce(feats, ''), '(Polarity|PronType)=Neg')
    OR lemma IN ('nie', 'niemals', 'niet', 'nooit', 'geen', 'nunca', 'jamás', 'jamais', 'никогда');

-- The modality that a lemma gives to the verb that it is the auxiliary of, or that it controls.
CREATE OR REPLACE MACRO modality_of(lemma, as_auxiliary) AS CASE
    WHEN as_auxiliary THEN CASE
        WHEN lemma IN ('can', 'could', 'may', 'might') THEN 'possible'
        WHEN lemma IN ('must', 'should', 'ought', 'need') THEN 'necessary'
        WHEN lemma IN ('will', 'shall') THEN 'future'
        WHEN lemma = 'would' THEN 'conditional'
    END
    WHEN lemma IN ('want', 'wish', 'hope', 'like', 'love', 'prefer', 'desire', 'eager', 'keen') THEN 'wanted'
    WHEN lemma IN (
        'plan', 'intend', 'aim', 'decide', 'agree', 'promise', 'vow', 'pledge', 'offer', 'propose',
        'prepare', 'threaten', 'mean', 'consider', 'willing', 'ready'
    ) THEN 'intended'
    WHEN lemma IN ('try', 'attempt', 'seek', 'struggle') THEN 'attempted'
    WHEN lemma IN ('ask', 'urge', 'tell', 'order', 'invite', 'advise', 'encourage', 'request') THEN 'requested'
    WHEN lemma IN ('have', 'need', 'require', 'suppose', 'oblige') THEN 'necessary'
    WHEN lemma IN ('able', 'allow', 'permit', 'seem', 'appear', 'likely') THEN 'possible'
    WHEN lemma IN ('go', 'expect', 'set', 'schedule', 'about', 'due') THEN 'future'
    WHEN lemma IN ('say', 'claim', 'allege', 'believe', 'think', 'report') THEN 'reported'
END;

-- After "by", a word that tells when, how much or by what means, and so names no agent.
CREATE OR REPLACE MACRO is_circumstance(lemma, upos, is_bare, has_of) AS
    upos IN ('ADV', 'ADJ', 'SYM', 'NUM') AND NOT has_of AND (is_bare OR upos <> 'ADJ')
    OR lower(lemma) IN (
        'monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday', 'sunday', 'noon',
        'midday', 'midnight', 'morning', 'afternoon', 'evening', 'night', 'nightfall', 'dawn',
        'dusk', 'today', 'tonight', 'tomorrow', 'yesterday', 'weekend', 'minute', 'hour', 'day',
        'week', 'month', 'year', 'decade', 'century', 'spring', 'summer', 'autumn', 'winter',
        'christmas', 'easter', 'time', 'end', 'deadline', 'then', 'now', 'pm', 'am', 'p.m.', 'a.m.',
        'o''clock', 'percent', 'cent', '%', 'half', 'margin', 'way', 'means'
    )
    OR is_bare AND lower(lemma) IN (
        'january', 'february', 'march', 'april', 'may', 'june', 'july', 'august', 'september',
        'october', 'november', 'december', 'hand', 'car', 'bus', 'train', 'rail', 'road', 'sea',
        'air', 'boat', 'ship', 'ferry', 'plane', 'truck', 'lorry', 'helicopter', 'ambulance', 'post',
        'mail', 'email', 'e-mail', 'fax', 'phone', 'telephone', 'cheque', 'check', 'card', 'force',
        'accident', 'chance', 'mistake', 'default', 'design', 'name', 'heart'
    );

-- A row for each predicate with each of its subjects and objects. One of the two may be null.
-- A copula's predicate is `be`, and its object is the complement.
CREATE OR REPLACE VIEW statements AS
WITH RECURSIVE
-- What a word's dependents say about it.
marks AS MATERIALIZED (
    SELECT doc_key, sentence, head AS word,
        string_agg(coalesce(lemma, form), ' ' ORDER BY arcs.word) FILTER (deprel = 'compound:prt') AS particle,
        list(arcs.word) FILTER (
            deprel = 'advmod' AND (lemma IN ('not', 'never') OR denies(lemma, feats))
            OR deprel = 'aux' AND feats LIKE '%Polarity=Neg%'
        ) AS nots,
        list(arcs.word - 1) FILTER (
            deprel = 'advmod' AND lemma IN (
                'only', 'just', 'merely', 'simply', 'nur', 'solo', 'sólo', 'só', 'apenas', 'soltanto',
                'seulement', 'alleen', 'bara', 'только'
            )
        ) AS before_only,
        bool_or(deprel = 'det' AND (lemma IN ('no', 'neither') OR denies(lemma, feats))
            OR deprel = 'cc:preconj' AND lemma = 'neither') AS has_no,
        bool_or(deprel = 'mark') AS has_mark,
        bool_or(deprel = 'case' AND lemma = 'by') AS has_by,
        bool_or(deprel = 'cc' AND lemma IN ('or', 'nor')) AS has_or,
        bool_or(deprel = 'aux') AS has_aux,
        bool_or(deprel = 'mark' AND lemma = 'to') AS has_to,
        bool_or(deprel = 'mark' AND lemma = 'without') AS has_without,
        bool_or(deprel = 'mark' AND lemma IN ('if', 'unless', 'whether')) AS has_if,
        bool_or(deprel = 'punct' AND form LIKE '?%') AS is_question,
        bool_or(deprel IN ('det', 'nmod:poss', 'flat')) AS is_determined,
        bool_or(deprel = 'nmod') AS has_of,
        bool_or(deprel IN ('aux:pass', 'nsubj:pass', 'csubj:pass')) AS has_passive,
        bool_or(deprel IN ('nsubj', 'nsubj:pass', 'csubj', 'csubj:pass', 'expl')) AS has_subject,
        bool_or(deprel = 'obj') AS has_object,
        bool_or(deprel IN ('ccomp', 'xcomp')) AS has_clause,
        bool_or(deprel IN ('ccomp', 'csubj', 'csubj:pass')) AS has_that,
        bool_or(deprel = 'xcomp' AND upos = 'VERB') AS controls,
        bool_or(deprel = 'obl' AND upos = 'ADP' OR feats LIKE '%PronType=Rel%') AS has_no_gap,
        arg_min(modality_of(lemma, true), arcs.word) FILTER (deprel = 'aux') AS modality,
        min(arcs.word) FILTER (deprel = 'cop') AS copula_word,
        arg_min(coalesce(lemma, form), arcs.word) FILTER (deprel = 'cop') AS copula
    FROM arcs
    WHERE deprel NOT IN ('amod', 'compound', 'nummod', 'conj', 'root')
        AND (deprel <> 'case' OR lemma = 'by') AND (deprel <> 'punct' OR form LIKE '?%')
    GROUP BY doc_key, sentence, head
),
predicates AS MATERIALIZED (
    SELECT v.doc_key, v.doc_id, v.sentence, v.word, v.head, v.confidence, v.head_lemma, own.copula_word,
        coalesce(own.copula, concat_ws(' ', coalesce(v.lemma, v.form), own.particle)) AS predicate,
        CASE WHEN v.deprel LIKE '%:relcl' THEN 'relative' ELSE split_part(v.deprel, ':', 1) END AS link,
        own.has_subject IS true AS has_subject, own.has_object IS true AS has_object,
        own.has_clause IS true AS has_clause, own.controls IS true AS controls,
        own.has_to IS true AS has_to, own.has_mark IS true AS has_mark,
        own.has_no_gap IS true AS has_no_gap, own.has_that IS true AS has_that,
        link = 'conj' AND own.has_subject IS NOT true AS continues,
        regexp_matches(v.feats, 'VerbForm=(Part|Ger|Inf|Conv)') AND own.has_aux IS NOT true AS is_bare,
        (
            own.copula IS NULL AND (own.has_passive OR v.feats LIKE '%Voice=Pass%'
            OR (link = 'acl' OR continues AND above.has_passive AND own.has_object IS NOT true)
                AND is_bare AND v.feats LIKE '%VerbForm=Part%' AND v.feats NOT LIKE '%Tense=Pres%')
        ) IS true AS passive,
        (
            len(own.nots) > len(list_intersect(own.nots, coalesce(own.before_only, [])))
            OR v.feats LIKE '%Polarity=Neg%' OR own.has_without
            OR own.has_no AND own.copula IS NULL
            OR link = 'xcomp' AND v.head_lemma IN ('fail', 'refuse', 'decline', 'unable', 'unwilling')
        ) IS true AS negated,
        own.has_or IS true AS has_or,
        coalesce(
            CASE WHEN own.has_if THEN 'conditional' WHEN own.is_question THEN 'asked' END,
            own.modality,
            CASE
                WHEN v.feats LIKE '%Mood=Imp%' THEN 'requested'
                WHEN link = 'xcomp' THEN modality_of(v.head_lemma, false)
                WHEN link IN ('advcl', 'acl') AND own.has_to THEN 'intended'
                WHEN link = 'ccomp' THEN if(v.head_lemma IN ('hope', 'wish'), 'wanted', 'reported')
            END
        ) AS modality,
        -- A later conjunct with an auxiliary of its own takes over no modality.
        link = 'xcomp' OR continues AND own.has_aux IS NOT true AS inherits,
        above.has_passive IS true AS under_passive
    FROM arcs v
    LEFT JOIN marks own USING (doc_key, sentence, word)
    LEFT JOIN marks above
        ON above.doc_key = v.doc_key AND above.sentence = v.sentence AND above.word = v.head
    WHERE v.upos = 'VERB' OR own.copula IS NOT NULL OR v.upos = 'ADJ' AND own.controls
),
-- The words that can be arguments. `role` is the grammatical one, before any passive is undone.
nominals AS MATERIALIZED (
    SELECT doc_key, sentence, word, head, deprel, confidence, has_or IS true AS has_or,
        feats LIKE '%PronType=Rel%' AS is_relative, lemma IS NOT DISTINCT FROM 'it' AS is_it,
        (has_no OR lemma IN ('nobody', 'nothing', 'none')) IS true AS negated,
        (has_by OR deprel = 'obl:agent') AND NOT (has_by IS true AND is_circumstance(
            coalesce(lemma, form), upos, is_determined IS NOT true, has_of IS true
        ) IS true) AS is_agent
    FROM arcs LEFT JOIN marks USING (doc_key, sentence, word)
    WHERE deprel NOT IN ('punct', 'case', 'cc', 'aux', 'mark')
),
graphs AS (SELECT DISTINCT doc_key, sentence FROM edges),
direct AS (
    SELECT n.doc_key, n.sentence, n.head AS verb, n.deprel,
        CASE WHEN is_relative AND link = 'relative' THEN p.head ELSE n.word END AS word
    FROM nominals n ANTI JOIN graphs USING (doc_key, sentence)
    JOIN predicates p ON p.doc_key = n.doc_key AND p.sentence = n.sentence AND p.word = n.head
    WHERE n.deprel IN ('nsubj', 'nsubj:pass', 'obj', 'iobj', 'obl:agent') OR n.deprel = 'obl' AND is_agent
    UNION ALL
    -- "the nets Ana mends"
    SELECT doc_key, sentence, word, 'obj', head FROM predicates ANTI JOIN graphs USING (doc_key, sentence)
    WHERE link = 'relative' AND has_subject AND copula_word IS NULL
        AND NOT (has_object OR has_clause OR has_no_gap OR passive)
        AND head_lemma NOT IN ('way', 'time', 'day', 'year', 'moment', 'place', 'reason', 'night')
),
with_conjuncts AS (
    FROM direct
    UNION ALL
    SELECT d.doc_key, d.sentence, d.verb, d.deprel, c.word
    FROM direct d JOIN nominals c ON c.doc_key = d.doc_key AND c.sentence = d.sentence AND c.head = d.word
    WHERE c.deprel = 'conj' AND (d.word < d.verb) = (c.word < d.verb)
),
links AS MATERIALIZED (
    SELECT doc_key, sentence, verb, word, CASE
        WHEN deprel LIKE 'nsubj%' THEN 'subject' WHEN deprel LIKE 'obl%' THEN 'agent' ELSE deprel
    END AS role
    FROM (
        FROM with_conjuncts
        UNION ALL
        -- The first verb's object or agent is shared only when it follows the later verb too.
        SELECT a.doc_key, a.sentence, p.word, a.deprel, a.word
        FROM with_conjuncts a JOIN predicates p
            ON p.doc_key = a.doc_key AND p.sentence = a.sentence AND p.head = a.verb
        WHERE continues AND a.deprel NOT LIKE 'nsubj%' AND a.word > p.word AND NOT (has_object OR has_clause)
        UNION ALL
        SELECT doc_key, sentence, head, deprel, word FROM edges
        WHERE deprel LIKE 'nsubj%' AND deprel <> 'nsubj:outer' OR deprel IN ('obj', 'iobj', 'obl:agent', 'obl:by')
    )
),
lacking AS MATERIALIZED (
    FROM predicates p WHERE NOT has_subject AND NOT EXISTS (
        FROM links l
        WHERE l.doc_key = p.doc_key AND l.sentence = p.sentence AND l.verb = p.word AND role = 'subject'
    )
),
controllers AS MATERIALIZED (
    SELECT p.doc_key, p.sentence, p.word AS verb, l.word
    FROM lacking p JOIN links l ON l.doc_key = p.doc_key AND l.sentence = p.sentence AND l.verb = p.head
    WHERE link = 'xcomp' AND role IN ('obj', 'iobj') AND head_lemma IS DISTINCT FROM 'promise'
),
heirs AS MATERIALIZED (
    SELECT doc_key, sentence, word, head FROM lacking
    WHERE (link IN ('conj', 'xcomp') OR link = 'advcl' AND is_bare AND NOT (has_to AND under_passive))
        AND (doc_key, sentence, word) NOT IN (SELECT (doc_key, sentence, verb) FROM controllers)
),
subjects AS (
    (
        SELECT doc_key, sentence, verb, word FROM links WHERE role = 'subject'
        UNION ALL FROM controllers
        UNION ALL SELECT doc_key, sentence, word, head FROM lacking
        WHERE link = 'acl' AND is_bare AND NOT has_mark
    )
    UNION ALL
    SELECT h.doc_key, h.sentence, h.word, s.word
    FROM subjects s JOIN heirs h ON h.doc_key = s.doc_key AND h.sentence = s.sentence AND h.head = s.verb
),
-- Negation and modality come down from a verb to those that it controls, and to its conjuncts.
moods AS (
    SELECT doc_key, sentence, word, negated, modality FROM predicates p
    WHERE NOT inherits OR (doc_key, sentence, head) NOT IN (SELECT (doc_key, sentence, word) FROM predicates)
    UNION ALL
    SELECT p.doc_key, p.sentence, p.word,
        CASE WHEN link = 'xcomp' THEN p.negated <> m.negated ELSE p.negated OR m.negated AND has_or END,
        coalesce(p.modality, m.modality)
    FROM moods m JOIN predicates p ON p.doc_key = m.doc_key AND p.sentence = m.sentence AND p.head = m.word
    WHERE inherits
),
roles AS MATERIALIZED (
    SELECT DISTINCT a.doc_key, a.sentence, a.verb, a.word, n.confidence,
        n.negated OR (n.deprel = 'conj' AND n.has_or AND first.negated) IS true AS negated,
        CASE WHEN passive THEN role = 'agent' ELSE role = 'subject' END AS is_subject
    FROM (
        SELECT *, 'subject' AS role FROM subjects
        UNION ALL FROM links WHERE role IN ('obj', 'agent')
        UNION ALL SELECT doc_key, sentence, word, word, 'obj' FROM predicates WHERE copula_word > 0
    ) a
    JOIN predicates p ON p.doc_key = a.doc_key AND p.sentence = a.sentence AND p.word = a.verb
    JOIN nominals n ON n.doc_key = a.doc_key AND n.sentence = a.sentence AND n.word = a.word
    LEFT JOIN nominals first ON first.doc_key = n.doc_key AND first.sentence = n.sentence AND first.word = n.head
    WHERE (role <> 'agent' OR passive AND (n.is_agent OR n.deprel NOT LIKE 'obl%'))
        -- The "it" of "It was reported that ..." names nothing.
        AND NOT (role = 'subject' AND passive AND has_that AND n.is_it)
)
SELECT doc_key, p.doc_id, sentence, s.word AS subject_word,
    coalesce(copula_word, verb) AS predicate_word, o.word AS object_word, predicate,
    m.negated OR (s.negated OR o.negated) IS true AS negated,
    coalesce(m.modality, 'asserted') AS modality,
    CASE WHEN copula_word > 0 THEN 'copular' WHEN passive THEN 'passive' ELSE 'active' END AS voice,
    least(p.confidence, s.confidence, o.confidence) AS confidence
FROM (FROM roles WHERE is_subject) s
FULL JOIN (FROM roles WHERE NOT is_subject) o USING (doc_key, sentence, verb)
JOIN (SELECT * RENAME (word AS verb) FROM predicates) p USING (doc_key, sentence, verb)
JOIN (SELECT * RENAME (word AS verb) FROM moods) m USING (doc_key, sentence, verb)
-- "wants" in "wants to sell" states nothing of its own.
WHERE NOT controls OR o.word <> verb;

-- A row for each word: its lemma, or the whole name that it heads, such as "Bank of England".
CREATE OR REPLACE VIEW names AS
WITH RECURSIVE
parts AS MATERIALIZED (
    SELECT doc_key, sentence, word, head,
        deprel IN ('flat', 'flat:name', 'compound', 'nummod') AND upos IN ('PROPN', 'NUM', 'X')
        OR deprel IN ('amod', 'compound', 'nmod:desc') AND (deprel <> 'nmod:desc' OR word > head)
            AND regexp_matches(form, '^\p{Lu}') AND (word > 1 OR lemma = form)
        OR deprel = 'nmod' AND upos = 'PROPN' AND word = head + 2 AND (doc_key, sentence, word - 1) IN (
            SELECT (doc_key, sentence, word) FROM arcs WHERE lemma = 'of'
        ) AS belongs
    FROM arcs WHERE head_upos = 'PROPN'
),
members AS (
    SELECT doc_key, sentence, word AS top, word FROM arcs WHERE upos = 'PROPN'
    UNION ALL
    SELECT p.doc_key, p.sentence, top, p.word
    FROM members m JOIN parts p ON p.doc_key = m.doc_key AND p.sentence = m.sentence AND p.head = m.word
    WHERE belongs
),
extents AS (
    SELECT doc_key, sentence, top AS word, unnest(range(min(members.word), max(members.word) + 1)) AS part
    FROM members GROUP BY doc_key, sentence, top HAVING count(*) > 1
),
spelled AS (
    SELECT doc_key, sentence, word, string_agg(gap || form, '' ORDER BY part) AS name
    FROM (
        SELECT e.*, form, CASE
            WHEN start_char > lag(end_char) OVER (PARTITION BY e.doc_key, e.sentence, e.word ORDER BY part)
            THEN ' ' ELSE ''
        END AS gap
        FROM extents e JOIN arcs a ON a.doc_key = e.doc_key AND a.sentence = e.sentence AND a.word = part
    )
    GROUP BY ALL
)
SELECT doc_key, sentence, word, coalesce(name, lemma, form) AS name
FROM arcs LEFT JOIN spelled USING (doc_key, sentence, word);

-- The statements of verbs that have an object, and a subject or the passive voice.
CREATE OR REPLACE VIEW triples AS
WITH named AS MATERIALIZED (FROM names)
SELECT t.doc_key, t.doc_id, t.sentence, s.name AS subject, predicate AS verb, o.name AS object,
    negated, voice = 'passive' AS passive,
    subject_word, predicate_word AS verb_word, object_word, confidence
FROM statements t
JOIN named o ON o.doc_key = t.doc_key AND o.sentence = t.sentence AND o.word = object_word
LEFT JOIN named s ON s.doc_key = t.doc_key AND s.sentence = t.sentence AND s.word = subject_word
WHERE voice = 'passive' OR voice = 'active' AND subject_word IS NOT NULL;
