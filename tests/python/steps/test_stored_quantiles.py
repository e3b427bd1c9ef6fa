"""Stored quantiles and display windows stay true of level 0, whoever changes it."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import servers
import tifffile
import voxmill as vm
from PIL import Image
from support import (
    assert_same,
    codes,
    downsample,
    edit_attributes,
    levels,
    noise,
    ome,
    refusal,
    run,
)

import zarr

OLD = noise((6, 40, 50)) // 64
NEW = OLD * 20


def stored(path):
    quantiles = zarr.open(path, mode="r").attrs["image_statistics"]["quantiles"]
    return {float(q): value for q, value in quantiles.items()}


def assert_stored(path, voxels):
    found = stored(path)
    assert found == {q: np.quantile(voxels.astype(float), q) for q in found}
    assert len(found) >= 8


def windows(path):
    channels = ome(path)["omero"]["channels"]
    return [[each["window"][key] for key in ("min", "start", "end", "max")] for each in channels]


def edit(voxels, index=...):
    zarr.open_array("a.zarr/0", mode="r+")[index] = voxels


def is_believed(path):
    """Whether `normalize` takes the stored quantiles, which costs it no read."""
    told = codes("stats", path, "--normalize", "0,1")
    return not told.keys() & {"stale_quantiles", "no_stored_quantiles"}


LAYOUTS = [
    {},
    {"codec": "none", "chunks": (2, 16, 16)},
    {"ome_version": "0.4", "codec": "blosc-lz4", "chunks": (2, 16, 16)},
]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("index", "change"), [(..., 256), ((5, 39, 49), 9000)])
def test_normalize_measures_again_after_an_edit(layout, index, change):
    vm.asvolume(OLD).write("a.zarr", **layout)
    opened_before = vm.open("a.zarr")
    voxels = OLD.copy()
    voxels[index] += change
    edit(voxels[index], index)
    expected = (voxels - voxels.min()) / np.ptp(voxels)
    for volume in opened_before, vm.open("a.zarr"):
        np.testing.assert_allclose(volume.normalize()[...], expected, atol=1e-6)


@pytest.mark.parametrize("codec", ["none", "blosc-zstd"])
def test_an_edit_is_noticed_in_more_bytes_than_the_stamp_reads(codec):
    voxels = np.tile(noise((1, 512, 512)) // 64, (20, 1, 1))
    vm.asvolume(voxels).write("a.zarr", codec=codec, levels=1, chunks=(4, 128, 128), shards=None)
    edit(5000, np.s_[17, 300:340])
    assert vm.open("a.zarr").normalize()[17, 300, 0] == 1
    assert vm.open("a.zarr").normalize()[0].max() == pytest.approx(1023 / 5000)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_stamp_survives_copying_and_packing(layout):
    vm.asvolume(OLD).write("a.zarr", **layout)
    shutil.copytree("a.zarr", "copy.zarr", copy_function=shutil.copyfile)
    shutil.make_archive("packed", "zip", "a.zarr")
    edit(NEW)
    assert [is_believed(path) for path in ("copy.zarr", "packed.zip", "a.zarr")] == [1, 1, 0]


@pytest.mark.parametrize("shards", [None, (2, 16, 16)])
def test_the_stamp_is_checked_over_http(tmp_path_factory, shards):
    if not servers.program("bin/weed").exists():
        pytest.skip("needs nginx, which comes from conda-forge: install micromamba")
    folder = tmp_path_factory.mktemp("nginx")
    vm.asvolume(OLD).write("a.zarr", chunks=(2, 8, 8), shards=shards or "none")
    with servers.nginx(folder) as port:
        shutil.copytree("a.zarr", folder / "www/old.zarr")
        edit(30000, np.s_[2:4, 8:16, 24:32])  # one chunk of a hundred
        shutil.copytree("a.zarr", folder / "www/new.zarr")
        assert is_believed(f"http://127.0.0.1:{port}/old.zarr")
        assert not is_believed(f"http://127.0.0.1:{port}/new.zarr")


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_pyramid_renews_them(dtype):
    vm.asvolume(OLD.astype(dtype)).write("a.zarr", levels=2)
    vm.open("a.zarr").statistics((0.25,), store=True)
    edit(NEW)
    vm.build_pyramid("a.zarr")
    assert_stored("a.zarr", NEW)
    assert 0.25 in stored("a.zarr")
    assert windows("a.zarr")[0][3] == NEW.max()
    assert is_believed("a.zarr")
    assert vm.validate("a.zarr", deep=True).errors == []


def test_convert_carries_no_stale_quantile():
    vm.asvolume(OLD).write("a.zarr")
    vm.open("a.zarr").statistics((0.25,), store=True)
    edit(NEW)
    vm.open("a.zarr").write("b.zarr")
    assert_stored("b.zarr", NEW)
    assert windows("b.zarr") == [np.quantile(NEW, [0, 0.001, 0.999, 1]).tolist()]


def test_those_of_wide_voxels_are_carried_only_while_they_are_current():
    vm.asvolume(OLD.astype("float32")).write("a.zarr")
    vm.open("a.zarr").statistics(store=True)
    vm.open("a.zarr").write("b.zarr", chunks=8)
    assert_stored("b.zarr", OLD)
    assert is_believed("b.zarr")
    edit(NEW)
    vm.open("a.zarr").write("c.zarr")
    assert "image_statistics" not in zarr.open("c.zarr").attrs
    assert windows("c.zarr")[0][3] == NEW.max()


def test_validate_checks_them():
    vm.asvolume(OLD).write("a.zarr", levels=1)
    edit(NEW)
    ((_, message),) = vm.validate("a.zarr", deep=True).errors
    assert "stored quantile" in message
    edit_attributes("a.zarr/zarr.json", lambda a: a["image_statistics"].pop("voxmill_stamp"))
    found = vm.validate("a.zarr", deep=True)
    assert (found.errors, len(found.warnings)) == ([], 1)
    assert is_believed("a.zarr")


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
@pytest.mark.parametrize("method", ["mean", "max"])
def test_replacing_level_0_rebuilds_the_levels_and_the_quantiles(dtype, method):
    vm.asvolume(OLD.astype(dtype)).write("a.zarr", levels=3, method=method)
    vm.open("a.zarr").statistics(store=True)
    vm.asvolume(NEW.astype(dtype)).write("expected.zarr", levels=3, method=method)
    tifffile.imwrite("new.tif", NEW.astype(dtype))
    run("convert", "new.tif", "a.zarr/0", "--into")
    for level, expected in zip(levels("a.zarr"), levels("expected.zarr"), strict=True):
        assert_same(level, expected)
    assert_stored("a.zarr", NEW)
    assert windows("a.zarr") == windows("expected.zarr")
    assert is_believed("a.zarr")
    assert sorted(path.name for path in Path("a.zarr").iterdir()) == ["0", "1", "2", "zarr.json"]


def test_a_volume_that_calls_the_axes_otherwise_rebuilds_them_too():
    vm.asvolume(OLD, "cyx").write("a.zarr", levels=2)
    vm.asvolume(NEW).write_into("a.zarr/0")
    assert_same(levels("a.zarr")[1], downsample(NEW, (1, 2, 2)))
    assert_stored("a.zarr", NEW)


def test_replacing_level_1_leaves_the_finer_one_and_the_quantiles():
    vm.asvolume(OLD).write("a.zarr", levels=3)
    middle = downsample(NEW, (2, 2, 2))
    vm.asvolume(middle).write_into("a.zarr/1")
    assert_same(levels("a.zarr")[0], OLD)
    assert_same(levels("a.zarr")[2], downsample(middle, (2, 2, 2)))
    assert_stored("a.zarr", OLD)


def test_replacing_labels_rebuilds_their_levels_by_the_mode():
    vm.asvolume(OLD).write("a.zarr", levels=2)
    vm.asvolume(OLD % 2).write("a.zarr/labels/cells")
    vm.asvolume(OLD % 3 * 100).write_into("a.zarr/labels/cells/0")
    assert_same(levels("a.zarr/labels/cells")[1], downsample(OLD % 3 * 100, (2, 2, 2), "mode"))


def test_a_file_in_a_coarser_level_is_not_lost():
    vm.asvolume(OLD).write("a.zarr", levels=2)
    Path("a.zarr/1/c/0/notes.txt").write_text("the only copy")
    tifffile.imwrite("new.tif", NEW)
    assert "notes.txt" in refusal("convert", "new.tif", "a.zarr/0", "--into")


@pytest.mark.parametrize("samples", [3, 4])
def test_the_channels_of_an_8_bit_colour_picture_keep_their_balance(samples):
    purple = noise((64, 64, 1), "uint8") // 8 + np.array([150, 10, 150, 224], "uint8")[:samples]
    tifffile.imwrite("a.tif", purple, photometric="rgb")
    run("convert", "a.tif", "a.zarr")
    assert windows("a.zarr") == [[0, 0, 255, 255]] * samples
    for path in "a.tif", "a.zarr":
        run("preview", path, "a.png", "--overwrite")
        shown = np.asarray(Image.open("a.png").convert("RGB"))[100:400, 100:400]
        np.testing.assert_allclose(shown.mean((0, 1)), purple.mean((0, 1))[:3], atol=2)


def test_those_of_a_16_bit_one_share_a_window():
    purple = noise((64, 64, 1)) // 64 + np.array([3000, 100, 2000], "uint16")
    tifffile.imwrite("a.tif", purple, photometric="rgb")
    run("convert", "a.tif", "a.zarr")
    assert windows("a.zarr") == [[0, 0, np.quantile(purple[..., 0], 0.999), purple.max()]] * 3
