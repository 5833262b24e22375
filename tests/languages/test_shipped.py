"""Each shipped language, on model-written text that it has not seen."""

import re
import shutil
from functools import cache

import pyarrow as pa
import pytest

import arcmill
from arcmill import caches
from arcmill.api.routing import Router
from arcmill.evaluation import evaluate
from arcmill.models.loaded import LoadedModel
from arcmill.models.locate import shipped_models
from arcmill.models.options import ParserOptions
from arcmill.models.routes import MOST_LOADED
from arcmill.trees.treebank import read_treebank
from shipping.languages.treebanks import TREEBANKS
from tests.support import shared_data

pytestmark = pytest.mark.xdist_group("languages")
LANGUAGES = [name for name in shipped_models() if name != "en"]
OTHERS = "bg el et he hr hu lt lv ro sk sl vi"
# Two sentences, and the lemmas of the first one's subject, verb and object.
TEXTS = {
    "cs": ("Rybáři opravují staré sítě. Loď odplula 3. května ráno.", "rybář opravovat síť"),
    "da": ("Fiskerne købte en ny båd. De sejler bl.a. til Skagen.", "fisker købe båd"),
    "de": (
        "Die Fischer bauen im Winter neue Häuser. Dr. Weber kam am 3. Mai.",
        "Fischer bauen Haus",
    ),
    "es": (
        "Los pescadores venden las redes del puerto. El Sr. Ruiz quiere verlas.",
        "pescador vender red",
    ),
    "fi": ("Kalastajat ostivat uuden veneen. Se lähtee 3. toukokuuta.", "kalastaja ostaa vene"),
    "fr": (
        "Les pêcheurs réparent leurs filets au port. M. Morel n'est pas venu.",
        "pêcheur réparer filet",
    ),
    "id": ("Nelayan membeli kapal baru. Mereka berangkat besok.", "nelayan beli kapal"),
    "it": (
        "I pescatori vendono le reti nel porto. Il dott. Neri vuole comprarle.",
        "pescatore vendere rete",
    ),
    "ja": ("漁師が新しい船を買った。船は明日港を出る。", "漁師 買う 船"),
    "ko": ("어부가 새 배를 만들었다. 배는 내일 항구를 떠난다.", "어부+가 만들+었+다 배+를"),
    "nl": ("De vissers kopen nieuwe schepen. Ze varen o.a. naar Urk.", "visser kopen schip"),
    "no": ("Fiskerne kjøpte nye båter. De seiler bl.a. til Bergen.", "fisker kjøpe båt"),
    "pl": ("Wczoraj rybacy kupili nową łódź. Zbudował ją prof. Nowak.", "rybak kupić łódź"),
    "pt": (
        "Os pescadores vendem as redes no porto. O Sr. Lima chegou ontem.",
        "pescador vender rede",
    ),
    "ru": ("Рыбаки купили новую лодку. Её построил А. С. Орлов.", "рыбак купить лодка"),
    "sv": ("Fiskarna köpte nya båtar. De seglar t.ex. till Visby.", "fiskare köpa båt"),
    "tr": ("Balıkçılar yeni tekneyi sattı. Dr. Kaya dün geldi.", "balıkçı sat tekne"),
    "uk": ("Рибалки купили новий човен. Його збудував І. П. Коваль.", "рибалка купити човен"),
    "zh": ("渔民购买了新的船只。他们明天离开港口。", "渔民 购买 船只"),
}


@cache
def parser(name):
    return arcmill.load(name)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_language_does_the_whole_job_with_true_offsets(language):
    text, lemmas = TEXTS[language]
    document = parser(language)(text)
    assert len(document.sentences) == 2
    rows = document.to_arrow().to_pylist()
    first = {row["deprel"]: row["lemma"] for row in rows if row["sentence"] == 1}
    assert [first["nsubj"], first["root"], first["obj"]] == lemmas.split()
    spans = dict.fromkeys((row["start_char"], row["end_char"]) for row in rows)
    assert "".join(text[start:end] for start, end in spans) == text.replace(" ", "")


@pytest.mark.parametrize(
    ("language", "text", "words"),
    [
        ("de", "Er fährt zum Hafen (23 %).", "Er fährt zu dem Hafen ( 23 % ) ."),
        (
            "es",
            "Quiere venderlos al dueño de barcos modernos.",
            "Quiere vender los a el dueño de barcos modernos .",
        ),
        ("fr", "Il a des amis près des quais.", "Il a des amis près de les quais ."),
        pytest.param(
            *("fr", "Les pêcheurs réparent des filets.", "Les pêcheurs réparent des filets ."),
            marks=pytest.mark.xfail(strict=True, reason="the segmenter cuts this article"),
        ),
        ("it", "Vuole portarlo dall'isola.", "Vuole portar lo da l' isola ."),
        ("pt", "Ele queixou-se do preço.", "Ele queixou se de o preço ."),
    ],
)
def test_multiword_tokens(language, text, words):
    assert [word.form for word in parser(language)(text).words] == words.split()


def test_a_worker_has_room_for_every_shipped_model():
    assert len(shipped_models()) <= MOST_LOADED


def test_many_languages_load_each_model_once_and_share_the_room_for_caches(tmp_path, monkeypatch):
    codes = OTHERS.split()
    own = {code: str(shutil.copytree(shipped_models()["id"], tmp_path / code)) for code in codes}
    loaded, load = [], Router._load
    monkeypatch.setattr(Router, "_load", lambda *given: loaded.append(given[1]) or load(*given))
    router = Router(ParserOptions(model_for=own, device="cpu"))
    assert not loaded

    monkeypatch.setattr(caches, "_ALLOWANCE", 20_000)
    texts = pa.array([TEXTS["id"][0]])
    rows = [router.model_for(code).parse(texts).to_arrow() for code in codes * 2]
    assert all(each == rows[0] for each in rows)
    assert len(loaded) == len(codes)
    assert 0 < sum(size for _, size in caches._idle.values()) <= 20_000


def test_auto_finds_each_model():
    documents = [parser("auto")(TEXTS[language][0]) for language in LANGUAGES]
    assert [document.model.partition("-")[0] for document in documents] == LANGUAGES


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_udpipe_file_serves_every_language(language, tiny_model):
    file = str(tiny_model / "model.udpipe")
    own, other = (
        arcmill.load(model, udpipe=file, tagger="udpipe") for model in (language, tiny_model)
    )
    found = [each(TEXTS[language][0]).to_arrow().select(["form", "upos"]) for each in (own, other)]
    assert found[0] == found[1]


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_card_has_the_score_that_the_published_test_split_gives(language):
    gold = shared_data(f"ud-2.16/{TREEBANKS[language][0].prefix}-ud-test.conllu.gz")
    model = LoadedModel(ParserOptions(model=language, device="cpu"))
    card = (model.folder / "README.md").read_text("utf-8")
    stated = float(re.search(r"(?m)^\| LAS \| .* \| (.*) \|$", card)[1])
    found = evaluate(model, read_treebank(str(gold))).scores["las"].f1
    assert found == pytest.approx(stated, abs=0.1)
