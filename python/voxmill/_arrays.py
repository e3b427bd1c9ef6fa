"""NumPy arrays as the engine sees them."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import DTypeLike, NDArray

from . import _voxmill
from ._errors import BadTypeError, BadValueError, OutOfMemoryError

Array = NDArray[Any]

# dtype.name takes microseconds, which a loop over small windows would notice.
_NAMES = {np.dtype(code).str[1:]: np.dtype(code).name for code in "?BbHhIiQqefdFD"}


def dtype_name(dtype: DTypeLike) -> str:
    try:
        return _NAMES[np.dtype(dtype).str[1:]]
    except (TypeError, KeyError):
        raise BadTypeError(
            f"voxels cannot be {dtype!r}. Their types are {', '.join(_NAMES.values())}."
        ) from None


def view_of(array: Array) -> _voxmill.ArrayView:
    """Valid for as long as the caller keeps `array`."""
    address = array.__array_interface__["data"][0]
    name, swapped = dtype_name(array.dtype), not array.dtype.isnative
    return _voxmill.array_view(address, name, array.shape, array.strides, swapped)


def to_numpy(array: Any) -> Array:
    """Without a copy wherever the object allows it."""
    if isinstance(array, np.ma.MaskedArray):
        raise BadTypeError("the array's mask would be ignored. Pass its compressed() or filled().")
    if isinstance(array, np.ndarray) or not hasattr(array, "__dlpack__"):
        return np.asarray(array)
    try:
        return np.from_dlpack(array)
    except (BufferError, RuntimeError, TypeError) as error:
        raise BadTypeError(f"the array cannot be shared as CPU memory: {error}") from error


def with_fewest_axes(*arrays: Array) -> list[Array]:
    """Views of arrays of one shape, with axes in the first one's order in memory and merged where
    all of them allow it. Voxels that corresponded still do."""
    first = arrays[0]
    if not first.size or all(array.flags.c_contiguous for array in arrays):
        return [array.reshape(-1) for array in arrays]
    shape: list[int] = []
    strides: list[list[int]] = []
    for axis in sorted(range(first.ndim), key=lambda axis: -abs(first.strides[axis])):
        length, steps = first.shape[axis], [array.strides[axis] for array in arrays]
        if shape and strides[-1] == [step * length for step in steps]:
            shape[-1], strides[-1] = shape[-1] * length, steps
        elif length > 1:
            shape.append(length)
            strides.append(steps)
    return [as_strided(array, shape, steps) for array, steps in zip(arrays, zip(*strides))]


def same_memory(a: Array, b: Array) -> bool:
    """Whether each voxel of one is at the same bytes as that of the other."""
    start_a, start_b = (array.__array_interface__["data"][0] for array in (a, b))
    return (start_a, a.shape, a.strides, a.itemsize) == (start_b, b.shape, b.strides, b.itemsize)


def output_array(out: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """The caller's `out` once it is checked, or a new array."""
    if out is None:
        try:
            return np.empty(shape, dtype)
        except (MemoryError, ValueError):
            raise OutOfMemoryError(f"there is no memory for a result of {shape}.") from None
    # A Volume speaks DLPack too, but what it hands out is a copy.
    if not hasattr(out, "__dlpack__") or hasattr(out, "_recipe"):
        raise BadTypeError(f"out must be an array, not {type(out).__name__}.")
    array = to_numpy(out)
    if array.shape != shape or array.dtype != dtype:
        raise BadValueError(
            f"out must have shape {shape} and dtype {dtype}, "
            f"but has {array.shape} and {array.dtype}."
        )
    if not array.flags.writeable:
        raise BadValueError("out must be writable, but is read-only.")
    if array.size and any(step == 0 and n > 1 for step, n in zip(array.strides, shape)):
        raise BadValueError("out must have memory for each voxel, but is broadcast.")
    return array
