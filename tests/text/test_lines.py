"""By default, a line break ends a sentence unless the text is hard-wrapped there."""

import textwrap
from functools import cache

import pyarrow as pa
import pytest

import arcmill
from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.text.documents.segmenting import segment_documents
from arcmill.trees.treebank import read_treebank
from benchmarks.line_breaks import sentence_f1
from tests.support import shared_data
from tests.text.support import (
    ONE_PROCESS,
    check_invariants,
    load_pipeline,
    rows,
    segment,
    sentence_texts,
)
from tests.text.test_limits import Periods

pytestmark = ONE_PROCESS
load = cache(arcmill.load)

PROSE = [
    "The ferry left the harbour at noon with Maria Lopez and forty crates of herring on board.",
    "It reached New Zealand in the spring of 1999, long after the buyers had given up hope.",
    "Nobody on the quay could say why Mr. Halloway had waited for it through the whole winter.",
    "The crew went home.",
]
JAPANESE = [
    "気象庁によりますと、東京では2031年10月14日の朝から激しい雨が降り続き、各地で道路が水につかりました。",
    "鉄道各社は安全を確認するため、午後の運転を見合わせると発表しました。",
]


def fill(sentences, width, **options):
    return textwrap.fill(" ".join(sentences), width, **options)


def unwrapped(sentences):
    return [" ".join(sentence.replace(">", "").split()) for sentence in sentences]


def found(text, language="en"):
    return [sentence.text for sentence in load(language)(text)]


# `|` is a line break that ends a sentence, and `/` one that does not.
@pytest.mark.parametrize(
    "case",
    [
        "Acme buys Globex|Shares rose sharply on Monday.",
        "Acme agrees to buy its oldest rival|Shares rose on Monday.",
        "Council approves plan for new bridge|The vote was close.",
        "Storm closes schools across the county|Heavy snow fell overnight.",
        "Acme Buys Globex For Two Billion|Shares rose on Monday.",
        "Apple sales rise in Asia again|iPhone demand was strong in the last quarter of the year.",
        "Present at the meeting:|Nora Whitfield|Calvin Ortega|Priya Raman",
        "Mary Jane Watson|John Paul Jones|Anna Maria Rossi",
        "Thanks,|Julia|Peter will send the invoice tomorrow.",
        "Hi Tom,|thanks for the note about the boat.",
        "Shopping|red apples|green pears|ripe plums|brown bread",
        "hey are you there|yes just got home|want to play later|sure give me an hour",
        "You will need:|- two large brown eggs|- one cup of white flour|- a pinch of fine salt",
        "1. open the lid of the box|2. pour in the cold water|3. close the lid and wait.",
        "•Fast delivery to your door|•Friendly and trained staff|•Fair prices all the year.",
        "From: Ana Lopez <ana@example.org>|To: Ben Ito <ben@example.org>|Subject: the nets",
        "# Notes on the new harbour wall|the wall was built last year.",
        "Home|About us|Contact|Privacy policy|We sell nets and ropes.",
        "Prices rise as winter comes early|Union calls off the rail strike|Mayor opens new school",
        "The prize went to Dennis/Halloway for his second novel.",
        "The committee met on Monday to discuss the/budget.",
        "She sent the letter to the/Ministry of Defence.",
        "We had a long talk with Mr./Smith about the boat.",
        "The crew mended the nets,/and then they all went home to sleep.",
        "The old captain said that he had seen the small island/- or so he believed - on Monday.",
        "- The first boat carries the nets and/  the ropes for the season|- The second is empty",
        "> The ferry left the harbour at/> noon with all of its crew.|That is good news.",
    ],
)
def test_lines_and_wraps(case):
    expected = [sentence.replace("/", "\n") for sentence in case.split("|")]
    assert found("\n".join(expected)) == expected


@pytest.mark.parametrize(
    ("text", "name", "label"),
    [
        ("Acme buys Globex\nShares rose sharply on Monday.", "Globex", "ORG"),
        (
            "Present at the meeting:\nNora Whitfield\nCalvin Ortega\nPriya Raman",
            "Nora Whitfield",
            "PER",
        ),
        ("Our offices:\nLondon\nMadrid\nToronto", "Madrid", "LOC"),
        ("Sponsors:\nSiemens\nToyota\nUnilever", "Siemens", "ORG"),
        ("Thanks,\nJulia\nPeter will send the invoice tomorrow.", "Julia", "PER"),
        ("The prize went to Dennis\nHalloway for his second novel.", "Dennis\nHalloway", "PER"),
    ],
)
def test_names_on_adjacent_lines(text, name, label):
    assert (name, label) in [(entity.text, entity.label) for entity in load("en")(text).entities]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("prefix", ["", "    ", "> ", ">> ", ">"])
def test_any_width_under_a_heading(prefix, newline):
    for width in (*range(24, 100, 3), 120, 160):
        body = fill(PROSE, width, initial_indent=prefix, subsequent_indent=prefix)
        text = "\n".join([f"{prefix}A late ferry", body, f"{prefix}Ana"]).replace("\n", newline)
        assert unwrapped(found(text)) == ["A late ferry", *PROSE, "Ana"], width


def test_either_segmenter_reads_wrapped_text_as_if_it_were_not(pipeline):
    plain = ["Harbour news", " ".join(PROSE), "Bees hum", " ".join(PROSE[::-1])]
    expected = sentence_texts(pipeline, "\n\n".join(plain))
    assert sentence_texts(pipeline, "\n".join(plain)) == expected
    for prefix in ("", "> "):
        lines = [
            fill([part], 60, initial_indent=prefix, subsequent_indent=prefix) for part in plain
        ]
        assert unwrapped(sentence_texts(pipeline, "\n".join(lines))) == expected


@pytest.mark.parametrize("name", ["ud-2.16/en_ewt-ud-dev.conllu.gz", "gum/gum-dev.conllu.gz"])
def test_layout_costs_under_half_a_point_of_sentence_f1(name):
    model, treebank = LoadedModel(ParserOptions(model="en")), read_treebank(shared_data(name))
    least = sentence_f1(model, treebank, "blank lines") - 0.5
    for layout in ("single line breaks", "wrapped at 72"):
        assert sentence_f1(model, treebank, layout) > least, layout


def test_a_script_without_spaces():
    for width in range(14, 45, 3):
        text = "東京で大雨\n" + textwrap.fill("".join(JAPANESE), width) + "\n関連記事"
        sentences = [sentence.replace("\n", "") for sentence in found(text, "ja")]
        assert sentences == ["東京で大雨", *JAPANESE, "関連記事"], width
    menu = ["ホーム", "会社概要", "採用情報", "お問い合わせ"]
    assert found("\n".join(menu), "ja") == menu


def test_a_wrapped_neighbour_is_no_evidence(pipeline):
    wrapped, lines = fill(PROSE, 30), "The ferry left the old harbour\nBees hum"
    together = segment(pipeline, wrapped, lines, "> Yes", wrapped)
    assert [row["text"] for row in rows(together, 1)] == lines.split("\n")
    assert rows(together, 2) == rows(segment(pipeline, "> Yes"), 0)


def test_windows_do_not_show_in_wrapped_text():
    parts = [
        "\n".join(["Café news", fill(PROSE, width, initial_indent=mark, subsequent_indent=mark)])
        for width in range(30, 90)
        for mark in ("", "> ")
    ]
    text = "\n".join(parts).replace("\n", "\r\n")
    whole, windowed = (
        segment_documents(pa.array([text]), Periods(size), "auto") for size in (1 << 20, 1501)
    )
    assert rows(windowed, 0) == rows(whole, 0)
    assert whole.info["text"].to_pylist().count("Café news") == len(parts)
    check_invariants([text], windowed)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        (
            "en",
            "The com~mit~tees were dis~cuss~ing in~ter~na~tion~al agree~ments he did~n't sign.",
        ),
        ("de", "Die Bun~des~re~gie~rung hat neue Ge~set~ze be~schlos~sen."),
    ],
)
def test_soft_hyphens_change_only_the_forms(language, text):
    soft, plain = (load(language)(text.replace("~", mark)).words for mark in ("\u00ad", ""))
    assert [(w.lemma, w.upos, w.feats, w.head, w.deprel) for w in soft] == [
        (w.lemma, w.upos, w.feats, w.head, w.deprel) for w in plain
    ]
    assert soft[1].form == text.split()[1].replace("~", "\u00ad")


def test_udpipes_lemmas_have_no_soft_hyphen(text_model):
    pipeline = load_pipeline(text_model, tagger="udpipe")
    soft, plain = segment(pipeline, "The fer\u00adry left.", "The ferry left.").lists("lemma")
    assert soft == plain
