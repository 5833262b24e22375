"""Self-contained HTML pages. The templates escape every value, and the pages can load nothing."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from arcmill.analytics.draw.diagram import UNCERTAIN_BELOW, draw_svg
from arcmill.analytics.draw.layout import is_right_to_left
from arcmill.analytics.draw.terminal import label
from arcmill.analytics.pages.report import describe_corpus, describe_trends
from arcmill.analytics.printable import without_controls
from arcmill.analytics.sentence import Sentence
from arcmill.corpus.format.folder import CorpusFolder

if TYPE_CHECKING:
    from arcmill.analytics.search.matches import Search, View


def report_page(corpus: CorpusFolder) -> Iterator[str]:
    return _render("report.html", report=describe_corpus(corpus), trends=describe_trends(corpus))


def search_page(search: "Search", view: "View") -> Iterator[str]:
    total, matches = search.count(), search.matches(view)
    return _render("search.html", pattern=search.query, total=total, view=view, matches=matches)


def trees_page(sentences: Sequence[Sentence]) -> Iterator[str]:
    return _render("trees.html", sentences=sentences)


def _render(template: str, **values: Any) -> Iterator[str]:
    environment = Environment(
        loader=PackageLoader("arcmill.analytics.pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": "{:,}".format, "percent": "{:.1%}".format, "label": label}
    environment.globals |= {
        "diagram": lambda sentence, nodes: Markup(draw_svg(sentence, nodes)),
        "direction": lambda sentence: "rtl" if is_right_to_left(sentence) else "ltr",
        "stretches": _highlighted_spans,
        "uncertain_below": UNCERTAIN_BELOW,
    }
    return map(without_controls, environment.get_template(template).generate(values))


def _highlighted_spans(sentence: Sentence, nodes: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    """The sentence's text as pairs: what lies before a matched token, then the token."""
    words = [sentence[number - 1] for number in nodes.values() if number]
    spans = {(w.start_char - sentence.start_char, w.end_char - sentence.start_char) for w in words}
    done = 0
    for start, end in sorted(spans):
        yield sentence.text[done:start], sentence.text[start:end]
        done = end
    yield sentence.text[done:], ""
