"""What every live output does."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

T = TypeVar("T")


class Output(ABC, Generic[T]):
    """Making one checks what it can, and writes nothing. One thread then writes and closes, and may block."""

    name: str
    """Fit to show: it holds no secret."""

    @abstractmethod
    def write(self, item: T) -> None: ...

    def close(self) -> None:
        """Also after `write` has failed. A later `write` opens it again."""

    def abandon(self) -> None:
        """Called last, from another thread. Ends what must not outlive a writer that is stuck."""
