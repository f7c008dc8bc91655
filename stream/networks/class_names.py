"""The names of a network's classes, from a user's file or from what comes with the model."""

import ast
import json
import re
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from os import PathLike, fspath
from os.path import exists
from pathlib import Path
from typing import Any

from layerflow.errors import InputError

_METADATA_KEYS = ("names", "class_names", "classes", "labels", "id2label")
_MOST_BYTES = 1 << 20


def given_names(source: str | PathLike[str] | Sequence[str], count: int) -> list[str]:
    """`source` is a file, the names with commas between them, or a list."""
    if isinstance(source, str) and "," in source and not exists(source):  # noqa: PTH110 (it may be too long)
        names = _parse(source)
    elif isinstance(source, str | PathLike):
        names = _read(Path(fspath(source)))
    else:
        names = _tidy(source)
    if len(names) != count:
        raise InputError(f"there are {len(names)} class names, but the model has {count} classes")
    return names


def own_names(model: Path, metadata: Mapping[str, str], config: Path | None, count: int) -> list[str]:
    """The first list of the right length that comes with the model, or else the classes' numbers."""
    texts: list[str | bytes] = [metadata[key] for key in _METADATA_KEYS if key in metadata]
    if zipfile.is_zipfile(model):  # as TFLite files with metadata are
        with zipfile.ZipFile(model) as packed:
            texts += [packed.read(name) for name in packed.namelist() if name.endswith(".txt")]
    for text in [*texts, *([config.read_bytes()] if config else [])]:
        with suppress(ValueError):
            if len(names := _parse(text)) == count:
                return names
    return [str(number) for number in range(count)]


def _read(path: Path) -> list[str]:
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise ValueError("the file is larger than 1 MB")
        return _parse(content)
    except UnicodeDecodeError:
        raise InputError(f"can't read the class names in {path}: save the file as UTF-8") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"can't read the class names in {path}: {cause}") from error


def _parse(content: str | bytes) -> list[str]:
    text = (content if isinstance(content, str) else content.decode(json.detect_encoding(content))).strip()
    if text.startswith(("[", "{")):
        return _from_data(_literal(text))
    lines = [line for line in text.splitlines() if line.strip()]
    lines = text.removesuffix(",").split(",") if len(lines) == 1 else lines
    numbered = [re.fullmatch(r"\s*(\d{1,9})[\s:,.=]+(\S.*)", line) for line in lines]
    if lines and all(numbered):
        return _from_data({match[1]: match[2] for match in numbered if match})
    return _tidy(lines)


def _literal(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        with suppress(SyntaxError, ValueError, TypeError):
            return ast.literal_eval(text)  # exporters write Python's own notation into metadata
        raise ValueError(f"it is not valid JSON ({error})") from None


def _from_data(data: Any) -> list[str]:
    data = data.get("id2label", data) if isinstance(data, dict) else data
    if isinstance(data, dict):
        by_number = {str(number): name for number, name in data.items()}
        if by_number.keys() != {str(number) for number in range(len(data))}:
            raise ValueError("the classes must be numbered from 0, with no gaps")
        data = [by_number[str(number)] for number in range(len(data))]
    if not (isinstance(data, list) and all(isinstance(name, str) for name in data)):
        raise ValueError("it must hold a list of names, or names by number")
    return _tidy(data)


def _tidy(names: Sequence[str]) -> list[str]:
    return [" ".join(str(name).split()) for name in names]
