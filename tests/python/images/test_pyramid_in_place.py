"""voxmill pyramid, on images that other tools wrote."""

from pathlib import Path

import ngio
import numpy as np
import pytest
import voxmill as vm
from scipy import ndimage
from support import (
    assert_same,
    datasets,
    downsample,
    geometry,
    levels,
    noise,
    ome,
    refusal,
    run,
    snapshot,
)

import zarr


def make_image(first, shapes=(), zarr_format=3, **options):
    """Further levels are there, but empty."""
    group = zarr.create_group("image.zarr", zarr_format=zarr_format)
    entries = []
    for k, shape in enumerate([first.shape, *shapes]):
        array = group.create_array(f"s{k}", shape=shape, dtype=first.dtype, **options)
        if k == 0:
            array[...] = first
        scale = {"type": "scale", "scale": [0.5 * 2**k] * 3}
        entries.append({"path": f"s{k}", "coordinateTransformations": [scale]})
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    image = {"multiscales": [{"axes": axes, "datasets": entries}]}
    if zarr_format == 3:
        group.attrs["ome"] = {"version": "0.5", **image}
    else:
        image["multiscales"][0]["version"] = "0.4"
        group.attrs.update(image)
    group.attrs["mine"] = {"text": 'µ "quoted"', "big": 2**63 + 1}


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_adding_levels_leaves_level_0_and_the_attributes_untouched(zarr_format):
    volume = noise((20, 45, 50))
    make_image(volume, zarr_format=zarr_format, chunks=(8, 16, 16))
    times = {path: path.stat().st_mtime_ns for path in Path("image.zarr/s0").rglob("*")}
    before = snapshot("image.zarr/s0")
    run("pyramid", "image.zarr", "--levels", 3)
    assert snapshot("image.zarr/s0") == before
    assert times == {path: path.stat().st_mtime_ns for path in times}
    assert zarr.open_group("image.zarr").attrs["mine"] == {"text": 'µ "quoted"', "big": 2**63 + 1}
    assert [d["path"] for d in datasets("image.zarr")] == ["s0", "s1", "s2"]
    for level in levels("image.zarr"):
        assert_same(level, volume)
        volume = downsample(volume, (2, 2, 2))
    assert ngio.open_ome_zarr_container("image.zarr").levels == 3


def test_rebuilding_keeps_shapes_that_were_rounded_down_and_their_storage():
    volume = noise((21, 45, 51))
    make_image(volume, [(10, 22, 25), (5, 11, 12)], chunks=(4, 8, 8), shards=(8, 16, 16))
    before = zarr.open_array("image.zarr/s1").metadata
    vm.build_pyramid("image.zarr", method="max")
    found = levels("image.zarr")
    assert_same(found[1], downsample(volume, (2, 2, 2), "max")[:10, :22, :25])
    assert_same(found[2], downsample(found[1], (2, 2, 2), "max")[:5, :11, :12])
    assert zarr.open_array("image.zarr/s1").metadata == before
    assert ome("image.zarr")["multiscales"][0]["type"] == "max"


def test_from_level_reads_that_level_and_writes_only_coarser_ones():
    save = noise((8, 16, 16), seed=1)
    make_image(noise((16, 32, 32)), [save.shape])
    zarr.open_array("image.zarr/s1")[...] = save
    run("pyramid", "image.zarr", "--from-level", 1, "--levels", 3)
    _, second, third = levels("image.zarr")
    assert_same(second, save)
    assert_same(third, downsample(save, (2, 2, 2)))


def test_new_factors_replace_the_levels_and_their_geometry():
    zarr.create_array("in.zarr", data=noise((9, 27, 27)))
    vm.open("in.zarr", voxel_size=2).write("image.zarr", levels=4)
    run("pyramid", "image.zarr", "--factors", "1,3,3", "--levels", 2)
    fine, coarse = levels("image.zarr")
    assert_same(coarse, downsample(fine, (1, 3, 3)))
    np.testing.assert_array_equal(geometry("image.zarr")[1], [[2, 6, 6], [0, 2, 2]])
    assert sorted(path.name for path in Path("image.zarr").iterdir()) == ["0", "1", "zarr.json"]


@pytest.mark.parametrize(("factor", "sides"), [(2, [27, 14, 7, 4]), (6, [27, 5, 1])])
def test_new_factors_keep_the_number_of_levels_as_far_as_they_can(factor, sides):
    vm.asvolume(noise((9, 27, 27))).write("image.zarr", levels=4)
    vm.asvolume(noise((9, 27, 27)), label=True).write("image.zarr/labels/cells")
    run("pyramid", "image.zarr", "--factors", f"1,{factor},{factor}")
    for path in ["image.zarr", "image.zarr/labels/cells"]:
        assert [level.shape for level in levels(path)] == [(9, side, side) for side in sides]


def test_new_factors_count_the_levels_that_a_stopped_run_was_moving():
    vm.asvolume(noise((9, 27, 27))).write("image.zarr", levels=3)
    group = zarr.open_group("image.zarr")
    attributes = group.attrs["ome"]
    del attributes["multiscales"][0]["datasets"][1:]
    group.attrs["ome"] = attributes
    Path("image.zarr/levels.partial").write_text('["1", "2"]')
    run("pyramid", "image.zarr", "--factors", "1,2,2")
    assert [level.shape for level in levels("image.zarr")] == [(9, n, n) for n in (27, 14, 7)]


def test_shapes_that_no_whole_factor_explains_are_zoomed():
    volume = noise((30, 30, 30), "float64")
    make_image(volume, [(20, 20, 20)])
    run("pyramid", "image.zarr")
    expected = ndimage.zoom(volume, 2 / 3, order=1, grid_mode=True, mode="nearest")
    np.testing.assert_allclose(levels("image.zarr")[1], expected, atol=1e-9)
    scale, translation = datasets("image.zarr")[1]["coordinateTransformations"]
    assert (scale["scale"], translation["translation"]) == ([0.75] * 3, [0.125] * 3)


def test_a_failure_leaves_the_image_as_it_was():
    make_image(noise((16, 32, 32)), [(8, 16, 16)], chunks=(8, 16, 16))
    Path("image.zarr/s0/c/1/1/1").write_bytes(b"rubbish")
    assert "s0/c/1/1/1" in refusal("pyramid", "image.zarr", "--levels", 3)


def test_an_array_that_is_no_level_is_never_replaced():
    make_image(noise((8, 16, 16)))
    zarr.open_group("image.zarr").create_array("s1", data=noise((4, 8, 8)))
    assert "s1" in refusal("pyramid", "image.zarr", "--levels", 2)


def test_an_image_that_its_parent_lists_as_labels_is_not_averaged():
    zarr.create_group("labels", attributes={"ome": {"labels": ["image.zarr"]}})
    make_image(noise((8, 16, 16)) % 2 * 7)
    Path("image.zarr").rename("labels/image.zarr")
    run("pyramid", "labels/image.zarr", "--levels", 2)
    run("convert", "labels/image.zarr", "out.zarr", "--levels", 2)
    for path in ("labels/image.zarr", "out.zarr"):
        assert np.unique(levels(path)[1]).tolist() == [0, 7]


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_copies_of_the_metadata_in_groups_above_follow(version):
    volume = noise((6, 18, 18))
    zarr.create_group("top.zarr", zarr_format=2 if version == "0.4" else 3).create_group("well")
    vm.asvolume(volume).write("top.zarr/well/image.zarr", levels=3, ome_version=version)
    zarr.consolidate_metadata("top.zarr/well/image.zarr")
    zarr.consolidate_metadata("top.zarr")
    run("pyramid", "top.zarr/well/image.zarr", "--factors", "1,3,3", "--levels", 2)
    for image in (
        zarr.open_consolidated("top.zarr")["well/image.zarr"],
        zarr.open_consolidated("top.zarr/well/image.zarr"),
    ):
        assert sorted(image) == ["0", "1"]
        assert_same(image["1"][...], downsample(volume, (1, 3, 3)))
