"""A corpus of hand-made trees, and `arcmill serve` in a process of its own."""

import re
import subprocess
import sys
from contextlib import contextmanager
from typing import NamedTuple

import psutil

from tests.support import call_arcmill

MARKUP = "<img/src=x/onerror=document.title=1>\"'{{7*7}}</svg>&amp;"
FORMULA = "=1+1"
# Eight words of any kind, which the longest sentence has in 60**8 ways.
ENDLESS = "pattern { " + "; ".join(f"{node} []" for node in "ABCDEFGH") + " }"

# A word is `form lemma upos head deprel`, and perhaps its entity tag.
_BOUGHT = "Maersk Maersk PROPN 2 nsubj B-ORG|bought buy VERB 0 root|old old ADJ 4 amod|ferries ferry NOUN 2 obj"  # noqa: E501
_FINED = "Judges judge NOUN 2 nsubj|fined fine VERB 0 root|Maersk Maersk PROPN 2 obj B-ORG"
_SAID = "Maersk Maersk PROPN 2 nsubj B-ORG|said say VERB 0 root|the the DET 4 det|ferry ferry NOUN 5 nsubj|sank sink VERB 2 ccomp"  # noqa: E501
_SOLD = "They they PRON 2 nsubj|sold sell VERB 0 root|the the DET 5 det|old old ADJ 5 amod|tug tug NOUN 2 obj"  # noqa: E501
_HEBREW = "ferry ferry NOUN 2 nsubj|עזבה עזב VERB 0 root|את את ADP 4 case|הנמל נמל NOUN 2 obj|הגדול גדול ADJ 4 amod|אתמול אתמול ADV 2 advmod|בבוקר בוקר NOUN 2 obl"  # noqa: E501
_HOSTILE = f"{FORMULA} x X 2 nsubj|bought buy VERB 0 root|{MARKUP} {MARKUP} PROPN 2 obj B-ORG"
_LONG = "|".join(["list list VERB 0 root", *["item item NOUN 1 dep"] * 59])
# By id: the year, the desk and the sentences.
DOCUMENTS = {
    "first": (1990, "trade", [_BOUGHT, _SAID, _SOLD]),
    "second": (1991, "courts", [_FINED, _BOUGHT, *[_SOLD] * 3]),
    "third": (2001, "trade", [*[_BOUGHT] * 35, _LONG]),
    "hebrew": (2001, None, [_HEBREW, _HEBREW]),
    MARKUP: (2002, MARKUP, [_HOSTILE]),
}


def add_documents(corpus, file, documents, status=0, after=""):
    lines = []
    for name, (year, desk, sentences) in documents.items():
        lines += [f"# newdoc id = {name}", f"# year = {year}"]
        lines += [f"# desk = {desk}"] if desk else []
        for sentence in sentences:
            for number, word in enumerate(sentence.split("|"), 1):
                form, lemma, upos, head, deprel, *entity = word.split()
                misc = f"NER={entity[0]}" if entity else "_"
                lines.append(
                    f"{number}\t{form}\t{lemma}\t{upos}\t_\t_\t{head}\t{deprel}\t_\t{misc}"
                )
            lines.append("")
    file.write_text("\n".join(lines) + "\n" + after, "utf-8")
    call_arcmill(
        "import",
        file,
        "--out",
        corpus,
        "--keep=year:int,desk",
        "--workers=1",
        status=status,
    )


class Server(NamedTuple):
    url: str
    process: psutil.Process

    def workers(self):
        children = self.process.children()
        return {child.pid for child in children if "spawn_main" in command_of(child)}


def command_of(process):
    try:
        return " ".join(process.cmdline())
    except psutil.Error:
        return ""


@contextmanager
def serving(corpus, *options, env=None):
    command = [sys.executable, "-m", "arcmill", "serve", corpus, "--port=0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
            yield Server(url, psutil.Process(process.pid))
        finally:
            process.terminate()
