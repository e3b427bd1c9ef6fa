"""Reads boxes from the pages of a series that tifffile has found, by their strips or tiles."""

from __future__ import annotations

import itertools
import logging
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .describing import complaints, find_gaps, shape_of
from .image import Box, NotRead
from .stored import BAND_BYTES, StoredFile, band, cut_short


def check_pages(pages: Sequence[Any]) -> None:
    """tifffile fills what a truncated file lacks with zeros."""
    for page in filter(None, pages):
        handle = page.parent.filehandle
        if not page.dataoffsets or len(page.dataoffsets) != len(page.databytecounts):
            raise ValueError(
                "the file is truncated or damaged: a page does not say where its pixels are."
            )
        end = max(map(sum, zip(page.dataoffsets, page.databytecounts)))
        if end > handle.size:
            error = cut_short(handle.size, end)
            raise error if page.parent is pages[0].parent else ValueError(f"{handle.name}: {error}")


def _prepare(page: Any, first: Any) -> None:
    """Has tifffile make the page's decoder now. Making it reads the file, and using it does not."""
    key, handle = page.keyframe, page.parent.filehandle
    if key is not first and (key.shaped, key.dtype, key.chunks) != (
        first.shaped,
        first.dtype,
        first.chunks,
    ):
        raise ValueError(f"page {page.index} differs from the first one in its size or its type.")
    if "decode" not in vars(key):
        was_closed = handle.closed
        handle.open()
        _ = key.decode
        if was_closed:
            handle.close()


class Pages:
    """The pages of a series. A page has the five axes plane, depth, row, column and sample."""

    def __init__(self, pages: Sequence[Any], shape: Sequence[int], file: StoredFile) -> None:
        self._pages = [
            page if page is not None and any(page.dataoffsets) else None for page in pages
        ]
        self._file, self._shape = file, list(shape)
        key = self._key = next(page for page in pages if page is not None).keyframe
        if key.dtype is None:
            raise NotRead(f"Samples of {key.bitspersample} bits in this form are not decoded.")
        self.dtype: np.dtype[Any] = key.dtype
        splits = [i for i in range(len(shape) + 1) if math.prod(shape[i:]) == key.size]
        if not splits or math.prod(shape[: splits[0]]) != len(pages):
            raise ValueError(
                f"it describes the shape {tuple(shape)}, but has {len(pages)} pages of {key.shape}."
            )
        self._outer = splits[0]
        # This pairs the series' axes with those of a page, unless the series folds the page anew.
        inner = [axis for axis in range(self._outer, len(shape)) if shape[axis] > 1]
        own = [axis for axis in range(5) if key.shaped[axis] > 1]
        is_folded = [shape[axis] for axis in inner] != [key.shaped[axis] for axis in own]
        self._pairs = None if is_folded else list(zip(inner, own))

        for page in filter(None, self._pages):
            _prepare(page, key)
        _, _, height, width, samples = key.shaped
        tile = (key.tiledepth, key.tilelength, key.tilewidth)
        self._segment = (
            1,
            *(tile if key.is_tiled else (1, min(key.rowsperstrip, height), width)),
            samples,
        )
        self._counts = [math.ceil(a / b) for a, b in zip(key.shaped, self._segment)]
        self._is_raw = all(self._is_one_run(page) for page in self._pages if page is not None)
        cell = list(self._segment)
        segment_bytes = math.prod(cell) * self.dtype.itemsize
        if self._is_raw:
            cell[2], cell[3], self.memory = band(height, width, samples * self.dtype.itemsize)
        else:
            # Thin strips are read several at a time. JPEG 2000 decodes into integers of 32 bits.
            count = max(BAND_BYTES // segment_bytes, 1) if cell[2] < 64 else 1
            cell[2] *= count
            self.memory = (count + 2) * segment_bytes + 8 * math.prod(self._segment)
        self.grain = [1] * self._outer + self._shape[self._outer :]
        for axis, page_axis in self._pairs or ():
            self.grain[axis] = min(cell[page_axis], shape[axis])
        self.memory += 2 * key.nbytes if is_folded else 0
        name = getattr(key.compression, "name", "NONE").lower().replace("none", "uncompressed")
        parts = "tiles" if key.is_tiled else "strips"
        self.details = f"{name}, {parts} of {self._segment[2]} x {self._segment[3]}"

    def _is_one_run(self, page: Any) -> bool:
        key = page.keyframe
        if not key.is_final or key.is_tiled or sum(page.databytecounts) != key.nbytes:
            return False
        ends = list(map(sum, zip(page.dataoffsets, page.databytecounts)))
        return ends[:-1] == list(page.dataoffsets[1:])

    def gaps(self) -> list[Box]:
        present = np.array([page is not None for page in self._pages])
        return find_gaps(present.reshape(self._shape[: self._outer]), self._shape)

    def read(self, box: Box) -> NDArray[Any]:
        number = 0
        for part, length in zip(box[: self._outer], self._shape):
            number = number * length + part.start
        page = self._pages[number]
        if page is None:
            raise ValueError(f"plane {number} was never written.")
        within = [slice(0, length) for length in self._key.shaped]
        for axis, page_axis in self._pairs or ():
            within[page_axis] = box[axis]
        path = page.parent.filehandle.path
        if path == self._file.name:
            voxels = self._read_page(self._file, page, tuple(within))
        else:
            with StoredFile(path) as other:
                voxels = self._read_page(other, page, tuple(within))
        if self._pairs is None:
            voxels = voxels.reshape(self._shape[self._outer :])[box[self._outer :]]
        return voxels.reshape(shape_of(box))

    def _read_page(self, file: StoredFile, page: Any, box: Box) -> NDArray[Any]:
        if self._is_raw:
            dtype = self.dtype.newbyteorder(page.parent.byteorder)
            strides = [
                math.prod(self._key.shaped[axis + 1 :]) * dtype.itemsize for axis in range(5)
            ]
            return file.read_box(page.dataoffsets[0], strides, dtype, box)
        voxels = np.zeros(shape_of(box), self.dtype)
        touched = [
            range(part.start // n, (part.stop - 1) // n + 1) for part, n in zip(box, self._segment)
        ]
        for place in itertools.product(*touched):
            segment = self._decode(file, page, int(np.ravel_multi_index(place, self._counts)))
            if segment is None:
                continue
            source, target = [], []
            for part, index, length in zip(box, place, self._segment):
                start = index * length
                begin, end = max(part.start, start), min(part.stop, start + length)
                source.append(slice(begin - start, end - start))
                target.append(slice(begin - part.start, end - part.start))
            voxels[tuple(target)] = segment[None][tuple(source)]
        return voxels

    def _decode(self, file: StoredFile, page: Any, index: int) -> Any:
        """Returns a strip or a tile, or None for a tile that the scanner left out."""
        what = f"{'tile' if self._key.is_tiled else 'strip'} {index} of page {page.index}"
        if index >= len(page.dataoffsets):
            raise ValueError(f"{what} is missing.")
        offset, size = page.dataoffsets[index], page.databytecounts[index]
        if not offset or not size:
            if self._key.is_tiled:
                return None
            raise ValueError(f"{what} was never written.")
        content = file.read_at(offset, size)
        try:
            with complaints("tifffile") as logged:
                segment = page.decode(
                    content, index, jpegtables=page.jpegtables, jpegheader=page.keyframe.jpegheader
                )[0]
        except (RuntimeError, ValueError) as error:
            raise ValueError(f"{what} cannot be decoded: {error}") from error
        if any(record.levelno >= logging.ERROR for record in logged):
            raise ValueError(f"{what} lacks some of its pixels.")
        return segment
