"""The built-in systems: arc-standard, Attardi, arc-hybrid, arc-eager, arc-swift, Covington."""

from arcmill.arrays import Ids, kernel
from arcmill.encodings.base import NO_HEAD
from arcmill.encodings.transitions.dependency import (
    DEPTH,
    GOLD_HEAD,
    GOLD_LEFTMOST,
    HEAD,
    SPARE,
    TransitionEncoding,
    attach,
    depth,
    has_next,
    is_due,
    next_word,
    peek,
    remove,
    shift,
)
from arcmill.encodings.transitions.system import DONE, READ, Transition, TransitionSystem

# A transition's place in its system. The first three are the same in all of them.
SHIFT, LEFT_ARC, RIGHT_ARC = range(3)
REDUCE, NO_ARC, RIGHT_ARC_2 = 3, 3, 4

# Exact decoding lets only a computation's last arc come from the dummy root, so it finds one root.
_ATTARDI = (
    Transition("SH", reads=True, change=1),
    Transition("LA", need=2, change=-1),
    Transition("RA", need=2, change=-1, last_need=1),
    Transition("LA2", need=3, change=-1),
    Transition("RA2", need=3, change=-1),
)
# The preconditions. The dummy root may be a head but no dependent, so a left arc needs a word more.
_NEEDS = (0, 2, 1, 3, 2)
# For each arc transition, how far below the top its head and its dependent lie.
_HEADS, _DEPENDENTS = (0, 0, 1, 0, 2), (0, 1, 0, 2, 0)


@kernel
def _standard_allowed(state: Ids, transition: int, argument: int) -> bool:
    return depth(state) >= _NEEDS[transition]


@kernel
def _standard_apply(state: Ids, transition: int, argument: int) -> None:
    if transition == SHIFT:
        shift(state)
    else:
        attach(state, peek(state, _HEADS[transition]), peek(state, _DEPENDENTS[transition]))
        remove(state, _DEPENDENTS[transition])


@kernel
def _first_due(state: Ids, gold: Ids, last: int) -> int:
    for arc in range(LEFT_ARC, last + 1):
        if depth(state) >= _NEEDS[arc] and is_due(
            state, gold, peek(state, _HEADS[arc]), peek(state, _DEPENDENTS[arc])
        ):
            return arc
    return SHIFT


@kernel
def _standard_oracle(state: Ids, gold: Ids) -> tuple[int, int]:
    return _first_due(state, gold, RIGHT_ARC), 0


@kernel
def _attardi_oracle(state: Ids, gold: Ids) -> tuple[int, int]:
    return _first_due(state, gold, RIGHT_ARC_2), 0


class ArcStandard(TransitionEncoding):
    system = TransitionSystem(
        _ATTARDI[:3], _standard_allowed, _standard_apply, _standard_oracle, depth_cap=64
    )


class Attardi(TransitionEncoding):
    """Arc-standard, plus arcs between the top of the stack and its third item."""

    system = TransitionSystem(
        _ATTARDI, _standard_allowed, _standard_apply, _attardi_oracle, depth_cap=64
    )


_HYBRID = (
    Transition("SH", reads=True, change=1),
    Transition("LA", need=1, change=-1, looks_ahead=True),
    # Exact decoding lets only the last arc come from the dummy root, so it finds one root.
    Transition("RA", need=2, change=-1, last_need=1),
)


@kernel
def _hybrid_allowed(state: Ids, transition: int, argument: int) -> bool:
    return transition == SHIFT or (depth(state) > 0 and (transition != LEFT_ARC or has_next(state)))


@kernel
def _hybrid_apply(state: Ids, transition: int, argument: int) -> None:
    if transition == SHIFT:
        shift(state)
    else:
        head = next_word(state) if transition == LEFT_ARC else peek(state, 1)
        attach(state, head, peek(state, 0))
        remove(state, 0)


@kernel
def _hybrid_oracle(state: Ids, gold: Ids) -> tuple[int, int]:
    if is_due(state, gold, next_word(state), peek(state, 0)):
        return LEFT_ARC, 0
    if depth(state) > 0 and is_due(state, gold, peek(state, 1), peek(state, 0)):
        return RIGHT_ARC, 0
    return SHIFT, 0


class ArcHybrid(TransitionEncoding):
    """Arc-eager's left arc, and arc-standard's right arc."""

    system = TransitionSystem(_HYBRID, _hybrid_allowed, _hybrid_apply, _hybrid_oracle, depth_cap=64)


_SHIFT = Transition("SH", reads=True)
_EAGER = (_SHIFT, Transition("LA"), Transition("RA", reads=True), Transition("RE"))
_SWIFT = (_SHIFT, *(arc._replace(takes_argument=True) for arc in _EAGER[LEFT_ARC:REDUCE]))


@kernel
def _eager_allowed(state: Ids, transition: int, reach: int) -> bool:
    """An arc of reach k first pops k - 1 items. Arc-eager's arcs have the reach 0, and pop none."""
    popped = reach - 1 if reach else 0
    for below_top in range(popped):
        # The dummy root never has a head, so this stops within the stack.
        if state[peek(state, below_top), HEAD] == NO_HEAD:
            return False
    has_head = bool(state[peek(state, popped), HEAD] != NO_HEAD)
    if transition == LEFT_ARC:
        return depth(state) > popped and has_next(state) and not has_head
    return transition != REDUCE or has_head


@kernel
def _eager_apply(state: Ids, transition: int, reach: int) -> None:
    state[0, DEPTH] -= reach - 1 if reach else 0
    if transition == LEFT_ARC:
        attach(state, next_word(state), peek(state, 0))
    elif transition == RIGHT_ARC:
        attach(state, peek(state, 0), next_word(state))
    if transition in (SHIFT, RIGHT_ARC):
        shift(state)
    else:
        remove(state, 0)


@kernel
def _eager_oracle(state: Ids, gold: Ids) -> tuple[int, int]:
    """It reduces only when the next word is linked to a deeper item, and at the end."""
    top, word = peek(state, 0), next_word(state)
    if not has_next(state):
        return REDUCE, 0
    if gold[top, GOLD_HEAD] == word:
        return LEFT_ARC, 0
    if gold[word, GOLD_HEAD] == top:
        return RIGHT_ARC, 0
    return REDUCE if gold[word, GOLD_LEFTMOST] < top else SHIFT, 0


@kernel
def _swift_oracle(state: Ids, gold: Ids) -> tuple[int, int]:
    if not has_next(state):
        return DONE, 0
    word = next_word(state)
    for below_top in range(depth(state) + 1):
        item = peek(state, below_top)
        if item < gold[word, GOLD_LEFTMOST]:
            break
        if gold[item, GOLD_HEAD] == word:
            return LEFT_ARC, below_top + 1
        if gold[word, GOLD_HEAD] == item:
            return RIGHT_ARC, below_top + 1
    return SHIFT, 0


class ArcEager(TransitionEncoding):
    system = TransitionSystem(_EAGER, _eager_allowed, _eager_apply, _eager_oracle)


class ArcSwift(TransitionEncoding):
    """Arc-eager, but each arc first does the reductions that it needs."""

    system = TransitionSystem(_SWIFT, _eager_allowed, _eager_apply, _swift_oracle)


_COVINGTON = (Transition("SH", reads=True), Transition("LA"), Transition("RA"), Transition("NA"))
# Some ancestor of a word that has a head. It moves up with use, which keeps the cycle check short.
_ANCESTOR = SPARE


@kernel
def _topmost(state: Ids, word: int) -> int:
    while state[word, HEAD] != NO_HEAD:
        above = state[word, _ANCESTOR]
        if state[above, HEAD] != NO_HEAD:
            state[word, _ANCESTOR] = state[above, _ANCESTOR]
        word = state[word, _ANCESTOR]
    return word


@kernel
def _covington_arc(state: Ids, transition: int) -> tuple[int, int]:
    """The head and the dependent."""
    focus, other = state[0, READ], state[0, DEPTH] - 1
    return (focus, other) if transition == LEFT_ARC else (other, focus)


@kernel
def _covington_allowed(state: Ids, transition: int, argument: int) -> bool:
    if transition == SHIFT or state[0, DEPTH] == 0:
        return transition == SHIFT
    if transition == NO_ARC:
        return True
    head, dependent = _covington_arc(state, transition)
    headless = dependent > 0 and bool(state[dependent, HEAD] == NO_HEAD)
    return headless and _topmost(state, head) != dependent


@kernel
def _covington_apply(state: Ids, transition: int, argument: int) -> None:
    if transition == SHIFT:
        state[0, DEPTH] = state[0, READ] + 1
        return
    if transition != NO_ARC:
        head, dependent = _covington_arc(state, transition)
        state[dependent, HEAD] = state[dependent, _ANCESTOR] = head
    state[0, DEPTH] -= 1


@kernel
def _covington_oracle(state: Ids, gold: Ids) -> tuple[int, int]:
    focus, other = state[0, READ], state[0, DEPTH] - 1
    if other < 0 or other < gold[focus, GOLD_LEFTMOST]:
        return SHIFT, 0
    if gold[other, GOLD_HEAD] == focus:
        return LEFT_ARC, 0
    return RIGHT_ARC if gold[focus, GOLD_HEAD] == other else NO_ARC, 0


class Covington(TransitionEncoding):
    """The first shift moves the dummy root, so the focus is the word whose label is being run.

    The two lists are the words before it, cut at one point: DEPTH is the length of the first.
    """

    system = TransitionSystem(_COVINGTON, _covington_allowed, _covington_apply, _covington_oracle)
