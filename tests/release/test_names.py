"""The names that the manual teaches import, and take the arguments that they took."""

import ast
import inspect
import pkgutil
import re
import subprocess
import sys
from collections import Counter

import pytest

from tests.support import ROOT

# A lambda gives a signature, in which a default of ... is any default. None checks only the name.
PUBLIC = {
    "arcmill": {
        "load": lambda model=None, *, device="auto", precision=None, segmenter=None, tagger=None,
            udpipe=None, newlines=None, max_sentence_words=None, enhanced=False, model_for=None,
            fallback_language=None: ...,
        "open_corpus": lambda location: ...,
        "Parser": None,
        "Parser.__call__": lambda self, source, *, text=None, id=None: ...,
        "Corpus": None,
        "Corpus.count": lambda self, pattern: ...,
        "Corpus.count_by": lambda self, pattern, *keys: ...,
        "Corpus.search": lambda self, pattern, limit=None: ...,
        "Corpus.sentences": lambda self: ...,
        "Corpus.sql": lambda self, query, /, **parameters: ...,
        "Corpus.to_arrow": lambda self, table="arcs": ...,
        "Corpus.to_dask": lambda self, table="arcs": ...,
        "Corpus.to_duckdb": lambda self: ...,
        "Document": None,
        "Document.to_arrow": lambda self: ...,
        "Document.to_conllu": lambda self: ...,
        "Document.to_spacy": lambda self, vocab=None: ...,
        "Document.to_svg": lambda self: ...,
        "Sentence": None,
        "Sentence.to_conllu": lambda self: ...,
        "Sentence.to_svg": lambda self: ...,
        "Word": None,
        "Match": None,
        "ArcmillError": None,
        "UsageError": None,
    },
    "arcmill.airflow": {
        "parse_dag": lambda file, **dag_arguments: ...,
        "parse_dags": lambda folder, **dag_arguments: ...,
        "retrain_dag": lambda file, **dag_arguments: ...,
        "retrain_dags": lambda folder, **dag_arguments: ...,
    },
    "arcmill.trees.treebank": {
        "read_treebank": lambda path, *, require_trees=True, allow_empty=True: ...,
    },
    "arcmill.trees.writing": {"conllu_blocks": lambda sentences: ...},
    "arcmill.trees.sentences": {
        "Sentences": None,
        "Sentences.from_lists": lambda **columns: ...,
        "Sentences.with_words": lambda self, **columns: ...,
    },
    "arcmill.trees.scoring": {"score": lambda gold, system, *, punctuation=True: ...},
    "arcmill.trees.breakdown": {"breakdown": lambda gold, system, *, punctuation=True: ...},
    "arcmill.trees.bracketed": {"attach_trees": lambda sentences, path: ...},
    "arcmill.trees.evalb": {"score_brackets": lambda gold, system, rules="collins": ...},
    "arcmill.encodings.constituency": {
        "encode": lambda trees, encoding="relative-depth": ...,
        "decode": lambda sentences: ...,
    },
    "arcmill.training.auxiliary": {
        "AuxiliaryData": None,
        "load_auxiliary": lambda config, treebank: ...,
    },
    "arcmill.training.ud_download": {"fetch_treebank": lambda name, release="2.16": ...},
    "arcmill.training.pyfunc": {"ParserModel": None},
    "arcmill.arrays": {"kernel": lambda function, *, signature=None, **options: ...},
    "arcmill.encodings.base": {"NO_HEAD": None},
    "arcmill.encodings.transitions.system": {
        "Transition": lambda name, reads=False, takes_argument=False, need=0, change=0,
            looks_ahead=False, last_need=None, until_read=False: ...,
        "TransitionSystem": lambda transitions, allowed, apply, oracle, depth_cap=None: ...,
    },
    "arcmill.encodings.transitions.dependency": {
        "TransitionEncoding": None,
        "DEPENDENTS": None,
        "GOLD_DEPENDENTS": None,
        "GOLD_HEAD": None,
        "HEAD": None,
        "attach": lambda state, head, dependent: ...,
        "depth": lambda state: ...,
        "has_next": lambda state: ...,
        "next_word": lambda state: ...,
        "peek": lambda state, below_top: ...,
        "remove": lambda state, below_top: ...,
        "shift": lambda state: ...,
    },
    "arcmill.network.encoders": {
        "EncoderConfig": None,
        "EncoderConfig.torch_module": lambda self, inputs, dropout: ...,
        "EncoderConfig.int8_pass": lambda self, weights, inputs: ...,
    },
    "arcmill.network.int8.encoder": {
        "Int8Encoder": None,
        "Linear": None,
    },
    "arcmill.network.int8.kernels": {
        "add_product": lambda inputs, scales, count, matrix, outputs: ...,
        "round_rows": lambda values, count, leak, norm_size, inputs, scales: ...,
    },
    "arcmill.network.int8.matrices": {
        "Rows": None,
        "pack": lambda weights, bias=None, beyond=0: ...,
        "padded": lambda rows, columns, dtype=...: ...,
    },
    "arcmill.inputs.reader": {
        "Reader": None,
        "Reader.frames": lambda self: ...,
        "Reader.fields": lambda self, content: ...,
        "Frame": lambda content, line=0, offset=None: ...,
        "Rejected": lambda reason, detail: ...,
    },
    "arcmill.inputs.lines": {
        "LineReader": None,
        "LineReader.group": lambda self, lines: ...,
    },
    "arcmill.corpus.format.tables": {
        "Table": None,
        "Table.of_sentences": lambda name, fields, rows, *, rebuildable=True, derived=True: ...,
    },
}  # fmt: skip
# Each entry-point group, and the whole example that the manual points to.
PLUG_INS = {
    "arcmill.encodings": "tests/encodings/planar.py",
    "arcmill.encoders": "tests/network/window_encoder.py",
    "arcmill.formats": "tests/corpus/readers/toy_format.py",
    "arcmill.tables": "tests/corpus/toy_table.py",
}
MANUAL = (ROOT / "docs" / "compatibility.md").read_text("utf-8")


def breaks(promised, found):
    """The parameters at which a call that fits `promised` could fail, or change its meaning."""
    old, new = (inspect.signature(each).parameters for each in (promised, found))
    broken = [
        name
        for name, p in new.items()
        if name not in old
        and p.default is p.empty
        and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]
    for place, (name, p) in enumerate(old.items()):
        now = new.get(name)
        if (
            now is None
            or now.kind != p.kind
            or (p.kind <= p.POSITIONAL_OR_KEYWORD and list(new).index(name) != place)
            or (p.default is not p.empty and now.default is p.empty)
            or (p.default not in (p.empty, ...) and now.default != p.default)
        ):
            broken.append(name)
    return broken


def check_module(module):
    for name, promised in PUBLIC[module].items():
        found = pkgutil.resolve_name(f"{module}:{name}")
        assert not promised or breaks(promised, getattr(found, "py_func", found)) == [], name


@pytest.mark.parametrize("module", PUBLIC)
def test_public_names_keep_their_signatures(module, monkeypatch, tmp_path):
    if module != "arcmill.airflow":
        check_module(module)
        return
    # Airflow takes over the logging of a process that imports it.
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    script = f"from tests.release.test_names import check_module; check_module('{module}')"
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


@pytest.mark.parametrize(
    ("found", "broken"),
    [
        (lambda a, b=1, c=2: ..., []),
        (lambda a, b=2: ..., ["b"]),
        (lambda a, b: ..., ["b"]),
        (lambda a, c=2, b=1: ..., ["b"]),
        (lambda a, *, b=1: ..., ["b"]),
        (lambda z, b=1: ..., ["z", "a"]),
    ],
)
def test_only_an_added_optional_parameter_is_compatible(found, broken):
    assert breaks(lambda a, b=1: ..., found) == broken


def test_all_that_the_manual_and_its_examples_import_is_public():
    files = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *(ROOT / f for f in PLUG_INS.values())]
    text = "\n".join(file.read_text("utf-8") for file in files)
    imported = {
        (module, name.split()[0])
        for module, names in re.findall(r"^from (arcmill\S*) import (.*)", text, re.MULTILINE)
        for name in names.split(", ")
    }
    assert len(imported) > 20
    private = {
        (m, n) for m, n in imported if n not in PUBLIC.get(m, ()) and f"{m}.{n}" not in PUBLIC
    }
    assert private == set()


def test_the_manual_lists_each_public_name_and_entry_point_group():
    for module, names in list(PUBLIC.items())[1:]:
        [row] = [r for r in MANUAL.splitlines() if f"| `{module.removeprefix('arcmill.')}` |" in r]
        assert set(re.findall(r"`(\w+)`", row.split("|")[2])) == {n for n in names if "." not in n}
    source = "".join(file.read_text("utf-8") for file in (ROOT / "pipeline").rglob("*.py"))
    for group, example in PLUG_INS.items():
        assert f"`{group}`" in MANUAL and example in MANUAL and f'"{group}"' in source


def test_no_two_classes_share_a_name():
    names = Counter(
        node.name
        for path in (ROOT / "pipeline").rglob("*.py")
        for node in ast.parse(path.read_bytes()).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert [name for name, count in names.items() if count > 1] == []
