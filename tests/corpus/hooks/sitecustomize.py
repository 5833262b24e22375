"""On the PYTHONPATH of a run under test, this makes the text of a record do harm to its worker."""

import ctypes
import errno
import os
import signal
import time
from pathlib import Path

import arcmill
from arcmill.models.loaded import LoadedModel

arcmill.__version__ = os.environ.get("HOOK_VERSION", arcmill.__version__)
_predict = LoadedModel.predict
if os.environ.get("HOOK_GPUS"):
    # The pool is laid out for a GPU, and prediction stays on the CPU.
    from arcmill.corpus.run import driver as dispatch

    _open_pool = dispatch.open_pool
    dispatch.open_pool = lambda options, tasks, *_: _open_pool(options, tasks, ["0"], False)


def _first_time(name):
    try:
        Path(os.environ["HOOK_FOLDER"], name).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def _fail(fault):
    kind, _, how_often = fault.partition(" ")
    if how_often == "once" and not _first_time("fault"):
        return
    if kind == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if kind == "device":
        # As a CUDA context is, the process is spoilt from now on.
        LoadedModel.predict = lambda *_: _fail(kind)
        raise RuntimeError("CUDA error: an illegal memory access was encountered\nMore lines.")
    raise OSError(errno.EIO, "Input/output error") if kind == "disk" else MemoryError


def _harmed(self, sentences):
    text = " ".join(sentences.info["text"].to_pylist())
    if "segfault" in text:
        ctypes.string_at(0)
    if "exception" in text:
        raise ZeroDivisionError("unforeseen")
    if (fault := os.environ.get("HOOK_FAULT")) and "fateful" in text:
        _fail(fault)
    if "unlucky" in text and _first_time("unlucky"):
        os.kill(os.getpid(), signal.SIGKILL)
    if "dawdles" in text and _first_time("dawdles"):
        time.sleep(600)
    return _predict(self, sentences)


LoadedModel.predict = _harmed
