import sys
import unicodedata
from itertools import accumulate

import numpy as np
import pytest
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from arcmill.languages import evidence, tables
from arcmill.languages.detection import detect_language
from arcmill.languages.options import Expected, shipped_languages

TEXTS = {
    "en": "The ferry left the harbour at noon, and the gulls followed it out to the open sea.",
    "de": "Die Fähre verließ den Hafen am Mittag, und die Möwen folgten ihr auf das offene Meer.",
    "es": "El barco salió del puerto al mediodía, y las gaviotas lo siguieron hasta el mar.",
    "ru": "Паром вышел из гавани в полдень, и чайки летели за ним до самого открытого моря.",
    "he": "המעבורת יצאה מהנמל בצהריים, והשחפים עקבו אחריה אל הים הפתוח.",
    "zh": "渡輪在中午離開了港口，海鷗們跟著它飛向了廣闊的大海，這是一個很好的天氣。",
    "uk": "Пором вийшов із гавані опівдні, і чайки летіли за ним аж до відкритого моря.",
    "sk": "Trajekt vyplával z prístavu napoludnie a čajky ho sprevádzali až na otvorené more.",
    "ca": "El vaixell va sortir del port al migdia, i les gavines el van seguir fins a mar oberta.",
    "gl": "O barco saíu do porto ao mediodía, e as gaivotas seguírono ata unha illa moi afastada.",
    "no": "Fergen forlot havnen klokken tolv, og måkene fulgte etter den ut på det åpne havet.",
    "af": "Die veerboot het die hawe teen die middag verlaat, en die meeue het nie gewag nie.",
    "ms": "Feri itu tidak belayar kerana ribut, dan kerajaan berkata bahawa ia mahu wang lagi.",
    "dv": "ދިވެހި ރާއްޖެ",
    "und": "404 :-) 12.5",
}
LINK = "https://www.example.org/news/why-the-harbour-will-be-closed-for-the-rest-of-this-year"
SAMOAN = "Na alu ese le vaa mai le uafu i le aoauli, ma sa mulimuli atu manulele i le sami loloto."


def long_text(*runs):
    """Numbered, as a sentence that only repeats counts once."""
    return " ".join(f"{TEXTS[code]} {n}" for code, count in runs for n in range(count))


@pytest.mark.parametrize("code", TEXTS)
def test_a_text_gets_its_standard_code(code):
    text = TEXTS[code]
    assert detect_language(text) == code
    assert detect_language(unicodedata.normalize("NFD", text)) == code
    assert detect_language(text.upper()) == code


@pytest.mark.parametrize("text", ["Ну да.", "Ага", "Он и я.", "Класс!!!", "Я", "Дом на горе."])
def test_russian_that_is_hard_to_name_goes_to_the_model_of_its_script(text):
    assert detect_language(text) == "ru"


@pytest.mark.parametrize("text", ["Γεια", "שלום", "Բարեւ", "ไทย", "ᏣᎳᎩ"])
def test_a_script_with_no_model_goes_to_none(text):
    assert detect_language(text) not in {*shipped_languages(), "und"}


def test_the_fallback_takes_no_text_of_another_script():
    assert detect_language("Thanks a lot", Expected(fallback="ru")) == "en"
    assert detect_language("Ну да.", Expected(fallback="ja")) == "ru"


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("en", "The crew mended the nets. Bees hum."),
        ("en", "It weighs 5 μg and is 3 μm wide."),
        ("en", "The word 寿司 means sushi."),
        ("en", "Kyoto (京都市) was once the capital."),
        ("en", "Soooo tasty, and sooooo cheap too!"),
        ("de", "Das ist nicht gut."),
        ("nl", "Ik weet het niet."),
        ("sv", "Jag vet inte."),
        ("id", "Saya tidak tahu."),
        ("es", "Impacto económico del turismo en zonas costeras, 1990-2010"),
        ("es", "Sistema de control automático para invernaderos"),
        ("es", "Evolución demográfica de Cantabria durante el siglo XIX"),
        ("ja", "Windows UpdateでError Codeが表示されました。"),
        ("ja", "Product Management Teamの定例MTGは金曜日に開催します。"),
        ("ja", "緑茶はβ-カロテン及び食物繊維含有量が豊富"),
        ("ja", "静岡県出身。"),
        ("zh", "今天天气很好"),
        ("uk", "Дякую тобі"),
        ("uk", "Добрий день"),
        ("ru", "Купил новый MacBook Pro with Retina Display"),
    ],
)
def test_a_short_text_reaches_its_model(code, text):
    assert detect_language(text) == code


@pytest.mark.parametrize(
    "noise",
    [
        LINK,
        "www.example.com/the-best-things-in-life-are-free",
        "@the_weather_channel @everything_about_the_world #throwbackthursday",
        "customer.support@the-shipping-company.example",
        "https://ru.example.org/wiki/История_морского_порта_и_его_окрестностей",
        "https://ja.example.org/wiki/港の歴史とその周辺について",
    ],
)
def test_links_handles_and_addresses_are_no_evidence(noise):
    assert detect_language(noise) == "und"
    short = {
        "de": "Danke für alles",
        "ru": "Смотри",
        "ja": "見てね",
        "en": "Have a look at this one now",
    }
    for code, text in short.items():
        assert detect_language(f"{text} {noise}") == detect_language(f"{noise} {text}") == code


def test_japanese_goes_on_after_a_link():
    assert detect_language(f"{LINK}を見てください") == "ja"


@pytest.mark.parametrize(
    ("code", "runs"),
    [
        ("en", [("en", 290), ("de", 10), ("en", 290)]),
        ("en", [("en", 290), ("he", 15), ("en", 290)]),
        ("de", [("de", 6), ("en", 7), ("de", 6)]),
        ("ru", [("ru", 6), ("en", 7), ("ru", 6)]),
        ("de", [("en", 12), ("de", 40), ("en", 12)]),
        ("uk", [("ru", 20), ("uk", 60), ("en", 10)]),
    ],
)
def test_the_whole_text_is_judged(code, runs):
    assert detect_language(long_text(*runs)) == code


@pytest.mark.parametrize(
    "text", ["", " \n", "OK", "12345", "👍", "Thanks!", "lol ok", "α = 0.5", "a" * 5000]
)
def test_a_text_with_no_evidence_is_undetermined(text):
    assert detect_language(text) == "und"


@pytest.mark.parametrize("text", ["Bees hum.", "Ana saw Kim.", "Alpha beta gamma.", "Item one"])
def test_repeating_a_doubtful_text_does_not_reject_it(text):
    assert detect_language(f"{text} " * 2000) in ("en", "und")


def test_a_doubtful_text_goes_to_the_likeliest_language_with_a_model():
    text = "To je môj dom"
    assert detect_language(text) == "cs"
    assert detect_language(text, Expected().including("sk")) == "sk"


def test_a_model_of_a_language_that_the_tables_lack_gets_what_fits_no_other():
    own = Expected().including("sm", "chr")
    assert detect_language(SAMOAN) not in shipped_languages()
    assert [detect_language(text, own) for text in (SAMOAN, "ᏣᎳᎩ")] == ["sm", "chr"]
    assert all(detect_language(text, own) == code for code, text in TEXTS.items())


def test_no_character_is_refused():
    everything = "".join(map(chr, range(sys.maxunicode + 1)))
    for start in range(0, len(everything), 1000):
        assert 2 <= len(detect_language(everything[start : start + 1000])) <= 3
    assert detect_language(f"\0\x85{TEXTS['de']}\ud800\uffff") == "de"


def test_the_costs_are_those_of_the_library():
    library, own = LanguageIdentifier.from_model_file(MODEL_FILE), tables.tables()
    # No n-gram comes twice and no word is a name, so that both weigh alike.
    for text in ("fährt zum", "вышел из", "港を出た"):
        points = np.array(list(map(ord, text)), np.uint32)
        script, costs, *_ = evidence.weigh(points, *own[:6], own.written_in)
        scores = (library._raw_score(f" {text} ".encode()) - library.nb_pc) / np.log(2)
        scores = scores[own.written_in[script]]
        assert np.allclose((costs - costs.min()) / evidence.NAT, scores.max() - scores, atol=0.5)


def test_damaged_tables_are_unpacked_again(tmp_path, monkeypatch):
    whole = tables.tables()
    small = tables.DetectionTables(*(array[:50] for array in whole))
    monkeypatch.setattr(tables, "cache_root", lambda: tmp_path)
    monkeypatch.setattr(tables, "_unpacked", lambda: small)
    tables.tables.__wrapped__()
    for size in (0, 200):
        [file] = tmp_path.glob("*costs.npy")
        file.write_bytes(file.read_bytes()[:size])
        assert all(map(np.array_equal, tables.tables.__wrapped__(), small))


@pytest.mark.parametrize("size", [0, 1, 9, 10, 11, 257])
def test_walking_in_stretches_gives_the_states_of_one_walk(size):
    """A random automaton forgets slowly, so most joints need mending."""
    chance = np.random.default_rng(size)
    moves, rows = chance.integers(0, 50, (50, 256)), chance.permutation(50)
    utf8, states = chance.integers(0, 256, size), np.zeros(size, np.int64)
    evidence._walk(utf8, moves, rows, states)
    expected = accumulate([ord(" "), *utf8], lambda at, byte: moves[rows[at], byte], initial=0)
    assert states.tolist() == list(expected)[2:]
