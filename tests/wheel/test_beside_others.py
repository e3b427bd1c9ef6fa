"""voxmill and other packages work in one process, whichever is loaded first.

These run where the Python tests do: beside packages from PyPI, with the system's C++ runtime.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorstore as ts
import voxmill as vm

ROOT = Path(__file__).resolve().parents[2]
IDR = "zarr/idr-6001240/6001240_labels_v0.5.zarr"

# Goes through streams, exceptions, threads and each library that is written in C++.
OURS = """
import numpy as np, voxmill as vm
values = np.arange(6000, dtype="u2").reshape(3, 40, 50)
assert vm.normalize(values, threads=2).max() == 1
vm.asvolume(values, scale=(2.5, 0.5, 0.5), unit="um").write("a.ome.tif", overwrite=True)
vm.convert("a.ome.tif", "a.zarr", overwrite=True)
assert vm.open("a.zarr").scale == (2.5, 0.5, 0.5)
assert (vm.open("a.zarr")[...] == values).all()
open("bad.cif", "w").write("data_x\\nloop_\\n_atom_site.id\\n_atom_site.x\\n1")
try:
    vm.make_template("bad.cif", 5)
    raise AssertionError
except vm.Error as error:
    assert "atomic model" in str(error)
"""

THEIRS = {
    "pandas": """
import io, pandas
assert pandas.read_csv(io.StringIO("a\\n42\\n2"))["a"].rolling(2).sum()[1] == 44
""",
    "scipy": """
import numpy, scipy.io, scipy.ndimage
scipy.io.mmwrite("m.mtx", 42 * numpy.eye(3))
assert scipy.io.mmread("m.mtx").sum() == 126
""",
    "tensorstore": """
import tensorstore
assert tensorstore.array([42, 2]).read().result().sum() == 44
assert "42" in str(tensorstore.IndexDomain(shape=[42]))
""",
    "matplotlib": """
import matplotlib.figure
figure = matplotlib.figure.Figure()
figure.subplots().contour([[0, 42], [42, 0]])
figure.savefig("a.png")
""",
    "dask": """
import dask.array
assert dask.array.ones(42, chunks=5).sum().compute() == 42
""",
    "pyarrow": """
import pyarrow
assert "42" in str(pyarrow.array([42.5]))
""",
    "xarray": """
import xarray
assert xarray.DataArray([40, 2], dims="x").sum("x") == 42
""",
    "scikit-image": """
import numpy, skimage.measure
assert skimage.measure.label(numpy.arange(84) % 2).max() == 42
""",
    "numba": """
import numba
assert numba.njit(lambda x: x + 2)(40) == 42
""",
    "h5py": """
import h5py, hdf5plugin, numpy
with h5py.File("a.h5", "w") as file:
    assert file.create_dataset("a", data=numpy.ones(42), **hdf5plugin.Blosc())[...].sum() == 42
""",
    "imagecodecs": """
import imagecodecs, numpy
assert imagecodecs.lerc_decode(imagecodecs.lerc_encode(numpy.ones((6, 7), "u2"))).sum() == 42
""",
    "zarr": """
import numpy, zarr
assert zarr.create_array({}, data=numpy.ones(42))[...].sum() == 42
""",
    "torch": """
import torch
assert "int n=42" in str(torch._C.parse_schema("f(int n=42) -> int"))
assert torch.ones(42).sum() == 42
""",
    "pocl": """
import numpy, pyopencl, pyopencl.array
(platform,) = [p for p in pyopencl.get_platforms() if "Portable" in p.name]
queue = pyopencl.CommandQueue(pyopencl.Context(platform.get_devices()))
assert (pyopencl.array.to_device(queue, numpy.full(3, 40, "f4")) + 2).get()[0] == 42
""",
    # As a package does whose libraries must find one another.
    "a global runtime": """
import ctypes
ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)
""",
}


@pytest.fixture
def python(tmp_path):
    """Runs scripts one after the other in a process that knows nothing of the checkout."""

    def run(*scripts, **variables):
        variables = {"PATH": "/usr/bin:/bin", "HOME": os.environ["HOME"], **variables}
        command = [sys.executable, "-X", "faulthandler", "-c", "\n".join(scripts)]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_the_tests_run_on_the_wheel_and_on_the_systems_runtime():
    assert Path(vm.__file__).is_relative_to(sys.prefix)
    lines = Path("/proc/self/maps").read_text().splitlines()
    (runtime,) = {line.split()[-1] for line in lines if "/libstdc++.so" in line}
    assert runtime.startswith(("/usr/lib", "/lib"))


@pytest.mark.parametrize("name", THEIRS)
def test_voxmill_works_after_another_package(python, name):
    python(THEIRS[name], OURS, THEIRS[name])


@pytest.mark.parametrize("name", THEIRS)
def test_another_package_works_after_voxmill(python, name):
    python(OURS, THEIRS[name], OURS)


@pytest.mark.parametrize("is_first", [False, True])
def test_the_checkouts_build_works_beside_them_all(python, is_first):
    package = ROOT / "build/python"
    scripts = [OURS, *THEIRS.values(), OURS] if is_first else [*THEIRS.values(), OURS]
    output = python(*scripts, "print(vm.__file__)", PYTHONPATH=str(package))
    assert output.startswith(str(package))


def test_it_matches_on_the_systems_opencl_driver(python):
    script = """
import numpy as np, voxmill as vm
(device,) = [d for d in vm.devices() if d.description.startswith(("cpu-", "pthread"))]
tomogram = np.random.default_rng(0).standard_normal((16, 20, 24), "f4")
found = vm.match(tomogram, tomogram[2:9, 5:12, 8:15], rotations=np.eye(3), device=device.name)
print(*np.unravel_index(np.argmax(found.scores), tomogram.shape))
"""
    assert python(THEIRS["pandas"], script).split() == ["5", "8", "11"]


def test_a_real_volume_becomes_tensorstores_pyramid(python, tmp_path):
    source = Path(os.environ["VOXMILL_TEST_DATA"]).resolve() / IDR
    script = f"""
import pandas, scipy.ndimage, tensorstore, voxmill as vm
vm.open("{source}").write("out.ome.zarr", levels=3, factors=2, image_only=True)
"""
    python(script)

    def read(path):
        return ts.open({"driver": "zarr3", "kvstore": f"file://{path}"}).result().read().result()

    expected = read(source / "2")
    for level in range(3):
        np.testing.assert_array_equal(read(tmp_path / f"out.ome.zarr/{level}"), expected)
        expected = ts.downsample(ts.array(expected), [1, 2, 2, 2], "mean").read().result()
