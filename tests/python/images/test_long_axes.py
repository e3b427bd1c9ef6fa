"""Zooms along axes that are too long for a table of all their taps."""

import numpy as np
import pytest
import voxmill as vm
from PIL import Image
from support import assert_same, noise, peak_memory

import zarr


@pytest.mark.parametrize("length", [70_001, 9, 150_003])
@pytest.mark.parametrize("across", [False, True])
@pytest.mark.parametrize(("method", "theirs"), [("linear", "BILINEAR"), ("cubic", "BICUBIC")])
def test_a_long_zoom_equals_pillow(length, across, method, theirs):
    plane = noise((2, 100_000), "float32")
    expected = np.asarray(Image.fromarray(plane).resize((length, 2), Image.Resampling[theirs]))
    if across:
        plane, expected = plane.T.copy(), expected.T
    zoomed = vm.asvolume(plane.astype(float)).resample(shape=expected.shape, method=method)
    whole = zoomed[...]
    np.testing.assert_allclose(whole, expected, atol=1e-4)
    window = np.s_[length // 2 :] if across else np.s_[:, length // 2 :]
    assert_same(zoomed[window], whole[window])


def test_a_long_zoom_by_nearest_copies_voxels():
    row = noise((1, 100_000))
    picks = (2 * np.arange(70_001) + 1) * 100_000 // (2 * 70_001)
    assert_same(vm.asvolume(row).resample(shape=(1, 70_001), method="nearest")[...], row[:, picks])


def test_the_taps_of_16_million_voxels_stay_within_the_cap():
    array = zarr.create_array("in.zarr", shape=(1, 16_000_000), chunks=(1, 2**18), dtype="uint8")
    array[0, -1000:] = 7
    flags = ["--resample", "1,1.001", "--levels", 1, "--chunks", "1,65536"]
    assert peak_memory("convert", "in.zarr", "out.zarr", *flags, "--memory", "64M") < 64 * 2**20
    assert vm.open("out.zarr")[0, -1100::500].tolist() == [0, 7, 7]
