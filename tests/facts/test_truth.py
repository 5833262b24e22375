"""What the shipped models and word lists make of texts that hedge, deny and quote."""

import pickle
from dataclasses import asdict
from functools import cache

import pytest

import arcmill
from benchmarks.wordings import WORDINGS, is_right, read_wordings

parser = cache(arcmill.load)

# A fact is subject|predicate lemma|object, and then what is not plain about it.
FACTS = [
    ("en", "Acme denied bribing the minister.", "Acme|bribe|the minister|denied"),
    ("en", "Acme was accused of bribing the minister.", "Acme|bribe|the minister|reported"),
    ("en", "Acme allegedly bribed the minister.", "Acme|bribe|the minister|reported"),
    ("en", "According to Globex, Acme bribed the minister.", "Acme|bribe|the minister|reported"),
    ("en", "It is false that Acme bribed the minister.", "Acme|bribe|the minister|negated"),
    ("en", "The court stopped Acme from buying Globex.", "Acme|buy|Globex|prevented"),
    ("en", "A storm kept the ferry from leaving the port.", "the ferry|leave|the port|prevented"),
    ("en", "Acme almost bought Globex.", "Acme|buy|Globex|almost"),
    ("en", "Acme managed to buy Globex.", "Acme|buy|Globex"),
    ("en", "Acme did not manage to buy Globex.", "Acme|buy|Globex|negated"),
    ("en", "Acme did not deny bribing the minister.", "Acme|bribe|the minister|unknown"),
    ("en", "Acme contemplated buying Globex.", "Acme|buy|Globex|unknown"),
    ("en", "They forgot that Acme bought Globex.", "Acme|buy|Globex"),
    ("en", '"We lost money. We will close two plants," Smith said.', "We|lose|money|reported"),
    ("en", "He found a way of living abroad.", "He|find|a way of living abroad"),
    ("en", "The minister instead praised the deal.", "The minister|praise|the deal"),
    ("en", "The 31-year-old is 31 years old.", "The 31-year-old|be|31 years old"),
    ("fr", "Le ministre a fait un pas.", "Le ministre|faire|un pas"),
    ("de", "Siemens will Alstom kaufen.", "Siemens|kaufen|Alstom|wanted"),
    ("de", "Siemens gab den Verlust an.", "Siemens|angeben|den Verlust"),
    ("de", "Siemens hat den Verlust angegeben.", "Siemens|angeben|den Verlust"),
    ("fr", "Renault a refusé de racheter Nissan.", "Renault|racheter|Nissan|negated"),
    ("es", "Se vendieron las casas.", "None|vender|las casas"),
]


@pytest.mark.parametrize(("language", "text", "expected"), FACTS, ids=[row[1] for row in FACTS])
def test_a_fact_says_what_the_text_does(language, text, expected):
    found = [
        "|".join(
            [str(fact.subject), fact.predicate_lemma, str(fact.object)]
            + ["negated"] * fact.negated
            + [fact.modality] * (fact.modality != "asserted")
        )
        for fact in parser(language)(text).facts
        if fact.predicate_lemma == expected.split("|")[1]
    ]
    assert found == [expected]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            'Jane Smith never said "I hate the customers."',
            ("Jane Smith", "I hate the customers", True),
        ),
        (
            '"We lost money. We will close two plants," Smith said.',
            ("Smith", "We lost money. We will close two plants", False),
        ),
        ('Smith said "we will go.', ("Smith", "we will go", False)),
    ],
)
def test_a_quotation_is_whole_and_may_be_negated(text, expected):
    (found,) = parser("en")(text).quotations
    assert (found.speaker, found.quotation, found.negated) == expected
    assert found.direct


def test_arguments_have_their_markers_and_roles():
    texts = [
        "The union voted for the deal.",
        "The union voted against the deal.",
        "On Monday she sold the ship to him in Lisbon for 5 million euros because it leaked.",
    ]
    facts = [document.facts[0] for document in parser("en")(texts)]
    assert [fact.statement + "." for fact in facts] == texts
    assert [[(row.role, row.marker, row.text) for row in fact.arguments] for fact in facts] == [
        [("other", "for", "the deal")],
        [("other", "against", "the deal")],
        [
            ("time", "on", "Monday"),
            ("recipient", "to", "him"),
            ("place", "in", "Lisbon"),
            ("amount", "for", "5 million euros"),
            ("clause", "because", "it leaked"),
        ],
    ]


@pytest.mark.parametrize("language", ["en", "de", "es", "fr", "ru"])
def test_nine_wordings_in_ten_are_right(language):
    own = [wording for wording in read_wordings(WORDINGS) if wording.language == language]
    right = list(map(is_right, own, parser(language)(wording.text for wording in own)))
    assert sum(right) >= 0.9 * len(own) > 0


def test_a_word_knows_its_children_and_its_subtree():
    (parsed,) = parser("en")("The crew mended the old nets.")
    for sentence in (parsed, pickle.loads(pickle.dumps(parsed))):
        assert [word.form for word in sentence[2].children] == ["crew", "nets", "."]
        assert [word.form for word in sentence[5].subtree] == ["the", "old", "nets"]
    assert asdict(parsed[0])["form"] == "The"
