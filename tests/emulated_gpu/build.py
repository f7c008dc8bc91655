"""Builds the kernels' CUDA source for the host."""

import ctypes
import hashlib
import os
import subprocess
from functools import cache
from pathlib import Path

from all_kernels import all_kernels

from layerflow.kernels.cuda_compiler import PRELUDE, cuda_source

SHIM = Path(__file__).with_name("shim.h").read_text(encoding="utf-8")
LIBRARIES = Path(__file__).with_name("__pycache__")


def one_unit(sources, after_each=""):
    """Many kernels' sources as one, since starting a compiler costs more than a kernel does."""
    return PRELUDE + "".join(
        f"#define launch launch{number}\nnamespace kernel{number} {{\n{source.removeprefix(PRELUDE)}\n"
        f"#undef launch\n{after_each.format(number)}\n}}\n"
        for number, source in enumerate(sources)
    )


def _build(sources):
    unit = SHIM + one_unit(sources, "EXPORT(launch{})")
    path = LIBRARIES / f"kernels-{hashlib.sha256(unit.encode()).hexdigest()[:16]}.so"
    if not path.exists():
        LIBRARIES.mkdir(exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}")
        command = ["g++", "-std=c++17", "-O1", "-shared", "-fPIC", "-xc++", "-", "-o", unfinished]
        subprocess.run(command, input=unit, text=True, check=True)
        unfinished.replace(path)
    library, entries = ctypes.CDLL(path), {}
    for number, source in enumerate(sources):
        run, signature = library[f"launch{number}_run"], library[f"launch{number}_signature"]
        run.argtypes = ctypes.c_uint, ctypes.c_uint, ctypes.c_bool, ctypes.c_char_p
        run.restype, signature.restype = ctypes.c_bool, ctypes.c_char_p
        entries[source] = run, signature().decode()
    return entries


@cache
def _package_entries():
    return _build([cuda_source(kernel) for kernel in all_kernels().values()])


@cache
def host_entry(source):
    """A function that runs a whole grid, and the type codes of its arguments."""
    return _package_entries().get(source) or _build([source])[source]
