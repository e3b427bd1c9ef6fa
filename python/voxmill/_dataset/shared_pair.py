"""Two numbers that are computed once among a process and all that are forked from it."""

import contextlib
import fcntl
import functools
import mmap
import os
import struct
import tempfile
from collections.abc import Callable, Iterator

_LAYOUT = struct.Struct("dd")


@functools.cache
def _lock_file() -> int | None:
    """One file without a name serves all pairs. The system frees its locks if a process dies."""
    try:
        with tempfile.TemporaryFile() as file:
            return os.dup(file.fileno())
    except OSError:
        return None


class SharedPair:
    """Holds two numbers in shared memory. It must be made before the process forks."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, _LAYOUT.size + 1)  # the last byte says whether they are set
        self._file = _lock_file()

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """Without a lock, two processes may compute at the same time, which is only slower."""
        with contextlib.ExitStack() as stack:
            if self._file is not None:
                with contextlib.suppress(OSError):
                    fcntl.lockf(self._file, fcntl.LOCK_EX, 1, id(self))
                    stack.callback(fcntl.lockf, self._file, fcntl.LOCK_UN, 1, id(self))
            yield

    def get(self, compute: Callable[[], tuple[float, float]]) -> tuple[float, float]:
        """Calls `compute`, unless a process has done so. Waits while another process computes."""
        with self._locked():
            if not self._memory[-1]:
                _LAYOUT.pack_into(self._memory, 0, *compute())
                self._memory[-1] = 1
            first, second = _LAYOUT.unpack_from(self._memory)
        return first, second
