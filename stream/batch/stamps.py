"""Tells whether a file still has the contents that it once had."""

import hashlib
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

HEAD_BYTES = 1024


@dataclass(frozen=True)
class Stamp:
    size: int
    sha256: str
    head_sha256: str
    mtime_ns: int
    ctime_ns: int
    """Unlike mtime, no copy keeps this. While both stand, the contents need not be read."""

    @classmethod
    def of(cls, path: Path) -> Self:
        status = path.stat()
        return cls(status.st_size, file_hash(path), _head_hash(path), status.st_mtime_ns, status.st_ctime_ns)

    def found_at(self, path: Path) -> Self | None:
        """With the file's present times, if it can be read and has these contents."""
        try:
            if not path.is_file() or (status := path.stat()).st_size != self.size:
                return None
            now = self.timed(status)
            return now if now == self or file_hash(path) == self.sha256 else None
        except OSError:
            return None

    def timed(self, status: os.stat_result) -> Self:
        return replace(self, mtime_ns=status.st_mtime_ns, ctime_ns=status.st_ctime_ns)

    def is_cut_short_at(self, path: Path) -> bool:
        """For a video, whose first bytes state its length and bit rate, and so differ in an edited copy."""
        size = path.stat().st_size
        return size == 0 or (size < self.size and _head_hash(path) == self.head_sha256)


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _head_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.sha256(file.read(HEAD_BYTES)).hexdigest()
