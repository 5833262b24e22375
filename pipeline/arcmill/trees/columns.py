"""Work on string columns once per distinct value, not once per word."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from arcmill.arrays import Offsets


def strings_of(column: pa.Array) -> list[Any]:
    """As `to_pylist`, several times as fast."""
    values: list[Any] = column.to_numpy(zero_copy_only=False).tolist()
    return values


def distinct_rows(columns: Sequence[pa.Array]) -> tuple[list[pa.Array], Offsets]:
    """The distinct rows of `columns`, as plain columns, and which of them each row is."""
    keys = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        encoded = column.dictionary_encode()
        unused = len(encoded.dictionary)
        keys = keys * (unused + 1) + encoded.indices.cast(pa.int64()).fill_null(unused).to_numpy()
        # Numbering the keys anew keeps them small, whatever the number of columns.
        keys = pa.array(keys).dictionary_encode().indices.to_numpy().astype(np.int64)
    examples = np.zeros(keys.max(initial=-1) + 1, np.int64)
    examples[keys] = np.arange(len(keys))
    return [column.take(examples).cast(pa.large_string()) for column in columns], keys


def map_distinct(function: Callable[..., str | None], *columns: pa.Array) -> pa.Array:
    """`function` of each row of `columns`, as a dictionary-encoded column."""
    rows, row_of_word = distinct_rows(columns)
    values = list(map(function, *(column.to_pylist() for column in rows)))
    return pa.array(values, pa.string()).dictionary_encode().take(row_of_word)


def count_rows(columns: Sequence[pa.Array]) -> Counter[tuple[str | None, ...]]:
    """How often each row of `columns` occurs."""
    rows, row_of_word = distinct_rows(columns)
    values = zip(*(column.to_pylist() for column in rows), strict=True)
    return Counter(dict(zip(values, np.bincount(row_of_word).tolist(), strict=True)))
