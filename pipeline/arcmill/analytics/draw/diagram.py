"""A sentence as an SVG arc diagram.

It has no style sheet, script or id, so that any number can share a page or a notebook.
"""

from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from arcmill.analytics.draw.layout import (
    FORM_SIZE,
    MARGIN,
    TAG_SIZE,
    Arc,
    edge_levels,
    is_right_to_left,
    lay_out,
    shown_form,
    text_width,
)
from arcmill.analytics.draw.terminal import NO_WORDS, node_names
from arcmill.analytics.printable import printable
from arcmill.analytics.words import Entity, SentenceRow, Word

UNCERTAIN_BELOW = 0.5

_NAMESPACE = "http://www.w3.org/2000/svg"
_FONTS = "system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif"
_INK, _MUTED, _PAPER = "#1c2430", "#66707f", "#ffffff"
_ARC, _CROSSING, _MATCHED, _MARKER = "#3d6a9e", "#8e44ad", "#c2410c", "#ffe9c7"
_EDGE, _ENTITY = "#1b7f5c", "#8a5a00"
_LEVEL_HEIGHT, _CORNER, _ENTITY_HEIGHT = 23, 8, 20


def draw_svg(sentence: SentenceRow, nodes: Mapping[str, int] | None = None) -> str:
    """`nodes` gives the number of each word to mark, under the name to mark it with."""
    return tostring(_diagram(sentence, node_names(nodes or {})), encoding="unicode")


def draw_stack(sentences: Sequence[SentenceRow]) -> str:
    """One picture of one sentence or more, each under the one before."""
    stack, width, height = Element("svg", xmlns=_NAMESPACE), 0, 0
    for sentence in sentences:
        svg = _diagram(sentence, {})
        _set(svg, y=height)
        stack.append(svg)
        width, height = max(width, int(svg.attrib["width"])), height + int(svg.attrib["height"])
    _set(stack, width=width, height=height, viewBox=f"0 0 {width} {height}")
    return tostring(stack, encoding="unicode")


def _diagram(sentence: SentenceRow, names: dict[int, str]) -> Element:
    layout = lay_out(sentence)
    floor = MARGIN + layout.levels * _LEVEL_HEIGHT + 6
    under_words = floor + (64 if names else 48)
    ceiling = under_words + _ENTITY_HEIGHT * bool(sentence.entities)
    levels = edge_levels(sentence)
    depth = (max(levels.values()) * _LEVEL_HEIGHT + MARGIN) if levels else 6
    width, height = round(layout.width), ceiling + depth
    mirrored = is_right_to_left(sentence)

    def place(x: float) -> float:
        return round(width - x if mirrored else x, 1)

    svg = Element("svg", xmlns=_NAMESPACE, viewBox=f"0 0 {width} {height}")
    _set(svg, width=width, height=height, role="img", aria_label=printable(sentence.text))
    _set(svg, font_family=_FONTS, font_size=TAG_SIZE, text_anchor="middle")
    _add(svg, "rect", width=width, height=height, rx=8, fill=_PAPER)
    if not sentence.words:
        _add(svg, "text", x=width / 2, y=height / 2, fill=_MUTED).text = NO_WORDS
    # Labels come last, so that no line runs through one.
    lines, labels = _add(svg, "g", fill="none", stroke_width=1.3), _add(svg, "g")
    for arc in layout.arcs:
        matched = arc.word.id in names and arc.word.head in names
        colour = _MATCHED if matched else _CROSSING if arc.crosses else _ARC
        start, end, top = (
            place(arc.head_x),
            place(arc.dependent_x),
            floor - 6 - arc.level * _LEVEL_HEIGHT,
        )
        _draw_line(lines, arc, start, end, top, floor, colour)
        _draw_label(labels, arc.word.deprel, (start + end) / 2, top, colour)
    for word in sentence:
        _draw_word(svg, word, place(layout.centres[word.id]), floor, names.get(word.id))
    for entity in sentence.entities:
        first, last = sentence[entity.first_word - 1], sentence[entity.last_word - 1]
        left = layout.centres[first.id] - text_width(shown_form(first), FORM_SIZE) / 2
        right = layout.centres[last.id] + text_width(shown_form(last), FORM_SIZE) / 2
        _draw_entity(svg, entity, place(left), place(right), under_words)
    for edge, level in levels.items():
        side = _CORNER if edge.word > edge.head else -_CORNER
        start, end = place(layout.centres[edge.head] + side), place(layout.centres[edge.word])
        bottom = ceiling + level * _LEVEL_HEIGHT
        _draw_edge(lines, start, end, ceiling, bottom)
        _draw_label(labels, edge.deprel, (start + end) / 2, bottom, _EDGE)
    return svg


def _draw_entity(parent: Element, entity: Entity, start: float, end: float, y: int) -> None:
    group = _add(parent, "g", class_="entity")
    _add(group, "path", d=f"M{start} {y}H{end}", stroke=_ENTITY, stroke_width=2)
    _add(group, "text", x=(start + end) / 2, y=y + 13, fill=_ENTITY).text = printable(entity.label)


def _draw_edge(parent: Element, start: float, end: float, ceiling: int, bottom: int) -> None:
    turn = _CORNER if end > start else -_CORNER
    path = (
        f"M{start} {ceiling}V{bottom - _CORNER}q0 {_CORNER} {turn} {_CORNER}"
        f"H{end - turn:.1f}q{turn} 0 {turn} {-_CORNER}V{ceiling + 5}"
    )
    _add(parent, "path", d=path, stroke=_EDGE, class_="edge")
    _add(parent, "path", d=f"M{end} {ceiling - 1}l-3.3 7h6.6z", fill=_EDGE)


def _draw_line(
    parent: Element, arc: Arc, start: float, end: float, top: int, floor: int, colour: str
) -> None:
    path = f"M{end} {top}"
    if arc.word.head:
        turn = _CORNER if end > start else -_CORNER
        path = (
            f"M{start} {floor}V{top + _CORNER}q0 {-_CORNER} {turn} {-_CORNER}"
            f"H{end - turn:.1f}q{turn} 0 {turn} {_CORNER}"
        )
    line = _add(parent, "path", d=f"{path}V{floor - 5}", stroke=colour)
    if arc.word.confidence is not None and arc.word.confidence < UNCERTAIN_BELOW:
        _set(line, stroke_dasharray="4 3")
    _add(parent, "path", d=f"M{end} {floor + 1}l-3.3 -7h6.6z", fill=colour)


def _draw_label(parent: Element, deprel: str, x: float, y: int, colour: str) -> None:
    text = printable(deprel)
    width = text_width(text, TAG_SIZE) + 2
    _add(parent, "rect", x=x - width / 2, y=y - 7, width=width, height=14, rx=4, fill=_PAPER)
    _add(parent, "text", x=x, y=y + 3.5, fill=colour).text = text


def _draw_word(parent: Element, word: Word, x: float, floor: int, name: str | None) -> None:
    group, form = _add(parent, "g", class_="word"), shown_form(word)
    details = [f"{word.id} {form}", word.lemma, word.xpos, word.feats]
    if word.confidence is not None:
        details.append(f"confidence {word.confidence:.2f}")
    _add(group, "title").text = " · ".join(printable(part[:200]) for part in details if part)
    if name:
        width = text_width(form, FORM_SIZE) + 10
        _add(
            group, "rect", x=x - width / 2, y=floor + 3, width=width, height=24, rx=5, fill=_MARKER
        )
        _add(group, "text", x=x, y=floor + 57, fill=_MATCHED, font_weight="bold").text = name
    _add(
        group, "text", x=x, y=floor + 21, font_size=FORM_SIZE, fill=_INK, class_="form"
    ).text = form
    _add(group, "text", x=x, y=floor + 40, fill=_MUTED).text = printable(word.upos or "")


def _add(parent: Element, tag: str, **attributes: str | float) -> Element:
    element = SubElement(parent, tag)
    _set(element, **attributes)
    return element


def _set(element: Element, **attributes: str | float) -> None:
    for name, value in attributes.items():
        text = f"{value:.1f}" if isinstance(value, float) else str(value)
        element.set(name.rstrip("_").replace("_", "-"), text)
