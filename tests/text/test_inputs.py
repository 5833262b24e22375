"""What the text inside a record may hold, under each segmenter."""

import pyarrow as pa
import pytest

from tests.text.support import ONE_PROCESS, forms, load_pipeline, rows, segment, sentence_texts

pytestmark = ONE_PROCESS


def words(pipeline, text):
    return [form for sentence in forms(pipeline, text) for form in sentence]


@pytest.mark.parametrize("control", ["\x00", "\x07", "\x1b", "\x7f", "\x85", "\ufeff", "\u200e"])
def test_control_characters_count_as_spaces(pipeline, control):
    assert forms(pipeline, f"Rain{control}fell.{control} Roads closed.") == [
        ["Rain", "fell", "."],
        ["Roads", "closed", "."],
    ]


def test_a_replacement_character_is_kept(pipeline):
    assert "\ufffd" in words(pipeline, "Nice \ufffd day.")


def test_no_word_is_invisible_or_holds_a_line_break(pipeline):
    assert words(pipeline, "Go home.\u2028Then rest.") == ["Go", "home", ".", "Then", "rest", "."]
    assert " ".join(words(pipeline, "5\u00a0000 \u200b euros")) == "5 000 euros"
    assert words(pipeline, "\ufe0f \u200d\u00ad tea \u3164") == ["tea"]


@pytest.mark.parametrize(
    "whole",
    [
        "\u2764\ufe0f",
        "\U0001f1ee\U0001f1f8",
        "\U0001f469\U0001f3fd\u200d\U0001f52c",
        "1\ufe0f\u20e3",
        "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
        "e\u0301",
        "\u1112\u1161\u11ab",
        "\u0915\u094d\u0937\u093f",
        "r\u00adb",
        "https://example.org/a-b/c.d?e=1,2&f=g",
    ],
)
def test_emoji_marked_letters_and_web_addresses_are_not_cut(pipeline, whole):
    assert any(whole in form for form in words(pipeline, f"We won {whole} again."))
    assert any(whole in form for form in words(pipeline, f"We won ({whole})."))


def test_offsets_point_into_the_original(pipeline):
    sentences = segment(pipeline, "\n\n  Owls   hunt.\r\n \r\nMice hide.\n")
    assert sentences.lists("start_char") == [[4, 11, 15], [21, 26, 30]]
    assert sentences.info["text"].to_pylist() == ["Owls   hunt.", "Mice hide."]


def test_offsets_count_code_points(pipeline):
    sentences = segment(pipeline, "caf\u00e9", "\U0001f41d \u00e9\u4e2d\n\nBees hum.")
    assert sentences.lists("start_char")[-1] == [6, 11, 14]


@pytest.mark.parametrize(
    ("text", "token", "inner"),
    [("We can't stay.", "can't", ["ca", "n't"]), ("Sie wohnt im Dorf.", "im", ["in", "dem"])],
)
def test_the_words_of_a_multiword_token_share_its_span(pipeline, text, token, inner):
    (sentence,) = rows(segment(pipeline, text), 0)
    start = text.index(token)
    assert [word for word in sentence["words"] if word["token"]] == [
        {"form": form, "start_char": start, "end_char": start + len(token), "token": token}
        for form in inner
    ]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\u2028"])
@pytest.mark.parametrize(
    ("newlines", "expected"),
    [
        ("auto", ["The ferry", "left at noon.", "Bees hum.", "Owls hunt", "at night"]),
        ("space", ["The ferry/left at noon.", "Bees hum.", "Owls hunt", "at night"]),
        ("break", ["The ferry", "left at noon.", "Bees hum.", "Owls hunt", "at night"]),
        ("line", ["The ferry", "left at noon. Bees hum.", "Owls hunt", "at night"]),
    ],
)
def test_line_breaks(text_model, segmenter, newlines, expected, newline):
    pipeline = load_pipeline(text_model, segmenter=segmenter, newlines=newlines)
    text = "The ferry/left at noon. Bees hum./Owls hunt/ /at night".replace("/", newline)
    assert [s.replace(newline, "/") for s in sentence_texts(pipeline, text)] == expected


def test_documents_with_no_sentences(pipeline):
    sentences = segment(pipeline, "", " \n", "Bees hum.", "\x00\u200b", "")
    assert sentences.info["document"].to_pylist() == [2]
    for empty in (segment(pipeline), segment(pipeline, ""), segment(pipeline, " \n")):
        assert len(empty) == 0
        assert empty.to_arrow().schema == sentences.to_arrow().schema


def test_any_kind_of_arrow_strings(pipeline):
    texts = ["Owls hunt.", None, "Bees hum.", "Tides turn."]
    expected = segment(pipeline, "", *texts[2:]).to_arrow().to_pylist()
    for array in (
        pa.array(texts)[1:],
        pa.array(texts, pa.large_string())[1:],
        pa.array(texts[1:]).dictionary_encode(),
        pa.chunked_array([texts[1:3], texts[3:]]),
    ):
        assert pipeline.segment(array).to_arrow().to_pylist() == expected


def test_a_huge_word_is_kept_whole(pipeline):
    word = "Qx9z" * 50000
    assert words(pipeline, f"See {word} here.") == ["See", word, "here", "."]


def test_a_huge_sentence_is_cut_at_the_limit_and_flagged(pipeline):
    sentences = segment(pipeline, "and then we walked " * 4000, "Bees hum.")
    assert sentences.lengths.tolist() == [256] * 62 + [128, 3]
    assert sentences.info["split"].to_pylist() == [True] * 63 + [False]


def test_a_huge_document_has_continuous_offsets(pipeline, segmenter):
    # UDPipe is slow, and its windows are smaller.
    count = {"network": 100000, "udpipe": 10000}[segmenter]
    sentences = pipeline.segment(pa.array(["Tides turn. " * count]))
    assert sentences.info["start_char"].to_pylist() == list(range(0, 12 * count, 12))
    assert sentences.words["form"].to_pylist() == ["Tides", "turn", "."] * count
    assert sentences.info["document"].unique().to_pylist() == [0]


def test_marks_tabs_and_the_signs_of_conllu(pipeline):
    found = words(pipeline, "Cafe\u0301 menu\nTea\t| cake _ #2")
    assert found[:3] == ["Cafe\u0301", "menu", "Tea"]
    assert "".join(found[3:]) == "|cake_#2"
