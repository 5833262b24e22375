import numpy as np
import pyarrow as pa
import pytest

from arcmill.encodings.entity_rules import trimmed_values, without_pronouns

TAGS = ["B-DATE", "B-ORG", "I-DATE", "I-ORG", "O"]


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("martes/NOUN/B-DATE a/ADP/I-DATE mediodía/NOUN/O", "martes"),
        ("Ruiz/PROPN/O 32/NUM/B-DATE un/DET/B-DATE próximo/ADJ/B-DATE", ""),
        ("2014/NUM/B-DATE 32/NUM/B-DATE años/NOUN/I-DATE", "2014 32 años"),
        ("3/NUM/B-DATE de/ADP/I-DATE mayo/NOUN/I-DATE", "3 de mayo"),
        ("3/NUM/B-DATE de/ADP/I-DATE", ""),
        ("Banco/PROPN/B-ORG de/ADP/I-ORG 3/NUM/B-ORG", "Banco de 3"),
    ],
)
def test_a_value_is_no_bare_number_and_ends_in_no_link(given, kept):
    forms, upos, tags = zip(*(word.split("/") for word in given.split()), strict=True)
    ids = np.array([TAGS.index(tag) for tag in tags], np.int32)
    ids = trimmed_values(ids, TAGS, pa.array(forms), pa.array(upos))
    assert " ".join(form for form, n in zip(forms, ids, strict=True) if TAGS[n] != "O") == kept


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("Contact/O Us/B-ORG", ""),
        ("Us/B-ORG US/B-ORG", "US"),
        ("Us/B-ORG Weekly/I-ORG", "Us Weekly"),
        ("Toys/B-ORG R/I-ORG Us/I-ORG", "Toys R Us"),
    ],
)
def test_a_pronoun_with_a_capital_is_no_name_by_itself(given, kept):
    forms, tags = zip(*(word.split("/") for word in given.split()), strict=True)
    ids = np.array([TAGS.index(tag) for tag in tags], np.int32)
    ids = without_pronouns(ids, TAGS, pa.array(forms).dictionary_encode(), ["us"])
    assert " ".join(form for form, n in zip(forms, ids, strict=True) if TAGS[n] != "O") == kept
