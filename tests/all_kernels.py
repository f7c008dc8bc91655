"""Finds every kernel in the package."""

import re
from functools import cache
from importlib import import_module
from pathlib import Path

from layerflow.kernels.language import Kernel


@cache
def all_kernels():
    """By their full names. Modules without kernels are not imported, so PyAV is not needed."""
    found = {}
    for package in "layerflow", "layerflow.kernels":
        root = Path(import_module(package).__file__).parent
        for path in sorted(root.rglob("*.py")):
            if re.search(r"@Kernel\b|\bKernel\(", path.read_text(encoding="utf-8")):
                parts = path.relative_to(root).with_suffix("").parts
                module = import_module(".".join([package, *parts]).removesuffix(".__init__"))
                kernels = [value for value in vars(module).values() if isinstance(value, Kernel)]
                found |= {f"{kernel.body.__module__}.{kernel.name}": kernel for kernel in kernels}
    return found
