"""A form's subwords, under either interface of the `tokenizers` package.

Its release 1 changed the interface, and `transformers` still asks for an earlier one.
"""

from collections.abc import Sequence
from typing import Any


class Subwords:
    """`fallback` stands for a form that gets no subword."""

    def __init__(self, tokenizer: Any, fallback: Sequence[int] = ()) -> None:
        self._fallback = fallback
        self._options: dict[str, Any] = {"add_special_tokens": False}
        # A word that spells a special token, such as "[SEP]", is text like any other.
        if hasattr(tokenizer, "compile"):
            self._tokenizer = tokenizer.compile()
            self._options |= {"encode_special_tokens": True, "padding": None, "truncation": None}
        else:
            self._tokenizer = tokenizer
            tokenizer.no_padding()
            tokenizer.no_truncation()
            tokenizer.encode_special_tokens = True
        self.count: int = self._tokenizer.get_vocab_size()

    def __call__(self, form: str) -> Sequence[int]:
        # Byte-level tokenizers mark the start of a word by the space before it.
        return self._tokenizer.encode(f" {form}", **self._options).ids or self._fallback
