"""State that must not cross a fork."""

import os
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

_Value = TypeVar("_Value")


class PerProcess(Generic[_Value]):
    """A value that is made at its first use, once for all threads, and anew in a forked child.

    The parent's locks may be held there for ever, and its open files share their positions.
    """

    def __init__(self, make: Callable[[], _Value]) -> None:
        self._make = make
        self._locks: dict[int, threading.Lock] = {}
        self._values: dict[int, _Value] = {}

    def get(self) -> _Value:
        process = os.getpid()
        if process not in self._values:
            with self._locks.setdefault(process, threading.Lock()):
                if process not in self._values:
                    self._values[process] = self._make()
        return self._values[process]
