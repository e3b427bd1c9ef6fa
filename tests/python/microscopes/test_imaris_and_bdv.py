"""The two formats that keep an HDF5 dataset for each time and channel."""

import re
from pathlib import Path

import h5py
import npy2bdv
import numpy as np
import pytest
import voxmill as vm
from dialects import set_imaris_texts, write_imaris
from support import assert_same, codes, info, levels, noise, refusal, run, warns

STACK = noise((3, 2, 5, 6, 10))


def test_a_whole_imaris_file():
    write_imaris("a.ims", STACK)
    with h5py.File("a.ims", "a") as file:
        waves = {"LSMExcitationWavelength": "488 nm", "LSMEmissionWavelength": "500-550"}
        set_imaris_texts(
            file, "DataSetInfo/Channel 0", Name="GFP µ", Color="0.009 1.000 -0.000", **waves
        )
        set_imaris_texts(file, "DataSetInfo/Channel 1", Name="(name not specified)", Color="1 0 0")
    assert codes("convert", "a.ims", "a.zarr", "--chunks", 3, "--quiet") == {}
    assert_same(levels("a.zarr")[0], STACK)
    about = info("a.zarr")
    assert (about["scale"], about["translation"]) == (
        [90, 1, 2, 0.25, 0.5],
        [0, 0, -3, 0.125, 10.25],
    )
    assert about["acquired"] == "2020-12-31T23:59:00.25"
    assert [list(c.values()) for c in about["channels"]] == [
        ["GFP µ", "02FF00", 488, 525],
        [None, "FF0000", None, None],
    ]
    coarse = vm.open("a.ims", 1)
    assert_same(coarse[...], STACK[..., ::2, ::2])
    assert list(coarse.scale) == info("a.ims")["levels"][1]["scale"] == [90, 1, 2, 0.5, 1]
    assert "no level 2" in refusal("info", "a.ims", "--level", 2)
    one = vm.open("a.ims::/DataSet/ResolutionLevel 0/TimePoint 2/Channel 1/Data")
    assert_same(one[...], STACK[2, 1])
    assert one.scale == (2, 0.25, 0.5)


def test_imaris_with_several_images_and_fewer_axes():
    for suffix, stack in [("", STACK[:1]), (1, STACK[:, :1]), (2, STACK[:1, :1])]:
        write_imaris("a.ims", stack, suffix)
    run("convert", "a.ims", "a.zarr")
    assert [vm.open(image).axes for image in vm.list_images("a.zarr")] == ["czyx", "tzyx", "zyx"]
    assert_same(levels("a.zarr/1")[0], STACK[:, 0])
    assert_same(vm.open("a.ims::2")[...], STACK[0, 0])


def test_imaris_that_is_incomplete():
    write_imaris("a.ims", STACK)
    with h5py.File("a.ims", "a") as file:
        del file["DataSet/ResolutionLevel 0/TimePoint 2/Channel 1"]
    assert "t=2,c=1 were never written" in refusal("convert", "a.ims", "a.zarr")
    assert_same(vm.open("a.ims")[:2], STACK[:2])
    assert "gaps_filled" in codes("convert", "a.ims", "a.zarr", "--skip-broken")
    wanted = STACK.copy()
    wanted[2, 1] = 0
    assert_same(levels("a.zarr")[0], wanted)
    Path("cut.ims").write_bytes(Path("a.ims").read_bytes()[:-3000])
    assert "cut.ims" in refusal("convert", "cut.ims", "b.zarr")


def shift(x):
    return np.array([[1.0, 0, 0, x], [0, 1, 0, 0], [0, 0, 1, 8]])


def write_bdv(tiles=1, leave_out=(), affine=lambda tile, c: shift(100 * tile), **view):
    """Each tile's voxels are those of the stack plus its number."""
    writer = npy2bdv.BdvWriter(
        "a.h5",
        nchannels=2,
        ntiles=tiles,
        subsamp=((1, 1, 1), (1, 2, 2)),
        blockdim=((2, 4, 4), (2, 2, 2)),
        compression="gzip",
    )
    writer.set_attribute_labels("channel", ("488", "a & b"))
    view = {"voxel_size_xyz": (0.5, 0.5, 2), "voxel_units": "um", "calibration": (1, 1, 4)} | view
    for t, c, tile in np.ndindex(3, 2, tiles):
        if (t, c) not in leave_out:
            writer.append_view(
                STACK[t, c] + tile, time=t, channel=c, tile=tile, m_affine=affine(tile, c), **view
            )
    writer.write_xml()
    writer.close()


def edit_xml(pattern, new):
    text, count = re.subn(pattern, new, Path("a.xml").read_text(), flags=re.DOTALL)
    assert count > 0
    Path("a.xml").write_text(text)


@pytest.mark.parametrize("name", ["a.xml", "a.h5"])
def test_tiles_are_images_at_their_places(name):
    write_bdv(tiles=2)
    assert codes("convert", name, "a.zarr", "--quiet") == {}
    for tile in range(2):
        assert_same(levels(f"a.zarr/{tile}")[0], STACK + tile)
        about = info(f"a.zarr/{tile}")
        assert (about["scale"][2:], about["translation"][2:]) == ([2, 0.5, 0.5], [4, 0, 50 * tile])
        assert (about["name"], about["channel_names"]) == (f"tile {tile}", ["488", "a & b"])
    coarse = vm.open(f"{name}::1", 1)
    assert (coarse.scale[2:], coarse.translation[2:]) == ((2, 1, 1), (4, 0.25, 50.25))
    with h5py.File("a.h5") as file:
        assert_same(coarse[2, 1], file["t00002/s03/1/cells"][...].view("u2"))
    one = vm.open("a.h5::/t00001/s02/0/cells")
    assert_same(one[...], STACK[1, 1])
    assert one.scale == (2, 0.5, 0.5)


@pytest.mark.parametrize(
    ("view", "scale", "z"),
    [
        ({"calibration": (0.5, 0.5, 2)}, (2, 0.5, 0.5), 8),
        ({"calibration": (1, 1, 1)}, (2, 0.5, 0.5), 16),
        (
            {"calibration": (1, 1, 1), "affine": lambda tile, c: shift(0) * [1, 1, 4, 1]},
            (2, 0.5, 0.5),
            4,
        ),
        ({"voxel_size_xyz": (1, 1, 1), "voxel_units": "px"}, (4, 1, 1), 8),
        ({"voxel_size_xyz": (1, 1, 1), "calibration": (0.25, 0.5, 2)}, (2, 0.5, 0.25), 8),
        ({"voxel_size_xyz": (1, 1, 1), "calibration": (3, 3, 3)}, (3, 3, 3), 8),
        ({"voxel_size_xyz": (1, 1, 1)}, (4, 1, 1), 8),
        ({"affine": lambda tile, c: shift(0) * 2}, (4, 1, 1), 8),
    ],
)
def test_the_unit_of_a_registration_follows_from_the_calibration(view, scale, z):
    write_bdv(**view)
    assert (vm.open("a.xml").scale[2:], vm.open("a.xml").translation[2]) == (scale, z)


@pytest.mark.parametrize(
    ("affine", "code"),
    [
        (lambda tile, c: shift(0)[::-1], "registration_not_applied"),
        (lambda tile, c: shift(c), "registrations_differ"),
    ],
)
def test_registrations_that_are_no_geometry(affine, code):
    write_bdv(affine=affine)
    with warns(code):
        volume = vm.open("a.xml")
    assert volume.scale[2:] == (2, 0.5, 0.5)
    assert_same(volume[...], STACK)


def test_a_size_that_only_the_registration_has_holds_for_turned_and_single_views():
    write_bdv(voxel_size_xyz=(1, 1, 1), calibration=(0.5, 0.5, 2))
    edit_xml(r"<affine>0\.5[^<]*", "<affine>0.3 -0.4 0 0 0.4 0.3 0 0 0 0 -2 0")
    with warns("registration_not_applied"):
        assert vm.open("a.xml").scale[2:] == (2, 0.5, 0.5)
    assert vm.open("a.h5::/t00001/s01/0/cells").scale == (2, 0.5, 0.5)


def test_bigstitcher_counts_in_the_smallest_side_of_all_setups():
    writer = npy2bdv.BdvWriter("a.h5", ntiles=2, blockdim=((2, 4, 4),))
    for tile, side in enumerate((0.25, 1)):
        sizes = {"voxel_size_xyz": (side,) * 3, "calibration": (side / 0.25,) * 3}
        writer.append_view(STACK[0, 0], tile=tile, voxel_units="um", **sizes)
    writer.write_xml()
    writer.close()
    assert [vm.open(f"a.xml::{tile}").scale for tile in range(2)] == [(0.25,) * 3, (1, 1, 1)]


def test_missing_views_and_patterns_of_times():
    write_bdv(leave_out=[(1, 0)])
    assert "t=1,c=0 were never written" in refusal("convert", "a.xml", "a.zarr")
    edit_xml(
        "<Timepoints.*</Timepoints>",
        '<Timepoints type="pattern"><integerpattern>0-2:2</integerpattern></Timepoints>',
    )
    assert_same(vm.open("a.xml")[...], STACK[::2])
    edit_xml("0-2:2", "0-2000000000")
    assert "limit" in refusal("info", "a.xml")


def test_partitions_and_signed_values():
    write_bdv()
    with h5py.File("a.h5", "a") as master:
        for t in range(3):
            with h5py.File(f"a-{t}.h5", "w") as part:
                master.copy(f"t{t:05}", part)
            for s, level in np.ndindex(2, 2):
                cells = f"t{t:05}/s{s:02}/{level}/cells"
                del master[cells]
                master[cells] = h5py.ExternalLink(f"a-{t}.h5", cells)
    assert_same(vm.open("a.xml")[...], STACK)
    with h5py.File("a.h5", "a") as master:
        for setup in ("s00", "s01"):
            master[setup].attrs["dataType"] = "int16"
    assert_same(vm.open("a.xml")[...], STACK.view("i2"))
    Path("a-1.h5").unlink()
    assert "a-1.h5" in refusal("convert", "a.xml", "a.zarr")


def test_either_file_without_the_other_and_other_loaders():
    write_bdv()
    Path("a.h5").rename("b.h5")
    assert "a.h5, which is missing" in refusal("info", "a.xml")
    assert_same(vm.open("b.h5::1")[...], STACK[:, 1])
    edit_xml(
        "<ImageLoader.*</ImageLoader>", '<ImageLoader format="bdv.n5"><n5>a.n5</n5></ImageLoader>'
    )
    assert "bdv.n5" in refusal("info", "a.xml")
    edit_xml("</SpimData>", "")
    assert "damaged" in refusal("info", "a.xml")
