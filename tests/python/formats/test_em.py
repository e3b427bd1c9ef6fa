"""EM files are read as emfile reads them."""

from pathlib import Path

import emfile
import numpy as np
import pytest
import voxmill as vm
from support import assert_same, noise, refusal, warns


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "float32", "float64"])
def test_voxels_in_either_byte_order(dtype):
    voxels = noise((5, 6, 7), dtype)
    emfile.write("v.em", voxels)
    assert_same(vm.open("v.em")[...], emfile.read("v.em")[1])
    assert_same(vm.open("v.em")[1:4, 2:, ::3], voxels[1:4, 2:, ::3])
    written = Path("v.em").read_bytes()
    lengths = np.array(voxels.shape[::-1], ">i4").tobytes()
    header = b"\3" + written[1:4] + lengths + written[16:512]
    Path("no_ending").write_bytes(header + voxels.byteswap().tobytes())
    assert_same(vm.open("no_ending")[...], voxels)


def test_the_pixel_size_is_taken_as_angstroms():
    # emfile writes the fields in the order in which they are given.
    before = {"comment": ""} | dict.fromkeys(("U", "COE", "APE", "VE", "VN", "ET"), 0)
    emfile.write("v.em", noise((1, 6, 7), "float32"), before | {"OBJ": 13480})
    assert emfile.read("v.em")[0]["OBJ"] == 13480
    with warns("em_pixel_size"):
        volume = vm.open("v.em")
    assert (volume.shape, tuple(volume.scale)) == ((6, 7), (13.48, 13.48))


def test_a_truncated_file_is_refused():
    emfile.write("v.em", noise((5, 6, 7), "float32"))
    Path("v.em").write_bytes(Path("v.em").read_bytes()[:-1])
    assert "v.em: the file is truncated" in refusal("convert", "v.em", "out.mrc")
