"""Arrays in a GPU's memory: those that speak DLPack for CUDA, and pyopencl's."""

from __future__ import annotations

import contextlib
import math
import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import _voxmill
from ._errors import BadTypeError

_DLPACK_CUDA = (2, 13)
_DEFAULT_STREAM = 1


def _is_a(array: Any, module: str, name: str) -> bool:
    return isinstance(array, getattr(sys.modules.get(module), name, ()))


def _on_its_device(array: Any) -> Any:
    if _is_a(array, "torch", "Tensor"):
        return sys.modules["torch"].cuda.device(array.device)
    return array.device if _is_a(array, "cupy", "ndarray") else contextlib.nullcontext()


def _export(array: Any) -> _voxmill.Exported:
    """The array's library makes the default stream wait for the work that it has under way."""
    try:
        with _on_its_device(array):
            return _voxmill.Exported(array.__dlpack__(stream=_DEFAULT_STREAM))
    except (BufferError, RuntimeError, TypeError) as error:
        raise BadTypeError(f"the array cannot be shared: {error}") from error


def _place_in(buffer: Any, offset: int) -> tuple[int, int]:
    """A part of a buffer is located within the whole buffer, so that overlaps can be found."""
    names = sys.modules["pyopencl"].mem_info
    whole = buffer.get_info(names.ASSOCIATED_MEMOBJECT)
    return (buffer if whole is None else whole).int_ptr, offset + buffer.get_info(names.OFFSET)


@dataclass(frozen=True, eq=False)
class DeviceArray:
    """A view with those attributes of a NumPy array that need no voxel."""

    owner: Any
    hold: Any
    """Keeps the memory alive."""
    memory: _voxmill.ArrayMemory
    address: int
    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @staticmethod
    def of(array: Any) -> DeviceArray | None:
        """Wraps an array that is on a GPU. Returns None for anything else."""
        if isinstance(array, DeviceArray):
            return array
        if _is_a(array, "pyopencl.array", "Array"):
            data = array.base_data
            if array.size and not hasattr(data, "int_ptr"):
                raise BadTypeError("a pyopencl array must lie in a buffer, not in SVM.")
            place = _place_in(data, array.offset) if array.size else (0, 0)
            layout = (array.dtype, array.shape, array.strides)
            result = DeviceArray(array, data, _voxmill.ArrayMemory.opencl, *place, *layout)
            result.settle()
            return result
        if not hasattr(array, "__dlpack_device__") or (
            array.__dlpack_device__()[0] not in _DLPACK_CUDA
        ):
            return None
        exported = _export(array)
        address, name, shape, strides = exported.layout()
        if name is None:
            raise BadTypeError(f"voxels cannot be {array.dtype}. Cast them to float32.")
        layout = (np.dtype(name), tuple(shape), tuple(strides))
        return DeviceArray(array, exported, _voxmill.ArrayMemory.cuda, address, 0, *layout)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    def settle(self) -> None:
        """Orders what voxmill does next after what the array's library has begun."""
        if self.memory == _voxmill.ArrayMemory.cuda:
            _export(self.owner)
            return
        self.owner.finish()
        if self.owner.queue is not None:
            self.owner.queue.finish()

    def new_beside(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        """An empty array of the owner's library, on its device."""
        owner = self.owner
        if self.memory == _voxmill.ArrayMemory.opencl:
            return sys.modules["pyopencl.array"].Array(owner.queue or owner.context, shape, dtype)
        if _is_a(owner, "torch", "Tensor"):
            return owner.new_empty(shape, dtype=getattr(sys.modules["torch"], dtype.name))
        if _is_a(owner, "cupy", "ndarray"):
            with owner.device:
                return sys.modules["cupy"].empty(shape, dtype)
        if not hasattr(owner, "__array_namespace__"):
            raise BadTypeError(f"voxmill cannot make a {type(owner).__name__}. Pass out=.")
        library = owner.__array_namespace__()
        return library.empty(shape, dtype=getattr(library, dtype.name), device=owner.device)

    def strided(self, shape: Any, strides: Any) -> DeviceArray:
        return replace(self, shape=tuple(shape), strides=tuple(strides))

    def swapaxes(self, first: int, second: int) -> DeviceArray:
        axes = list(zip(self.shape, self.strides))
        axes[first], axes[second] = axes[second], axes[first]
        return self.strided(*zip(*axes))

    def __getitem__(self, index: tuple[Any, ...]) -> DeviceArray:
        """Takes slices, None and integers that are in range, for the first axes."""
        axes = iter(zip(self.shape, self.strides))
        kept, offset = [], self.offset
        for part in index:
            length, step = (1, 0) if part is None else next(axes)
            picked = range(length)[slice(None) if part is None else part]
            offset += step * (picked.start if isinstance(picked, range) else picked)
            if isinstance(picked, range):
                kept.append((len(picked), step * picked.step))
        kept += axes
        return replace(self, offset=offset).strided([n for n, _ in kept], [s for _, s in kept])

    def start(self) -> tuple[int, int]:
        """What tells its buffer from others, and the place of the first voxel in that."""
        if self.memory == _voxmill.ArrayMemory.cuda:
            return 0, self.address + self.offset
        return self.address, self.offset

    def may_overlap(self, other: DeviceArray) -> bool:
        def ends(array: DeviceArray) -> tuple[int, int]:
            reaches = [(n - 1) * step for n, step in zip(array.shape, array.strides)]
            first = array.start()[1] + sum(min(reach, 0) for reach in reaches)
            return first, first + sum(map(abs, reaches)) + array.itemsize

        (begin, end), (other_begin, other_end) = ends(self), ends(other)
        return self.start()[0] == other.start()[0] and begin < other_end and other_begin < end
