"""The exceptions: each is a `voxmill.Error`, and the built-in that Python users expect."""

import inspect
import traceback
import warnings
from collections.abc import Iterable
from contextvars import ContextVar
from typing import NamedTuple

from ._voxmill import ErrorKind


class Error(Exception):
    """Raised by voxmill. The message names the file, the cause and the way out."""

    code: str = "invalid_argument"
    """A name for the cause. Programs should go by it, as the message may change."""
    option: str = ""
    """The option that the message points to, such as "memory=48M". It is empty if there is none."""

    def __reduce__(self) -> tuple[object, ...]:
        # Without this, Dask rebuilds an error by `__new__`, which `MemoryError` refuses.
        return type(self), self.args, vars(self)


class VoxmillWarning(UserWarning):
    """Says that an input is doubtful, or that a result is probably not what was meant."""

    code: str = ""
    """A name for the kind of warning; see `Error.code`."""
    option: str = ""
    """The option that the message points to; see `Error.option`."""


class Remark(NamedTuple):
    """A note or a warning."""

    code: str
    text: str
    option: str = ""
    is_warning: bool = True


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

# Where this is a list, as in a task on a cluster, warnings go there.
kept_warnings: ContextVar[list[Remark] | None] = ContextVar("kept_warnings", default=None)


def warn(remarks: Iterable[Remark]) -> None:
    """Each warning points to the line that called into voxmill."""
    if (kept := kept_warnings.get()) is not None:
        kept.extend(remarks)
        return
    for remark in remarks:
        level = 1
        for frame, _ in traceback.walk_stack(inspect.currentframe()):
            # Scan.corrected is called through functools.cached_property.
            is_ours = str(frame.f_globals.get("__package__")).partition(".")[0] == __package__
            if not is_ours and frame.f_globals.get("__name__") != "functools":
                break
            level += 1
        warning = VoxmillWarning(remark.text)
        warning.code, warning.option = remark.code, remark.option
        warnings.warn(warning, stacklevel=level)


def from_engine(kind: ErrorKind, code: str, message: str, option: str) -> Error:
    is_misuse = code in ("wrong_type", "unknown_option")
    error = BadTypeError(message) if is_misuse else _CLASSES.get(kind, BadValueError)(message)
    error.code, error.option = code, option
    return error
