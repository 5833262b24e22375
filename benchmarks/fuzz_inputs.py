"""Inputs for `fuzz_readers.py`: well-formed files of known content, and ways to spoil them."""

import bz2
import csv
import gzip
import html
import io
import json
import lzma
import re
import tarfile
import zipfile
from collections.abc import Callable
from random import Random
from typing import Any

import brotli
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

_WORDS = [
    *["Tides", "turn.", "café", "text", "id", "5", "1,5", "a;b", "x|y", "\\", "&amp;", "#", "="],
    *['"', '""', '"so"', "[[", "{", "</doc>", "<doc ", "\u2028", "\x85", "\x00", "\U0001f6a2"],
]
_SPLINTERS = [
    *(bytes([byte]) for byte in b'\n\n\r"",;\t|\\ []{}#\x00\xff\xc3'),
    *[
        b'\\"',
        b"text,id,year\n",
        b"\r\n",
        b"\n\n",
        b'""',
        b'","',
        b"\xef\xbb\xbf",
        b"\xff\xfe",
        b"\xed\xa0\xbd",
        b"\\ud83d",
    ],
    *[b"null", b"NaN", b"1e999", b"-1", b"9" * 30, b'"Text":1,', b"text", b"id,text\n", b"[" * 9],
    *[b'<doc id="1">\n', b"</doc>\n", b"# newdoc\n", b"WARC/1.0\r\n", b"Content-Length: 7\r\n"],
    *[b"<div>", b"</p>", b"<table>", b"<!--", b"<meta charset=", b"<svg>", b"> ", b"```", b"---\n"],
]
COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.compress,
    ".bz2": lambda data: bz2.compress(data, 1),
    ".xz": lambda data: lzma.compress(data, preset=0),
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def random_texts(random: Random, most_lines: int) -> list[str]:
    def line() -> str:
        return " ".join(["So", *random.choices(_WORDS, k=random.randrange(6))])

    return [
        "\n".join(line() for _ in range(random.randint(1, most_lines)))
        for _ in range(random.randint(1, 8))
    ]


def _jsonl(texts: list[str], random: Random) -> str:
    years = [2020, "n/a", None, 1.5, [1], {"a": {}}, "2020-01-02T03:04:05+01:00"]
    records = [
        {"id": n, "text": text, "year": random.choice(years)} for n, text in enumerate(texts)
    ]
    return "".join(json.dumps(r, ensure_ascii=random.random() < 0.5) + "\n" for r in records)


def _delimited(texts: list[str], random: Random, delimiter: str) -> str:
    out = io.StringIO()
    out.write(random.choice(["", "", "Harbour notes\n", "Harbour notes\n\n"]))
    writer = csv.writer(out, delimiter=delimiter, lineterminator="\n")
    writer.writerows([("id", "text", "year"), *((n, text, 2020) for n, text in enumerate(texts))])
    return out.getvalue()


def _wiki(texts: list[str], random: Random) -> str:
    return "".join(
        f'<doc id="{n}" url="u" title="A "b"">\n{html.escape(text, quote=False)}\n\n</doc>\n'
        for n, text in enumerate(texts)
    )


def as_conllu(number: int, text: str) -> str:
    """A document with a sentence for each line."""
    return f"# newdoc id = {number}\n" + "".join(
        "".join(f"{n}\t{word}\t_\n" for n, word in enumerate(line.split(" "), 1)) + "\n"
        for line in text.split("\n")
    )


def _wet(texts: list[str]) -> bytes:
    head = b"WARC/1.0\r\nWARC-Type: conversion\r\nWARC-Record-ID: %d\r\nContent-Length: %d\r\n\r\n"
    bodies = [text.encode() for text in texts]
    return b"".join(head % (n, len(body)) + body + b"\r\n\r\n" for n, body in enumerate(bodies))


def as_response(url: str, body: bytes, headers: str = "") -> bytes:
    """A WARC record, as Common Crawl writes it."""
    http = f"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n{headers}\r\n".encode()
    head = f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: {url}\r\n"
    return f"{head}Content-Length: {len(http + body)}\r\n\r\n".encode() + http + body + b"\r\n\r\n"


def as_zip(files: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return out.getvalue()


def as_tar(files: dict[str, bytes]) -> bytes:
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return out.getvalue()


def as_workbook(sheets: dict[str, list[list[Any]]]) -> bytes:
    workbook = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(out := io.BytesIO())
    return out.getvalue()


def fit_for(format_name: str, texts: list[str]) -> list[str]:
    """The texts as that format can hold them."""
    if format_name in ("html", "markdown", "warc", "xlsx"):
        words = (text.replace("\0", "").split() for text in texts)
        # A page's repeated paragraphs are left out.
        texts = [" ".join([*own, str(number)]) for number, own in enumerate(words)]
    return ["\n\n".join(texts)] if format_name in ("html", "markdown") else texts


def _page(text: str) -> str:
    paragraphs = "".join(f"<p>{html.escape(each)}</p>\n" for each in text.split("\n\n"))
    return f"<!DOCTYPE html>\n<title>Log</title><nav><a>Home</a></nav><main>{paragraphs}</main>"


def _warc(texts: list[str], random: Random) -> bytes:
    packers: dict[str, Any] = {"identity": bytes, "gzip": gzip.compress, "br": brotli.compress}
    records = []
    for text in texts:
        coding = random.choice(list(packers))
        body, headers = packers[coding](_page(text).encode()), f"Content-Encoding: {coding}\r\n"
        if random.random() < 0.5:
            body = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
            headers += "Transfer-Encoding: chunked\r\n"
        records.append(as_response("http://example.org/", body, headers))
    return b"".join(records)


def _json(texts: list[str], random: Random) -> str:
    records = [{"id": n, "text": text, "year": [[2020]]} for n, text in enumerate(texts)]
    return json.dumps(records, indent=random.choice([None, 1]), ensure_ascii=random.random() < 0.5)


def spoil_a_member(original: bytes, random: Random) -> bytes:
    """Of a zip file, whose checksums would catch any other damage first."""
    archive = zipfile.ZipFile(io.BytesIO(original))
    files = {name: archive.read(name) for name in archive.namelist()}
    name = random.choice([*files, *["xl/worksheets/sheet1.xml"] * len(files)])
    return as_zip(files | {name: random.choice([spoil, overwrite])(files[name], random)})


def _parquet(texts: list[str], random: Random) -> bytes:
    out = io.BytesIO()
    table = pa.table({"id": range(len(texts)), "text": texts, "year": [[2020]] * len(texts)})
    pq.write_table(
        table,
        out,
        row_group_size=random.randint(1, 4),
        compression=random.choice(["none", "snappy", "zstd"]),
        use_dictionary=random.random() < 0.5,
        store_schema=random.random() < 0.3,
    )
    return out.getvalue()


def _arrow(texts: list[str], random: Random) -> bytes:
    out = io.BytesIO()
    kind = random.choice([pa.string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())])
    columns = {
        "id": range(len(texts)),
        "text": pa.array(texts, kind),
        "year": [[2020]] * len(texts),
    }
    table = pa.table(columns)
    options = pa.ipc.IpcWriteOptions(compression=random.choice([None, None, "lz4"]))
    create = random.choice([pa.ipc.new_file, pa.ipc.new_stream])
    with create(out, table.schema, options=options) as writer:
        writer.write_table(table, random.randint(1, 4))
    return out.getvalue()


_WRITERS: dict[str, Callable[[list[str], Random], str]] = {
    "jsonl": _jsonl,
    "json": _json,
    "html": lambda texts, random: _page(texts[0]),
    "markdown": lambda texts, random: re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", texts[0]),
    "csv": lambda texts, random: _delimited(texts, random, random.choice(",;")),
    "tsv": lambda texts, random: _delimited(texts, random, "\t"),
    "text": lambda texts, random: "\n\n".join(texts) + random.choice(["", "\n", "\n \n"]),
    "wiki": _wiki,
    "conllu": lambda texts, random: "".join(as_conllu(*pair) for pair in enumerate(texts)),
}


def well_formed_file(format_name: str, texts: list[str], random: Random) -> bytes:
    if format_name == "wet":
        return _wet(texts)
    if format_name == "warc":
        return _warc(texts, random)
    if format_name == "xlsx":
        return as_workbook({"Log": [["text", "year"], *([text, 2020] for text in texts)]})
    if format_name == "parquet":
        return _parquet(texts, random)
    if format_name == "arrow":
        return _arrow(texts, random)
    content = _WRITERS[format_name](texts, random)
    ending = random.choice(["\n", "\n", "\r\n", "\r"])
    return (random.choice(["", "", "\ufeff"]) + content.replace("\n", ending)).encode()


def spoil(original: bytes, random: Random) -> bytes:
    data = bytearray(original)
    for _ in range(random.choice([1, 1, 2, 3, 8, 30])):
        at = random.randint(0, len(data))
        end = at + random.choice([1, 1, 2, 10, 100])
        match random.randrange(20):
            case 0:
                del data[at:]
            case 1 | 2 | 3:
                del data[at:end]
            case 4 | 5:
                data[at:at] = data[at:end] * random.randint(1, 30)
            case 6 | 7 | 8 | 9 | 10:
                data[at : at + 1] = random.randbytes(1)
            case _:
                data[at:at] = random.choice(_SPLINTERS) * random.choice([1, 1, 1, 2, 70])
    return bytes(data)


def overwrite(original: bytes, random: Random) -> bytes:
    """Keeps the length, without which a format that stores offsets fails at its first check."""
    data = bytearray(original)
    for _ in range(random.choice([1, 1, 2, 5])):
        data[random.randrange(len(data))] = random.choice([0, 1, 255, random.randrange(256)])
    return bytes(data)
