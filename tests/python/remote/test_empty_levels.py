"""A coarse level without chunks on a server is sound only if downsampling can have emptied it."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import voxmill as vm
from support import assert_same, codes, noise
from test_odd_servers import serve  # noqa: F401
from test_plain_servers import files  # noqa: F401


def save_pyramid(voxels, **layout):
    vm.asvolume(voxels).write("a.zarr", levels=3, factors=2, chunks=8, **layout)


@pytest.mark.parametrize("layout", [{}, {"shards": 16}])
def test_levels_that_lost_the_only_speck_are_read(files, layout):  # noqa: F811
    voxels = np.zeros((32, 32, 32), "uint8")
    voxels[21, 30, 9] = 1
    save_pyramid(voxels, **layout)
    assert [Path(f"a.zarr/{level}/c").exists() for level in range(3)] == [True, False, False]
    url = files() + "/a.zarr"
    for level in (1, 2):
        zeros = np.zeros((32 >> level,) * 3, "uint8")
        assert_same(vm.open(url, level=level)[...], zeros)
        assert_same(vm.open(f"{url}/{level}")[...], zeros)


@pytest.mark.parametrize("lost", [[2], [1, 2], [0, 1, 2]])
def test_levels_that_were_not_uploaded_are_an_error(files, lost):  # noqa: F811
    voxels = noise((32, 32, 32))
    voxels[:8] = 0
    voxels[0, 0, 0] = 1  # The first chunk alone would pass for a sparse image's.
    save_pyramid(voxels)
    for level in lost:
        shutil.rmtree(f"a.zarr/{level}/c")
    said = codes("convert", files() + "/a.zarr", "b.zarr", "--level", 2, status=1)
    assert "no_chunk_on_server" in said
