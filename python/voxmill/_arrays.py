"""Arrays as the engine sees them."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import DTypeLike, NDArray

from . import _voxmill
from ._device_arrays import DeviceArray
from ._errors import BadTypeError, BadValueError, OutOfMemoryError
from ._options import run_options

Array = NDArray[Any]
AnyArray = Array | DeviceArray

# dtype.name takes microseconds, which a loop over small windows would notice.
_NAMES = {np.dtype(code).str[1:]: np.dtype(code).name for code in "?BbHhIiQqefdFD"}

_LETTERS = {letter: letter for letter in "tczyx"} | {"time": "t", "plane": "z", "row": "y"}
_LETTERS |= dict.fromkeys(["channel", "channels", "ch", "band", "rgb"], "c")
_LETTERS |= dict.fromkeys(["col", "column"], "x")


def dtype_name(dtype: DTypeLike) -> str:
    try:
        return _NAMES[np.dtype(dtype).str[1:]]
    except (TypeError, KeyError):
        raise BadTypeError(
            f"voxels cannot be {dtype!r}. Their types are {', '.join(_NAMES.values())}."
        ) from None


def _start(array: AnyArray) -> tuple[int | None, int]:
    if isinstance(array, DeviceArray):
        return array.start()
    return None, array.__array_interface__["data"][0]


def view_of(array: AnyArray) -> _voxmill.ArrayView:
    """Makes a view that is valid for as long as the caller keeps `array`."""
    layout = dtype_name(array.dtype), array.shape, array.strides, not array.dtype.isnative
    if isinstance(array, DeviceArray):
        return _voxmill.array_view(array.address, *layout, array.memory, array.offset)
    return _voxmill.array_view(_start(array)[1], *layout, _voxmill.ArrayMemory.host, 0)


def share(array: Any) -> AnyArray:
    """Returns the object's own memory, on a GPU or on the host, or else a copy on the host."""
    on_device = None if isinstance(array, np.ndarray) else DeviceArray.of(array)
    return to_numpy(array) if on_device is None else on_device


def is_lazy(array: Any) -> bool:
    """Whether its voxels are fetched as it is sliced, as with Dask, Zarr, h5py and TensorStore."""
    kind = type(array)
    if hasattr(kind, "dims") and hasattr(kind, "_in_memory"):  # xarray, whose `data` may load it
        return not array._in_memory
    shared = ("__array_interface__", "__cuda_array_interface__", "__dlpack__", "to_numpy")
    if any(hasattr(kind, name) for name in shared) or DeviceArray.of(array) is not None:
        return False
    sliced = all(hasattr(array, name) for name in ("shape", "dtype", "__getitem__"))
    return sliced and not hasattr(array, "__array_interface__")


def is_from(array: Any, library: str) -> bool:
    return any(kind.__module__.partition(".")[0] == library for kind in type(array).__mro__)


def _dimension_names(array: Any) -> Any:
    if is_from(array, "tensorstore"):
        return array.domain.labels
    if is_from(array, "h5py"):
        stored = [dimension.label for dimension in getattr(array, "dims", ())]
    elif is_from(array, "zarr"):
        of_version_2 = getattr(array, "attrs", {}).get("_ARRAY_DIMENSIONS", [])
        stored = getattr(getattr(array, "metadata", None), "dimension_names", None) or of_version_2
    else:
        return getattr(array, "dims", None)
    # As for `open`, a file's other names, such as "theta", are no error.
    return stored if all(str(name).lower() in _LETTERS for name in stored) else None


def named_axes(array: Any) -> str | None:
    """Finds the axes of an array with named dimensions, such as xarray's, if it knows any name."""
    names = _dimension_names(array)
    if not isinstance(names, tuple | list):
        return None
    letters = [_LETTERS.get(str(name).lower(), "") for name in names]
    if not any(letters):
        return None
    if not all(letters) or len(set(letters)) < len(letters):
        raise BadValueError(
            f"the array's dimensions {tuple(names)} are not each one of t, c, z, y and x. "
            "Say which they are with axes=."
        )
    return "".join(letters)


def to_numpy(array: Any) -> Array:
    """Makes a NumPy array, without a copy wherever the object allows that."""
    if isinstance(array, np.ma.MaskedArray):
        raise BadTypeError("the array's mask would be ignored. Pass its compressed() or filled().")
    if isinstance(array, np.ndarray) or not hasattr(array, "__dlpack__"):
        return np.asarray(array)
    try:
        return np.from_dlpack(array)
    except (BufferError, RuntimeError, TypeError) as error:
        raise BadTypeError(f"the array cannot be shared as CPU memory: {error}") from error


def _strided(array: AnyArray, shape: Any, strides: Any) -> AnyArray:
    if isinstance(array, DeviceArray):
        return array.strided(shape, strides)
    return as_strided(array, shape, strides)


def with_fewest_axes(*arrays: AnyArray) -> list[AnyArray]:
    """Views of arrays of one shape, with axes in the first one's order in memory and merged where
    all of them allow it. Voxels that corresponded still do."""
    first = arrays[0]
    plain = [a for a in arrays if isinstance(a, np.ndarray) and a.flags.c_contiguous]
    if len(plain) == len(arrays):
        return [array.reshape(-1) for array in plain]
    if first.size <= 1:
        return [_strided(array, [array.size], [array.itemsize]) for array in arrays]
    shape: list[int] = []
    strides: list[list[int]] = []
    for axis in sorted(range(first.ndim), key=lambda axis: -abs(first.strides[axis])):
        length, steps = first.shape[axis], [array.strides[axis] for array in arrays]
        if shape and strides[-1] == [step * length for step in steps]:
            shape[-1], strides[-1] = shape[-1] * length, steps
        elif length > 1:
            shape.append(length)
            strides.append(steps)
    return [_strided(array, shape, steps) for array, steps in zip(arrays, zip(*strides))]


def may_overlap(a: AnyArray, b: AnyArray) -> bool:
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return np.may_share_memory(a, b)
    return isinstance(a, DeviceArray) and isinstance(b, DeviceArray) and a.may_overlap(b)


def same_memory(a: AnyArray, b: AnyArray) -> bool:
    """Whether each voxel of one is at the same bytes as that of the other."""
    start_a, start_b = _start(a), _start(b)
    return (start_a, a.shape, a.strides, a.itemsize) == (start_b, b.shape, b.strides, b.itemsize)


def read_into(
    volume: _voxmill.Volume, target: AnyArray, run: _voxmill.RunOptions, apart: bool = False
) -> _voxmill.Report:
    """With `apart` it reads into other memory first, as a target that overlaps the input needs."""
    if not apart:
        return volume.read(view_of(target), run)
    between = share(new_beside(target, target.shape, target.dtype))
    report = volume.read(view_of(between), run)
    assign(target, between)
    return report


def read_native(native: _voxmill.Volume) -> Array:
    array = np.empty(native.shape(), native.dtype())
    native.read(view_of(array), run_options({}))
    return array


def assign(target: AnyArray, values: AnyArray) -> None:
    if isinstance(target, np.ndarray) and isinstance(values, np.ndarray):
        target[...] = values
    else:
        source = _voxmill.asvolume(view_of(values), _voxmill.ArrayOptions())
        source.read(view_of(target), run_options({}))


def new_beside(model: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    """Makes an empty array: on the GPU that holds `model`, if one does, and otherwise in NumPy."""
    if isinstance(model, DeviceArray):
        return model.new_beside(shape, dtype)
    try:
        return np.empty(shape, dtype)
    except (MemoryError, ValueError):
        raise OutOfMemoryError(f"there is no memory for a result of {shape}.") from None


def output_array(out: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> AnyArray:
    """Checks the caller's `out`, and returns its memory."""
    # A Volume speaks DLPack too, but what it hands out is a copy.
    shares = hasattr(out, "__dlpack__") and not hasattr(out, "_native")
    if not shares and DeviceArray.of(out) is None:
        raise BadTypeError(f"out must be an array, not {type(out).__name__}.")
    array = share(out)
    if array.shape != shape or array.dtype != dtype:
        raise BadValueError(
            f"out must have shape {shape} and dtype {dtype}, "
            f"but has {array.shape} and {array.dtype}."
        )
    if isinstance(array, np.ndarray) and not array.flags.writeable:
        raise BadValueError("out must be writable, but is read-only.")
    if array.size and any(step == 0 and n > 1 for step, n in zip(array.strides, shape)):
        raise BadValueError("out must have memory for each voxel, but is broadcast.")
    return array
