import sys
from collections import Counter
from unittest.mock import patch

import pyarrow as pa
import pytest

from arcmill.languages import shares
from arcmill.languages.detection import detect_language
from arcmill.languages.shares import LanguageTally, language_notice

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


def tally(texts, batch):
    found = LanguageTally()
    for start in range(0, len(texts), batch):
        found.add(pa.array(texts[start : start + batch]))
    return found.counts


def test_a_few_documents_are_counted_exactly():
    codes = ["en", "de", "und", "en", "es"] * 6
    assert tally([TEXTS[code] for code in codes], 7) == Counter(codes)


@pytest.mark.parametrize(
    "codes", [["en"] * 75_000 + ["de"] * 25_000, ["en", "en", "de", "en"] * 25_000]
)
def test_many_are_estimated_from_a_few_hundred_in_batches_of_any_size(codes):
    texts = [TEXTS[code] for code in codes]
    with patch.object(shares, "detect_language", wraps=detect_language) as looks:
        counts = tally(texts, 1000)
    assert looks.call_count < 900
    assert sum(counts.values()) == len(texts)
    assert counts["de"] / len(texts) == pytest.approx(0.25, abs=0.06)
    assert tally(texts, 77) == counts


@pytest.mark.parametrize(
    ("counts", "model", "said"),
    [
        ({"en": 70, "de": 20, "es": 10}, "en", "about 30% of the documents are not in the model's"),
        ({"de": 1}, "en", "language, en (de 100%)"),
        ({"de": 80, "en": 20}, "/models/mine", "the language of the rest, de (en 20%)"),
        ({"de": 100}, "/models/mine", None),
        ({"en": 95, "de": 5}, "en", None),
        ({"en": 7, "de": 1}, "en", None),
        ({"und": 90, "en": 5, "de": 5}, "en", None),
        ({}, "en", None),
    ],
)
def test_a_notable_share_in_another_language_is_told(counts, model, said):
    notice = language_notice(counts, model)
    assert said in notice if said else notice is None
