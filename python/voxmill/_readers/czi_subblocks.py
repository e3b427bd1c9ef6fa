"""Puts an image together from the subblocks of a CZI file, which czifile finds and decodes."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import czifile
import numpy as np
from numpy.typing import NDArray

from .describing import complaints, find_gaps, shape_of
from .image import Box
from .stored import StoredFile, band

# A cell of a mosaic's grid cuts through compressed tiles, and each of those is decoded whole.
# Larger cells waste less of that work.
_MOSAIC_CELL_BYTES = 16 << 20
_MOST_PLANES = 1 << 26


def field_of(entry: Any, field: str, dims: Sequence[str], absent: int) -> list[int]:
    own = dict(zip(entry.dims, getattr(entry, field)))
    return [own.get(dim, absent) for dim in dims]


def zoom_of(entry: Any) -> tuple[float, float]:
    """Returns how many of the file's nominal pixels a stored one covers, along y and x."""
    height, width = field_of(entry, "shape", "YX", 1)
    rows, columns = field_of(entry, "stored_shape", "YX", 1)
    return height / rows, width / columns


class Subblocks:
    """The subblocks of one image, or of one of its levels. Later ones cover earlier ones."""

    def __init__(
        self,
        czi: Any,
        file: StoredFile,
        entries: Sequence[Any],
        finest: Subblocks | None = None,
    ) -> None:
        self._czi, self._file, self._is_level = czi, file, finest is not None
        self.entries = entries
        named = dict.fromkeys(dim for dims in {e.dims: None for e in entries} for dim in dims)
        self.dims: list[str] = (
            finest.dims if finest else [*sorted(named.keys() - set("TCZYXS")), *"TCZYXS"]
        )
        self.dtype = np.result_type(*{entry.dtype for entry in entries})
        self.zoom = zoom_of(max(entries, key=lambda entry: entry.stored_size))

        starts = np.array([field_of(entry, "start", self.dims, 0) for entry in entries])
        extents = np.array([field_of(entry, "stored_shape", self.dims, 1) for entry in entries])
        extents[:, -1] = np.minimum(extents[:, -1], 3)  # ZEN's fourth sample holds nothing.
        self.origin: NDArray[np.int64] = finest.origin if finest else starts.min(axis=0)
        c = self.dims.index("C")
        used = {
            n
            for first, count in set(zip(starts[:, c], extents[:, c]))
            for n in range(first, first + count)
        }
        self.channels: list[int] = finest.channels if finest else sorted(used)
        self.starts = starts - self.origin
        self.starts[:, c] = np.searchsorted(self.channels, starts[:, c])
        self.starts[:, -3:-1] = np.rint(self.starts[:, -3:-1] / self.zoom)
        self.stops = self.starts + extents
        self.shape: list[int] = self.stops.max(axis=0).tolist()
        if finest:
            self.shape = list(finest.shape)
            for axis, fine, coarse in zip((-3, -2), finest.zoom, self.zoom):
                self.shape[axis] = max(int(finest.shape[axis] * fine / coarse), 1)
        if math.prod(self.shape[:-3]) > _MOST_PLANES:
            raise ValueError(
                f"its directory describes more planes than the limit of {_MOST_PLANES}."
            )

        # A subblock holds one plane, but for line scans, where it holds many time points.
        self._plane_axes = [a for a in range(len(self.dims) - 3) if (extents[:, a] == 1).all()]
        planes = defaultdict(list)
        for index, key in enumerate(self.starts[:, self._plane_axes].tolist()):
            planes[tuple(key)].append(index)
        self._planes = {key: np.array(indices) for key, indices in planes.items()}
        self._choose_grain(extents.max(axis=0).tolist())
        self.grain: list[int] = list(map(min, self.grain, self.shape))

    def _choose_grain(self, tile: list[int]) -> None:
        self.grain = list(tile)
        pixel_bytes = self.dtype.itemsize * math.prod(tile[:-3]) * (4 if tile[-1] > 1 else 1)
        tile_bytes = pixel_bytes * tile[-3] * tile[-2]
        names = sorted({entry.compression.name.lower() for entry in self.entries})
        self.details = f"{', '.join(names)}, subblocks of {tile[-3]} x {tile[-2]}"
        if names == ["uncompressed"]:
            self.grain[-3], self.grain[-2], memory = band(tile[-3], tile[-2], pixel_bytes)
            self.memory = 2 * memory
            return
        tiles = 1
        if (self.starts[:, -3:-1] % tile[-3:-1]).any():
            tiles = max(math.isqrt(_MOSAIC_CELL_BYTES // tile_bytes), 1)
            for axis in (-3, -2):
                self.grain[axis] = tiles * tile[axis]
        # Decoding holds the compressed bytes, the decoded ones, and those in their final order.
        is_mosaic = len(self._planes) < len(self.entries) or self.starts[:, -3:-1].any()
        self.memory = (3 + tiles * tiles * bool(is_mosaic)) * tile_bytes

    def gaps(self) -> list[Box]:
        present = np.zeros(self.shape[:-3], bool)
        for start, stop in zip(self.starts[:, :-3].tolist(), self.stops[:, :-3].tolist()):
            present[tuple(map(slice, start, stop))] = True
        return find_gaps(present, self.shape)

    def read(self, box: Box) -> NDArray[Any]:
        indices = self._planes.get(tuple(box[axis].start for axis in self._plane_axes))
        if indices is None:
            raise ValueError("a plane that is needed was never written.")
        low, high = [part.start for part in box], [part.stop for part in box]
        if len(indices) > 1:
            touches = (self.starts[indices] < high) & (self.stops[indices] > low)
            indices = indices[touches.all(axis=1)]
        voxels = None
        for index in indices.tolist():
            start, stop = self.starts[index].tolist(), self.stops[index].tolist()
            common = list(zip(map(max, start, low), map(min, stop, high)))
            if any(begin >= end for begin, end in common):
                continue
            inside = tuple(slice(a - s, b - s) for (a, b), s in zip(common, start))
            part, mask = self._read_subblock(self.entries[index], inside)
            if len(indices) == 1 and mask is None and part.shape == shape_of(box):
                return part.astype(self.dtype, copy=False)
            if voxels is None:
                voxels = np.zeros(shape_of(box), self.dtype)
            target = voxels[tuple(slice(a - s, b - s) for (a, b), s in zip(common, low))]
            np.copyto(target, part, where=True if mask is None else mask)
        return np.zeros(shape_of(box), self.dtype) if voxels is None else voxels

    def _read_subblock(self, entry: Any, box: Box) -> tuple[NDArray[Any], NDArray[Any] | None]:
        """Returns a box of the subblock, and which of its pixels are valid if not all are."""
        subblock = entry.read_segment_data(self._czi)
        if not isinstance(subblock, czifile.CziSubBlockSegmentData):
            raise ValueError(f"the subblock at byte {entry.file_position} is damaged or deleted.")
        if entry.compression == czifile.CziCompressionType.UNCOMPRESSED:
            part = self._read_uncompressed(entry, subblock, box)
        else:
            part = self._decode(entry, subblock)[box]
        mask = subblock.mask()
        return part, None if mask is None else mask[box[-3], box[-2], None]

    def _read_uncompressed(self, entry: Any, subblock: Any, box: Box) -> NDArray[Any]:
        strides, stride = {}, entry.dtype.itemsize
        for dim, length in zip(entry.dims[::-1], entry.stored_shape[::-1]):
            strides[dim] = stride
            stride *= length
        if subblock.data_size < stride:
            raise ValueError(
                f"the subblock at byte {entry.file_position} lacks some of its pixels."
            )
        offset = subblock.data_offset
        if entry.stored_shape[-1] > 1:  # Colours are stored as blue, green and red.
            offset += 2 * strides["S"]
            strides["S"] *= -1
        return self._file.read_box(offset, [strides.get(d, 0) for d in self.dims], entry.dtype, box)

    def _decode(self, entry: Any, subblock: Any) -> NDArray[Any]:
        try:
            with complaints("czifile"):
                tile: NDArray[Any] = subblock.data(copy=False)
        except (RuntimeError, ValueError) as error:
            raise ValueError(
                f"the subblock at byte {entry.file_position} cannot be decoded: {error}"
            ) from error
        if tile.shape != entry.stored_shape:
            # The coarse tiles at the edge of a slide can be a pixel smaller than ZEN says.
            if not self._is_level:
                raise ValueError(
                    f"the subblock at byte {entry.file_position} lacks some of its pixels."
                )
            tile = np.pad(
                tile, [(0, a - b) for a, b in zip(entry.stored_shape, tile.shape)], "edge"
            )
        own = [*entry.dims, *(dim for dim in self.dims if dim not in entry.dims)]
        tile = tile.reshape(tile.shape + (1,) * (len(own) - tile.ndim))
        return tile.transpose([own.index(dim) for dim in self.dims])
