"""Brings Korean GSD's trees from the conventions of release 2.10 to those of today."""

from udapi.block.ud.fixpunct import FixPunct
from udapi.core.document import Document
from udapi.core.node import Node

from shipping import conllu


def updated(blocks: list[str]) -> list[str]:
    document = Document()
    document.from_conllu_string("\n\n".join(blocks) + "\n\n")
    for word in document.nodes:
        if word.deprel == "det:poss" and word.upos != "PRON":
            word.deprel = "nmod:poss"
        if word.deprel in ("advmod", "mark") and word.upos in ("NOUN", "NUM", "PROPN"):
            word.deprel = "obl"
        if word.deprel == "appos" and word.precedes(word.parent):
            _put_first(word, word.parent)
    FixPunct().process_document(document)
    return conllu.blocks(document.to_conllu_string())


def _put_first(word: Node, head: Node) -> None:
    """An apposition is headed by its first part."""
    word.parent, word.deprel = head.parent, head.deprel
    head.parent, head.deprel = word, "appos"
