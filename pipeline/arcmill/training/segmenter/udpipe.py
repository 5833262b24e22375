"""Trains a model's UDPipe tokenizer and tagger, as two steps that each leave a checkpoint."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from arcmill.errors import ArcmillError
from arcmill.storage.drafts import appearing_whole
from arcmill.text.config import UDPIPE_FILE
from arcmill.training.segmenter.recipe import UDPipeRecipe
from arcmill.training.segmenter.tokens import touches_next
from arcmill.trees.sentences import Sentences, token_starts
from arcmill.trees.treebank import Treebank
from arcmill.trees.writing import conllu_blocks

_TOKENIZER_FILE, _LOG_FILE = "tokenizer.udpipe", "udpipe.log"
_DATA_FILES = ("udpipe-train.conllu", "udpipe-dev.conllu")
# UDPipe trains its tokenizer on stretches of 50 characters, and needs more than one.
_FEWEST_WORDS = 100


def train_udpipe(
    train: Treebank, dev: Treebank, recipe: UDPipeRecipe, out: Path, checkpoints: Path
) -> None:
    """Write `out/model.udpipe`. Steps that `checkpoints` already holds are not run again."""
    if recipe.file:
        shutil.copyfile(Path(recipe.file).expanduser(), out / UDPIPE_FILE)
        return
    early_stopping = f"early_stopping={int(len(dev.sentences) > 0)}"
    tokenizer = f"dimension={recipe.tokenizer_dimension};epochs={recipe.tokenizer_epochs}"
    tokenizer = f"{tokenizer};{early_stopping}" if recipe.tokenizer_epochs else "model=generic"
    steps = {_TOKENIZER_FILE: (tokenizer, "none")}
    if recipe.tagger:
        tagger = f"iterations={recipe.tagger_iterations};{early_stopping};prune_features=1"
        steps[UDPIPE_FILE] = (f"from_model=file:{_TOKENIZER_FILE}", tagger)

    result = checkpoints / list(steps)[-1]
    if not result.exists():
        checkpoints.mkdir(parents=True, exist_ok=True)
        copies = -(-_FEWEST_WORDS // max(train.sentences.word_count, 1))
        texts = (_conllu(train.sentences) * copies, _conllu(dev.sentences))
        for name, text in zip(_DATA_FILES, texts, strict=True):
            (checkpoints / name).write_text(text, encoding="utf-8")
        for name, options in steps.items():
            if not (checkpoints / name).exists():
                _run_step(checkpoints, name, *options)
    out.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(result, out / UDPIPE_FILE)


def _conllu(sentences: Sentences) -> str:
    """Words, tags, spacing and paragraphs: UDPipe reads spacing from `SpaceAfter` alone."""
    if not len(sentences):
        return ""
    token = np.cumsum(token_starts(sentences)) - 1
    touches = touches_next(sentences)[token]
    columns = ("form", "token", "lemma", "upos", "xpos", "feats")
    plain = (
        sentences.select(columns)
        .with_words(start_char=2 * token, end_char=2 * token + 1 + touches)
        .with_info(newpar=np.diff(sentences.info["paragraph"].to_numpy(), prepend=-1) != 0)
    )
    return "".join(conllu_blocks(plain))


def _run_step(checkpoints: Path, name: str, tokenizer: str, tagger: str) -> None:
    """UDPipe holds the GIL while it trains, so only a process of its own can be interrupted."""
    log = checkpoints / _LOG_FILE
    command = [sys.executable, "-m", "arcmill.training.segmenter.udpipe_step", str(checkpoints)]
    with appearing_whole(checkpoints / name) as draft, log.open("ab") as output:
        status = subprocess.run(
            [*command, *_DATA_FILES, tokenizer, tagger, draft.name],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        ).returncode
        if status:
            lines = log.read_text(encoding="utf-8", errors="replace").splitlines()
            cause = lines[-1] if status > 0 and lines else f"it ended with status {status}"
            raise ArcmillError(f"UDPipe's training failed: {cause} (its log is {log})")
