"""Compiled kernels are kept, and never outlast their source."""

import subprocess
import sys

HELPER = "from layerflow.kernels.language import inline\n@inline\ndef value() -> float:\n    return {}\n"
PROGRAM = """
from helper import value
from layerflow.kernels.cpu import Cpu
from layerflow.kernels.cpu_compiler import entry_point
from layerflow.kernels.language import Index, Kernel, Values

@Kernel
def put(i: Index, out: Values) -> None:
    out[i] = value()

Cpu().run(put, (1,), out := Cpu().zeros((1,)))
print(out[0], entry_point(put).cache_hits)
"""


def test_a_change_in_another_files_helper_compiles_the_kernel_again(tmp_path):
    def run_with(value):
        (tmp_path / "helper.py").write_text(HELPER.format(value))
        return subprocess.check_output([sys.executable, "-B", tmp_path / "program.py"], text=True).strip()

    (tmp_path / "program.py").write_text(PROGRAM)
    assert [run_with(value) for value in (1.0, 1.0, 2.0)] == ["1.0 0", "1.0 1", "2.0 0"]
