"""An array as the engine's threads ask for it."""

import bisect
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _voxmill
from .._arrays import Array, dtype_name, view_of
from .._errors import BadValueError

Box = tuple[slice, ...]

Starts = Sequence[int]
"""Where the chunks along one axis begin. The numbers rise from 0."""

MOST_RAW_BYTES = 2 * 2**20
"""An array without chunks is asked for at most this much at once."""

COPIES = 3
"""A read is taken to hold its block this often: as stored, as decoded, and as returned."""


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in box)


def native_dtype(dtype: Any) -> np.dtype[Any]:
    return np.dtype(dtype_name(dtype))


def regular_starts(shape: Sequence[int], chunks: Sequence[int]) -> list[Starts]:
    return [range(0, max(length, 1), max(chunk, 1)) for length, chunk in zip(shape, chunks)]


def largest_chunk(starts: Starts, length: int) -> int:
    if isinstance(starts, range):
        return max(min(starts.step, length), 1)
    return max(1, *(end - start for start, end in itertools.pairwise([*starts, length])))


def _bad_block(code: str, text: str) -> BadValueError:
    error = BadValueError(text)
    error.code = code
    return error


def checked_block(block: Any, box: Box, dtype: np.dtype[Any]) -> Array:
    """Returns what an array has given for `box` as NumPy's, in the machine's byte order."""
    array = np.asanyarray(block)
    if np.ma.is_masked(array):
        cause = "has masked voxels, and the mask would be ignored. Fill them first"
        code = "masked_voxels"
    elif array.shape != shape_of(box):
        cause, code = f"has the shape {array.shape}, and not {shape_of(box)}", "wrong_block"
    elif array.dtype.str[1:] != dtype.str[1:]:
        cause, code = f"is {array.dtype}, but the array says that it is {dtype}", "wrong_block"
    else:
        return np.asarray(array, dtype)
    place = ", ".join(f"{part.start}:{part.stop}" for part in box)
    raise _bad_block(code, f"the array's block [{place}] {cause}.")


def _spans(starts: Starts, begin: int, end: int) -> list[slice]:
    inner = starts[bisect.bisect_right(starts, begin) : bisect.bisect_left(starts, end)]
    return list(itertools.starmap(slice, itertools.pairwise([begin, *inner, end])))


def _small_parts(box: Box, most_voxels: int) -> Iterator[Box]:
    """Cuts along the first axes, so that the parts are as contiguous as the box."""
    shape = shape_of(box)
    if math.prod(shape) <= most_voxels:
        yield box
        return
    axis = next(axis for axis, length in enumerate(shape) if length > 1)
    step = max(1, most_voxels // math.prod(shape[axis + 1 :]))
    for start in range(box[axis].start, box[axis].stop, step):
        part = slice(start, min(start + step, box[axis].stop))
        yield from _small_parts((*box[:axis], part, *box[axis + 1 :]), most_voxels)


@dataclass(frozen=True, eq=False)
class Blocks:
    """What `python/lazy.cpp` needs of an array."""

    shape: Sequence[int]
    dtype: np.dtype[Any]
    fetch: Callable[[Box], Any]
    """Returns the voxels of a box that lies in one chunk."""
    starts: Sequence[Starts]
    grain: Sequence[int]
    """The regular chunks that the planner takes it to have. Empty if a box costs only its bytes."""
    memory: int
    """The most bytes that one call of `fetch` allocates."""
    is_thread_safe: bool = False
    forget: Callable[[], object] = lambda: None
    """Drops what earlier runs have kept, as the array may have changed since."""

    def pieces(self, start: Sequence[int], shape: Sequence[int]) -> list[Box]:
        """Cuts a box into those that are fetched one at a time."""
        spans = [_spans(s, at, at + length) for s, at, length in zip(self.starts, start, shape)]
        boxes = list(itertools.product(*spans))
        if self.grain:
            return boxes
        most = MOST_RAW_BYTES // self.dtype.itemsize
        return [part for box in boxes for part in _small_parts(box, most)]

    def read(self, box: Box) -> Array:
        return checked_block(self.fetch(box), box, self.dtype)

    def load(self, box: Box) -> tuple[list[int], _voxmill.ArrayView, Array]:
        """Returns a piece's first index, a view of its voxels, and the owner of those."""
        block = self.read(box)
        return [part.start for part in box], view_of(block), block


def _grain_along(starts: Starts, length: int, most_chunks: int) -> int:
    """The planner knows only regular chunks. Among irregular ones it gets a length that cuts none
    of them, or else one so long that it cuts few. A chunk that is cut is read twice."""
    largest = largest_chunk(starts, length)
    if isinstance(starts, range):
        return largest
    known, longest = set(starts), min(most_chunks * largest, length)
    for grain in starts:
        if largest <= grain <= longest and known.issuperset(range(0, length, grain)):
            return grain
    return max(longest, 1)


def chunked(
    shape: Sequence[int],
    dtype: np.dtype[Any],
    fetch: Callable[[Box], Any],
    starts: Sequence[Starts] | None,
    is_thread_safe: bool = False,
    memory: int | None = None,
) -> Blocks:
    """Makes the blocks of an array whose chunks begin at `starts`, or that has none."""
    grain: list[int] = []
    if starts is None:
        starts = regular_starts(shape, shape)
        size = min(math.prod(shape) * dtype.itemsize, MOST_RAW_BYTES)
    else:
        size = math.prod(map(largest_chunk, starts, shape)) * dtype.itemsize
        for most_chunks in (4, 2, 1):
            grain = [_grain_along(s, length, most_chunks) for s, length in zip(starts, shape)]
            if math.prod(grain) * dtype.itemsize <= 32 * 2**20:
                break
    memory = COPIES * size if memory is None else int(memory)
    return Blocks(shape, dtype, fetch, starts, grain, memory, is_thread_safe)
