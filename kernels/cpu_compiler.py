"""Turns a kernel into numba loops that LLVM can vectorise."""

import ast
import hashlib
import inspect
import logging
import threading
from functools import cache, partial
from itertools import takewhile
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.core.compiler import Compiler

from layerflow.kernels import cpu_abi
from layerflow.kernels.cpu_abi import OPTIONS, SIGNATURE
from layerflow.kernels.language import Kernel, globals_read

_ADDRESSES = [f"_address_{number}" for number in range(cpu_abi.MOST_ARRAYS)]
_BUILTINS = {"float": np.float32, "int": np.int32, "_unsigned": np.uintp}
_lock = threading.Lock()


class _Narrow(ast.NodeTransformer):
    """Keeps floats 32-bit, and spares each index numba's test for a negative value."""

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return _call("float", node) if isinstance(node.value, float) else node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.value, ast.Name):
            indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            node.slice = ast.Tuple([_call("_unsigned", index) for index in indices], ast.Load())
        return node


class _ReturnToContinue(ast.NodeTransformer):
    def visit_Return(self, node: ast.Return) -> ast.stmt:
        return ast.copy_location(ast.Continue(), node)


class _KernelCompiler(Compiler):
    def define_pipelines(self) -> Any:
        _announce_compiling()
        self.state.flags.noalias = True  # without this, no loop that gathers is vectorised
        return super().define_pipelines()

    def compile_extra(self, stand_in: Any) -> Any:
        loops = grid_loops(stand_in.kernel)
        self.state.typingctx.refresh()  # writing them may have made a new unpacker
        return super().compile_extra(loops)


@cache
def _announce_compiling() -> None:
    logging.getLogger("layerflow").info(
        "compiling kernels; each is compiled once, which takes up to a minute for all"
    )


def _call(name: str, argument: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name(name, ast.Load()), [argument], []), argument)


@cache
def _text(path: str) -> str:
    return Path(path).read_text(encoding="utf-8")


@cache
def _digest(path: str) -> str:
    return hashlib.sha256(_text(path).encode()).hexdigest()


@cache
def _functions_in(path: str) -> dict[str, str]:
    lines = _text(path).splitlines(keepends=True)
    definitions = (node for node in ast.parse(_text(path)).body if isinstance(node, ast.FunctionDef))
    return {node.name: "".join(lines[node.lineno - 1 : node.end_lineno]) for node in definitions}


def _source(function: FunctionType) -> str:
    return _functions_in(inspect.getfile(function))[function.__name__]


@cache
def _fingerprint(function: FunctionType) -> str:
    """Covers all that the machine code depends on: numba's own key misses helpers in other files."""
    parts = [function.__name__, *map(_digest, (inspect.getfile(function), __file__, cpu_abi.__file__))]
    for _, value in globals_read(function):
        parts.append(_fingerprint(value) if hasattr(value, "is_inline") else repr(value))
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]


def _definition(function: FunctionType) -> ast.FunctionDef:
    (definition,) = ast.parse(_source(function)).body
    assert isinstance(definition, ast.FunctionDef)
    definition.returns = None
    if ast.get_docstring(definition):
        del definition.body[0]
    for parameter in definition.args.args:
        parameter.annotation = None
    return _Narrow().visit(definition)


def _define(definition: ast.FunctionDef, original: FunctionType, **names: Any) -> FunctionType:
    scope: dict[str, Any] = {"__name__": original.__module__, **_BUILTINS, **names}
    for name, value in globals_read(original):
        if hasattr(value, "is_inline"):
            value = _compile_inline(value)
        scope[name] = np.float32(value) if isinstance(value, float) else value
    module = ast.fix_missing_locations(ast.Module([definition], []))
    ast.increment_lineno(module, original.__code__.co_firstlineno)
    exec(compile(module, inspect.getfile(original), "exec"), scope)
    return scope[definition.name]


@cache
def _compile_inline(function: FunctionType) -> Any:
    return numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)(
        _define(_definition(function), function)
    )


def _skips_whole_loop(statement: ast.stmt, index: str) -> bool:
    """Whether this is an early exit that does not depend on `index`, and so can stand before its loop."""
    names = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
    return (
        isinstance(statement, ast.If) and isinstance(statement.body[0], ast.Continue) and index not in names
    )


def _unpacking(kernel: Kernel) -> list[ast.stmt]:
    lines, place, arrays = [], len(kernel.indices), 0
    for name, layout in kernel.parameters.items():
        lines.append(f"{name} = _unpack_{name}(_numbers, {place}, {_ADDRESSES[arrays]})")
        place, arrays = place + max(layout.ndim, 1), arrays + bool(layout.ndim)
    return ast.parse("\n".join(lines)).body


def _cached_name(kernel: Kernel) -> str:
    return f"{kernel.name}_{_fingerprint(kernel.body)}"


def grid_loops(kernel: Kernel) -> FunctionType:
    """The kernel's body inside loops over its grid. All such functions have one `SIGNATURE`."""
    definition = _ReturnToContinue().visit(_definition(kernel.body))
    for axis, index in reversed(list(enumerate(kernel.indices))):
        (loop,) = ast.parse(f"for {index} in range(_numbers[{axis}]): pass").body
        assert isinstance(loop, ast.For)
        guards = list(takewhile(partial(_skips_whole_loop, index=index), definition.body)) if axis else []
        loop.body, definition.body = definition.body[len(guards) :], [*guards, loop]
    definition.body[:0] = _unpacking(kernel)
    definition.args.args = [ast.arg(name) for name in ("_numbers", *_ADDRESSES)]
    definition.name = _cached_name(kernel)
    unpackers = {f"_unpack_{name}": cpu_abi.unpacker(layout) for name, layout in kernel.parameters.items()}
    return _define(definition, kernel.body, **unpackers)


@cache
def entry_point(kernel: Kernel) -> Any:
    """The compiled loops as a C function. Its code lives only as long as this object."""
    # numba looks its cache up by this copy, so the loops are only written when they have to be compiled.
    stand_in: Any = FunctionType(kernel.body.__code__, kernel.body.__globals__)
    stand_in.__qualname__, stand_in.kernel = _cached_name(kernel), kernel
    with _lock:
        compile_function = numba.cfunc(SIGNATURE, cache=True, pipeline_class=_KernelCompiler, **OPTIONS)
        return compile_function(stand_in)
