"""Scores `prose` against the marked main text of web pages, and fits its weights.

    python -m benchmarks.prose WCXB_CLONE --texts news.jsonl.gz sotu.jsonl.gz
    python -m benchmarks.prose WCXB_CLONE --fit en_ewt-ud-train.conllu.gz

The pages are WCXB 1.0 (Murrough Foley, CC BY 4.0). The weights are fitted on every second page of
its dev set and on the posts of EWT's training set (CC BY-SA 4.0); the scores are of its test set.
It needs `resiliparse`, and `--fit` needs `scikit-learn`.
"""

import argparse
import gzip
import json
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from importlib import import_module
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from arcmill.languages.options import Expected
from arcmill.models import prose
from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.models.passages import Texts, find_passages, whole_texts
from arcmill.trees.sentences import Sentences

_WORD = re.compile(r"\w+")
_TEXTS_A_BATCH = 25
# Leaving prose out costs users more than letting a menu's item in.
_PROSE_WEIGHT, _POST_WEIGHT = 2, 2
_SHORT_PAGE, _SHORT_WEIGHT = 7, 0.5


class Page(NamedTuple):
    text: str
    main: str
    kind: str


def pages(clone: Path, split: str, step: int = 1) -> list[Page]:
    """With all of their visible text."""
    extract_plain_text, found = (
        import_module("resiliparse.extract.html2text").extract_plain_text,
        [],
    )
    for file in sorted((clone / split / "ground-truth").glob("*.json"))[::step]:
        marked = json.loads(file.read_bytes())
        html = gzip.decompress((clone / split / "html" / f"{file.stem}.html.gz").read_bytes())
        text = extract_plain_text(
            html.decode(errors="replace"), list_bullets=False, alt_texts=False
        )
        main = marked["ground_truth"]["main_content"] or ""
        found.append(Page(text, main, marked["_internal"]["page_type"]["primary"]))
    return found


def posts(treebank: Path) -> list[str]:
    """The reviews and answers, and each of their sentences as a post of its own."""
    documents = defaultdict(list)
    with gzip.open(treebank, "rt", encoding="utf-8") as file:
        found = re.findall(
            r"sent_id = ((?:reviews|answers)\S+)-\d+\n(?:#.*\n)*?# text = (.*)", file.read()
        )
    for document, text in found:
        documents[document].append(text)
    # Chat has short lines, with no capitals or full stops.
    lines = [text.lower().rstrip(".!") for _, text in found if text.count(" ") < 7]
    chats = ("\n\n".join(lines[n : n + 6]) for n in range(0, len(lines), 6))
    return [*map("\n\n".join, documents.values()), *chats, *(text for _, text in found)]


def parsed(texts: list[str]) -> list[Sentences]:
    model, size = LoadedModel(ParserOptions(model="en", device="cpu")), _TEXTS_A_BATCH
    return [model.parse(pa.array(texts[n : n + size])) for n in range(0, len(texts), size)]


def numbered(batches: list[Sentences]) -> Iterator[Sentences]:
    """`document` counts on from one batch to the next."""
    blank = pa.nulls(_TEXTS_A_BATCH, pa.string())
    for place, trees in enumerate(batches):
        [batch] = whole_texts(Texts(blank, "en"), [trees])
        documents = trees.info["document"].to_numpy() + place * _TEXTS_A_BATCH
        yield batch["en"].with_info(document=documents)


def judged(batches: list[Sentences]) -> list[Sentences]:
    return [batch["en"] for batch in prose.with_prose({"en": own} for own in numbered(batches))]


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def score(marked: list[Page], batches: list[Sentences]) -> None:
    """WCXB's own measure: the F1 of each page's bag of words, and then the mean."""
    bags = defaultdict[int, Counter[str]](Counter)
    for trees in judged(batches):
        columns = (trees.info[name].to_pylist() for name in ("document", "text", "prose"))
        for document, text, is_prose in zip(*columns, strict=True):
            bags[document].update(_words(text) if is_prose else ())
    scores, totals = defaultdict(list), np.zeros(3)
    for place, page in enumerate(marked):
        found, wanted = bags[place], Counter(_words(page.main))
        right, sizes = (found & wanted).total(), (found.total(), wanted.total())
        own = [right / max(size, 1) for size in (*sizes, sum(sizes) / 2)]
        totals += right, *sizes
        scores["all"].append(own)
        scores[page.kind].append(own)
    for kind, rows in sorted(scores.items()):
        precision, recall, f1 = (100 * fmean(column) for column in zip(*rows, strict=True))
        print(f"{kind}, {len(rows)} pages: P {precision:.1f}, R {recall:.1f}, F1 {f1:.1f}")
    print(f"all words as one bag: F1 {200 * totals[0] / totals[1:].sum():.1f}")


def share(file: Path, step: int) -> None:
    """Of every so-manyth text. The cost is against parsing alone, so a run's share is smaller."""
    with gzip.open(file, "rt", encoding="utf-8") as lines:
        texts = [json.loads(line)["text"] for line in islice(lines, 0, None, step)]
    model, size = LoadedModel(ParserOptions(model="en", device="cpu")), sum(map(len, texts))
    count = max(len(texts) * (1 << 18) // size, 1)
    seconds, words = Counter[str](), Counter[bool]()
    for start in [0, *range(0, len(texts), count)]:
        own = pa.array(texts[start : start + count])
        given, times = Texts(own, "en"), [time.process_time()]
        find_passages(given, "auto", Expected())
        times.append(time.process_time())
        trees = model.parse(own)
        times.append(time.process_time())
        [batch] = prose.with_prose(whole_texts(given, [trees]))
        times.append(time.process_time())
        if not start:
            # The first batch comes twice, since it loads the model.
            seconds, words = Counter(), Counter()
        seconds.update(dict(zip(("passages", "parsing", "prose"), np.diff(times), strict=True)))
        is_prose = np.asarray(batch["en"].info["prose"])
        words.update({each: int(trees.lengths[is_prose == each].sum()) for each in (True, False)})
    costs = ", ".join(f"{n} {seconds[n] / seconds.total():.1%}" for n in ("prose", "passages"))
    print(
        f"{file.name}: {words[True] / words.total():.2%} of {words.total():,} words; CPU: {costs}"
    )


def fit(marked: list[Page], of_pages: list[Sentences], of_posts: list[Sentences]) -> None:
    """Sets the weights, and prints them."""
    on_pages = list(numbered(of_pages))
    batches = [*on_pages, *numbered(of_posts)]
    parts = [prose.own_features(trees) for trees in batches]
    own = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    labels = np.ones(len(own["always"]), np.bool_)
    in_main = np.concatenate([list(_in_main(marked, trees)) for trees in on_pages])
    labels[: len(in_main)] = in_main
    # Tables and lists are marked as main text too: runs of sentences with no verb or full stop.
    fragment = (own["verb"] + own["full_stop"] == 0)[: len(in_main)]
    labels[: len(in_main)] &= ~(fragment & (np.roll(fragment, 1) | np.roll(fragment, -1)))

    def rows() -> np.ndarray:
        return np.concatenate([prose.describe(trees, "en") for trees in batches])

    weights = np.sqrt((first := rows())["words"]) * np.where(labels, _PROSE_WEIGHT, 1)
    weights[len(in_main) :] *= _POST_WEIGHT
    used = ~prose.is_layout(own) & ~prose.is_notice(first)
    prose.OWN_WEIGHTS = _regress(own, labels, weights * used)
    # Each page comes once more, cut into short documents.
    whole = rows()
    short = whole[: len(in_main)].copy()
    short["sentence"] = (short["sentence"] - 1) % _SHORT_PAGE + 1
    context = prose.context_features(np.concatenate([whole, short]))
    labels, weights = (np.append(own, own[: len(short)]) for own in (labels, weights * used))
    weights[len(whole) :] *= _SHORT_WEIGHT
    prose.CONTEXT_WEIGHTS = _regress(context, labels, weights)
    print(f"OWN_WEIGHTS = {prose.OWN_WEIGHTS}\nCONTEXT_WEIGHTS = {prose.CONTEXT_WEIGHTS}")


def _in_main(marked: list[Page], trees: Sentences) -> Iterator[bool]:
    """By most of its runs of three words. A shorter sentence must be a whole line."""

    def runs(words: list[str]) -> list[tuple[str, ...]]:
        return list(zip(words, words[1:], words[2:], strict=False)) or [tuple(words)]

    known: dict[int, set[tuple[str, ...]]] = {}
    columns = (trees.info[name].to_pylist() for name in ("document", "text"))
    for document, text in zip(*columns, strict=True):
        if document not in known:
            lines = marked[document].main.splitlines()
            known[document] = {run for line in lines for run in runs(_words(line)) if run}
        yield fmean(run in known[document] for run in runs(_words(text))) > 0.5


def _regress(features: prose.Features, labels: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    model = import_module("sklearn.linear_model").LogisticRegression(
        C=0.01, fit_intercept=False, solver="newton-cholesky"
    )
    model.fit(np.stack(list(features.values()), axis=1), labels, weights)
    return dict(zip(features, model.coef_[0].round(2).tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--fit", type=Path, metavar="EWT_TRAIN")
    parser.add_argument("--texts", type=Path, nargs="+", default=[], help="JSON lines of prose")
    parser.add_argument("--step", type=int, default=1, help="take every so-manyth of --texts")
    arguments = parser.parse_args()
    marked = pages(arguments.clone, *(("dev", 2) if arguments.fit else ("test", 1)))
    batches = parsed([page.text for page in marked])
    if arguments.fit:
        fit(marked, batches, parsed(posts(arguments.fit)))
    score(marked, batches)
    for file in arguments.texts:
        share(file, arguments.step)


if __name__ == "__main__":
    main()
