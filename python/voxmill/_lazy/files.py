"""Serves the engine with the files that a reader in Python opens. `python/lazy.cpp` calls this."""

import bisect
import contextlib
import itertools
import os
import sys
import threading
import weakref
from pathlib import Path
from typing import Any

from .. import _readers
from .._errors import Error
from .._readers.image import File, Image, NotRead
from .._voxmill import ErrorKind
from . import further_axes
from .blocks import Blocks, Box, chunked, native_dtype, regular_starts
from .per_process import PerProcess
from .regrouping import regrouped


def _plain(text: object) -> str:
    """Files hold any characters, and the engine takes only UTF-8 without a null."""
    return str(text).replace("\0", "").encode(errors="replace").decode()


def _sentence(text: object) -> bytes:
    line = " ".join(_plain(text).split())
    return (line if not line or line[-1] in ".?" else f"{line}.").encode()


def _is_of_the_extra(error: ModuleNotFoundError) -> bool:
    """Whether `voxmill[microscopes]` would bring the module. A plug-in may lack others."""
    package = str(error.name).partition(".")[0]
    return package in ("czifile", "nd2", "liffile", "tifffile", "imagecodecs")


class _NoSuchLevel(Exception):
    pass


def explain(error: Exception) -> tuple[ErrorKind, str, bytes]:
    """Returns the kind, the code and the text of the engine's error for what a reader raised."""
    if isinstance(error, ModuleNotFoundError) and _is_of_the_extra(error):
        text = f"its reader needs {error.name}, which is not installed"
        return ErrorKind.unsupported, "reader_not_installed", _sentence(text)
    if isinstance(error, NotRead):
        return ErrorKind.unsupported, "format_not_read", _sentence(str(error) or "it is not read")
    if isinstance(error, _NoSuchLevel):
        return ErrorKind.mismatch, "", _sentence(error)
    if isinstance(error, MemoryError):
        return ErrorKind.memory, "memory", b"its reader has found no more memory."
    if isinstance(error, OSError) and error.errno is not None:
        is_missing = isinstance(error, FileNotFoundError)
        return ErrorKind.not_found if is_missing else ErrorKind.io, "", _sentence(error)
    if isinstance(error, Error):
        return ErrorKind.corrupt, error.code, _sentence(error)
    is_worded = type(error) is ValueError and str(error)
    cause = error if is_worded else f"{type(error).__name__} {error}"
    return ErrorKind.corrupt, "reader_failed", _sentence(f"it cannot be read: {cause}")


class _Handle:
    """One process's way into a file, which is closed once nothing can read from it."""

    def __init__(self, path: str, format_name: str, stamp: tuple[int, int]) -> None:
        if _stamp(path) != stamp:
            raise ValueError("it has changed since it was opened")
        self.file: File = _readers.open_file(path, format_name)
        self.turn = threading.Lock()
        if self.file.close is not None:
            # At exit a daemon thread may still be reading.
            weakref.finalize(self, self.file.close).atexit = False


def _stamp(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def _level_of(image: Image, level: int) -> Image:
    return image.levels[level - 1] if level else image


class OpenFile:
    """A file whose images are numbered as in FILE::N."""

    def __init__(self, path: Path, format_name: str) -> None:
        name, stamp = str(path.absolute()), _stamp(str(path))
        self._handle = PerProcess(lambda: _Handle(name, format_name, stamp))
        self._format_name = format_name
        self.image_count, self.lacks_readers, self.cause = 0, False, b""
        try:
            images = self._handle.get().file.images
        except ModuleNotFoundError as error:
            if not _is_of_the_extra(error):
                raise
            self.lacks_readers = True
            if sys.version_info < (3, 12):
                self.cause = b"Its reader needs Python 3.12 or later."
        except NotRead as refusal:
            usual = "" if format_name in ("", "TIFF") else "No installed plug-in of bioio reads it."
            self.cause = _sentence(str(refusal) or usual)
        else:
            self._firsts = [0, *itertools.accumulate(map(further_axes.count_images, images))]
            self.image_count = self._firsts[-1]
            if not self.image_count:
                raise ValueError("it holds no image")

    def _blocks(self, which: int, level: int, indices: dict[int, int]) -> Blocks:
        handles = self._handle
        image = _level_of(handles.get().file.images[which], level)
        is_thread_safe = image.is_thread_safe

        def fetch(box: Box) -> Any:
            handle = handles.get()
            with contextlib.nullcontext() if is_thread_safe else handle.turn:
                return _level_of(handle.file.images[which], level).read(box)

        shape = [int(each.size) for each in image.dimensions]
        if min(shape, default=0) < 1:
            raise ValueError("the image has no voxels")
        starts = None if image.grain is None else regular_starts(shape, [*map(int, image.grain)])
        dtype = native_dtype(image.dtype)
        stored = chunked(shape, dtype, fetch, starts, is_thread_safe, image.memory)
        return regrouped(stored, [group for _, group in further_axes.axes_of(image)], indices)

    def image(self, number: int, level: int) -> tuple[dict[str, Any], Blocks]:
        """Returns the facts that `OutsideImage` lists, and the voxels."""
        file = self._handle.get().file
        which = bisect.bisect_right(self._firsts, number) - 1
        image = file.images[which]
        indices = further_axes.indices_of(image, number - self._firsts[which])
        if level > len(image.levels):
            raise _NoSuchLevel(f"there is no level {level}: the last is {len(image.levels)}")
        levels = [
            {
                "shape": self._blocks(which, k, indices).shape,
                "dimensions": further_axes.geometry_of(_level_of(image, k), indices),
            }
            for k in range(len(image.levels) + 1)
        ]
        facts = {
            "format": file.format,
            "details": _plain(", ".join(filter(None, [self._title(file), image.details]))),
            "name": _plain(further_axes.name_of(image, indices)),
            "acquired": _plain(image.acquired),
            "dimensions": levels[level]["dimensions"],
            "levels": levels if image.levels else [],
            "channels": [
                {
                    "name": _plain(channel.name),
                    "colour": _plain(channel.colour),
                    "excitation": further_axes.positive(channel.excitation),
                    "emission": further_axes.positive(channel.emission),
                }
                for channel in further_axes.channels_of(image)
            ],
            "gaps": further_axes.gaps_of(_level_of(image, level), indices),
            "files": list(file.files),
            "notes": [
                {"code": note.code, "text": _plain(note.text), "is_warning": note.is_warning}
                for note in image.notes
            ],
        }
        return facts, self._blocks(which, level, indices)

    def _title(self, file: File) -> str:
        is_exact = self._format_name not in ("", "TIFF")
        return self._format_name if is_exact else file.format.upper()
