"""CSV and TSV as people save them."""

import csv
import io
import random

import pytest

ROWS = [("1", "Bees hum, too."), ("2", "Owls")]


@pytest.mark.parametrize(
    "content",
    [
        'id,text\n1,"Bees hum, too."\n2,Owls\n',
        "id;text\n1;Bees hum, too.\n2;Owls\n",
        "sep=;\nid;text\n1;Bees hum, too.\n2;Owls\n",
        "id|text\n1|Bees hum, too.\n2|Owls\n",
        "id\ttext\n1\tBees hum, too.\n2\tOwls\n",
        '"ID","Text "\n"1","Bees hum, too."\n"2","Owls"',
        'id, text\n1, "Bees hum, too."\n2, Owls\n',
        '\n,\nid,text\n\n1,"Bees hum, too."\n,\n  \n2,Owls\n,\n',
        'id,text\r\r\n1,"Bees hum, too."\r\r\n2,Owls\r\r\n',
        'Notes,\n,\nid,text\n1,"Bees hum, too."\n2,Owls\n',
        "Notes, spring, 2024\nid;text\n1;Bees hum, too.\n2;Owls\n",
        'Notes, spring, 2024\n\nid,text\n1,"Bees hum, too."\n2,Owls\n',
        ',id,text,\n,1,"Bees hum, too.",\n,2,Owls,\n',
        'id,text\n1,"Bees hum, too."\n\ufeffid,text\n2,Owls\n',
    ],
)
def test_the_same_rows_however_they_are_saved(dumps, content):
    records = dumps.read("a.csv", content)
    assert [(record.doc_id, record.text) for record in records] == ROWS
    assert [record.position for record in records] == [1, 2]


def test_prose_that_spells_the_field_name_is_no_header(dumps):
    text = "It holds\nimages, text, sound\nand more; text; too"
    assert dumps.texts("a.csv", f'id,text\n1,"{text}"\n') == [text]
    assert dumps.texts("a.csv", "text\nBees\ntext\n") == ["Bees", "text"]
    assert dumps.texts("a.csv", f'id,body\n1,"{text}"\n') == ["[missing_text]"]


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        ("Notes\nid;kind;body\n1;text;Bees\n2;text;Owls\n", "id, kind, body"),
        ("body\nTides turn; boats wait.\nOwls\n", "body"),
    ],
)
def test_a_missing_text_column_lists_the_true_header(dumps, content, fields):
    details = [record.detail for record in dumps.read("a.csv", content)]
    assert [detail.split("the fields are: ")[1] for detail in details] == [fields] * 2


@pytest.mark.parametrize("header", ["text,text", "Text,TEXT"])
def test_two_columns_of_one_name_are_not_guessed_between(dumps, header):
    assert dumps.texts("a.csv", f"{header}\nBees,Owls\n") == ["[ambiguous_field]"]


def test_an_unquoted_delimiter_does_not_cut_the_text_short(dumps):
    bad, good = dumps.read("a.csv", "id,text\n1,Bees hum, too.\n2,Owls\n")
    assert "3 fields under a header of 2" in bad.detail
    assert good.doc_id == "2"


@pytest.mark.parametrize("last", ['4,"Eels\nswim"', "4,Eels"])
def test_a_stray_quote_costs_one_row(dumps, last):
    records = dumps.read("a.csv", f'id,text\n1,"Bees\n2,Owls\n3,Mice\n{last}\n')
    assert [record.reason or record.doc_id for record in records] == ["invalid_row", "2", "3", "4"]
    assert [record.line for record in records] == [2, 3, 4, 5]


def test_quotes_in_unquoted_tsv_are_text(dumps):
    texts = ['"Go," she said.', '"It began', "Owls", 'and ended."', 'A 5" nail']
    content = "id\ttext\n" + "".join(f"{n}\t{text}\n" for n, text in enumerate(texts))
    assert dumps.texts("a.tsv", content) == texts
    assert dumps.texts("a.tsv", '1\t"Go."\n', columns="id,text") == ['"Go."']


def test_a_long_field_is_one_document(dumps):
    text = "Tides turn. " * 100000
    assert dumps.texts("a.csv", f'id,text\n1,"{text}"\n2,{text}\n') == [text, text]


@pytest.mark.parametrize(
    "rows",
    [
        ['1\t"Bees', "2\tOwls", "", '3\tMice"'],
        ['1\t"Bees', "2\tOwls", "short", "3\tEels", '4\tMice"', "5\tRats"],
        ['1\t"Bees', '2\t"', "3\tEels"],
        ['1\t"Bees', "2\tOwls\t", '3\tMice"'],
    ],
)
def test_a_tsv_quote_that_never_closes_swallows_no_row(dumps, rows):
    expected = [row.split("\t")[1] if "\t" in row else "[invalid_row]" for row in rows if row]
    assert dumps.texts("a.tsv", "\n".join(["id\ttext", *rows])) == expected


def test_unquoted_tsv_with_quotes_anywhere_keeps_every_row(dumps):
    chance = random.Random(2)
    cells = ['"Bees', 'hum"', "Owls", '"', '"Go," she said', '5" nail', '"a""b']
    for _ in range(150):
        names = chance.sample(["text", "id", "url"], 3)
        rows = [chance.choices(cells, k=3) for _ in range(6)]
        content = "\n".join(map("\t".join, [names, *rows]))
        assert dumps.texts("a.tsv", content) == [row[names.index("text")] for row in rows]


def test_quoted_tsv_may_hold_tabs_and_lines(dumps):
    texts = ["Bees\thum", 'She said\n"go"\n\nand left', "if a:\n\t\tb()\n\t\tc()\nend"]
    out = io.StringIO()
    csv.writer(out, delimiter="\t").writerows([("id", "text"), *enumerate(texts)])
    assert dumps.texts("a.tsv", out.getvalue()) == texts


def test_the_option_settles_what_a_quote_is(dumps):
    content = 'id\ttext\n1\t"Bees\n2\tOwls"\n3\t"Go."\n'
    assert dumps.texts("a.tsv", content, quotes="none") == ['"Bees', 'Owls"', '"Go."']
    assert dumps.texts("a.tsv", content, quotes="doubled") == ["Bees\n2\tOwls", "Go."]


SPARK = r"""id,text
1,"She said \"go, now\" twice."
2,C:\\data\
3,"A 5\", or C:\\"
4,"\"Two
lines\""
5,""
"""


def test_sparks_quotes_are_read_with_the_option_that_the_rejects_name(dumps):
    texts = ['She said "go, now" twice.', "C:\\\\data\\", 'A 5", or C:\\', '"Two\nlines"', ""]
    assert dumps.texts("a.csv", SPARK, quotes="backslash") == texts
    rejects = [record for record in dumps.read("a.csv", SPARK) if record.reason]
    assert [record.line for record in rejects] == [2, 4, 5, 6]
    assert all("--quotes backslash" in record.detail for record in rejects)


def test_an_oversized_row_of_sparks_costs_only_itself(dumps):
    content = 'id,text\n1,"' + '\\"a' * 333 + '\nb"\n2,Owls\n'
    found = dumps.texts("a.csv", content, quotes="backslash", max_record_mb=0.0001)
    assert found == ["[too_large]", "Owls"]


@pytest.mark.parametrize(("name", "mark"), [("a.csv", ","), ("a.tsv", "\t")])
def test_a_row_with_too_few_fields_is_a_reject(dumps, name, mark):
    content = "id,text,year,\n1,Bees,\nOwls,2020\n3,Mice,2021\n".replace(",", mark)
    good, short, last = dumps.read(name, content)
    assert (good.text, short.reason, last.text) == ("Bees", "invalid_row", "Mice")
    assert short.detail.startswith("line 3: 2 fields under a header of 3")


@pytest.mark.parametrize(
    "second",
    [
        "text,id\nOwls,2\nMice,3",
        '\ufeff"Text","ID"\nOwls,2\nMice,3',
        "year,id,url,text\n2020,2,u,Owls\n2021,3,u,Mice",
        "text;id\nOwls;2\nMice;3",
    ],
)
def test_a_second_header_in_another_order_swaps_nothing(dumps, second):
    records = dumps.read("a.csv", f"id,text\n1,Bees\n{second}\nid,text\n4,Eels\n")
    documents = [(record.doc_id, record.text) for record in records if not record.reason]
    assert documents == [("1", "Bees"), ("2", "Owls"), ("3", "Mice"), ("4", "Eels")]
    assert [r.detail[:22] for r in records if r.reason] == [
        f"line {line}: another header" for line in (3, 6)
    ]


def test_a_row_that_spells_one_field_name_is_no_header(dumps):
    content = 'id,kind,text\n1,text,text\n2,a,"id, text"\nID,Kind,Text\n3,b,Bees\n'
    assert dumps.texts("a.csv", content) == ["text", "id, text", "Bees"]
