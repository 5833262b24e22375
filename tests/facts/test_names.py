"""Names and pronouns, on text that the shipped `en` parses."""

import numpy as np
import pyarrow as pa
import pytest

from arcmill.facts.names import find_names
from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.trees.entities import entity_runs
from arcmill.trees.sentences import Sentences

# The text, and the names of its entities.
NAMES = {
    "President Donald Trump arrived. Mr Trump spoke. Critics dislike Trump's plan.": (
        "Donald Trump|Donald Trump|Donald Trump"
    ),
    "Bill Clinton met Hillary Clinton. Clinton left. Mrs Clinton stayed.": (
        "Bill Clinton|Hillary Clinton|Clinton|Hillary Clinton"
    ),
    "John Smith was arrested. Mrs Smith called a lawyer.": "John Smith|Smith",
    "The European Central Bank met. The ECB issued a warning.": (
        "European Central Bank|European Central Bank"
    ),
    "Acme Corp. fired staff. Acme lost money. Acme Corporation will close.": (
        "Acme Corp.|Acme Corp.|Acme Corp."
    ),
    "Bank of America fired staff. Many people in America lost jobs.": "Bank of America|America",
    "George Washington was a general. He never lived in Washington.": (
        "George Washington|Washington"
    ),
    "Martin Schulz spoke. M. Schulz is old.": "Martin Schulz|Martin Schulz",
    "Donald Trump Jr. spoke first. Donald Trump listened.": "Donald Trump Jr.|Donald Trump",
}
# The text, and each pronoun that is resolved.
PRONOUNS = {
    "Angela Merkel met Barack Obama. She thanked him.": [
        ("She", "Angela Merkel"),
        ("him", "Barack Obama"),
    ],
    "John Smith and Peter Jones arrived. The lawyer said that he was tired.": [],
    "John Smith thanked him.": [],
    "John Smith hurt himself.": [("himself", "John Smith")],
    "John Smith arrived. She was late.": [],
    '"He is a liar," John Smith said.': [],
    'Anna Weber runs the bank. "We lost money," she said.': [("she", "Anna Weber")],
    "In his speech, Barack Obama praised the plan.": [("his", "Barack Obama")],
    "Microsoft said it would sell its shares.": [("it", "Microsoft"), ("its", "Microsoft")],
    "Microsoft said it was a mistake.": [],
    "Microsoft said it would take years.": [],
    "Boeing lost a contract. It will close two plants.": [("It", "Boeing")],
    "Siemens announced a new turbine. It weighs 400 tonnes.": [],
    "John Smith told Peter Brown that he was fired.": [],
    "Mary Jones, who runs the bank, resigned.": [("who", "Mary Jones")],
    "Microsoft, which makes software, fired staff.": [("which", "Microsoft")],
    "They met the son of John Smith, who runs the bank.": [],
    "He was late.": [],
}
TEXTS = [*NAMES, *PRONOUNS]


@pytest.fixture(scope="module")
def trees():
    return LoadedModel(ParserOptions(model="en")).parse(pa.array(TEXTS, pa.large_string()))


def alone(trees, text):
    return trees.take(np.flatnonzero(trees.info["document"].to_numpy() == TEXTS.index(text)))


def by_word(names):
    return list(zip(names.name.to_pylist(), names.label.to_pylist(), names.resolved, strict=True))


def tagged(*documents):
    """One sentence a document, written as `word/TAG`. All words depend on the first."""
    pairs = [[[*word.split("/"), "O"][:2] for word in text.split()] for text in documents]
    forms = [[form for form, _ in row] for row in pairs]
    starts = [np.cumsum([0] + [len(form) + 1 for form in row])[:-1].tolist() for row in forms]
    trees = Sentences.from_lists(
        form=forms,
        entity=[[tag for _, tag in row] for row in pairs],
        head=[[0] + [1] * (len(row) - 1) for row in forms],
        start_char=starts,
    )
    lengths = [len(form) for row in forms for form in row]
    return trees.with_words(end_char=trees.words["start_char"].to_numpy() + lengths).with_info(
        doc_key=np.arange(len(forms)),
        start_char=np.zeros(len(forms), np.int64),
        text=pa.array(map(" ".join, forms)),
    )


@pytest.mark.parametrize("text", NAMES)
def test_short_forms_lead_to_the_fullest_name(trees, text):
    entities = find_names(alone(trees, text), "en").entities
    assert "|".join(entities["name"].to_pylist()) == NAMES[text]


@pytest.mark.parametrize("text", PRONOUNS)
def test_pronouns_are_resolved_only_without_doubt(trees, text):
    own = alone(trees, text)
    names = find_names(own, "en")
    rows = np.flatnonzero(names.resolved)
    found = zip(own.words["form"].take(rows).to_pylist(), names.name.take(rows), strict=True)
    assert [(form, name.as_py()) for form, name in found] == PRONOUNS[text]


def test_other_documents_in_the_batch_change_nothing(trees):
    apart = [row for text in TEXTS for row in by_word(find_names(alone(trees, text), "en"))]
    assert by_word(find_names(trees, "en")) == apart


def test_plain_columns_give_what_encoded_ones_do(trees):
    columns = ("form", "upos", "feats", "deprel", "entity")
    plain = trees.with_words(**{column: trees.strings(column) for column in columns})
    assert by_word(find_names(plain, "en")) == by_word(find_names(trees, "en"))


@pytest.mark.parametrize("language", ["en", None])
def test_one_name_has_one_label(language):
    trees = tagged("Ines/B-PER Moll/I-PER and Moll/B-ORG and Moll/B-PER", "Moll/B-ORG rose")
    entities = find_names(trees, language).entities
    assert entities["name"].to_pylist() == ["Ines Moll"] * 3 + ["Moll"]
    assert entities["label"].to_pylist() == ["PER"] * 3 + ["ORG"]
    assert entities["text"].to_pylist() == ["Ines Moll", "Moll", "Moll", "Moll"]


def test_a_title_is_dropped_from_a_person_only():
    trees = tagged("General/B-PER Ann/I-PER Lee/I-PER left General/B-ORG Motors/I-ORG")
    assert find_names(trees, "en").entities["name"].to_pylist() == ["Ann Lee", "General Motors"]


def test_settled_labels_give_the_same_names_again():
    """A corpus stores the settled labels, and so reads them back as the tags."""
    random = np.random.default_rng(0)
    pool = ["Ann Lee", "Lee", "Lee Group", "Ann", "AL", "General Lee", "Mr Lee", "Bo Lee", "LG"]

    def mention():
        label, (first, *rest) = random.choice(["PER", "ORG", "LOC"]), random.choice(pool).split()
        return " ".join([f"{first}/B-{label}", *(f"{word}/I-{label}" for word in rest)])

    trees = tagged(*(" and ".join(mention() for _ in range(6)) for _ in range(500)))
    names, tags = find_names(trees, "en"), np.full(trees.word_count, "O", object)
    firsts, lasts, raw = entity_runs(trees)
    for first, last, label in zip(firsts, lasts, names.entities["label"].to_pylist(), strict=True):
        tags[first : last + 1] = [f"B-{label}"] + [f"I-{label}"] * (last - first)
    assert not raw.equals(names.entities["label"])
    assert by_word(find_names(trees.with_words(entity=pa.array(tags)), "en")) == by_word(names)


@pytest.mark.parametrize("text", ["Lee/B-PER", "Mr/B-PER", "(/B-ORG", "a/B-DATE b/I-DATE"])
def test_an_entity_that_is_all_of_its_text(text):
    entities = find_names(tagged(text), "en").entities
    assert entities["name"].equals(entities["text"])


def test_no_entities_give_no_names(trees):
    for batch in (trees.without_words("entity"), trees.take([])):
        names = find_names(batch, "en")
        assert names.name.null_count == len(names.resolved) == batch.word_count
        assert not names.resolved.any()
        assert names.entities["name"].to_pylist() == []


def test_dates_and_amounts_keep_their_labels_and_lead_to_no_name():
    trees = tagged(
        "In May/B-DATE Ines/B-PER May/I-PER paid 5/B-MONEY euros/I-MONEY by May/B-DATE 2020/I-DATE",
        "May/B-PER left",
    )
    names = find_names(trees, "en")
    entities = list(zip(*(names.entities[n].to_pylist() for n in ("name", "label")), strict=True))
    assert entities == [
        ("May", "DATE"),
        ("Ines May", "PER"),
        ("5 euros", "MONEY"),
        ("May 2020", "DATE"),
        ("May", "PER"),
    ]
    assert by_word(names)[1:3] == [(None, "DATE", False), ("Ines May", "PER", False)]
