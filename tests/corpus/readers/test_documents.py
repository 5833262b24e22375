"""JSON arrays, Markdown, workbooks, and the files that have to be converted."""

import json
from datetime import date, datetime

import pytest

from arcmill.errors import UsageError
from arcmill.inputs.lines import LineReader
from arcmill.inputs.listing import list_sources
from benchmarks.fuzz_inputs import as_workbook

TEXTS = ['Bees "hum", ] [.', "Owls } hunt.\\", "Café"]


@pytest.mark.parametrize("chunk_size", [1, 7, 1 << 16])
@pytest.mark.parametrize(("indent", "encoding"), [(None, "utf-8"), (2, "utf-8-sig"), (0, "utf-16")])
def test_an_array_in_any_layout(dumps, monkeypatch, chunk_size, indent, encoding):
    monkeypatch.setattr(LineReader, "chunk_size", chunk_size)
    for elements in (TEXTS, [{"text": text, "tags": [[{}]]} for text in TEXTS]):
        content = json.dumps(elements, indent=indent, ensure_ascii=False)
        assert dumps.texts("a.json", content.encode(encoding)) == TEXTS


def test_a_bad_element_costs_only_itself(dumps):
    elements = ['{"text": "a"}', "null", '{"text": }', f'"{"b" * 900}"', "[" * 200 + "]" * 200]
    content = "[\n" + ",\n".join([*elements, f'{{"text": "c", "x": {elements[-1]}}}', '"d"', '{"t'])
    records = dumps.read("a.json", content, max_record_mb=0.0005)
    reasons = [None, *["invalid_json"] * 2, "too_large", "invalid_json", "too_deep", None]
    assert [record.reason for record in records] == [*reasons, "damaged_file"]
    assert [record.line for record in records] == list(range(2, 10))
    assert dumps.texts("a.json", " [ ]\n") == []
    assert dumps.texts("a.json", '[{"text": "a"}]\n[{"text": "b"},]') == ["a", "b"]


@pytest.mark.parametrize("line", ['["id", "text"]\n["1", "a"]', "[2026-01-01] started"])
def test_json_lines_that_start_with_a_bracket_are_no_array(dumps, line):
    *bad, good = dumps.texts("a.jsonl", line + '\n{"text": "Bees hum."}\n')
    assert (set(bad), good) == ({"[invalid_json]"}, "Bees hum.")


def test_markdown_without_its_markup(dumps):
    content = (
        '---\ntitle: "Port log"\n---\n# Bees\nBees *hum* in [the\nhive](http://a.org) &amp; `fly`.'
        "<!-- draft -->\n\n![A bee](a.png)\n\n- One\n- <b>Two</b>\n\n> So.\n\n| A | B |\n|-|-|\n"
        "\n```html\n<p>x\n```\n"
    )
    expected = "Bees|Bees hum in the hive & fly.|One|Two|So.|A|B|<p>x".replace("|", "\n\n")
    (record,) = dumps.read("a.md", content.replace("\n", "\r\n"), keep="title")
    assert (record.text, record.kept) == (expected, ("Port log",))
    assert dumps.texts("a.md", "---\nBees hum.\n\n---\nOwls") == ["Bees hum.\n\nOwls"]
    assert dumps.texts("a.md", ">" * 200 + " So.") == ["[too_deep]"]
    assert dumps.texts("a.md", "a" * (5 << 20)) == ["[too_large]"]


def test_a_readme_beside_other_data_is_left_out_with_a_note(dumps):
    def listed():
        return list_sources([str(dumps.folder)], None, "", allow_empty=False)

    dumps.write("README.md", "About the data")
    assert len(listed().sources) == 1
    dumps.write("a.jsonl", "")
    assert [source.format for source in listed().sources.values()] == ["jsonl"]
    assert "README.md: it describes the data" in listed().notes()[0].message
    dumps.write("guide.md", "Bees hum.")
    assert len(listed().sources) == 3


def test_the_rows_of_every_sheet_that_has_the_texts_column(dumps):
    day = datetime(2024, 3, 4)
    sheets = {
        "About": [["Made by the port"]],
        "Log": [["Port log"], [], [None, "ID", " Text ", "Day"], [None, 7, "A_x000D_\nB", day], []],
        "More": [["text", "id"], [42, "x"], [None, "y"]],
    }
    records = dumps.read("a.xlsx", as_workbook(sheets), keep="day:date,sheet")
    assert [(record.doc_id, record.text, *record.kept) for record in records] == [
        ("7", "A\nB", date(2024, 3, 4), "Log"),
        ("x", "42", None, "More"),
        ("y", "", None, "More"),
    ]
    assert dumps.counts.filtered == 1
    lacking = dumps.read("a.xlsx", as_workbook(sheets), text_field="body")[0]
    assert lacking.reason == "missing_text" and "ID, Text, Day" in lacking.detail
    assert dumps.texts("a.xlsx", as_workbook(sheets)[:-99]) == ["[damaged_file]"]


@pytest.mark.parametrize(
    ("name", "tool"),
    [
        ("a.PDF", "pdftotext"),
        ("a.docx", "pandoc"),
        ("enwiki-latest-pages-articles1.xml-p1p41242.bz2", "WikiExtractor"),
    ],
)
def test_a_file_that_must_be_converted_says_how(dumps, name, tool):
    with pytest.raises(UsageError, match=tool) as raised:
        dumps.source(name, "")
    (note, _) = list_sources([str(dumps.folder)], None, "", allow_empty=True).notes()
    assert tool in note.message and "--format" not in note.message + str(raised.value)
