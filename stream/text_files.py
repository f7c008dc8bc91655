"""Small text files that people write by hand."""

import json
import os
from pathlib import Path

from layerflow.errors import InputError, OutputError


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        # Windows editors add a byte order mark, and PowerShell writes UTF-16.
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from error
    except UnicodeDecodeError:
        raise InputError(f"can't read {path}: it is not in UTF-8 or UTF-16, so save it as UTF-8") from None


def replace_text(path: Path, text: str) -> None:
    """An older file is replaced only when the new one is whole, and on the disk."""
    partial = path.parent / f"{path.name}.partial"
    try:
        with partial.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OutputError(f"can't write {path}: {error.strerror}") from error
