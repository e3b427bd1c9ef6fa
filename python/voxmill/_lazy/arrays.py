"""Finds out how a lazy array is chunked, and how its library is best asked for voxels."""

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from .._arrays import is_from
from .._errors import BadValueError
from .blocks import Blocks, Starts, chunked, native_dtype, regular_starts
from .dask_chunks import blocks_of_dask

# A call into Zarr, h5py or TensorStore costs as much as decoding a small chunk, so those libraries
# are asked for several at once.
_LEAST_CALL_BYTES = 2**20


class Lazy(NamedTuple):
    """What a volume keeps of a lazy array."""

    owner: Any
    blocks: Blocks


def _known_shape(array: Any) -> list[int]:
    try:
        return [operator.index(length) for length in array.shape]
    except TypeError:
        raise BadValueError(
            f"the array's shape {array.shape} is not known. "
            "If it is Dask's, call its compute_chunk_sizes()."
        ) from None


def _starts_along(chunks: Any, length: int) -> Starts:
    if not isinstance(chunks, Sequence):
        step = length if chunks is None or chunks < 1 else operator.index(chunks)
        return regular_starts([length], [step])[0]
    ends = itertools.accumulate(map(operator.index, chunks))
    starts = sorted({0, *(end for end in ends if end < length)})
    (regular,) = regular_starts([length], [starts[1] if len(starts) > 1 else length])
    return regular if len(regular) == len(starts) and list(regular) == starts else starts


def _starts(chunks: Any, shape: Sequence[int]) -> list[Starts] | None:
    """`chunks` has one length for each axis, as Zarr's, or all of them, as Dask's."""
    if not isinstance(chunks, Sequence) or isinstance(chunks, str) or len(chunks) != len(shape):
        return None
    return [_starts_along(own, length) for own, length in zip(chunks, shape)]


def _joined(
    starts: list[Starts] | None, shape: Sequence[int], itemsize: int
) -> list[Starts] | None:
    """Joins small regular chunks to their neighbours, along the last axes first."""
    if starts is None:
        return None
    steps = [min(own.step, n) for own, n in zip(starts, shape) if isinstance(own, range)]
    if len(steps) < len(shape) or 0 in steps:
        return starts
    for axis in reversed(range(len(shape))):
        while math.prod(steps) * itemsize < _LEAST_CALL_BYTES and steps[axis] < shape[axis]:
            steps[axis] = min(2 * steps[axis], shape[axis])
    return regular_starts(shape, steps)


def _blocks_of_tensorstore(array: Any, shape: list[int]) -> Blocks:
    moved = array.translate_to[0] if shape else array  # Its indices need not begin at 0.
    layout = moved.chunk_layout
    chunks = []
    for length, step, origin in zip(shape, layout.read_chunk.shape or (), layout.grid_origin or ()):
        step = step or max(length, 1)
        chunks.append([(origin or 0) % step, *[step] * (length // step + 1)])
    dtype = native_dtype(array.dtype.numpy_dtype)
    starts = _joined(_starts(chunks, shape), shape, dtype.itemsize)
    return chunked(shape, dtype, lambda box: moved[box].read().result(), starts, True)


def _blocks_of_xarray(array: Any, shape: list[int]) -> Blocks:
    if array.chunks is not None:
        return blocks_of(array.data)
    variable = getattr(array, "variable", array)  # Slicing it spares that of the coordinates.
    preferred = variable.encoding.get("preferred_chunks") or {}
    chunks = [preferred.get(name) for name in variable.dims] if preferred else None
    dtype = native_dtype(array.dtype)
    starts = _joined(_starts(chunks, shape), shape, dtype.itemsize)
    return chunked(shape, dtype, lambda box: variable[box].values, starts)


def blocks_of(array: Any) -> Blocks:
    """Reads no voxel."""
    shape = _known_shape(array)
    if is_from(array, "tensorstore"):
        return _blocks_of_tensorstore(array, shape)
    if is_from(array, "xarray"):
        return _blocks_of_xarray(array, shape)
    is_zarr = is_from(array, "zarr")
    # Zarr has no `chunks` where they are irregular.
    chunks = getattr(array, "read_chunk_sizes", None) if is_zarr else None
    starts = _starts(chunks or getattr(array, "chunks", None), shape)
    if is_from(array, "dask") and starts is not None:
        return blocks_of_dask(array, starts)
    dtype = native_dtype(array.dtype)
    if is_zarr or is_from(array, "h5py"):
        starts = _joined(starts, shape, dtype.itemsize)
    return chunked(shape, dtype, array.__getitem__, starts, is_zarr)
