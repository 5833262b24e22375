"""A compiled kernel as bytes, and as a function again in a process that has not imported numba.

Importing numba and filling its registries takes over a second and 100 MiB. Its machine code needs
none of that: only LLVM's linker, and the C helpers in three of numba's extension modules.
"""

import builtins
import ctypes
import importlib.util
import itertools
import pickle
import sys
from collections.abc import Callable
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding as llvm

# In place of the helper of this name, which imports numba. Code calls it to return an array or to
# raise. It is not a callback into Python, where a Ctrl-C would be lost.
_UNPICKLE = """
@arcmill_loads = external global i8
declare i8* @PyBytes_FromStringAndSize(i8*, i64)
declare i8* @PyObject_CallOneArg(i8*, i8*)
declare void @Py_DecRef(i8*)

define i8* @numba_unpickle(i8* %data, i32 %size, i8* %hash) {
  %length = sext i32 %size to i64
  %bytes = call i8* @PyBytes_FromStringAndSize(i8* %data, i64 %length)
  %failed = icmp eq i8* %bytes, null
  br i1 %failed, label %fail, label %load
load:
  %object = call i8* @PyObject_CallOneArg(i8* @arcmill_loads, i8* %bytes)
  call void @Py_DecRef(i8* %bytes)
  ret i8* %object
fail:
  ret i8* null
}
"""
_loads = cache(pickle.loads)
_numbers = itertools.count()


class _Code(NamedTuple):
    objects: tuple[bytes, ...]
    # The symbols that it needs, its entry from Python, and its pointer to the constants.
    needs: list[str]
    entry: str
    environment: str
    constants: list[Any]


def export(compiled: Any) -> bytes:
    """Of one of a dispatcher's `overloads`."""
    library, described = compiled.library, compiled.fndesc
    if library.has_dynamic_globals:
        raise ValueError("the code holds addresses of this process")
    module = llvm.parse_assembly(library.get_llvm_str())
    symbols = [*module.functions, *module.global_variables]
    needs = {symbol.name for symbol in symbols if symbol.is_declaration} - {"numba_unpickle"}
    code = _Code(
        (library._get_compiled_object(), _unpickler()),
        [*needs, "arcmill_loads"],
        described.llvm_cpython_wrapper_name,
        described.env_name,
        list(compiled.environment.consts),
    )
    return pickle.dumps(tuple(code))


def link(exported: bytes, function: Callable[..., Any]) -> Callable[..., Any]:
    """It checks no types: the arguments must be of those that `function` was compiled for."""
    code, (linker, helpers, functions) = _Code(*pickle.loads(exported)), _runtime()
    builder = llvm.JITLibraryBuilder().add_current_process()
    for each in code.objects:
        builder.add_object_img(each)
    for name in helpers.keys() & code.needs:
        builder.import_symbol(name, helpers[name])
    builder.export_symbol(code.entry).export_symbol(code.environment)
    library = builder.link(linker, f"kernel{next(_numbers)}")
    environment = functions.Environment({})
    environment.consts.extend(code.constants)
    ctypes.c_void_p.from_address(library[code.environment]).value = id(environment)
    linked: Callable[..., Any] = functions.make_function(
        sys.modules[__name__], function.__name__, "", library[code.entry], environment, (library,)
    )
    return linked


def processor() -> str:
    """What tells this CPU from one that cannot run the same code."""
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:
        features = ""
    return f"{llvm.get_process_triple()} {llvm.get_host_cpu_name()} {features}"


@cache
def package_folder(name: str) -> Path:
    """Without importing it."""
    found = importlib.util.find_spec(name)
    if not found or not found.origin:
        raise ModuleNotFoundError(f"No module named '{name}'", name=name)
    return Path(found.origin).parent


@cache
def _unpickler() -> bytes:
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    return bytes(machine.emit_object(llvm.parse_assembly(_UNPICKLE)))


@cache
def _runtime() -> tuple[Any, dict[str, int], Any]:
    """The linker, the address of each helper by the name that numba gives it, and `_dynfunc`."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    linker = llvm.create_lljit_compiler(suppress_errors=True)
    functions, general, memory = map(
        _extension, ("_dynfunc", "_helperlib", "core.runtime._nrt_python")
    )
    memory.memsys_use_cpython_allocator()
    helpers = {
        f"numba_{name}": at for name, at in (general.c_helpers | functions.c_helpers).items()
    }
    helpers |= {n if n.startswith("_") else f"NRT_{n}": at for n, at in memory.c_helpers.items()}
    # numba takes these names for the classes, where C takes them for pointers to the classes.
    helpers |= {f"PyExc_{name}": id(value) for name, value in vars(builtins).items()}
    return linker, helpers | {"arcmill_loads": id(_loads)}, functions


def _extension(name: str) -> Any:
    """One of numba's, without the packages that it lies in."""
    if module := sys.modules.get(f"numba.{name}"):
        return module
    folder = package_folder("numba").joinpath(*name.split(".")[:-1])
    found = PathFinder.find_spec(f"numba.{name}", [str(folder)])
    if not found or not found.loader:
        raise ModuleNotFoundError(f"numba has no {name}")
    module = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    # Or a later `import numba` would not bind it in its package.
    sys.modules.pop(found.name, None)
    return module
