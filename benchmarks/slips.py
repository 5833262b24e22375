"""How often a model gets the kinds of case right in which readers of its tables see slips.

    python -m benchmarks.slips [--model en] [--cases FILE] [--treebank GOLD] [--train TRAIN]

The cases are model-written. With `--treebank` it also scores that text in capitals and in Title
Case, and with `--train` the lemmas of its inflected forms that the training file lacks.
"""

import argparse
import re
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path

import arcmill
from arcmill.api.document import Document
from arcmill.evaluation import evaluate
from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.trees.files import read_text
from arcmill.trees.treebank import parse_treebank

_MARK, _CUT, _BREAK = re.compile(r"\{([^{}]*)\}"), " ‖ ", "¶"
_INFLECTED = ("NNS", "VBD", "VBG", "VBN", "VBZ", "JJR", "JJS")
_CASES: dict[str, Callable[[str], str]] = {
    "as it is": str,
    "in capitals": str.upper,
    "in Title Case": lambda text: re.sub(r"(?<![\w'’])\w", lambda first: first[0].upper(), text),
}


def read_cases(file: Path) -> Iterator[tuple[str, str, str]]:
    """Each one's check, kind and text."""
    for check, kinds in tomllib.loads(file.read_text("utf-8")).items():
        for kind, cases in kinds.items():
            yield from ((check, kind, case) for case in cases.strip().splitlines())


def slip(parser: arcmill.Parser, check: str, case: str) -> str | None:
    """What the parser made of a case, if that is wrong."""
    marked = _MARK.findall(case := case.replace(_BREAK, "\n"))
    text = _MARK.sub(lambda mark: mark[1].partition("=")[0].replace("|", ""), case)
    found, right = _judged(parser(text.replace(_CUT, " ")), check, marked, text)
    return None if right else found


def _judged(document: Document, check: str, marked: list[str], text: str) -> tuple[str, bool]:
    words = document.words
    if check == "sentences":
        return (found := _CUT.join(sentence.text for sentence in document)), found == text
    if check == "tokens":
        found = "|".join(word.form for word in words)
        return found, all(f"|{tokens}|" in f"|{found}|" for tokens in marked)
    if check == "leaves":
        heading = [s[w.head - 1] if w.head else w for s in document for w in s]
        marks = [word.form for word in heading if not re.search(r"\w", word.form)]
        return " ".join(marks), not marks
    if check == "entity":
        pairs = [f"{entity.text}={entity.label}" for entity in document.entities]
    else:
        pairs = [f"{word.form}={getattr(word, check)}" for word in words]
    return " ".join(pairs), all(pair in pairs for pair in marked)


def _recased(gold: str, change: Callable[[str], str]) -> str:
    def line(row: str) -> str:
        if row.startswith("# text = ") or not row[:1].isdigit():
            return "" if row.startswith("# text = ") else f"{row}\n"
        number, form, rest = row.split("\t", 2)
        return f"{number}\t{change(form)}\t{rest}\n"

    clitic = re.compile(r"(?m)^(\d+\t)(N['’]t)\t")
    text = "".join(map(line, gold.splitlines()))
    return text if change is str.upper else clitic.sub(lambda m: f"{m[1]}{m[2].lower()}\t", text)


def _unseen_lemmas(model: LoadedModel, gold: str, train: str) -> tuple[int, int]:
    """From gold words: how many of the inflected forms that `train` lacks get their lemma."""
    seen = {form.lower() for form in re.findall(r"(?m)^\d+\t([^\t]+)", train)}
    truth = parse_treebank(gold, "gold").sentences
    forms = type(truth)(truth.offsets, {"form": truth.words["form"]})
    columns = [truth.words[name] for name in ("form", "xpos", "lemma")]
    rows = zip(
        *(c.to_pylist() for c in [*columns, model.predict(forms).words["lemma"]]), strict=True
    )
    right = [a == b for form, tag, a, b in rows if tag in _INFLECTED and form.lower() not in seen]
    return sum(right), len(right)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="en")
    parser.add_argument("--cases", type=Path, default=Path(__file__).with_suffix(".toml"))
    parser.add_argument("--treebank")
    parser.add_argument("--train")
    arguments = parser.parse_args()
    loaded, results = arcmill.load(arguments.model), dict[str, list[bool]]()
    for check, kind, case in read_cases(arguments.cases):
        if (found := slip(loaded, check, case)) is not None:
            print(f"  {case}\n    {found}")
        results.setdefault(kind, []).append(found is None)
    results["all"] = [right for each in results.values() for right in each]
    for kind, each in results.items():
        print(f"{kind:<20}{sum(each):>4} of {len(each):<4}{sum(each) / len(each):>5.0%}")
    if not arguments.treebank:
        return
    model, gold = LoadedModel(ParserOptions(model=arguments.model)), read_text(arguments.treebank)
    for name, change in _CASES.items():
        scores = evaluate(model, parse_treebank(_recased(gold, change), name), "text").scores
        print(f"LAS {name:<16}{scores['las'].f1:6.2f}")
    if arguments.train:
        right, count = _unseen_lemmas(model, gold, read_text(arguments.train))
        print(f"unseen inflected forms: {right} of {count}, {right / count:.1%}")


if __name__ == "__main__":
    main()
