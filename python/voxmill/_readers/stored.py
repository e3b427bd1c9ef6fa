"""Reads a file's bytes from many threads at once, with no lock and no mapping."""

from __future__ import annotations

import io
import os
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .image import Box

# A call of `read` should return about this much: enough to hide what Python costs, and so little
# that a tile of the engine can hold such a band of 64 planes.
BAND_BYTES = 512 << 10

# Reading over a gap of up to this size is cheaper than another call.
_GAP_BYTES = 32 << 10


def cut_short(size: int, needed: int) -> ValueError:
    return ValueError(
        f"the file is truncated: it has {size} bytes, and needs at least {needed}. Copy it again."
    )


class StoredFile(io.RawIOBase):
    """A file in which each thread has its own position.

    Reading past the end is an error, since the libraries would put zeros for what they miss.
    """

    def __init__(self, path: str) -> None:
        self.name = path
        self._descriptor = -1
        self._descriptor = os.open(path, os.O_RDONLY)
        self.size = os.fstat(self._descriptor).st_size
        self._thread = threading.local()

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1
        super().close()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return getattr(self._thread, "position", 0)

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        position = offset + (0, self.tell(), self.size)[whence]
        if position < 0:
            raise cut_short(self.size, self.size - position)
        self._thread.position = position
        return position

    def read(self, size: int | None = -1, /) -> bytes:
        start = self.tell()
        content = self.read_at(start, self.size - start if size is None or size < 0 else size)
        self._thread.position = start + len(content)
        return content

    def readinto(self, buffer: Any, /) -> int:
        view = memoryview(buffer).cast("B")
        self._fill(view, self.tell())
        self.seek(len(view), os.SEEK_CUR)
        return len(view)

    def require(self, end: int) -> None:
        if end > self.size:
            raise cut_short(self.size, end)

    def read_at(self, offset: int, size: int) -> bytes:
        self.require(offset + size)
        content = os.pread(self._descriptor, size, offset)
        if len(content) == size:
            return content
        rest = bytearray(size - len(content))
        self._fill(memoryview(rest), offset + len(content))
        return content + rest

    def read_box(
        self, offset: int, strides: Sequence[int], dtype: np.dtype[Any], box: Box
    ) -> NDArray[Any]:
        """Reads a box of the raw array whose first voxel is at `offset`. Strides may be < 0."""
        shape = [part.stop - part.start for part in box]
        offset += sum(part.start * stride for part, stride in zip(box, strides))
        long_axes = [axis for axis, length in enumerate(shape) if length > 1]
        span, before = dtype.itemsize, 0
        for axis in sorted(long_axes, key=lambda axis: abs(strides[axis])):
            if abs(strides[axis]) > span + _GAP_BYTES:
                return self._read_apart(offset, strides, dtype, shape)
            span += (shape[axis] - 1) * abs(strides[axis])
            before += (shape[axis] - 1) * max(-strides[axis], 0)
        content = np.empty(span, np.uint8)
        self._fill(content.data, offset - before)
        return np.ndarray(shape, dtype, content, before, strides)

    def _read_apart(
        self, offset: int, strides: Sequence[int], dtype: np.dtype[Any], shape: list[int]
    ) -> NDArray[Any]:
        axis = max(range(len(shape)), key=lambda axis: (shape[axis] > 1, abs(strides[axis])))
        voxels = np.empty(shape, dtype)
        box = [slice(0, length) for length in shape]
        for index in range(shape[axis]):
            box[axis] = slice(index, index + 1)
            voxels[tuple(box)] = self.read_box(offset, strides, dtype, tuple(box))
        return voxels

    def _fill(self, view: memoryview, offset: int) -> None:
        while len(view):
            count = os.preadv(self._descriptor, [view], offset)
            if count == 0:
                raise cut_short(os.fstat(self._descriptor).st_size, offset + len(view))
            view, offset = view[count:], offset + count


def band(height: int, width: int, pixel_bytes: int) -> tuple[int, int, int]:
    """Returns the rows and columns in which to read a raw plane, and the memory of a read.

    Rows that are cut come in powers of two, as chunks do.
    """
    columns = width if width * pixel_bytes <= _GAP_BYTES else 4096
    rows = min(height, 1 << max(BAND_BYTES // (columns * pixel_bytes), 1).bit_length() - 1)
    return rows, columns, 2 * rows * min(width * pixel_bytes, columns * pixel_bytes + _GAP_BYTES)
