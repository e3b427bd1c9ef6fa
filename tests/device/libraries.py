"""Array libraries behind two functions: `put` takes a NumPy array there, and `get` one back."""

import ctypes
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np


class DoubleArray:
    """An array in the double's memory that speaks DLPack as a CUDA tensor does."""

    driver = None
    device = 0

    def __init__(self, shape, dtype, number=0):
        cls = DoubleArray
        cls.driver = cls.driver or ctypes.CDLL(
            str(Path(os.environ["VOXMILL_GPU_LIBRARIES"]) / "libcuda.so.1")
        )
        self.device, self.dtype, self.shape = number, np.dtype(dtype), tuple(shape)
        self.strides = np.empty(shape, dtype).strides
        self.bytes = int(np.prod(shape)) * self.dtype.itemsize
        context, self.start = ctypes.c_void_p(), ctypes.c_void_p()
        cls.driver.cuInit(0)
        cls.driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 100 + number)
        cls.driver.cuCtxPushCurrent_v2(context)
        cls.driver.cuMemAlloc_v2(ctypes.byref(self.start), ctypes.c_size_t(self.bytes + 1))
        cls.driver.cuCtxPopCurrent_v2(ctypes.byref(context))
        self.offset = 0

    @classmethod
    def of(cls, values, number=0):
        array, values = cls(values.shape, values.dtype, number), np.ascontiguousarray(values)
        cls.driver.cuMemcpyHtoD_v2(array.start, values.ctypes, ctypes.c_size_t(array.bytes))
        return array

    def _over(self, memory):
        return np.ndarray(self.shape, self.dtype, memory, self.offset, self.strides)

    def get(self):
        memory = np.empty(self.bytes, "uint8")
        self.driver.cuMemcpyDtoH_v2(memory.ctypes, self.start, ctypes.c_size_t(self.bytes))
        return self._over(memory)

    def __getitem__(self, index):
        memory = np.empty(self.bytes, "uint8")
        part, view = self._over(memory)[index], object.__new__(DoubleArray)
        offset = part.ctypes.data - memory.ctypes.data
        vars(view).update(vars(self), shape=part.shape, strides=part.strides, offset=offset)
        return view

    def __array_namespace__(self):
        return SimpleNamespace(
            empty=lambda shape, dtype, device: DoubleArray(shape, dtype, device),
            **{name: np.dtype(name) for name in ("float16", "float32", "float64", "uint16")},
        )

    def __dlpack_device__(self):
        return 2, self.device

    def __dlpack__(self, stream):
        assert stream == 1
        capsule = self._over(np.empty(self.bytes, "uint8")).__dlpack__()
        pointer = ctypes.pythonapi.PyCapsule_GetPointer
        pointer.restype, pointer.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
        tensor = pointer(capsule, b"dltensor")
        ctypes.c_uint64.from_address(tensor).value = self.start.value + self.offset
        (ctypes.c_int32 * 2).from_address(tensor + 8)[:] = self.__dlpack_device__()
        return capsule


def library_for(device):
    family, _, number = device.partition(":")
    if family == "opencl":
        import pyopencl
        import pyopencl.array

        queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))

        def get(array):
            if not array.size:
                return np.empty(array.shape, array.dtype)
            memory = np.empty(array.base_data.size, "uint8")
            pyopencl.enqueue_copy(queue, memory, array.base_data)
            return np.ndarray(array.shape, array.dtype, memory, array.offset, array.strides)

        return SimpleNamespace(put=lambda a: pyopencl.array.to_device(queue, a.copy()), get=get)
    if "DOUBLE_SOURCES" in os.environ:
        return SimpleNamespace(put=DoubleArray.of, get=DoubleArray.get)
    if os.environ.get("VOXMILL_TEST_LIBRARY") == "cupy":
        import cupy

        cupy.cuda.Device(int(number or 0)).use()
        return SimpleNamespace(put=cupy.array, get=cupy.asnumpy)
    import torch

    return SimpleNamespace(
        put=lambda a: torch.from_numpy(a.copy()).to(device), get=lambda a: a.cpu().numpy()
    )
