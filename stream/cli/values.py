"""Parsers for the values of options."""

import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from math import inf
from pathlib import Path

COLOURS = {
    "black": (0, 0, 0),
    "white": (255, 255, 255),
    "grey": (128, 128, 128),
    "gray": (128, 128, 128),
    "red": (255, 0, 0),
    "green": (0, 255, 0),
    "blue": (0, 0, 255),
    "yellow": (255, 255, 0),
    "cyan": (0, 255, 255),
    "magenta": (255, 0, 255),
}


def number_between(low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= float(text) <= high:
            allowed = f"{low} or more" if high == inf else f"from {low} to {high}"
            raise ArgumentTypeError(f"must be {allowed}, not {text}")
        return float(text)

    return number


def background(text: str) -> tuple[int, int, int] | Path:
    """A colour if it reads as one, else a file. `./red` names a file."""
    if text.lower() in COLOURS:
        return COLOURS[text.lower()]
    if re.fullmatch(r"#?[0-9a-fA-F]{6}", text):
        red, green, blue = bytes.fromhex(text.removeprefix("#"))
        return red, green, blue
    if re.fullmatch(r"\d+, *\d+, *\d+", text):
        red, green, blue = map(int, text.split(","))
        if max(red, green, blue) <= 255:
            return red, green, blue
    elif text and (Path(text).suffix or Path(text).exists()):
        return Path(text)
    raise ArgumentTypeError(f"{text!r} is neither a file nor a colour (#rrggbb, R,G,B, {', '.join(COLOURS)})")
