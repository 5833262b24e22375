import gzip

import pytest

from tests.corpus.readers.dumps import conllu, jsonl, parquet, warc
from tests.corpus.readers.published import PUBLISHED, TEXTS, zstd

TWO = {
    "a.jsonl": ('{"text": "Bees hum."}\n\n{"text": "Café\\nopen."}\n', {}),
    "a.csv": ('id,text\n1,Bees hum.\n\n2,"Café\nopen."\n', {}),
    "a.tsv": ('id\ttext\n1\tBees hum.\n\n2\t"Café\nopen."\n', {}),
    "a.txt": ("Bees hum.\n \nCafé\nopen.\n", {"documents": "paragraph"}),
    "wiki_00": ('<doc id="1">\nBees hum.\n</doc>\n<doc id="2">\nCafé\nopen.\n</doc>\n', {}),
}


@pytest.mark.parametrize("dump", PUBLISHED)
def test_a_published_dump(dumps, dump):
    name, content, options, ids, kept = PUBLISHED[dump]
    records = dumps.read(name, content, **options)
    assert [record.text for record in records] == TEXTS
    assert [r.doc_id for r in records] == (ids or [f"{dumps.folder / name}:{n}" for n in (1, 2)])
    assert records[0].kept == ((kept,) if kept else ())


def test_the_reddit_sample_needs_the_long_window():
    with pytest.raises(zstd.ZstdError, match="too much memory"):
        zstd.decompress(PUBLISHED["reddit"][1])


@pytest.mark.parametrize("name", TWO)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_byte_order_mark_and_other_line_ends_change_nothing(dumps, name, ending):
    content, options = TWO[name]
    saved = "\ufeff" + content.replace("\n", ending).removesuffix(ending)
    assert dumps.texts(name.upper(), saved, **options) == ["Bees hum.", "Café\nopen."]
    assert len(dumps.spans) == 2


def test_whole_files_and_treebanks_lose_their_mark_and_crs_too(dumps):
    assert dumps.texts("a.txt", "\ufeffBees hum.\r\n\r\nOwls\r\n") == ["Bees hum.\n\nOwls\n"]
    clean = conllu("Bees hum", "Owls hunt")
    saved = b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n")
    assert dumps.texts("a.conllu", saved) == [clean.decode()[:-1]]


@pytest.mark.parametrize("name", TWO)
def test_bad_bytes_reject_their_own_record_and_name_the_option(dumps, name):
    content, options = TWO[name]
    saved = content.replace("Bees", "Abeillés").encode("cp1252").replace(b"Caf\xe9", b"Cafe")
    bad, good = dumps.read(name, saved, **options)
    assert (bad.reason, good.text) == ("invalid_encoding", "Cafe\nopen.")
    assert "--encoding" in bad.detail


@pytest.mark.parametrize("name", TWO)
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "UTF-8-SIG"])
def test_a_named_encoding_is_read(dumps, name, encoding):
    content, options = TWO[name]
    texts = dumps.texts(name, content.encode(encoding), encoding=encoding, **options)
    assert texts == ["Bees hum.", "Café\nopen."]


@pytest.mark.parametrize("name", TWO)
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", "utf-8"])
def test_a_byte_order_mark_names_the_encoding(dumps, name, encoding):
    content, options = TWO[name]
    saved = ("\ufeff" + content.replace("\n", "\r\n")).encode(encoding)
    for given in ("utf-8", "cp1252", "utf-16-le"):
        assert dumps.texts(name, saved, encoding=given, **options) == ["Bees hum.", "Café\nopen."]
    assert dumps.texts(f"{name}.gz", gzip.compress(saved), **options)[1] == "Café\nopen."


def test_utf16_that_is_cut_in_a_character_is_damaged(dumps):
    content = "Bees hum.\nOwls 🦉".encode("utf-16")[:-2]
    assert dumps.texts("a.txt", content, documents="line")[::2] == ["Bees hum.", "[damaged_file]"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8"])
def test_the_table_that_excel_names_txt_is_read_as_one(dumps, encoding):
    content = 'ID\tText\r\n1\tПчёлы гудят.\r\n2\t"Café\nopen."\r\n'.encode(encoding)
    found = [(record.doc_id, record.text) for record in dumps.read("a.txt", content)]
    assert found == [("1", "Пчёлы гудят."), ("2", "Café\nopen.")]
    assert len(dumps.read("a.txt", content, format="text")) == 1


def test_excels_unicode_text_with_no_text_column_is_not_prose_but_indented_prose_is(dumps):
    (record,) = dumps.read("a.txt", "id\tbody\r\n1\tBees hum.\r\n".encode("utf-16"))
    assert record.detail.endswith("the fields are: id, body")
    assert dumps.texts("a.txt", "\tText\n\tBees hum.".encode("utf-16")) == ["\tText\n\tBees hum."]


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.jsonl"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_wide_text_without_a_mark_is_a_reject_that_names_its_encoding(dumps, name, encoding):
    content = TWO[name][0].replace("é", "e").encode(encoding)
    for given in ("utf-8", "cp1252", encoding[:6]):
        (record,) = dumps.read(name, content, encoding=given)
        assert record.reason
        assert record.detail.endswith(f"--encoding, which may be {encoding}")
    assert dumps.texts(name, content, encoding=encoding)[0].startswith("Bees hum.")


@pytest.mark.parametrize(
    "text", ["Hi", "Пчёлы гудят.", "नदी बहती है", "The sea’s 5 °C", "海は 青い\n"]
)
def test_utf16_in_any_script_is_not_read_as_utf8(dumps, text):
    for encoding in ("utf-16-le", "utf-16-be"):
        (record,) = dumps.read("a.txt", text.encode(encoding))
        assert "--encoding" in record.detail


def test_utf16_inside_another_format_rejects_its_own_record(dumps):
    texts = ["Bees hum.".encode("utf-16-le"), b"Owls"]
    expected = ["[invalid_encoding]", "Owls"]
    assert dumps.texts("a.wet", b"".join(map(warc, texts))) == expected
    assert dumps.texts("a.parquet", parquet({"text": texts})) == expected


@pytest.mark.parametrize(
    "text", ["Rain fell.\0 Roads closed.", "Bees" + "\0" * 500, "one\0two\0six\0"]
)
def test_a_nul_here_and_there_is_no_utf16(dumps, text):
    assert dumps.texts("a.txt", text) == [text]


def test_a_whole_file_with_a_bad_byte(dumps):
    assert dumps.texts("a.txt", b"The caf\xe9 opens late.") == ["[invalid_encoding]"]


@pytest.mark.parametrize("breaker", "\u2028\u2029\x85\x0b\x0c\x1c\x00")
def test_only_cr_and_lf_end_a_line(dumps, breaker):
    text = f"Go home.{breaker}Then rest."
    assert dumps.texts("a.jsonl", f'{{"text": "{text}"}}') == [text]
    assert dumps.texts("a.csv", f"id,text\n1,{text}") == [text]
    assert dumps.texts("a.txt", text, documents="line") == [text]


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "wiki_00", "a.wet", "a.conllu"])
def test_an_empty_file_has_no_records(dumps, name):
    assert dumps.read(name, b"") == []


def test_an_empty_text_is_a_document(dumps):
    assert dumps.texts("a.jsonl", jsonl({"text": ""}, {"text": " \n"})) == ["", " \n"]
    assert dumps.texts("a.csv", 'text\n""\nBees\n') == ["", "Bees"]
    assert dumps.texts("a.txt", "") == [""]


@pytest.mark.parametrize(
    ("line", "reason", "cause"),
    [
        ('{"text": null}', "invalid_text", "is null"),
        ('{"text": [1]}', "invalid_text", "is [1]"),
        ('{"body": "x", "meta": {"lang": 1}}', "missing_text", "the fields are: body, meta.lang"),
        ('{"text": "cut', "invalid_json", "Unterminated string starting at column 10"),
        ('{"text": "a"}{"text": "b"}', "invalid_json", "more follows"),
        ('[{"text": "a"}]', "invalid_json", "--format json"),
        ("{", "invalid_json", "several lines"),
        ("7", "invalid_json", "one object"),
        ('{"text": "a", "id": ' + "9" * 5000 + "}", "invalid_json", "too long"),
        ('{"Text": "a", "TEXT": "b"}', "ambiguous_field", "two fields"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_json_line_is_a_reject_and_the_next_keeps_its_id(dumps, line, reason, cause):
    bad, good = dumps.read("a.jsonl", f'\n{line}\n{{"id": "b", "text": "Bees hum."}}\n')
    assert (bad.position, bad.reason) == (1, reason)
    assert bad.detail.startswith("line 2: ")
    assert cause in bad.detail
    assert (good.position, good.doc_id) == (2, "b")


def test_a_wiki_block_without_its_end_does_not_take_the_next(dumps):
    content = '<doc id="1">\nBees\n<doc id="2">\nOwls?a&copy=1 &lt;b&gt;\n</doc>\n<doc id="3">\n'
    assert dumps.texts("wiki_01", content) == [
        "[invalid_record]",
        "Owls?a&copy=1 <b>",
        "[invalid_record]",
    ]


@pytest.mark.parametrize(
    "spoiled", [warc(b"Owls hunt.", length=4), warc(b"Owls", length="x"), b"junk\r\nmore\r\n"]
)
def test_wet_reading_goes_on_after_a_spoiled_record(dumps, spoiled):
    content = warc(b"Bees") + spoiled + warc(b"caf\xe9") + warc(b"<p>", "response") + warc(b"Mice")
    rejects = ["[damaged_file]", "[invalid_encoding]", "[invalid_record]"]
    assert dumps.texts("a.wet", content) == ["Bees", *rejects, "Mice"]


@pytest.mark.parametrize("gap", [b"", b"\n", b"\r\n", b"\r\n" * 5])
def test_wet_records_need_no_blank_lines_between_them(dumps, gap):
    bodies = [b"Bees", b"", b"WARC/1.0 is a format.\n", b"Mice"]
    records = [warc(b"software: x", "warcinfo"), *map(warc, bodies)]
    content = gap.join(record[:-4] for record in records)
    assert dumps.texts("a.wet", content) == [body.decode() for body in bodies]


def test_a_cut_wet_record_is_not_a_document(dumps):
    assert dumps.texts("a.wet", warc(b"Bees") + warc(b"Owls hunt")[:-8]) == [
        "Bees",
        "[damaged_file]",
    ]


def test_a_treebank_is_cut_at_newdoc_with_the_comments_above_it(dumps):
    first = b"# newdoc id = a\n# meta::genre = news\n" + conllu("Bees hum", "Owls hunt")
    second = b"# sent_id = b-1\n# newdoc id = b\n" + conllu("Mice")
    records = dumps.read("a.conllu", first + second, keep="meta::genre:string")
    assert [(r.doc_id, r.text + "\n", r.kept) for r in records] == [
        ("a", first.decode(), ("news",)),
        ("b", second.decode(), (None,)),
    ]
    assert dumps.read("a.conllu", first + second, documents="line")[2].doc_id == "b-1"


def test_a_treebank_without_newdoc_is_never_too_large(dumps):
    content = conllu(*["Bees hum"] * 100)
    texts = dumps.texts("a.conllu", content, max_record_mb=0.001)
    assert len(texts) > 4
    assert "\n".join([*texts, ""]) == content.decode()
