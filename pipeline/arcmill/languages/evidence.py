"""Weighs the evidence of a text for each language, in compiled code.

Everything is summed in integers, so every machine gives the same verdict.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from arcmill.arrays import kernel
from arcmill.languages.tables import (
    ACCENT,
    COLUMNS,
    COST_UNIT,
    CYRILLIC,
    DIGIT,
    HAN,
    HANGUL,
    KANA,
    LATIN,
    MARK,
    OTHER,
    SPACE,
)

# What an n-gram counts for. Capitalised words are mostly names, which belong to no language.
_OF_A_WORD, _OF_A_NAME = 12, 6
NAT = _OF_A_WORD * COST_UNIT
# What a letter counts for when a passage's script is chosen. Every script borrows Latin words,
# and what stands in brackets or quotes counts a quarter.
_LATIN_NAME, _OTHER_NAME, _LATIN_VOTE, _OTHER_VOTE, _KANA_VOTE = 4, 8, 12, 24, 48
# Sizes are in letters, and the sign of a syllable counts as several.
_PASSAGE, _SYLLABLE, _LONGEST_WORD = 120, 3, 64
# A passage speaks for the languages that are within so much a letter of its likeliest one.
_NEAR = NAT // 4
# So many different n-grams of a passage are remembered, as a repeated one counts for less.
_REMEMBERED = 1024
_STRETCHES, _RUN_UP = 10, 5
# A line is screened so many bytes at a time, until one side leads by so much.
_SCREENED, _MOST_SCREENED, _SETTLED = 24, 480, 8 * COST_UNIT
_LANGUAGES = COLUMNS - 2

_OPENS, _CLOSES, _QUOTES, _PARTS, _OF_CODE, _JOINS = range(1, 7)
_ROLES = np.zeros(0x3100, np.uint8)
for _role, _marks in enumerate(("([{«「『", ")]}»」』", '"“”„', "、。", "@#\\=", "./_:"), _OPENS):
    _ROLES[list(map(ord, _marks))] = _role
# Latin letters that are typed into Cyrillic words, as they look the same.
_IN_CYRILLIC = np.zeros(128, np.uint32)
_IN_CYRILLIC[list(b"aceijopxy")] = list(map(ord, "асеіјорху"))
_BLANK, _NEWLINE, _SLASH, _EQUALS, _A, _Z = map(ord, " \n/=az")


class Letters(NamedTuple):
    """By character. What is no evidence is of the kind SPACE."""

    points: ndarray
    kinds: ndarray
    votes: ndarray
    weights: ndarray


@kernel
def _role_of(point: int) -> int:
    return _ROLES[point] if point < len(_ROLES) else 0


@kernel
def _size_of(kind: int) -> int:
    return _SYLLABLE if HAN <= kind <= HANGUL else 1 if kind >= LATIN else 0


@kernel
def _script_of(kind: int) -> int:
    return HAN if kind == KANA else kind


@kernel
def _token_end(points: ndarray, kinds: ndarray, start: int) -> tuple[int, bool]:
    """Also whether it is a link, a handle, an address, a number or code."""
    end, letters, digits, latin, address, in_path = start, 0, 0, True, False, False
    unspaced = HAN <= kinds[start] <= KANA
    while end < len(points):
        kind, role = kinds[end], _role_of(points[end])
        if role < _OF_CODE and (role or kind == SPACE):
            break
        if (HAN <= kind <= KANA) != unspaced and not in_path:
            # Japanese goes on after a link with no space, but may also be a part of it.
            in_path = address and (points[end - 1] == _SLASH or points[end - 1] == _EQUALS)
            if not in_path:
                break
        letters += kind >= LATIN
        digits += kind == DIGIT
        latin = latin and kind <= LATIN
        if role == _OF_CODE:
            address = True
        elif role == _JOINS and start < end < len(points) - 1:
            before, after = points[end - 1], points[end + 1]
            if after == _SLASH or (_A <= after <= _Z and before < 128 and kinds[end - 1] != MARK):
                address = True
        end += 1
    return end, address or (latin and (digits > 0 or letters > _LONGEST_WORD))


@kernel
def _read_word(
    text: Letters, start: int, end: int, small: ndarray, first: bool, aside: bool
) -> int:
    """Fills in its votes and weights, and counts its letters."""
    points, kinds = text.points, text.kinds
    letters = capitals = cyrillic = 0
    for place in range(start, end):
        kind, point = kinds[place], points[place]
        if kind == DIGIT:
            kinds[place] = SPACE
        elif kind == ACCENT:
            kinds[place] = kinds[place - 1] if place > start else SPACE
        elif kind >= OTHER:
            # Alone, it is a symbol, as in μg.
            follows = place > start and kinds[place - 1] == kind
            leads = place + 1 < end and (kinds[place + 1] == kind or kinds[place + 1] == ACCENT)
            kinds[place] = kind if follows or leads else SPACE
        if kinds[place] >= LATIN:
            letters += 1
            cyrillic += kind == CYRILLIC
            capitals += point < len(small) and small[point] != point
    name = capitals > 0 and not first
    for place in range(start, end):
        kind, point = kinds[place], points[place]
        if cyrillic and point < len(_IN_CYRILLIC) and _IN_CYRILLIC[point]:
            kinds[place] = kind = CYRILLIC
            points[place] = point = _IN_CYRILLIC[point]
        text.weights[place] = _OF_A_NAME if name else _OF_A_WORD
        if 1 < capitals == letters and point < len(small):
            points[place] = small[point]
        if kind == LATIN:
            text.votes[place] = _LATIN_NAME if capitals else _LATIN_VOTE
        elif kind > LATIN:
            text.votes[place] = _KANA_VOTE if kind == KANA else _OTHER_NAME if name else _OTHER_VOTE
        if aside:
            text.votes[place] //= 4
    return letters


@kernel
def _read(points: ndarray, kind_of: ndarray, small: ndarray) -> Letters:
    size = len(points)
    text = Letters(
        points.copy(), np.zeros(size, np.uint8), np.zeros(size, np.uint8), np.zeros(size, np.uint8)
    )
    for place in range(size):
        if points[place] < len(kind_of):
            text.kinds[place] = kind_of[points[place]]
    # Plain constants would have the kernels below compiled a second time, for these values.
    start, depth, quoted, first = min(size, 0), 0, False, size > 0
    while start < size:
        end, no_word = _token_end(points, text.kinds, start)
        if end == start:
            end, role = start + 1, _role_of(points[start])
            depth = max(depth + (role == _OPENS) - (role == _CLOSES), 0)
            quoted = quoted != (role == _QUOTES)
            if points[start] == _NEWLINE:
                depth, quoted, first = 0, False, True
        elif no_word:
            text.kinds[start:end] = SPACE
        elif _read_word(text, start, end, small, first, quoted or depth > 0):
            first = False
        start = end
    return text


@kernel
def _walk(utf8: ndarray, moves: ndarray, rows: ndarray, states: ndarray) -> None:
    """The automaton's state after each byte.

    Each step waits for memory. A state tells of only the last few bytes, so stretches of the text
    are walked side by side, each from a little before its start, and their joints then checked.
    """
    first, stretch = moves[rows[0], _BLANK], len(utf8) // _STRETCHES + 1
    for start in range(0, len(utf8), stretch):
        states[start] = first
    for step in range(-_RUN_UP, stretch):
        for start in range(0, len(utf8), stretch):
            if 0 <= start + step < len(utf8):
                state = states[start + max(step - 1, 0)]
                states[start + max(step, 0)] = moves[rows[state], utf8[start + step]]
    for start in range(stretch, len(utf8), stretch):
        for place in range(start, len(utf8)):
            state = moves[rows[states[place - 1]], utf8[place]]
            if state == states[place]:
                break
            states[place] = state


@kernel
def _add_costs(
    text: Letters,
    start: int,
    end: int,
    script: int,
    model: tuple[ndarray, ndarray, ndarray, ndarray],
    sums: ndarray,
) -> int:
    """Of the passage's words in that script. Returns their size."""
    moves, rows, features, costs = model
    points, kinds, _, weights = text
    # By byte of UTF-8.
    scratch = np.zeros((4, 4 * (end + 1 - start)), np.int32)
    utf8, factors, states, found = scratch[0], scratch[1], scratch[2], scratch[3]
    size, length, weight = 0, 0, _OF_A_WORD
    last = last_but_one = _BLANK
    for place in range(start, end + 1):
        point = _BLANK
        if place < end and (kinds[place] == MARK or _script_of(kinds[place]) == script):
            point, weight = points[place], weights[place] or weight
            size += _size_of(kinds[place])
        # Drawn-out words, as in soooo, look like those of other languages.
        if point == last == _BLANK or point == last == last_but_one:
            continue
        last_but_one = last
        last = point
        # Its bytes in UTF-8.
        more = 0 if point < 0x80 else 1 if point < 0x800 else 2 if point < 0x10000 else 3
        lead = (0xFF80 >> more) & 0xFF if more else 0
        for step in range(more + 1):
            bits = point >> 6 * (more - step)
            utf8[length], factors[length] = 0x80 | bits & 0x3F if step else lead | bits, weight
            length += 1
    _walk(utf8[:length], moves, rows, states)
    for place in range(length):
        found[place] = features[states[place]]
    memory, count = np.zeros((3, _REMEMBERED), np.int32), 0
    seen, repeats, own = memory[0], memory[1], memory[2]
    for place in range(length):
        feature, weight = found[place], factors[place]
        if feature >= 0:
            slot = feature & (_REMEMBERED - 1)
            repeats[slot] = repeats[slot] + 1 if seen[slot] == feature + 1 else 0
            seen[slot], found[count] = feature + 1, feature
            factors[count] = 2 * weight // (2 + repeats[slot]) if repeats[slot] else weight
            count += 1
    # This only fetches their rows, many at a time.
    for place in range(count):
        row = costs[found[place]]
        states[place] = row[0] | row[COLUMNS // 2] | row[COLUMNS - 1]
    for place in range(count):
        row, factor = costs[found[place]], np.int16(factors[place])
        for column in range(COLUMNS):
            own[column] += factor * np.int16(row[column])
    for column in range(COLUMNS):
        sums[column] = own[column]
    return size


@kernel
def _pooled(sums: ndarray, sizes: ndarray, columns: ndarray) -> tuple[ndarray, int]:
    """The costs and the size of the passages that agree with the language of most of the text."""
    least, behind = np.zeros(len(sums), np.int64), np.zeros(len(columns), np.int64)
    for passage in range(len(sums)):
        least[passage] = sums[passage, columns[0]]
        for column in columns:
            least[passage] = min(least[passage], sums[passage, column])
        for place, column in enumerate(columns):
            behind[place] += min(sums[passage, column] - least[passage], _NEAR * sizes[passage])
    leader, size = columns[behind.argmin()], 0
    pooled = np.zeros(len(columns), np.int64)
    for passage in range(len(sums)):
        if sizes[passage] and sums[passage, leader] - least[passage] <= _NEAR * sizes[passage]:
            size += sizes[passage]
            for place, column in enumerate(columns):
                pooled[place] += sums[passage, column]
    return pooled, size


@kernel
def weigh(
    points: ndarray,
    moves: ndarray,
    rows: ndarray,
    features: ndarray,
    costs: ndarray,
    kind_of: ndarray,
    small: ndarray,
    written_in: ndarray,
) -> tuple[int, ndarray, int, int]:
    """The text's main script, and the cost of each language that is written in it.

    Then the size of the passages that these costs stand for, and that of the whole text.
    """
    text, total = _read(points, kind_of, small), 0
    for kind in text.kinds:
        total += _size_of(kind)
    count = max((total + _PASSAGE // 2) // _PASSAGE, 1)
    sums = np.zeros((count, COLUMNS), np.int32)
    scripts, sizes = np.zeros(count, np.int64), np.zeros(count, np.int64)
    shares, end, passed = np.zeros(len(written_in), np.int64), min(total, 0), 0
    for passage in range(count):
        start, ballot = end, np.zeros(len(written_in), np.int64)
        while end < len(points) and (passed * count < total * (passage + 1) or passed == total):
            passed += _size_of(text.kinds[end])
            ballot[_script_of(text.kinds[end])] += text.votes[end]
            end += 1
        script = scripts[passage] = int(ballot.argmax())
        model = moves, rows, features, costs
        sizes[passage] = _add_costs(text, start, end, script, model, sums[passage])
        shares[script] += sizes[passage]
    script = int(shares.argmax())
    for passage in range(count):
        sizes[passage] *= scripts[passage] == script
    columns = np.flatnonzero(written_in[script])
    if not len(columns):
        return script, columns, shares[script], total
    pooled, size = _pooled(sums, sizes, columns)
    return script, pooled, size, total


@kernel
def doubted_lines(
    utf8: ndarray,
    starts: ndarray,
    ends: ndarray,
    moves: ndarray,
    rows: ndarray,
    features: ndarray,
    costs: ndarray,
    own: ndarray,
) -> ndarray:
    """Which lines fit another language better than those of the columns `own`.

    It reads no more of a line than it takes to tell, and nearly all are in the expected language.
    """
    doubted, sums = np.zeros(len(starts), np.bool_), np.zeros(COLUMNS, np.int32)
    for line in range(len(starts)):
        start, size = starts[line], ends[line] - starts[line]
        sums[:] = 0
        state, lead, count = moves[rows[0], _BLANK], 0, min(size, _MOST_SCREENED)
        for step in range(count):
            # A title or a name often comes first, so it starts further in, and goes round.
            place = size // 3 + step
            state = moves[rows[state], utf8[start + place - size * (place >= size)]]
            if features[state] >= 0:
                row = costs[features[state]]
                for column in range(COLUMNS):
                    sums[column] += np.int32(row[column])
            if step % _SCREENED == _SCREENED - 1 or step == count - 1:
                ours = theirs = 1 << 30
                for column in range(_LANGUAGES):
                    ours = min(ours, sums[column] + (0 if own[column] else 1 << 24))
                    theirs = min(theirs, sums[column] + (1 << 24 if own[column] else 0))
                lead = theirs - ours
                if lead > _SETTLED or (lead < -_SETTLED and step > 3 * _SCREENED):
                    break
        doubted[line] = lead < -_SETTLED // 2
    return doubted
