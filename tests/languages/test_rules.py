"""The rules that correct a segmenter and lemmas, on model-written text."""

import json
import shutil
from functools import cache

import pyarrow as pa
import pytest

from arcmill.models.folder import ModelConfig
from arcmill.models.loaded import LoadedModel
from arcmill.models.locate import shipped_models
from arcmill.models.options import ParserOptions
from tests.support import shared_data

pytestmark = pytest.mark.xdist_group("languages")
# A bar stands between sentences.
SENTENCES = {
    "cs": [
        "Schůze začne v 9 hod. 30 min. v sále.",
        "Narodil se 5. 11. 1987 v Liberci.",
        "Koupili chleba, sýr atd. | Pak odjeli.",
    ],
    "de": [
        "Beim 137. Stadtlauf starteten tausend Läufer.",
        "Die Miete beträgt 700 Euro zzgl. Nebenkosten.",
        "Das Spiel endete in Runde 12. | Danach gingen alle heim.",
        "Er liest z. B. Romane.",
    ],
    "es": ["¿Sales? | ¿O te quedas?", "¡Corre! | ¡Que se va el tren!", "¿Vienes?, preguntó ella."],
    "fr": [
        "Elle murmura : « Je reviendrai. » | Puis elle ferma la porte.",
        "« Quelle chance ! » | Marie sauta de joie.",
        "« Tu viens ? » demanda Paul.",
        "Il hésita. | « Je ne sais pas », dit-il.",
    ],
    "ja": [
        "会議は何時からですか？|資料はもう配りました。",
        "本当ですか！？|信じられません。",
        "「どこへ行くの？」|母が尋ねた。",
        "「お疲れさま。」|「また明日。」",
        "「本当？それはすごい！」と姉は笑った。",
        "率は３．５だった。",
        "決勝に向けて駒を進めている。|素晴らしい活躍を見せる組が勝った。",
    ],
    "nl": [
        "Het huis heeft energielabel A. | De verwarming kost weinig.",
        "Buiten is het 30 °C. | Blijf liever binnen.",
        "De brief kwam van J. De Vries uit Gent.",
    ],
    "ru": [
        "Окружность касается прямой в точке К. | Найдите её радиус.",
        "Длина моста составляет 300 м. | Строили его пять лет.",
        "Это план В. Петрова.",
        "Доклад прочитал А. В. Смирнов.",
    ],
}
# A text, and some of its words in a row, each with its lemma where that is tested.
WORDS = {
    "cs": [("Vyhráli dva zápasy a tři sety.", "dva/dva zápasy a/a tři/tři")],
    "de": [
        ("Liebe Kolleg*innen, willkommen!", "Kolleg*innen ,"),
        ("Die Lehrer:innen streiken.", "Lehrer:innen/Lehrer:in"),
        ("Zwei Güterzüge stießen zusammen.", "Güterzüge/Güterzug"),
        ("Die Kochbücher liegen im Regal.", "Kochbücher/Kochbuch"),
        ("Alle Dachfenster sind offen.", "Dachfenster/Dachfenster"),
    ],
    "es": [
        ("Vamos a comprárselo hoy.", "comprar/comprar se lo"),
        ("Está contándoselo a todos.", "contando/contar se lo"),
        ("No logro oírte bien.", "oír/oír te"),
        ("Piden el desarme del norte.", "desarme de el norte"),
    ],
    "fr": [
        ("Rends-le-moi vite.", "Rends -le -moi"),
        ("Chante-t-on encore ?", "Chante -t-on"),
        ("J'ai un rendez-vous à Aix-en-Provence.", "rendez-vous à Aix-en-Provence"),
        ("Les bases navales sont fermées.", "navales/naval"),
    ],
    "it": [
        ("Le cisterne sono vuote.", "cisterne sono"),
        ("Ho visto case moderne.", "moderne ."),
        ("Ha ragione nel farlo.", "far lo"),
    ],
    "ru": [
        ("Задача, решённая учеником, трудна.", "решённая/решить"),
        ("Фирма, занимающаяся перевозками, растёт.", "занимающаяся/заниматься"),
        ("Дома были повреждены бурей.", "повреждены/повредить"),
    ],
}


@cache
def model(name):
    return LoadedModel(ParserOptions(model=name, device="cpu"))


def sentences_of(name, texts):
    found = model(name).segment(pa.array(texts))
    pairs = list(zip(*(found.info[key].to_pylist() for key in ("document", "text")), strict=True))
    return [[text for document, text in pairs if document == each] for each in range(len(texts))]


@pytest.mark.parametrize("language", SENTENCES)
def test_sentence_ends_whatever_the_neighbours(language):
    right = [[each.strip() for each in text.split("|")] for text in SENTENCES[language]]
    texts = [text.replace(" |", "").replace("|", "") for text in SENTENCES[language]]
    assert sentences_of(language, texts) == right
    # Each text after every way in which another may end.
    stubs = ["zum", "план", "«", "「", "5", "т.", "?"]
    mixed = [each for text in texts for stub in stubs for each in (stub, text)]
    assert sentences_of(language, mixed)[1::2] == [each for each in right for _ in stubs]


@pytest.mark.parametrize("language", WORDS)
def test_words_and_lemmas(language):
    for text, right in WORDS[language]:
        words = model(language).parse(pa.array([text])).words
        pairs = zip(words["form"].to_pylist(), words["lemma"].to_pylist(), strict=True)
        shown = " ".join(f"{f}/{lemma}" if f"{f}/" in right else f for f, lemma in pairs)
        assert f" {right} " in f" {shown} "


@pytest.mark.parametrize("language", ["en", "de", "ru"])
def test_an_address_is_its_own_lemma(language):
    given = [
        "https://Example.org/News/Stories",
        "Ann.Meyers@Example.com",
        "#ClimateStrikes",
        "@NASAs",
    ]
    words = model(language).parse(pa.array([" ".join(given)])).words
    assert words["lemma"].to_pylist() == given


def test_the_reported_sentence_ends():
    lines = (shared_data("README.md").parent.parent / "cases/reported.jsonl").read_text("utf-8")
    cases = [json.loads(line) for line in lines.splitlines()]
    for language in SENTENCES:
        own = [case for case in cases if case["language"] == language and "sentences" in case]
        assert own
        assert sentences_of(language, [c["text"] for c in own]) == [c["sentences"] for c in own]


def test_rules_correct_only_the_parts_that_a_model_names(tmp_path):
    config = ModelConfig.load(shipped_models()["ja"])
    folder = shutil.copytree(shipped_models()["ja"], tmp_path / "own")
    config.model_copy(update={"text": config.text.model_copy(update={"rules": ()})}).save(folder)
    text = ["駅はどこですか？ここから遠いですか？"]
    assert (len(sentences_of("ja", text)[0]), len(sentences_of(str(folder), text)[0])) == (2, 1)
