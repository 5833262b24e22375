"""Every name that a release has made public keeps importing. This list only ever grows."""

import ast
import pkgutil
from collections import Counter

import pytest

from tests.support import ROOT

RELEASED = {
    "": "load open_corpus Parser Corpus Document Sentence Word Match ArcmillError UsageError",
    "arrays": "kernel",
    "cli": "main",
    "corpus.options": "DocumentUnit FormatName KeptField MIB ModelChange ParseOptions ReadOptions "
    "RunOptions STAGES Stage",
    "encodings.base": "NO_HEAD",
    "encodings.constituency": "PARTS decode encode",
    "encodings.transitions.dependency": "TransitionEncoding attach depth gold_trees has_next "
    "initial_states is_due next_word peek remove shift word_rows",
    "encodings.transitions.system": "Tables Transition TransitionSystem",
    "operations.feeds": "Feed SCHEDULER_VARIABLE Stage",
    "operations.retraining": "Retraining Step",
    "operations.services": "loopback",
    "operations.tasks": "load_dags run_arcmill scheduled_dag",
    "store.options": "Device ParserOptions",
    "training.auxiliary": "AuxiliaryData load_auxiliary",
    "training.pyfunc": "ParserModel",
    "training.ud_download": "fetch_treebank",
    "trees.bracketed": "attach_trees",
    "trees.breakdown": "breakdown",
    "trees.evalb": "score_brackets",
    "trees.scoring": "score",
    "trees.sentences": "Sentences",
    "trees.treebank": "read_treebank",
    "trees.writing": "conllu_blocks",
}


@pytest.mark.parametrize("module", RELEASED)
def test_a_released_name_imports(module, monkeypatch, tmp_path):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    found = pkgutil.resolve_name(f"arcmill.{module}".rstrip("."))
    assert [name for name in RELEASED[module].split() if not hasattr(found, name)] == []


def test_the_manual_lists_each_public_module():
    manual = (ROOT / "docs" / "compatibility.md").read_text("utf-8")
    assert [module for module in RELEASED if module and f"`{module}`" not in manual] == []


def test_no_two_classes_share_a_name():
    names = Counter(
        node.name
        for path in (ROOT / "pipeline").rglob("*.py")
        for node in ast.parse(path.read_bytes()).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert [name for name, count in names.items() if count > 1] == []
