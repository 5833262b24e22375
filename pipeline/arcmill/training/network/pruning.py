"""A pretrained tokenizer cut down to the subwords that one language uses."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from tokenizers import Tokenizer

from arcmill.errors import UsageError
from arcmill.network.subwords import PLAIN_STEPS, Subwords


def pruned(tokenizer: Any, forms: Mapping[str, int], keep: int) -> tuple[Any, list[int]]:
    """A tokenizer of at most `keep` subwords, and the number that each had before.

    `forms` counts the words of the training data.
    """
    stored = json.loads(tokenizer.to_str())
    model = stored["model"]
    if model["type"] not in ("Unigram", "WordPiece"):
        raise UsageError(f"network.subwords.keep cannot cut down a {model['type']} tokenizer")
    unigram, number_of = model["type"] == "Unigram", tokenizer.get_vocab()
    unknown = model["unk_id"] if unigram else number_of[model["unk_token"]]

    # A word whose subword is dropped falls apart into its letters, so those count as used too.
    inner = "" if unigram else model["continuing_subword_prefix"]
    subwords, uses = Subwords(tokenizer), Counter[int]()
    for form, count in forms.items():
        letters = (before + c for c in {*form, *form.lower(), "▁"} for before in {"", inner})
        used = {*subwords(form), *(number_of[c] for c in letters if c in number_of)}
        uses.update(dict.fromkeys(used - {unknown}, count))
    kept = [unknown, *sorted(uses, key=lambda number: (-uses[number], number))[: keep - 1]]

    if unigram:
        pieces = (model["vocab"][number] for number in kept)
        model.update(vocab=[(piece, round(score, 2)) for piece, score in pieces], unk_id=0)
        # SentencePiece's own table is NFKC but for some control characters, and takes 300 kB.
        if (stored["normalizer"] or {}).get("type") == "Precompiled":
            stored["normalizer"] = PLAIN_STEPS["normalizer"]
    else:
        model["vocab"] = {tokenizer.id_to_token(old): new for new, old in enumerate(kept)}
    stored.update(added_tokens=[], post_processor=None)
    return Tokenizer.from_str(json.dumps(stored)), kept
