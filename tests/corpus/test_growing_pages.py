"""A corpus of pages grows without loss or doubling."""

import pytest

from arcmill.corpus.options import ParseOptions
from tests.corpus.readers.dumps import warc


def page(name):
    return f"<html><nav>Home</nav><p>Boat {name} left.</p></html>"


def delete(space, ending):
    (name,) = (each for each in space.doc_ids() if each.endswith(ending))
    (space.folder / "ids.txt").write_text(name)
    space.command("delete", "--ids", space.folder / "ids.txt")


@pytest.mark.parametrize("older", [False, True])
def test_a_file_of_pages_goes_on_as_it_was_first_read(space, monkeypatch, older):
    space.write("a.jsonl", *({"text": page(name)} for name in "abc"))
    with monkeypatch.context() as patch:
        if older:
            # As a release that had no such option leaves its corpus.
            patch.setattr(
                "arcmill.corpus.remembered.REMEMBERED", {*ParseOptions.model_fields} - {"html"}
            )
        space.parse(**{"html": "keep"} if older else {})
    delete(space, ":1")
    before = space.ids()
    space.append("a.jsonl", {"text": page("d")})
    space.write("b.html", page("e"))
    assert not space.rerun().run.faults
    assert before.items() < space.ids().items() and len(space.doc_ids()) == 4
    texts = "".join(text for (text,) in space.query("sentences", "text"))
    assert texts.count("Home") == 3 * older and "Boat a" not in texts


@pytest.mark.parametrize("name", ["a.md", "a.html"])
def test_a_deleted_page_stays_out_when_it_is_edited(space, name):
    space.write(name, "Bees hum.")
    space.write("b.txt", "Owls hunt.")
    space.parse()
    delete(space, f"{name}:1")
    space.append(name, " They fly.")
    space.parse()
    assert len(space.doc_ids()) == 1


def test_a_crawl_keeps_each_page_s_url_date_and_title_with_no_option(space):
    for name in ("bees", "owls"):
        body = f"<html><title>On {name}</title><body><p>The {name} are out today.</p></body></html>"
        response = f"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n{body}".encode()
        headers = {"Target_URI": f"https://example.org/{name}", "Date": "2026-03-04T05:06:07Z"}
        space.write(f"{name}.warc", warc(response, "response", **headers))
        space.parse()
    assert space.query("documents", "url, year(date), title") == [
        ("https://example.org/bees", 2026, "On bees"),
        ("https://example.org/owls", 2026, "On owls"),
    ]


def test_a_deleted_page_with_no_id_stays_out_when_pages_are_read_in_another_way(space):
    space.write("a.jsonl", *({"text": page(name)} for name in "abc"))
    space.parse()
    delete(space, ":2")
    space.parse(html="keep", on_model_change="reparse")
    space.write("a.jsonl", *({"text": page(name)} for name in "dabc"))
    space.rerun()
    texts = "".join(text for (text,) in space.query("sentences", "text"))
    assert len(space.doc_ids()) == texts.count("Home") == 3 and "Boat b" not in texts
