"""What detection reads: py3langid's naive Bayes model in integers, and each character's script.

Unpacking the model takes a second, so the arrays are kept beside the compiled kernels. Every
process maps the same files.
"""

import hashlib
import os
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from arcmill.compiling import cache_root
from arcmill.languages.codes import UNDETERMINED, language_code

# The kinds of characters. Letters follow, by script, and OTHER is the first of the rest.
SPACE, MARK, DIGIT, ACCENT, LATIN, CYRILLIC, HAN, KANA, HANGUL, OTHER = range(10)
_FIRST_SCRIPTS = {"Latn": LATIN, "Cyrl": CYRILLIC, "Hani": HAN, "Kana": KANA, "Hang": HANGUL}
# ISO 15924 has codes for styles and mixtures too.
_COUNTS_AS = {"Hans": "Hani", "Hant": "Hani", "Jpan": "Hani", "Kore": "Hang", "Aran": "Arab"}
_TWO_SCRIPTS = {"sr": ("Cyrl", "Latn"), "uz": ("Cyrl", "Latn")}
# Where the model's code names a variety, or is not the usual one.
_CODES = {"ary": "ar", "arz": "ar", "hbo": "he", "pcm": "en", "tl": "fil", "wuu": "zh", "yue": "zh"}
NO_LANGUAGE = "zxx"
# Where the letters of Unicode end, and those whose case counts.
_CHARACTERS, _CASED = 0x34000, 0x2000
# Costs are in sixteenths of a nat.
COST_UNIT = 16
# The model's 142, filled up to whole vector registers.
COLUMNS = 144


class DetectionTables(NamedTuple):
    # An automaton over UTF-8: `moves[rows[state], byte]` is the next state, and `features[state]`
    # the n-gram that ends there, or -1.
    moves: np.ndarray
    rows: np.ndarray
    features: np.ndarray
    # By n-gram and column: how much less likely it is there than in its likeliest language.
    costs: np.ndarray
    # By code point.
    kinds: np.ndarray
    small_letters: np.ndarray
    # The code of each column's language. Some have two columns.
    languages: np.ndarray
    # By kind: its ISO 15924 code, and which columns are written in it.
    scripts: np.ndarray
    written_in: np.ndarray


@cache
def tables() -> DetectionTables:
    if not (root := cache_root()):
        return _unpacked()
    files = [root / f"languages-{_version()}-{name}.npy" for name in DetectionTables._fields]
    with suppress(OSError, ValueError, EOFError):
        return _mapped(files)
    unpacked = _unpacked()
    try:
        for file, array in zip(files, unpacked, strict=True):
            _save(file, array)
        return _mapped(files)
    except OSError:
        return unpacked


def scripts_of(language: str) -> tuple[str, ...]:
    from langcodes import Language

    script = str(Language.get(language).maximize().script)
    return _TWO_SCRIPTS.get(language, (_COUNTS_AS.get(script, script),))


def usual_language(script: str) -> str:
    from langcodes import Language

    return language_code(Language.make(script=script).maximize().language) or UNDETERMINED


def _version() -> str:
    package = find_spec("py3langid")
    assert package and package.origin
    sources = (Path(file).read_bytes() for file in (package.origin, __file__))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]


def _mapped(files: list[Path]) -> DetectionTables:
    return DetectionTables(*(np.asarray(np.load(file, mmap_mode="r")) for file in files))


def _save(file: Path, array: np.ndarray) -> None:
    draft = file.with_suffix(f".{os.urandom(8).hex()}")
    try:
        with draft.open("wb") as stream:
            np.save(stream, array)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _unpacked() -> DetectionTables:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    model: Any = LanguageIdentifier.from_model_file(MODEL_FILE)
    costs = np.zeros((len(model.nb_ptc), COLUMNS), np.uint8)
    for start in range(0, len(costs), 4096):
        block = model.nb_ptc[start : start + 4096].astype(np.float32)
        behind = block.max(axis=1, keepdims=True) - block
        costs[start : start + 4096, : block.shape[1]] = np.rint(behind * COST_UNIT).clip(0, 255)
    languages = [_CODES.get(code) or language_code(code) or code for code in model.nb_classes]
    kinds, scripts = _kinds()
    own = [("Latn",) if code == NO_LANGUAGE else scripts_of(code) for code in languages]
    small = [chr(point).lower()[0] for point in range(_CASED)]
    unpacked = DetectionTables(
        moves=np.asarray(model.tk_nextmove, np.uint32).reshape(-1, 256),
        rows=np.asarray(model.tk_row, np.uint32),
        features=np.array(model.tk_output, np.int32),
        costs=costs,
        kinds=kinds,
        small_letters=np.array(list(map(ord, small)), np.uint32),
        languages=np.array(languages),
        scripts=np.array(scripts),
        written_in=np.array([[script in each for each in own] for script in scripts]),
    )
    for array in unpacked:
        # As the mapped ones are, so that one compiled kernel serves both.
        array.flags.writeable = False
    return unpacked


def _kinds() -> tuple[np.ndarray, list[str]]:
    import regex
    from langcodes.data_dicts import LIKELY_SUBTAGS

    everything = "".join(map(chr, range(_CHARACTERS)))
    kinds = np.full(_CHARACTERS, SPACE, np.uint8)

    def assign(kind: int, characters: str, among: str = everything) -> None:
        kinds[list(map(ord, regex.findall(characters, among)))] = kind

    assign(MARK, r"\p{P}")
    assign(DIGIT, r"\p{Nd}")
    assign(ACCENT, r"[\p{Mn}\p{Mc}\xad\u200c\u200d]")
    assign(HAN, r"\p{Han}")
    assign(HANGUL, r"\p{Hangul}")
    assign(KANA, r"[\p{Hiragana}\p{Katakana}ー]")
    letters = "".join(regex.findall(r"(?V1)[\p{L}--\p{Han}--\p{Hangul}]", everything))
    assign(LATIN, r"\p{Latin}", letters)
    assign(CYRILLIC, r"\p{Cyrillic}", letters)
    scripts = [""] * LATIN + list(_FIRST_SCRIPTS)
    named = {tag[4:] for tag in LIKELY_SUBTAGS if regex.fullmatch("und-[A-Z][a-z]{3}", tag)}
    for script in sorted(named - {*scripts, *_COUNTS_AS, "Hira", "Hrkt", "Bopo"}):
        with suppress(regex.error):
            assign(len(scripts), rf"\p{{Script={script}}}", letters)
            scripts.append(script)
    return kinds, scripts
