"""Which paragraphs leave their document's model, and which sentences are prose."""

import textwrap
from functools import cache
from itertools import chain

import pyarrow as pa
import pytest

import arcmill
from arcmill.languages.grammar import grammar_of
from arcmill.languages.options import Expected, shipped_languages
from arcmill.models.passages import Texts, find_passages

EN = "The ferry left the harbour at noon, and the gulls followed it out to the open sea."
FR = "Le bateau a quitté le port à midi, et les mouettes l'ont suivi jusqu'à la haute mer."
load = cache(arcmill.load)


def foreign(text, main="en", newlines="auto"):
    found = find_passages(Texts(pa.array(["", text, EN]).slice(1), main), newlines, Expected())
    return [(language, text[start:end]) for start, end, language in found.get(0, [])]


@pytest.mark.parametrize("gap", ["\n\n", "\n", "\r\n", " \r\n\r\n  ", "\u2029", "\u2028"])
def test_a_paragraph_is_found_between_any_breaks(gap):
    assert foreign(gap.join([f"{EN} {EN} Café.", FR, EN]) + gap) == [("fr", FR)]


@pytest.mark.parametrize(
    "line",
    [
        "Deutsche Gesellschaft für Internationale Zusammenarbeit",
        "Ministère de l'Éducation nationale et de la Jeunesse",
        "C'est la vie!",
        "Je ne sais quoi.",
        "She said that it had a certain je ne sais quoi, and left.",
        "Владимир Владимирович Маяковский",
        "東京都千代田区霞が関",
        "What does ひっくり返ってた exactly mean here?",
        "https://example.org/nachrichten/die-faehre-fuhr-am-mittag-hinaus",
        "for (int i = 0; i < len; i++) { suma += datos[i] * peso(i); }",
    ],
)
def test_a_name_or_a_few_words_switch_no_model(line):
    assert foreign(f"{EN}\n\n{line}\n\n{EN}") == []


def test_a_short_line_goes_with_its_neighbour_unless_it_is_a_name():
    lines = [EN, "Jean-Luc Beaumont", FR, "Merci beaucoup !", EN, EN]
    assert foreign("\n\n".join(lines)) == [("fr", FR), ("fr", "Merci beaucoup !")]


def test_a_wrapped_paragraph_goes_whole():
    english, french = (textwrap.fill(f"{text} {text}", 60) for text in (EN, FR))
    for newlines in ("auto", "space"):
        assert foreign(f"{english}\n\n{french}\n\n{english}", newlines=newlines) == [("fr", french)]
    assert foreign(f"{EN}\n{FR}\n{EN}", newlines="space") == []


def test_a_label_that_no_paragraph_bears_out_is_trusted():
    assert foreign(f"{EN}\n\n{EN}", main="de") == []


# A line that is prose starts with +.
PAGES = [
    "en\nHome\nNews\nAbout us\nSign in\n+The ferry left at noon.\n+It rained.\n"
    "We use cookies to improve your experience.\nYou can change your cookie choices later.\n"
    "Privacy Policy\nAll rights reserved.",
    'en\n+"Are you coming?"\n+"No."\n+"Why not?"\n+"Tired."\n+He left.',
    "en\n+lol same",
    "en\n+Great food, friendly staff",
    "en\nHome | About | Products | Contact",
    "en\n+Here is the table.\n| Year | Sales |\n| 2020 | 1,200 |\nAnna\t34\tOslo\n+Sales rose.",
    "en\n+The function adds two numbers.\ndef add(a, b):\nconsole.log(x);\n+It returns their sum.",
    "en\n+Cookies are small files that websites store in your browser.\n"
    '+The banner that says "We use cookies" annoys most people.\n+We baked cookies for Anna.',
    "de\nStartseite\nÜber uns\nKontakt\n+Es regnete.\nWir verwenden Cookies, um besser zu werden.",
    "ru\nГлавная\nНовости\nКонтакты\n+Паром ушёл в полдень.\nВсе права защищены.",
    "ja\nホーム\n会社概要\nログイン\n+雨が降っていた。\n当サイトではCookieを使用しています。",
]


@pytest.mark.parametrize("page", PAGES)
def test_prose_is_told_from_the_rest_of_a_page(page):
    language, *lines = page.split("\n")
    text = "\n\n".join(line.removeprefix("+") for line in lines)
    rows = load(language)(pa.array([text])).sentences
    prose = rows.filter(rows["prose"])["text"].to_pylist()
    assert prose == [line[1:] for line in lines if line[0] == "+"]


def test_other_documents_change_no_verdict():
    texts = [page.replace("+", "").replace("\n", "\n\n")[4:] for page in PAGES[:8]]
    alone = [load("en")(pa.array([text])).sentences["prose"].to_pylist() for text in texts]
    assert load("en")(pa.array(texts)).sentences["prose"].to_pylist() == [*chain(*alone)]


def test_each_shipped_language_has_the_wordings_of_notices():
    for language in shipped_languages():
        assert set(grammar_of(language).prose) == {"formulas", "topics", "voices"}
