"""Folders of TIFF planes, such as OUT/slice_{z:04}.tif."""

import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import ome_types
import pytest
import tifffile
import voxmill as vm
from PIL import Image
from support import assert_same, codes, command, downsample, info, noise, refusal, run, save_zarr

SLICES = "out/slice_{z:04}.tif"
STACK = noise((12, 20, 30), "float32")


@pytest.fixture
def stack():
    vm.asvolume(STACK, scale=(2, 0.5, 0.25), translation=(7, 8, 9), unit="um").write("in.zarr")


@pytest.mark.usefixtures("stack")
@pytest.mark.parametrize("flags", [(), ("--codec", "deflate")])
def test_each_slice_is_a_plain_tiff(flags):
    run("convert", "in.zarr", SLICES, *flags)
    assert sorted(os.listdir()) == ["in.zarr", "out"]
    assert sorted(os.listdir("out")) == [f"slice_{z:04}.tif" for z in range(12)]
    for z, plane in enumerate(STACK):
        with tifffile.TiffFile(SLICES.format(z=z)) as file:
            (page,) = file.pages
            assert_same(file.asarray(), plane)
            assert (file.is_bigtiff, page.is_tiled, page.predictor) == (False, False, 1)
            assert (page.resolution, page.resolutionunit) == ((40000, 20000), 3)
        with Image.open(SLICES.format(z=z)) as image:
            assert_same(np.array(image), plane)
    ome = ome_types.from_xml(tifffile.tiffcomment(SLICES.format(z=5)), validate=True)
    assert [plane.position_z for plane in ome.images[0].pixels.planes] == [17]


def test_compressed_strips_of_integers_have_no_predictor():
    """ImageJ would ignore it, and show the differences."""
    array = noise((2, 300, 500)) >> 8
    vm.asvolume(array).write(SLICES, codec="deflate")
    with tifffile.TiffFile(SLICES.format(z=1)) as file:
        assert (file.pages[0].predictor, len(file.pages[0].dataoffsets)) == (1, 2)
        assert_same(file.asarray(), array[1])


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("t{t}_c{c}_z{z:03d}.tif", 66),
        ("{z}-{c}-{t}.tiff", 66),
        ("c7_{t}.ome.tif", 3),
        ("slice{z:02}.tif", 11),
        ("{c}_{z}.tif", 22),
    ],
)
def test_the_folder_opens_as_the_same_volume(name, files):
    array = noise((3, 2, 11, 6, 7))
    geometry = {"scale": (1, 1, 2, 0.5, 0.1), "translation": (0, 0, -3, 4, 5), "unit": "nanometer"}
    vm.asvolume(array, **geometry).write("plain.zarr")
    channels = ("--channel-names", "DAPI,GFP", "--channel-colours", "0000FF,00FF00")
    run("convert", "plain.zarr", "in.zarr", "--voxel-size", "30,2,0.5,0.1", *channels)
    remarks = codes("convert", "in.zarr", f"out/{name}")
    assert ("several_planes_in_file" in remarks) == (files < 66)
    assert len(os.listdir("out")) == files
    ours, theirs = vm.open("out"), vm.open("in.zarr")
    assert_same(ours.read(), array)
    for key in ("axes", "scale", "translation", "units", "channel_names"):
        assert getattr(ours, key) == getattr(theirs, key), key


@pytest.mark.usefixtures("stack")
def test_files_with_levels():
    run("convert", "in.zarr", SLICES, "--levels", 2, "--method", "max", "--chunks", 16)
    wanted = downsample(STACK, (1, 2, 2), "max")
    assert_same(tifffile.imread(SLICES.format(z=3), level=1), wanted[3])
    assert_same(vm.open("out", level=1).read(), wanted)


@pytest.mark.usefixtures("stack")
def test_a_lost_slice_is_noticed():
    run("convert", "in.zarr", "out/{z}.tif")
    assert info("out")["shape"] == [12, 20, 30]
    os.remove("out/5.tif")
    assert "names_not_one_stack" in codes("info", "out", status=1)


def test_deep_chunks_need_few_open_files():
    array = noise((300, 24, 1400))
    save_zarr("in.zarr", array, chunks=(300, 12, 1400), compressors=None)
    subprocess.run(
        command("convert", "in.zarr", SLICES, "--threads", 3),
        check=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
    )
    assert_same(vm.open("out").read(), array)


@pytest.mark.usefixtures("stack")
def test_overwrite_replaces_all_planes():
    os.mkdir("out")
    run("convert", "in.zarr", SLICES)
    assert "--overwrite" in refusal("convert", "in.zarr", SLICES)
    run("convert", "in.zarr", "out/slice_{z}.tif", "--crop", "z=4:6", "--overwrite")
    assert sorted(os.listdir("out")) == ["slice_0.tif", "slice_1.tif"]
    assert_same(vm.open("out").read(), STACK[4:6])
    assert "input" in refusal("convert", "out", SLICES, "--overwrite")


@pytest.mark.usefixtures("stack")
@pytest.mark.parametrize(
    "add",
    [
        lambda: Path("out/notes.txt").write_text("mine"),
        lambda: Path("out/slice_0003.tif").write_text("mine"),
        lambda: Path("out/slice_0100.tif").mkdir(),
        lambda: tifffile.imwrite("out/slice_0003.tif", STACK[0]),
        lambda: vm.asvolume(STACK).write("out/whole.tif"),
    ],
)
def test_overwrite_spares_foreign_files(add):
    run("convert", "in.zarr", SLICES)
    add()
    refusal("convert", "in.zarr", SLICES, "--overwrite")
    assert "foreign_files" in codes("convert", "in.zarr", SLICES, "--overwrite", status=1)


@pytest.mark.usefixtures("stack")
@pytest.mark.parametrize(
    ("path", "code"),
    [
        *((f"out/{name}.tif", "bad_plane_names") for name in ("{z}_{x}", "{z:4}", "{z}_{z}")),
        *((f"out/{name}.tif", "bad_plane_names") for name in ("{c}{z}", "{z}0", "{t}/a", ".{z}")),
        ("slice_{z}.tif", "planes_need_folder"),
        ("in.zarr/../slice_{z}.tif", "planes_need_folder"),
    ],
)
def test_names_that_cannot_work(path, code):
    assert code in codes("convert", "in.zarr", path, status=2)
    assert os.listdir() == ["in.zarr"]


@pytest.mark.usefixtures("stack")
def test_other_braces_and_other_formats_name_one_file():
    run("convert", "in.zarr", "{3f2a-77}.tif")
    assert_same(tifffile.imread("{3f2a-77}.tif"), STACK)
    for name in ("a_{z}.mrc", "a_{i:04}.tif"):
        assert "not_a_pattern" in codes("convert", "in.zarr", name)
        assert_same(vm.open(name).read(), STACK)
