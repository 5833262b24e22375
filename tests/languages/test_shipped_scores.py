"""Each shipped model, measured from raw text on dev sentences that it was not trained on."""

import pytest

from arcmill.evaluation import evaluate
from arcmill.models.loaded import LoadedModel
from arcmill.models.locate import shipped_models
from arcmill.models.options import ParserOptions
from arcmill.trees.files import read_text
from arcmill.trees.treebank import parse_treebank
from shipping.languages.treebanks import RELATIVES, TREEBANKS
from tests.support import shared_data

pytestmark = pytest.mark.xdist_group("languages")
# The least LAS on the slice: what each model scores there, less one to two points.
LEAST_LAS = {
    "cs": 82, "da": 77, "de": 86, "en": 87, "es": 84, "fi": 75, "fr": 88, "id": 73, "it": 79,
    "ja": 88, "ko": 69, "nl": 79, "no": 85, "pl": 76, "pt": 84, "ru": 80, "sv": 81, "tr": 58,
    "uk": 80, "zh": 59,
}  # fmt: skip
LEAST_WORDS_AND_TAGS = {"tr": (95, 87), "zh": (91, 84)}


def held_out_slice(language):
    """Every tenth run of five dev sentences. Most models were trained on the other nine."""
    treebank = RELATIVES["en"] if language == "en" else TREEBANKS[language][0]
    path = str(shared_data(f"ud-2.16/{treebank.prefix}-ud-dev.conllu.gz"))
    sentences = read_text(path).strip().split("\n\n")
    kept = [each for number, each in enumerate(sentences) if number // 5 % 10 == 9]
    return parse_treebank("\n\n".join(kept), path)


@pytest.mark.parametrize("language", shipped_models())
def test_a_shipped_model_is_accurate_on_its_dev_slice(language):
    gold = held_out_slice(language)
    scores = evaluate(LoadedModel(ParserOptions(model=language, device="cpu")), gold).scores
    assert gold.sentences.word_count > 800
    assert scores["las"].f1 >= LEAST_LAS[language]
    words, tags = LEAST_WORDS_AND_TAGS.get(language, (95, 90))
    assert scores["words"].f1 >= words
    assert scores["upos"].f1 >= tags


def test_nineteen_languages_ship_beside_english_in_4_mb_each():
    others = {name: folder for name, folder in shipped_models().items() if name != "en"}
    assert set(others) == set(TREEBANKS) and len(others) == 19
    for folder in others.values():
        assert sum(file.stat().st_size for file in folder.iterdir()) <= 4e6
