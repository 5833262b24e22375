import pytest

from arcmill.languages.codes import language_code
from arcmill.languages.shares import language_notice


@pytest.mark.parametrize(
    "label",
    [
        "de",
        "DE",
        "deu",
        "ger",
        "deu_Latn",
        "de-AT",
        "de_CH",
        "__label__de",
        "deu,eng",
        ["deu", "en"],
    ],
)
def test_the_spellings_of_dumps_give_one_code(label):
    assert language_code(label) == "de"


def test_a_variety_counts_as_its_language():
    assert list(map(language_code, ["cmn_Hant", "arb_Arab", "nob", "iw"])) == [
        "zh",
        "ar",
        "no",
        "he",
    ]


@pytest.mark.parametrize(
    "label", [None, 7, "", [], "und", "unknown", "xx", "mul", "0.93", {"a": 1}]
)
def test_a_label_that_names_no_language_gives_none(label):
    assert language_code(label) is None


@pytest.mark.parametrize(
    ("counts", "language", "said"),
    [
        ({"en": 70, "de": 20, "es": 10}, "en", "about 30% of the documents are not in the model's"),
        ({"de": 1}, "en", "language, en (de 100%)"),
        ({"de": 80, "en": 20}, None, "the language of the rest, de (en 20%)"),
        ({"de": 100}, None, None),
        ({"en": 95, "de": 5}, "en", None),
        ({"en": 7, "de": 1}, "en", None),
        ({"und": 90, "en": 5, "de": 5}, "en", None),
        ({}, "en", None),
    ],
)
def test_a_notable_share_in_another_language_is_told(counts, language, said):
    notice = language_notice(counts, language)
    assert said in notice if said else notice is None
