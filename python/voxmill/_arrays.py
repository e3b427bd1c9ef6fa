"""NumPy arrays as the engine sees them."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _voxmill
from ._errors import BadTypeError, BadValueError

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
    return _voxmill.array_view(address, dtype_name(array.dtype), array.shape, array.strides)


def to_numpy(array: Any) -> Array:
    """Without a copy wherever the object allows it."""
    if isinstance(array, np.ndarray) or not hasattr(array, "__dlpack__"):
        return np.asarray(array)
    try:
        return np.from_dlpack(array)
    except (BufferError, RuntimeError, TypeError) as error:
        raise BadTypeError(f"the array cannot be shared as CPU memory: {error}") from error


def output_array(out: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """The caller's `out` once it is checked, or a new array."""
    if out is None:
        return np.empty(shape, dtype)
    if not isinstance(out, np.ndarray) and not hasattr(out, "__dlpack__"):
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
