"""The command line of a tool that takes the data folder and some of its parts by name."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

Part = TypeVar("Part", bound=Callable[..., None])


def parse_parts(
    parser: argparse.ArgumentParser, parts: Sequence[Part]
) -> tuple[argparse.Namespace, list[Part]]:
    by_name = {part.__name__: part for part in parts}
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(by_name)} (default: all)")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(by_name):
        parser.error(f"there is no part {unknown.pop()!r}")
    return arguments, [by_name[name] for name in arguments.parts or by_name]
