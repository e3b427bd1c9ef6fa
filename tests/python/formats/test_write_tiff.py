"""OME-TIFF with tiles, codecs and levels, as tifffile, ome-types and libtiff read it."""

import datetime
from pathlib import Path

import numpy as np
import ome_types
import pytest
import tifffile
import voxmill as vm
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import (
    METHODS,
    assert_same,
    codes,
    downsample,
    info,
    noise,
    peak_memory,
    refusal,
    run,
    save_zarr,
    shapes,
)

TYPES = ["uint8", "int8", "uint16", "int16", "uint32", "int32", "float32", "float64"]
GEOMETRY = {"scale": (2, 0.5, 0.25), "translation": (-4, 10, 20.5), "unit": "micrometer"}


def tiff_levels(path, series=0):
    with tifffile.TiffFile(path) as file:
        assert file.is_ome
        return [level.asarray() for level in file.series[series].levels]


def ome_of(path):
    return ome_types.from_xml(tifffile.tiffcomment(path), validate=True)


@given(
    shapes(2, 2, 3, 70, 90),
    st.sampled_from(TYPES),
    st.sampled_from([None, "deflate", "zstd:3"]),
    st.sampled_from([None, 16, (32, 48)]),
    st.integers(1, 4),
    st.integers(2, 4),
    st.sampled_from(METHODS),
    st.booleans(),
)
def test_every_level_reads_back(shape, dtype, codec, chunks, count, factor, method, turned):
    if np.dtype(dtype).kind == "f" and method in ("mean", "mode"):
        method = "max"
    array = noise(shape, dtype)
    volume = vm.asvolume(np.asfortranarray(array) if turned else array, threads=3)
    layout = {"levels": count, "factors": factor, "method": method, "chunks": chunks}
    volume.write("a.ome.tif", codec=codec, overwrite=True, **layout)
    wanted = [array]
    while len(wanted) < count and max(wanted[-1].shape[3:]) > 1:
        wanted.append(downsample(wanted[-1], (1, 1, 1, factor, factor), method))
    with tifffile.TiffFile("a.ome.tif") as file:
        pages = [[page, *(page.pages or [])] for page in file.pages]
        assert {len(own) for own in pages} == {len(wanted)}
        for k, level in enumerate(wanted):
            stored = np.array([own[k].asarray() for own in pages])
            assert_same(stored.reshape(level.shape), level)
            assert_same(vm.open("a.ome.tif", level=k).read().reshape(level.shape), level)
            assert {own[k].subfiletype for own in pages} == {int(k > 0)}


@pytest.mark.parametrize(("codec", "number"), [("deflate", 8), ("gzip:6", 8), ("zstd", 50000)])
def test_tifffile_and_ome_types_read_the_pyramid(codec, number):
    array = noise((2, 3, 130, 201)) >> 9
    vm.asvolume(array, **GEOMETRY).write("in.zarr")
    run("convert", "in.zarr", "a.ome.tif", "--levels", 3, "--chunks", "64,96", "--codec", codec)
    found = tiff_levels("a.ome.tif")
    assert len(found) == 3
    for level in found:
        assert_same(level, array)
        array = downsample(array, (1, 1, 2, 2))
    with tifffile.TiffFile("a.ome.tif") as file:
        page = file.pages[5]
        assert (page.compression, page.predictor, page.tile) == (number, 2, (64, 96))
        assert page.resolutionunit == tifffile.RESUNIT.CENTIMETER
        assert [each.resolution for each in (page, *page.pages)] == [
            (40000 / f, 20000 / f) for f in (1, 2, 4)
        ]
    assert Path("a.ome.tif").stat().st_size < 0.8 * sum(level.nbytes for level in found)
    pixels = ome_of("a.ome.tif").images[0].pixels
    assert (pixels.size_c, pixels.size_z, pixels.size_y, pixels.size_x) == (2, 3, 130, 201)
    assert [
        (p.the_c, p.the_z, p.position_z, p.position_y, p.position_x) for p in pixels.planes
    ] == [(c, z, -4 + 2 * z, 10, 20.5) for c in range(2) for z in range(3)]
    with Image.open("a.ome.tif") as image:  # Pillow decodes with libtiff.
        image.seek(4)
        assert_same(np.array(image), found[0][1, 1])


@pytest.mark.parametrize(("method", "factor"), [("mean", 2), ("stride", 3), ("max", 4)])
def test_levels_lie_where_those_of_ome_zarr_do(method, factor):
    volume = vm.asvolume(noise((2, 5, 37)), **GEOMETRY)
    for path in ("a.zarr", "a.tif"):
        volume.write(path, levels=4, factors=(1, factor, factor), method=method)
    assert info("a.tif")["levels"] == info("a.zarr")["levels"]
    for k in range(4):
        ours, theirs = vm.open("a.tif", level=k), vm.open("a.zarr", level=k)
        assert (ours.scale, ours.translation) == (theirs.scale, theirs.translation)
    assert "4 levels" in refusal("info", "a.tif", "--level", 4)


def test_levels_that_tifffile_wrote():
    array = noise((2, 50, 67, 3), "uint8")
    sizes = {"axes": "ZYXS", "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5}
    with tifffile.TiffWriter("a.ome.tif") as file:
        file.write(array, subifds=2, tile=(16, 16), photometric="rgb", metadata=sizes)
        file.write(array[:, :50:2, :66:2], subfiletype=1, photometric="rgb", compression="zlib")
        file.write(array[:, :48:4, :64:4], subfiletype=1, photometric="rgb")
    for k, level in enumerate(tiff_levels("a.ome.tif")):
        volume = vm.open("a.ome.tif", level=k)
        assert_same(volume.read(), np.moveaxis(level, -1, 0))
        assert volume.scale[-2:] == (0.5 * 2**k,) * 2
    assert k == 2


@pytest.mark.parametrize("shape", [(1, 3, 1, 40, 70), (2, 3, 4, 40, 70)])
def test_a_colour_picture_stays_one(shape):
    array = noise(shape, "uint8")
    geometry = {**GEOMETRY, "channel_names": ["red", "green", "blue"]}
    vm.asvolume(array, **geometry).write("in.zarr")
    run("convert", "in.zarr", "a.ome.tif", "--levels", 2, "--chunks", 32, "--codec", "deflate")
    with tifffile.TiffFile("a.ome.tif") as file:
        assert {page.photometric for page in file.pages} == {tifffile.PHOTOMETRIC.RGB}
    pixels = ome_of("a.ome.tif").images[0].pixels
    assert (pixels.size_c, [c.samples_per_pixel for c in pixels.channels]) == (3, [3])
    assert len(pixels.planes) == shape[0] * shape[2]
    for k, wanted in enumerate([array, downsample(array, (1, 1, 1, 2, 2))]):
        assert_same(tiff_levels("a.ome.tif")[k], wanted.swapaxes(1, 2).squeeze())
        volume = vm.open("a.ome.tif", level=k)
        assert_same(volume.read(), wanted.squeeze())
        assert list(volume.channel_names) == ["red", "green", "blue"]
    vm.open("in.zarr").write("planes/{t}_{z}.tif", chunks=32)
    assert_same(vm.open("planes").read().squeeze(), array.squeeze())
    vm.open("in.zarr", channel_colours=["cyan", "", ""]).write("b.ome.tif", levels=2)
    assert len(ome_of("b.ome.tif").images[0].pixels.channels) == 3


def test_several_images_go_into_one_file():
    arrays = {
        "left": noise((3, 40, 50)),
        "right": noise((2, 33, 20), "uint8"),
        "up": noise((33, 20), "uint8"),
    }
    with tifffile.TiffWriter("in.ome.tif") as file:
        for name, array in arrays.items():
            file.write(array, photometric="minisblack", metadata={"Name": name})
    run("convert", "in.ome.tif", "in.zarr")
    assert "3 images" in refusal("convert", "in.zarr", "a.tif")
    for source in ("in.ome.tif", "in.zarr"):
        run("convert", source, "a.ome.tif", "--levels", 2, "--codec", "zstd", "--overwrite")
        run("convert", "a.ome.tif", "b.zarr", "--level", 1, "--overwrite")
        assert [image.name for image in ome_of("a.ome.tif").images] == list(arrays)
        for i, array in enumerate(arrays.values()):
            halved = downsample(array, (1, 2, 2)[-array.ndim :])
            finest, coarser = tiff_levels("a.ome.tif", i)
            assert_same(finest, array)
            assert_same(coarser, halved)
            assert_same(vm.open(f"b.zarr/{i}").read(), halved)
    assert "input" in refusal("convert", "a.ome.tif", "a.ome.tif", "--overwrite")


def test_a_damaged_level_leaves_the_finer_ones():
    array = noise((40, 40))
    vm.asvolume(array).write("a.tif", levels=3)
    with tifffile.TiffFile("a.tif") as file:
        offset = file.pages[0].subifds[1]
    with open("a.tif", "r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 8)
    assert_same(vm.open("a.tif").read(), array)
    assert_same(vm.open("a.tif", level=1).read(), downsample(array, (2, 2)))
    assert "a.tif" in refusal("convert", "a.tif", "b.zarr", "--level", 2)


def test_without_options_it_is_one_raw_level():
    array = noise((3, 600, 700), "uint8")
    vm.asvolume(array, scale=(1, 1.35, 0.7), unit="angstrom").write("a.tif")
    assert_same(np.array(tifffile.memmap("a.tif", mode="r")), array)
    with tifffile.TiffFile("a.tif") as file:
        page = file.pages[2]
        assert file.is_bigtiff
        assert (page.is_tiled, page.subifds) == (False, None)
        assert page.resolution == pytest.approx((1e8 / 0.7, 1e8 / 1.35), rel=1e-9)


def test_a_factor_alone_goes_down_to_256():
    vm.asvolume(noise((300, 1100), "uint8")).write("a.tif", factors=2)
    assert [level.shape[1] for level in tiff_levels("a.tif")] == [1100, 550, 275, 138]


@pytest.mark.parametrize("dtype", ["uint8", "float32", "complex64"])
def test_no_predictor_where_it_harms_or_is_not_read(dtype):
    array = noise((20, 30), dtype)
    vm.asvolume(array).write("a.tif", codec="deflate")
    with tifffile.TiffFile("a.tif") as file:
        assert file.pages[0].predictor == 1
        assert_same(file.asarray(), array)


def test_labels_are_reduced_by_their_mode():
    cells = noise((2, 40, 50)) % 3 * 1000
    tifffile.imwrite("cells.tif", cells)
    run("convert", "cells.tif", "a.tif", "--label", "--levels", 2, "--codec", "zstd")
    vm.asvolume(cells, label=True).write("b.tif", levels=2)
    for path in ("a.tif", "b.tif"):
        assert_same(tiff_levels(path)[1], downsample(cells, (1, 2, 2), "mode"))


def test_channels_times_and_the_date_come_along():
    names = ["<DAPI> & </Pixels>", "GFP µ"]
    channels = {"Name": names, "Color": [65535, 16711935], "EmissionWavelength": [461.5, 509]}
    stated = {"AcquisitionDate": "2021-03-04T15:06:07", "TimeIncrement": 1.5, "Channel": channels}
    xml = tifffile.OmeXml()
    xml.addimage("uint16", (3, 2, 8, 9), (6, 1, 1, 8, 9, 1), axes="TCYX", **stated)
    text = xml.tostring(declaration=True).encode()
    options = {"description": text, "metadata": None, "photometric": "minisblack"}
    tifffile.imwrite("in.tif", noise((3, 2, 8, 9)), **options)
    run("convert", "in.tif", "a.ome.tif", "--levels", 2)
    (image,) = ome_of("a.ome.tif").images
    assert image.acquisition_date == datetime.datetime(2021, 3, 4, 15, 6, 7)
    assert [
        (c.name, c.color.as_rgb_tuple(), c.emission_wavelength) for c in image.pixels.channels
    ] == [
        (names[0], (0, 0, 255), 461.5),
        (names[1], (0, 255, 0), 509),
    ]
    assert [plane.delta_t for plane in image.pixels.planes] == [0, 0, 1.5, 1.5, 3, 3]


@pytest.mark.parametrize(
    ("flags", "code", "status"),
    [
        ("--chunks 24", "tile_not_for_tiff", 2),
        ("--codec blosc-zstd", "codec_not_for_tiff", 2),
        ("--factors 2,2,2", "levels_not_for_tiff", 2),
        ("--factors 2,3", "levels_not_for_tiff", 2),
        ("--factors 1.5", "levels_not_for_tiff", 2),
        ("--method cubic", "levels_not_for_tiff", 2),
        ("--codec zstd:23", "invalid_argument", 2),
        ("--shards 64", "invalid_argument", 2),
        ("--label --method mean", "mismatch", 1),
    ],
)
def test_what_tiff_cannot_hold_is_refused(flags, code, status):
    save_zarr("in.zarr", noise((4, 40, 40)))
    assert code in codes("convert", "in.zarr", "a.tif", *flags.split(), status=status)
    assert [path.name for path in Path().iterdir()] == ["in.zarr"]


def test_a_large_plane_keeps_to_the_cap():
    array = np.tile(noise((512, 512), "uint8") >> 7, (16, 16))
    tifffile.imwrite("in.tif", array)
    flags = ("--levels", 4, "--codec", "zstd", "--method", "stride", "--memory", "48M")
    assert peak_memory("convert", "in.tif", "a.tif", *flags) < 48 * 2**20 < array.nbytes
    assert_same(tifffile.imread("a.tif", level=3), array[::8, ::8])
