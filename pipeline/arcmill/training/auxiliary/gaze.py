"""The twelve gaze features of Strzyz's thesis (Table 37), and how each follows from the others."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from arcmill.arrays import Offsets

# A number for each word; NaN where there is none.
Values = NDArray[np.float64]

GROUPS = {
    "basic": ("total_fix_dur", "mean_fix_dur", "n_fix", "fix_prob"),
    "early": ("first_fix_dur", "first_pass_dur"),
    "late": ("n_refix", "reread_prob"),
    "context": ("prev_fix_dur", "next_fix_dur", "prev_fix_prob", "next_fix_prob"),
}
FEATURES = tuple(feature for group in GROUPS.values() for feature in group)
DURATIONS = frozenset(feature for feature in FEATURES if feature.endswith("_dur"))
# The headings that eye-tracking corpora use, ZuCo's first.
ABBREVIATIONS = {
    "total_fix_dur": ("TRT", "TFD"),
    "mean_fix_dur": ("MFD",),
    "n_fix": ("nFix", "nFixations"),
    "fix_prob": ("fixProp", "fixProb"),
    "first_fix_dur": ("FFD",),
    "first_pass_dur": ("GD", "FPD"),
}
_NEIGHBOURS = {
    "prev_fix_dur": ("total_fix_dur", 1),
    "next_fix_dur": ("total_fix_dur", -1),
    "prev_fix_prob": ("fix_prob", 1),
    "next_fix_prob": ("fix_prob", -1),
}
_FROM_COUNT: dict[str, Callable[[Values], Values]] = {
    "fix_prob": lambda count: np.minimum(count, 1),
    "n_refix": lambda count: np.maximum(count - 1, 0),
    "reread_prob": lambda count: np.clip(count - 1, 0, 1),
}


def gaze_feature(
    name: str, measured: Callable[[str], Values | None], offsets: Offsets
) -> Values | None:
    """The feature as `measured` gives it, or else worked out from those it gives, or None."""
    if (values := measured(name)) is not None:
        return values
    if name in _NEIGHBOURS:
        own, shift = _NEIGHBOURS[name]
        if (values := gaze_feature(own, measured, offsets)) is not None:
            values = np.roll(values, shift)
            values[offsets[:-1] if shift > 0 else offsets[1:] - 1] = np.nan
        return values
    if (count := measured("n_fix")) is None:
        return None
    if name == "mean_fix_dur" and (total := measured("total_fix_dur")) is not None:
        return np.where(count == 0, 0, total / np.where(count == 0, 1, count))
    # A count that is already a mean over readers does not tell how many of them looked twice.
    if name in _FROM_COUNT and is_whole(count):
        return _FROM_COUNT[name](count)
    return None


def is_whole(values: Values) -> bool:
    return not np.any(values % 1 > 0)
