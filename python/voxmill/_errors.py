"""The exceptions: each is a `voxmill.Error`, and the built-in that Python users expect."""

import inspect
import re
import traceback
import warnings
from collections.abc import Iterable
from contextvars import ContextVar

from ._voxmill import ErrorKind


class Error(Exception):
    """Raised by voxmill. The message names the file, the cause and the way out."""

    def __reduce__(self) -> tuple[object, ...]:
        # Without this, Dask rebuilds an error by `__new__`, which `MemoryError` refuses.
        return type(self), self.args, vars(self)


class VoxmillWarning(UserWarning):
    """Says that an input is doubtful, or that a result is probably not what was meant."""


class BadValueError(Error, ValueError):
    pass


class BadTypeError(Error, TypeError):
    pass


class BadIndexError(Error, IndexError):
    pass


class NotFoundError(Error, FileNotFoundError):
    pass


class ExistsError(Error, FileExistsError):
    pass


class FileError(Error, OSError):
    pass


class OutOfMemoryError(Error, MemoryError):
    pass


_CLASSES: dict[ErrorKind, type[Error]] = {
    ErrorKind.not_found: NotFoundError,
    ErrorKind.exists: ExistsError,
    ErrorKind.io: FileError,
    ErrorKind.memory: OutOfMemoryError,
}

_FLAG = re.compile(r"(?<= )--([a-z]+(?:-[a-z]+)*)(?=[ .,]|$)")
_ADVICE = {
    "--overwrite": "overwrite=True",
    "--invert": "invert=True",
    "--method mode": "method='mode'",
    "--dtype float32": "astype('float32')",
    "--dtype uint32": "astype('uint32')",
}


def in_python_terms(message: str) -> str:
    """The engine's advice names flags of the command; here they are keywords."""
    for flag, keyword in _ADVICE.items():
        message = message.replace(f" {flag}", f" {keyword}")
    return _FLAG.sub(lambda flag: flag[1].replace("-", "_") + "=", message)


# Where this is a list, as in a task on a cluster, warnings go there.
kept_warnings: ContextVar[list[str] | None] = ContextVar("kept_warnings", default=None)


def warn(notes: Iterable[str]) -> None:
    """Each warning points to the line that called into voxmill."""
    if (kept := kept_warnings.get()) is not None:
        kept.extend(notes)
        return
    for note in notes:
        level = 1
        for frame, _ in traceback.walk_stack(inspect.currentframe()):
            # Scan.corrected is called through functools.cached_property.
            is_ours = frame.f_globals.get("__package__") == __package__
            if not is_ours and frame.f_globals.get("__name__") != "functools":
                break
            level += 1
        warnings.warn(in_python_terms(note), VoxmillWarning, stacklevel=level)


def from_engine(kind: ErrorKind, message: str) -> Error:
    return _CLASSES.get(kind, BadValueError)(in_python_terms(message))
