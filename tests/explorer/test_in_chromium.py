"""Every page, as a visitor uses it. Counts are checked against the exported CoNLL-U."""

import shlex
import shutil
import time
from collections import Counter
from urllib.parse import urlencode

import conllu
import httpx
import pytest

from tests.explorer.browser import LAPTOP, PHONE, Browser
from tests.explorer.support import DOCUMENTS, ENDLESS, FORMULA, MARKUP
from tests.support import call_arcmill

pytestmark = pytest.mark.xdist_group("explorer")

LABEL_AND_COUNT = "[e.firstElementChild.textContent, +e.querySelector('.n').textContent]"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        pytest.skip("Chromium is not installed")
    browser = Browser(program, tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def visit(browser, server):
    def visit(page, **values):
        browser.open(f"{server.url}{page}?{urlencode(values)}")

    yield visit
    assert browser.faults == []


@pytest.fixture(scope="module")
def words(explored):
    """Each exported word, with its document's id and its head's lemma."""
    found = []
    for sentence in conllu.parse(call_arcmill("export", explored).stdout):
        if "newdoc id" in sentence.metadata:
            document = sentence.metadata["newdoc id"]
        for word in sentence:
            head = sentence[word["head"] - 1]["lemma"] if word["head"] else None
            found.append({**word, "document": document, "head_lemma": head})
    return found


def check_layout(browser):
    """Text stays text, and the page fits both widths."""
    assert browser.each(".problem") == []
    assert browser.each("main :is(img, script, [onerror])") == []
    assert browser.value("document.title").endswith(" · Arcmill")
    for size in (PHONE, LAPTOP):
        browser.resize(*size)
        assert browser.value("document.documentElement.scrollWidth") == size[0]


def check_page(browser):
    """And each CSV is what its command prints."""
    check_layout(browser)
    exports = browser.each(
        ".tools", "[e.querySelector('a').href, e.querySelector('pre').textContent]"
    )
    assert exports
    files = []
    for url, command in exports:
        download = httpx.get(url, timeout=None)
        assert download.headers["content-disposition"].startswith("attachment")
        assert download.text == call_arcmill(*shlex.split(command)[1:]).stdout
        assert download.text.count("\n") > 1
        files.append(download.text)
    return files


def total(browser):
    return int(browser.each("#total")[0].split()[0])


def test_overview(browser, visit, words):
    visit("")
    check_page(browser)
    sentences = sum(word["id"] == 1 for word in words)
    assert browser.each(".tiles b", "+e.textContent") == [len(DOCUMENTS), sentences, len(words), 1]
    counts = dict(browser.each(".bars a", LABEL_AND_COUNT))
    names = Counter(w["form"] for w in words if w["misc"] and "NER" in w["misc"])
    assert counts.items() >= {**names, "Hebrew": 1}.items()

    tiles, examples = browser.each(".tiles a", "e.href"), browser.each(".examples a", "e.href")
    [hebrew] = browser.each("a:has([data-language=he])", "e.href")
    assert len(examples) == 4
    for url, expected in zip(tiles[1:3], (sentences, len(words)), strict=True):
        browser.open(url)
        assert total(browser) == expected
    for url in examples:
        assert 'id="total"' in httpx.get(url, timeout=None).text

    browser.open(hebrew)
    check_page(browser)
    assert browser.each("td:first-child") == ["hebrew"]
    browser.open(tiles[3])
    check_page(browser)
    assert browser.each("h2") == ["1 record"]


def test_search_from_the_keyboard(browser, visit, words):
    visit("search")
    browser.press("/")
    browser.type("ferry")
    browser.leaving(lambda: browser.press("Enter"))
    check_layout(browser)
    found = [word for word in words if word["lemma"] == "ferry"]
    assert total(browser) == len(found)
    assert browser.each(".line mark") == [word["form"] for word in found[:30]]
    assert len(set(browser.each(".match", "e.offsetLeft"))) == 1

    while not browser.value("document.activeElement.matches('[data-tree]')"):
        browser.press("Tab")
    browser.press("ArrowDown")
    browser.press("Enter")
    browser.wait_for("!!document.querySelector('.opened svg')")
    assert browser.each(".opened .form") == ["Maersk", "said", "the", "ferry", "sank"]
    assert browser.each(".opened .word:has(rect) .form") == ["ferry"]
    browser.press("Escape")
    assert browser.each(".opened") == []

    browser.follow("[rel=next]")
    assert browser.each(".line mark") == [word["form"] for word in found[30:]]
    # What comes after the match lies to its left, though the sentence begins in Latin letters.
    sides = "e.children[2].getBoundingClientRect().x < e.children[1].getBoundingClientRect().x"
    assert browser.each(".line", sides) == [word["document"] == "hebrew" for word in found[30:]]


def test_each_bar_is_a_rate_and_leads_to_its_sentences(browser, visit, words):
    def desk(word):
        return DOCUMENTS[word["document"]][1] or "none"

    visit("search", q='[upos="VERB"]', by="desk", sort="right", sample=9, seed=3)
    check_page(browser)
    assert len(browser.each(".line")) == 9
    sizes = Counter(map(desk, words))
    counts = Counter(desk(word) for word in words if word["upos"] == "VERB")
    bars = browser.each(".rates a", "[e.href, ...[...e.children].map(c => c.textContent)]")
    assert {label: (rate, int(count)) for _, label, _, rate, count in bars} == {
        label: (f"{1e6 * count / sizes[label]:,.0f}", count) for label, count in counts.items()
    }
    for url, label, *_ in bars:
        if label in ("none", MARKUP):
            browser.open(url)
            assert total(browser) == len(browser.each(".line")) == counts[label]
    assert browser.each("[name='in.desk'] option") == ["any", MARKUP, "courts", "trade"]


def test_markup_and_formulas_stay_text(browser, visit):
    visit("search", q="pattern { V -[nsubj]-> S; V -[obj]-> O }", **{"in.desk": MARKUP})
    lines, _ = check_page(browser)
    assert browser.each(".line mark") == [f"{FORMULA} bought {MARKUP}"]
    assert f",'{FORMULA}" in lines and f",{FORMULA}" not in lines
    browser.open(browser.each("[data-tree]", "e.href")[0])
    check_page(browser)
    assert browser.each(".word:has(rect) [font-weight]") == ["S", "V", "O"]
    browser.follow(".origin a")
    check_layout(browser)
    assert browser.each("h1") == browser.each("article .entity") == [MARKUP]
    browser.follow("article .entity")
    check_layout(browser)
    assert browser.value("document.querySelector('#query').value") == MARKUP


def test_a_mistake_is_shown_at_its_place_and_nothing_found_says_so(browser, visit):
    query = '[lemma="<b>"] [colour="red"]'
    visit("search", q=query)
    before = browser.each(".problem mark", "e.previousSibling.textContent")
    assert before == [query.partition("colour")[0]]
    browser.follow(".problem a")
    assert browser.each(".problem") == []
    assert browser.each(".empty h2") == ["No matches"]


def test_word(browser, visit, words):
    def objects(keep):
        own = (w for w in words if w["head_lemma"] == "buy" and w["deprel"] == "obj")
        return Counter(w["lemma"] for w in own if keep(DOCUMENTS[w["document"]][1]))

    visit("word", lemma="buy", min=1, **{"vs.desk": "courts"})
    check_page(browser)
    place = browser.each(".sketch h2 small").index("obj") + 1
    card = f".sketch > :nth-child({place})"
    courts = objects(lambda desk: desk == "courts")
    assert dict(browser.each(f"{card} .side-1 a", LABEL_AND_COUNT)) == objects(lambda desk: True)
    assert dict(browser.each(f"{card} .side-2 a", LABEL_AND_COUNT)) == courts
    browser.follow(f"{card} .side-2 a")
    assert total(browser) == courts["ferry"]

    visit("word", lemma="ferries", other="tug", min=50)
    assert browser.each(".empty a")[0] == "ferry"


def test_name(browser, visit, words):
    own = [word for word in words if word["form"] == "Maersk"]
    verbs = Counter(word["head_lemma"] for word in own)
    visit("name", name="maer")
    browser.follow(".bars a")
    check_layout(browser)
    subjects = sum(word["deprel"] == "nsubj" for word in own)
    tiles = browser.each(".tiles b", "+e.textContent")
    assert tiles == [subjects, len(own) - subjects, verbs["say"], len(own)]
    assert browser.each("#undergone mark") == ["fined"]
    assert browser.each("#said mark") == ["the ferry sank"]
    assert browser.each("#did .chip", LABEL_AND_COUNT) == [["buy", verbs["buy"]], ["say", 1]]

    years = Counter(DOCUMENTS[word["document"]][0] for word in own)
    cells = browser.each(".timeline tr + tr", "[+e.cells[0].textContent, +e.cells[4].textContent]")
    assert cells == [list(pair) for pair in sorted(years.items())]
    browser.follow(".timeline tr:last-child td:last-child a")
    check_page(browser)
    assert total(browser) == years[2001]


def test_document(browser, visit, words):
    visit("documents")
    links = dict(browser.each("td:first-child a", "[e.textContent, e.href]"))
    assert list(links) == list(DOCUMENTS)
    browser.open(links["first"])
    check_page(browser)
    text = " ".join(word["form"] for word in words if word["document"] == "first")
    assert " ".join(browser.each(".paragraph")) == text
    assert browser.each("article .entity") == ["Maersk", "Maersk"]
    assert browser.each("article .quotation") == ["the ferry sank"]
    browser.value("document.querySelector('#s3 .number').click()")
    browser.wait_for("!!document.querySelector('.opened svg')")
    assert browser.each(".opened .form") == ["They", "sold", "the", "old", "tug"]
    browser.open(links["hebrew"])
    assert set(browser.each(".paragraph > p", "getComputedStyle(e).direction")) == {"rtl"}


def test_a_slow_query_says_so_and_can_be_cancelled(browser, visit, server):
    visit("search")
    shown = "!!document.querySelector('.slow')?.checkVisibility()"
    assert not browser.value(shown)
    url = f"{server.url}search?{urlencode({'q': ENDLESS})}"
    browser.open(url, until=f"{shown} && !!document.querySelector('#query')")
    before = server.workers()
    browser.follow(".slow a")
    assert browser.each(".problem h2") == ["Cancelled"]
    assert browser.value("document.querySelector('#query').value") == ENDLESS
    assert not browser.value(shown)
    while before <= server.workers():
        time.sleep(0.05)
