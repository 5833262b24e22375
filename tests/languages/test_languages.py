import sys

import pytest

from arcmill.languages.codes import language_code
from arcmill.languages.detection import detect_language
from arcmill.languages.shares import language_notice

TEXTS = {
    "en": "The ferry left the harbour at noon, and the gulls followed it out to the open sea.",
    "de": "Die Fähre verließ den Hafen am Mittag, und die Möwen folgten ihr auf das offene Meer.",
    "es": "El barco salió del puerto al mediodía, y las gaviotas lo siguieron hasta el mar.",
    "he": "המעבורת יצאה מהנמל בצהריים, והשחפים עקבו אחריה אל הים הפתוח.",
    "zh": "渡輪在中午離開了港口，海鷗們跟著它飛向了廣闊的大海，這是一個很好的天氣。",
    "und": "404 :-) 12.5",
}


@pytest.mark.parametrize("code", TEXTS)
def test_a_text_gets_its_standard_code(code):
    assert detect_language(TEXTS[code]) == code


def test_no_character_is_refused():
    everything = "".join(map(chr, range(sys.maxunicode + 1)))
    for start in range(0, len(everything), 1000):
        assert 2 <= len(detect_language(everything[start : start + 1000])) <= 3
    assert detect_language(f"\0\x85{TEXTS['de']}\ud800\uffff") == "de"
    assert detect_language("") == "und"


def test_a_page_is_not_judged_by_its_menus():
    assert (
        detect_language(" ".join([TEXTS["en"]] * 15 + [TEXTS["de"]] * 30 + [TEXTS["en"]] * 15))
        == "de"
    )


@pytest.mark.parametrize("text", ["Thanks!", "Merci bien", "lol ok"])
def test_a_few_plain_letters_are_too_short_to_tell(text):
    assert detect_language(text) == "und"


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
