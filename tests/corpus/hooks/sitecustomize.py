"""On the PYTHONPATH of a run under test, this makes the text of a record do harm to its worker."""

import ctypes
import os
import signal
import time
from pathlib import Path

import arcmill
from arcmill.loaded_model import LoadedModel

arcmill.__version__ = os.environ.get("HOOK_VERSION", arcmill.__version__)
_predict = LoadedModel.predict


def _first_time(name):
    try:
        Path(os.environ["HOOK_FOLDER"], name).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def _harmed(self, sentences):
    text = " ".join(sentences.info["text"].to_pylist())
    if "segfault" in text:
        ctypes.string_at(0)
    if "exception" in text:
        raise ZeroDivisionError("unforeseen")
    if "unlucky" in text and _first_time("unlucky"):
        os.kill(os.getpid(), signal.SIGKILL)
    if "dawdles" in text and _first_time("dawdles"):
        time.sleep(600)
    return _predict(self, sentences)


LoadedModel.predict = _harmed
