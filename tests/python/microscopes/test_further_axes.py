"""Axes that OME-Zarr lacks become channels or images, and never z."""

import struct
from pathlib import Path

import numpy as np
import pytest
import tifffile
import voxmill as vm
from dialects import write_deltavision
from support import assert_same, codes, info, levels, noise, refusal, run, warns

STACK = noise((2, 3, 4, 6, 8))


def write_ome(path, array, axes, **metadata):
    tifffile.imwrite(path, array, photometric="minisblack", metadata={"axes": axes, **metadata})


def edit_xml(path, old, new):
    xml = tifffile.tiffcomment(path)
    assert old in xml
    tifffile.tiffcomment(path, xml.replace(old, new).encode())


@pytest.mark.parametrize("axes", ["TZR", "THZ", "CAZ", "CZE", "CEZ", "TEZ", "TPC", "ZRC", "TAZ"])
def test_a_modulo_annotation_is_unfolded(axes):
    write_ome("a.ome.tif", STACK, axes + "YX")
    assert "ModuloAlong" in tifffile.tiffcomment("a.ome.tif")
    groups = ["RAP", "T", "CEH", "Z"]
    order = [axes.index(letter) for group in groups for letter in group if letter in axes]
    lengths = [
        int(np.prod([STACK.shape[axes.index(a)] for a in group if a in axes])) for group in groups
    ]
    wanted = STACK.transpose(*order, 3, 4).reshape(*lengths, 6, 8)
    assert codes("convert", "a.ome.tif", "a.zarr", "--quiet") == {}
    images = vm.list_images("a.zarr") if lengths[0] > 1 else ["a.zarr"]
    assert len(images) == len(wanted)
    for image, voxels in zip(images, wanted):
        assert vm.open(image).axes == "".join(a for a, n in zip("tczyx", voxels.shape) if n > 1)
        assert_same(levels(image)[0], voxels.squeeze())


def test_named_axes_read_the_planes_as_they_are_stored():
    write_ome("a.ome.tif", STACK, "TZRYX")
    with warns("left_folded"):
        assert_same(vm.open("a.ome.tif", axes="tzyx")[...], STACK.reshape(2, 12, 6, 8))


def test_parts_are_numbered_among_the_images_and_have_their_own_positions():
    plane = {"PositionX": [100.0 * (i % 3) for i in range(6)], "PositionXUnit": ["µm"] * 6}
    with tifffile.TiffWriter("a.ome.tif") as file:
        about = {"axes": "ZRYX", "Name": "slide", "PhysicalSizeX": 2, "Plane": plane}
        file.write(STACK[:, :, 0], photometric="minisblack", metadata=about)
        file.write(STACK[1], photometric="minisblack", metadata={"axes": "CZYX"})
    for tile in range(3):
        assert_same(vm.open(f"a.ome.tif::{tile}")[...], STACK[:, tile, 0])
        about = info(f"a.ome.tif::{tile}")
        assert (about["name"], about["translation"][-1]) == (f"slide tile {tile}", 100 * tile)
    assert_same(vm.open("a.ome.tif::3")[...], STACK[1])
    assert "describes 4 images" in refusal("info", "a.ome.tif::4")


def test_folded_wavelengths_name_the_channels():
    write_ome("a.ome.tif", STACK[0], "ZEYX")
    edit_xml("a.ome.tif", 'Start="0" End="3"', 'Start="500" End="530" Step="10" Unit="nm"')
    channels = info("a.ome.tif")["channels"]
    assert [(c["name"], c["emission_nm"]) for c in channels] == [
        (f"{n} nm", n) for n in range(500, 531, 10)
    ]


def test_labels_count_the_parts_and_a_count_that_does_not_fit_is_refused():
    write_ome("a.ome.tif", STACK[0, :2, :2], "ZAYX")
    edit_xml(
        "a.ome.tif", 'Start="0" End="1"/>', "><Label>0</Label><Label>90</Label></ModuloAlongZ>"
    )
    assert info("a.ome.tif::1")["name"].endswith("angle 90")
    edit_xml("a.ome.tif", "<Label>90", "<Label>45</Label><Label>90")
    assert codes("convert", "a.ome.tif", "a.zarr", status=1) == {"folded_axis": "axes=zyx"}
    with warns("left_folded"):
        assert vm.open("a.ome.tif", axes="zyx").shape == (4, 6, 8)


def test_a_later_file_of_a_series_with_parts_is_refused():
    write_ome("t0.ome.tif", STACK[0, 0], "ZYX")
    write_ome("t1.ome.tif", STACK[0, :2, :2], "ZAYX")
    assert "t1.ome.tif holds several images" in refusal("info", "t*.tif")


VISITS = noise((6, 2, 3, 6, 8), "uint8")


@pytest.mark.parametrize(("sequence", "order"), [(0, "<"), (1, ">"), (2, "<")])
def test_the_positions_among_the_times_of_deltavision(sequence, order):
    stage = [(10, 20), (-30, 20), (10, 50.5)] * 2
    write_deltavision("a.dv", VISITS, sequence, order, stage)
    run("convert", "a.dv", "a.zarr")
    assert len(vm.list_images("a.zarr")) == 3
    for position in range(3):
        assert_same(levels(f"a.zarr/{position}")[0], VISITS[position::3])
        about = info(f"a.zarr/{position}")
        assert about["translation"][2:] == [7, *stage[position][::-1]]
        assert (about["scale"][0], about["units"][0]) == (15, "second")
        assert [(c["excitation_nm"], c["emission_nm"]) for c in about["channels"]] == [
            (475, 525),
            (575, 632),
        ]
    assert_same(vm.open("a.dv", axes=["ctzyx", "tzcyx", "tczyx"][sequence])[...], VISITS)


def test_a_stage_that_follows_a_cell_or_jumps_about():
    for places in (0.05 * np.arange(6), [0, 9, 9, 9, 9, 9]):
        write_deltavision("a.dv", VISITS, 2, stage=[(x, 0) for x in places])
        assert_same(vm.open("a.dv")[...], VISITS)
    write_deltavision("b.dv", VISITS, 2, stage=[(x, 0) for x in (0, 9, 0, 5, 0, 9)])
    assert codes("info", "b.dv", status=1) == {"positions_among_times": "axes=tczyx"}


@pytest.mark.parametrize(("sequence", "axes"), [(2, "ptcz"), (4, "tpcz"), (11, "tzpc")])
def test_deltavision_that_counts_its_panels(sequence, axes):
    stack = VISITS.reshape(3, 2, 2, 3, 6, 8)
    write_deltavision("a.dv", VISITS, 2)
    header = bytearray(Path("a.dv").read_bytes()[:1024])
    struct.pack_into("<h", header, 160, 100)
    struct.pack_into("<2h", header, 180, 2, sequence)
    struct.pack_into("<d", header, 844, 1614870367)
    struct.pack_into("<i", header, 880, 3)
    Path("a.dv").write_bytes(header + stack.transpose(*map("ptcz".index, axes), 4, 5).tobytes())
    for position in range(3):
        assert_same(vm.open(f"a.dv::{position}")[...], stack[position])
    assert info("a.dv::0")["acquired"] == "2021-03-04T15:06:07Z"
