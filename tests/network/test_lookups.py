"""The compiled look-ups of new words give what the plain ones do."""

import json
import random

import numpy as np
import pyarrow as pa
import pytest
from tokenizers import Tokenizer

from arcmill.models.locate import locate_model
from arcmill.network.batching import WordTypes
from arcmill.network.config import SpellingConfig
from arcmill.network.lookups import SpellingLookup, spelling_features
from arcmill.network.subwords import SubwordLookup, Subwords, Unigrams, WordPieces, is_plain_unigram
from arcmill.string_table import StringTable, code_points, utf8_bytes

# Case that changes the length or depends on the place, ligatures, accents apart, and spaces.
CHARACTERS = "aenrstäßİΣσςЖя東京タﬁ①½²\u0301\u00a8’“—-.07 \u00a0▁😀𝒜"


def random_forms(seed, count=3000):
    chance = random.Random(seed)
    forms = ("".join(chance.choices(CHARACTERS, k=chance.randint(1, 9))) for _ in range(count))
    return [form for form in forms if form.strip()]


def split(ids, offsets):
    return [part.tolist() for part in np.split(ids, offsets[1:-1])]


@pytest.mark.parametrize(("prefixes", "suffixes"), [(0, 0), (3, 5)])
def test_spelling_rows(prefixes, suffixes):
    config = SpellingConfig(prefixes=prefixes, suffixes=suffixes)
    forms = [*random_forms(1), "", "Word", "word", "WORD"]
    entries = sorted({each for form in forms[::2] for each in spelling_features(form, config)})
    row_of = {entry: row for row, entry in enumerate(entries, 1)}
    expected = [[row_of.get(each, 0) for each in spelling_features(f, config)] for f in forms]
    rows = SpellingLookup(config, entries)
    assert split(*rows(WordTypes(forms, [], None))) == expected
    assert rows(WordTypes([], [], None))[1].tolist() == [0]


@pytest.mark.parametrize("language", ["de", "ja"])
def test_unigrams(language):
    text = (locate_model(language) / "subwords.json").read_text("utf-8")
    stored, library = json.loads(text), Subwords(Tokenizer.from_str(text))
    assert is_plain_unigram(stored)
    pieces, chance = [piece.strip("▁") for piece, _ in stored["model"]["vocab"]], random.Random(2)
    compounds = ("".join(chance.choices(pieces[1:], k=3)) for _ in range(3000))
    forms = [*filter(None, compounds), *(f for f in random_forms(2) if "▁" not in f)]
    assert split(*Unigrams(stored)(forms)) == [list(library(form)) for form in forms]


def test_word_pieces():
    text = (locate_model("en") / "subwords.json").read_text("utf-8")
    library, lookup = Subwords(Tokenizer.from_str(text)), SubwordLookup(locate_model("en"))
    assert isinstance(lookup._cut, WordPieces) and lookup.rows == library.count
    pieces, chance = (
        [p.removeprefix("##") for p in json.loads(text)["model"]["vocab"]],
        random.Random(4),
    )
    compounds = ("".join(chance.choices(pieces, k=3)) for _ in range(3000))
    characters = (f"a{chr(code)}s" for code in [*range(0x300), *range(0x2000, 0x20B0)])
    forms = [*compounds, *characters, *random_forms(4), "", "[SEP]", "##s", "a" * 100, "a" * 101]
    assert split(*lookup(WordTypes(forms, [], None))) == [list(library(form)) for form in forms]


@pytest.mark.parametrize("encode", [code_points, lambda each: utf8_bytes(pa.array(each, "string"))])
def test_a_string_table_agrees_with_a_dictionary(encode):
    forms = [*random_forms(3), ""]
    for known in (forms[::2], forms[:1], []):
        value_of = {form: value for value, form in enumerate(known)}
        table = StringTable.of(*encode(known), np.arange(len(known)), default=-1)
        assert table.get(*encode(forms)).tolist() == [value_of.get(form, -1) for form in forms]
