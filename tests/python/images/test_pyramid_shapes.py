"""Levels of any shape, empty pyramids, regions, and one array into another."""

from itertools import pairwise
from pathlib import Path

import ngio
import numpy as np
import pytest
import voxmill as vm
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from support import (
    assert_same,
    datasets,
    geometry,
    levels,
    noise,
    refusal,
    run,
    save_zarr,
    shapes,
    snapshot,
    tensorstore_read,
)

import zarr

FACTORS = st.tuples(*[st.sampled_from([1, 1.25, 1.5, 2, 2.7, 3])] * 3)


def zoom(array, shape, order):
    factors = np.divide(shape, array.shape)
    return ndimage.zoom(array.astype(float), factors, order=order, grid_mode=True, mode="nearest")


def assert_zoomed(level, finer, method):
    expected = zoom(finer, level.shape, 0 if method == "nearest" else 1)
    if method == "nearest":
        clear = [
            (2 * np.arange(m) + 1) * n % (2 * m) != 0 for n, m in zip(finer.shape, level.shape)
        ]
        np.testing.assert_array_equal(level[np.ix_(*clear)], expected[np.ix_(*clear)])
        taken = [(2 * np.arange(m) + 1) * n // (2 * m) for n, m in zip(finer.shape, level.shape)]
        assert_same(level, finer[np.ix_(*taken)])
    elif level.dtype.kind == "f":
        np.testing.assert_allclose(level, expected, rtol=np.finfo(level.dtype).eps, atol=1e-9)
    else:
        clear = abs(expected % 1 - 0.5) > 1e-4
        np.testing.assert_array_equal(level[clear], np.rint(expected[clear]))
        assert abs(level - expected).max() < 0.5001


@given(
    shapes(12, 30, 30),
    FACTORS,
    shapes(5, 12, 12),
    shapes(5, 12, 12),
    st.sampled_from(["nearest", "linear"]),
    st.sampled_from(["uint8", "int16", "uint32", "float32", "float64"]),
)
def test_zooms_equal_scipys_of_the_whole_array(shape, factors, stored, chunks, method, dtype):
    volume = noise(shape, dtype)
    vm.open(save_zarr("in.zarr", volume, chunks=stored)).write(
        "out.zarr", levels=3, factors=factors, method=method, chunks=chunks, overwrite=True
    )
    found = levels("out.zarr")
    assert_same(found[0], volume)
    for (finer, level), (before, after) in zip(pairwise(found), pairwise(geometry("out.zarr"))):
        assert level.shape == tuple(max(1, int(n / f)) for n, f in zip(finer.shape, factors))
        assert_zoomed(level, finer, method)
        np.testing.assert_allclose(after[0], before[0] * finer.shape / level.shape)
        np.testing.assert_allclose(after[1] - after[0] / 2, before[1] - before[0] / 2, atol=1e-12)


def keys_weights(n, m):
    distance = abs((np.arange(m)[:, None] + 0.5) * n / m - 0.5 - np.arange(n))
    near = (1.5 * distance - 2.5) * distance**2 + 1
    far = ((-0.5 * distance + 2.5) * distance - 4) * distance + 2
    weights = np.where(distance < 1, near, np.where(distance < 2, far, 0))
    return weights / weights.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("chunks", [(3, 7, 5), (64, 64, 64)])
def test_cubic_is_keys_kernel_with_no_seams(chunks):
    volume = noise((11, 30, 25), "float64")
    vm.asvolume(volume).write("out.zarr", levels=2, factors=1.6, method="cubic", chunks=chunks)
    level = levels("out.zarr")[1]
    weights = map(keys_weights, volume.shape, level.shape)
    np.testing.assert_allclose(level, np.einsum("zyx,az,by,cx", volume, *weights), atol=1e-9)


@pytest.mark.parametrize("method", ["nearest", "linear", "cubic"])
def test_a_constant_stays_constant(method):
    volume = vm.asvolume(np.full((9, 33, 40), 1000, "uint16"))
    volume.write("out.zarr", levels=4, factors=1.7, method=method, chunks=(2, 5, 5))
    assert [np.unique(level).tolist() for level in levels("out.zarr")] == [[1000]] * 4


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_shapes_paths_fill_value_and_attributes(version):
    volume = noise((2, 9, 40, 41))
    volume[:, :, :16, :16] = 7
    save_zarr("in.zarr", volume)
    run("convert", "in.zarr", "out.zarr", "--axes", "czyx", "--shapes", "9,40,41/9,27,20/3,9,9",
        "--paths", "full,small/a,small/b", "--fill-value", 7, "--chunks", "9,16,16",
        "--attributes", '{"lab": {"µ": [1, 2.5]}}',
        "--shards", "none", "--ome-version", version)  # fmt: skip
    found = levels("out.zarr")
    assert [d["path"] for d in datasets("out.zarr")] == ["full", "small/a", "small/b"]
    assert [level.shape[1:] for level in found] == [(9, 40, 41), (9, 27, 20), (3, 9, 9)]
    assert_same(tensorstore_read("out.zarr/full"), volume)
    for finer, level in pairwise(found):
        assert_zoomed(level, finer, "linear")
    group = zarr.open_group("out.zarr", mode="r")
    assert group.attrs["lab"] == {"µ": [1, 2.5]}
    assert sorted(group["small"]) == ["a", "b"]
    assert (group["full"].fill_value, group["full"].nchunks_initialized) == (7, 16)
    assert not vm.validate("out.zarr", deep=True).errors


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--shapes", "8,16,16/8,16,16"], "must decrease, but level 1 is 8 x 16 x 16"),
        (["--shapes", "8,16,16/4,8,8/2,9,4"], "must decrease, but level 2 is 2 x 9 x 4"),
        (["--shapes", "4,8,8/2,4,4"], "level 0 is 8 x 16 x 16"),
        (["--factors", "1,0.5,2"], "factor 0.5 is below 1"),
        (["--factors", "1.5", "--method", "mean"], "whole factors"),
        (["--shapes", "8,16,16/8,11,11", "--method", "max"], "no whole factors"),
    ],
)
def test_impossible_levels_are_named_and_the_old_ones_stay(flags, cause):
    vm.asvolume(noise((8, 16, 16))).write("image.zarr", levels=3)
    status = 1 if cause.startswith(("level 0", "no whole")) else 2
    assert cause in refusal("pyramid", "image.zarr", *flags, status=status)
    assert cause in refusal("convert", "image.zarr", "out.zarr", *flags, status=status)


@pytest.mark.parametrize("paths", ["a,a", "a,a/b", "a,../b", "a,labels", "a,zarr.json", "a,/b"])
def test_paths_that_would_collide_or_leave_the_image_are_refused(paths):
    save_zarr("in.zarr", noise((8, 8)))
    assert "path" in refusal("convert", "in.zarr", "out.zarr", "--paths", paths, status=2)


@pytest.mark.parametrize("version", ["0.4", "0.5"])
@pytest.mark.parametrize("factor", [2, 1.5])
def test_an_image_of_ngio_keeps_its_shapes(version, factor):
    volume = noise((2, 5, 75, 67))
    made = ngio.create_ome_zarr_from_array(
        "image.zarr",
        volume,
        pixelsize=0.5,
        levels=4,
        scaling_factors=(1, 1, factor, factor),
        axes_names=list("czyx"),
        ngff_version=version,
    )
    label = made.derive_label("cells")
    label.set_array(noise(label.shape, "uint32") % 2 * 1000)
    before = [level.shape for level in levels("image.zarr")]
    run("pyramid", "image.zarr", "--method", "linear")
    image = ngio.open_ome_zarr_container("image.zarr")
    found = [image.get_image(path=path).get_as_numpy() for path in image.level_paths]
    assert [level.shape for level in found] == before
    assert_same(found[0], volume)
    for finer, level in pairwise(found):
        assert_zoomed(level, finer, "linear")
    cells = [image.get_label("cells", path=path).get_as_numpy() for path in image.level_paths]
    for finer, level in pairwise(cells):
        assert_zoomed(level, finer, "nearest")


def test_an_empty_pyramid_is_filled_later():
    vm.create_pyramid("image.zarr", (6, 50, 61), "int16", scale=(2, 1, 1), unit="nm", levels=3,
                      factors=(1, 1.5, 1.5), fill_value=-1, chunks=(2, 16, 16))  # fmt: skip
    assert {p.name for p in Path("image.zarr").rglob("*") if p.is_file()} == {"zarr.json"}
    assert [np.unique(level).tolist() for level in levels("image.zarr")] == [[-1]] * 3
    assert ngio.open_ome_zarr_container("image.zarr").get_image().pixel_size.z == 2
    volume = noise((6, 50, 61), "int16")
    zarr.open_array("image.zarr/0")[...] = volume
    vm.build_pyramid("image.zarr")
    found = levels("image.zarr")
    assert [level.shape for level in found] == [(6, 50, 61), (6, 33, 40), (6, 22, 26)]
    for finer, level in pairwise(found):
        assert_zoomed(level, finer, "linear")


def test_an_empty_pyramid_of_any_size_takes_no_memory():
    vm.create_pyramid("image.zarr", (40_000, 60_000, 60_000))
    assert vm.open("image.zarr")[-1, -1, -2:].tolist() == [0, 0]


@given(
    st.sampled_from(["mean", "max", "stride", "nearest", "linear", "cubic"]),
    st.sampled_from([None, (4, 8, 16)]),
    shapes(10, 36, 40),
    shapes(4, 9, 9),
    st.booleans(),
)
def test_a_region_gives_what_the_whole_would(method, shards, end, size, erases):
    layout = {"levels": 4, "method": method, "chunks": (2, 4, 8), "shards": shards}
    layout |= {"factors": 1.5 if method in ("linear", "cubic") else 2, "overwrite": True}
    volume = noise((10, 36, 40))
    vm.asvolume(volume).write("image.zarr", **layout)
    box = tuple(slice(max(0, b - n), b) for b, n in zip(end, size))
    volume[box] = 0 if erases else ~volume[box]
    zarr.open_array("image.zarr/0")[box] = volume[box]
    vm.build_pyramid("image.zarr", region=dict(zip("zyx", box)))
    vm.asvolume(volume).write("whole.zarr", **layout)
    for level, expected in zip(levels("image.zarr"), levels("whole.zarr"), strict=True):
        assert_same(level, expected)


def test_a_region_touches_only_its_own_chunks():
    vm.asvolume(noise((64, 64))).write("image.zarr", levels=3, chunks=8, shards=None)
    zarr.open_array("image.zarr/0")[...] = 5
    before = snapshot()
    run("pyramid", "image.zarr", "--region", "y=16:20,x=50:52")
    changed = {name for name, digest in snapshot().items() if before.get(name) != digest}
    assert changed == {"image.zarr/1/c/1/3", "image.zarr/2/c/0/1"}
    assert np.argwhere(levels("image.zarr")[1] == 5).tolist() == [[8, 25], [9, 25]]


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("shape", [(7, 9, 50), (20, 33, 11)])
@pytest.mark.parametrize("method", ["nearest", "linear"])
def test_one_array_into_another_of_any_shape(zarr_format, shape, method):
    volume = noise((10, 21, 20))
    save_zarr("in.zarr", volume, chunks=(3, 8, 8))
    save_zarr(
        "out.zarr", noise(shape), chunks=(4, 5, 6), zarr_format=zarr_format, attributes={"a": 1}
    )
    before = zarr.open_array("out.zarr").metadata
    assert "--method" in refusal("convert", "in.zarr", "out.zarr", "--into")
    run("convert", "in.zarr", "out.zarr", "--into", "--method", method)
    assert zarr.open_array("out.zarr").metadata == before
    assert_zoomed(tensorstore_read("out.zarr"), volume, method)


def test_enlarging_by_cubic_equals_pillow():
    plane = noise((9, 14), "float32")
    save_zarr("out.zarr", np.zeros((20, 31), "float32"))
    vm.asvolume(plane).write_into("out.zarr", "cubic")
    expected = Image.fromarray(plane).resize((31, 20), Image.Resampling.BICUBIC)
    np.testing.assert_allclose(tensorstore_read("out.zarr"), expected, atol=1e-4)
