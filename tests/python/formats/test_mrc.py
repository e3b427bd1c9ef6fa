import io
import struct
from pathlib import Path

import mrcfile
import numpy as np
import pytest
import voxmill as vm
from support import assert_same, noise, refusal, run, save_zarr

MODES = ["int8", "int16", "float32", "uint16", "float16"]


def write(array, voxel_size=2.5, extended=0, **header):
    with mrcfile.new("a.mrc", array) as mrc:
        mrc.voxel_size = voxel_size
        if extended:
            mrc.set_extended_header(np.ones(extended, "V1"))
        for name, value in header.items():
            mrc.header[name] = value


def patch(offset, content):
    with open("a.mrc", "r+b") as file:
        file.seek(offset)
        file.write(content)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", MODES)
def test_modes_and_byte_orders(dtype, order):
    array = noise((4, 6, 9), dtype)
    write(array.astype(array.dtype.newbyteorder(order)), extended=101)
    volume = vm.open("a.mrc")
    assert_same(volume[...], array)
    assert (volume.scale, volume.units) == ((2.5,) * 3, ("angstrom",) * 3)


def test_imod_says_when_bytes_are_unsigned():
    array = noise((4, 6, 9), "int8")
    write(array)
    patch(152, struct.pack("<ii", 1146047817, 0))
    assert_same(vm.open("a.mrc")[...], array.view("uint8"))
    patch(156, struct.pack("<i", 1))
    assert_same(vm.open("a.mrc")[...], array)


def test_no_map_word_and_an_odd_stamp():
    array = noise((4, 6, 9), "float32")
    write(array)
    patch(208, bytes(8))
    assert_same(vm.open("a.mrc")[...], array)


def test_a_voxel_size_of_zero_is_unknown():
    write(noise((4, 6, 9)), voxel_size=0)
    volume = vm.open("a.mrc")
    assert (volume.scale, volume.units) == ((1, 1, 1), (None,) * 3)


@pytest.mark.parametrize(
    ("header", "expected"),
    [({"origin": (10, 20, 30)}, (30, 20, 10)), ({"nxstart": -4, "nzstart": 2}, (5, 0, -10))],
)
def test_origin(header, expected):
    write(noise((4, 6, 9)), **header)
    assert vm.open("a.mrc").translation == expected


@pytest.mark.parametrize("dtype", MODES)
def test_mrcfile_validates_what_we_write(dtype):
    array = noise((7, 16, 19), dtype)
    if dtype == "float16":
        array /= 64  # Otherwise mrcfile's own sum of squares overflows.
    save_zarr("a.zarr", array, chunks=(2, 5, 7))
    run("convert", "a.zarr", "b.mrc", "--voxel-size", "3,2,1", "--unit", "nm", "--crop", "z=1:")
    complaints = io.StringIO()
    assert mrcfile.validate("b.mrc", complaints), complaints.getvalue()
    with mrcfile.open("b.mrc") as mrc:
        assert_same(mrc.data, array[1:])
        assert mrc.voxel_size.item() == (10, 20, 30)
        assert mrc.header.origin.item() == (0, 0, 30)


def test_a_type_that_mrc_cannot_hold_is_refused():
    save_zarr("a.zarr", noise((2, 4, 4), "int64"))
    assert "--dtype" in refusal("convert", "a.zarr", "b.mrc")


def test_a_truncated_file_is_refused():
    write(noise((4, 6, 9)))
    Path("a.mrc").write_bytes(Path("a.mrc").read_bytes()[:-10])
    line = refusal("convert", "a.mrc", "out.zarr")
    assert "a.mrc" in line
    assert "truncated" in line


def test_stacks_of_volumes_and_of_images():
    array = noise((3, 4, 6, 9))
    write(array)
    assert vm.open("a.mrc").axes == "tzyx"
    assert_same(vm.open("a.mrc")[...], array)
    vm.open("a.mrc").crop(t=0).write("b.mrcs")
    with mrcfile.open("b.mrcs") as mrc:
        assert mrc.is_image_stack()
    assert vm.open("b.mrcs").axes == "tyx"
    assert vm.open("b.mrcs", axes="zyx").axes == "zyx"


@pytest.mark.parametrize(("flags", "version", "sign"), [(0, 0, -1), (4, 0, 1), (0, 20140, 1)])
def test_imod_says_which_sign_its_origin_has(flags, version, sign):
    write(noise((4, 6, 9)), origin=(10, 20, 30), nversion=version)
    patch(152, struct.pack("<ii", 1146047817, flags))
    assert vm.open("a.mrc").translation == (30 * sign, 20 * sign, 10 * sign)


def test_bytes_that_hold_two_values_are_refused():
    write(noise((4, 6, 9), "int8"))
    patch(152, struct.pack("<ii", 1146047817, 16))
    assert "4 bits" in refusal("info", "a.mrc")


def test_a_constant_volume_is_within_the_limit_of_gzip():
    mrcfile.new("a.mrc.gz", np.zeros((8, 1024, 1024), "int8"), compression="gzip").close()
    assert not vm.open("a.mrc.gz")[-1].any()
