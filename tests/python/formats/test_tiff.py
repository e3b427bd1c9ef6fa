import struct
from pathlib import Path

import imagecodecs
import numpy as np
import ome_types
import pytest
import tifffile
import voxmill as vm
from oversized import ome_xml, write_tiff
from support import assert_same, codes, levels, noise, refusal, run, save_zarr, warns

GREY = {"photometric": "minisblack"}


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bigtiff": True},
        {"byteorder": ">"},
        {"rowsperstrip": 7, "metadata": None},
        {"tile": (16, 32)},
        {"tile": (16, 32), "compression": "zlib", "byteorder": ">", "predictor": True},
        {"compression": "lzw", "rowsperstrip": 7, "predictor": True},
        {"compression": "zstd"},
        {"compression": "packbits"},
    ],
    ids=str,
)
def test_forms_of_a_stack(options, dtype):
    stack = noise((5, 37, 45), dtype)
    tifffile.imwrite("a.tif", stack, **options)
    volume = vm.open("a.tif")
    assert volume.axes == "zyx"
    assert_same(volume[...], stack)
    assert_same(volume[1:4, 9:30, 5:40], stack[1:4, 9:30, 5:40])


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_rgb_either_way(planar, compression):
    stack = noise((3, 5, 20, 30), "uint8")
    stored = np.moveaxis(stack, 0, -1 if planar == "contig" else 1)
    tifffile.imwrite(
        "a.tif", stored, photometric="rgb", planarconfig=planar, compression=compression
    )
    volume = vm.open("a.tif")
    assert volume.axes == "czyx"
    assert_same(volume[...], stack)


@pytest.mark.parametrize("one_directory", [False, True])
def test_imagej_hyperstack(one_directory):
    stack = noise((2, 5, 3, 10, 12))
    metadata = {"axes": "TZCYX", "spacing": 2.5, "unit": "um", "finterval": 30}
    tifffile.imwrite("a.tif", stack, imagej=True, resolution=(4, 4), metadata=metadata,
                     truncate=one_directory, byteorder=">")  # fmt: skip
    volume = vm.open("a.tif")
    assert_same(volume[...], stack.transpose(0, 2, 1, 3, 4))
    assert volume.scale == (30, 1, 2.5, 0.25, 0.25)
    assert volume.units == ("second", None, "micrometer", "micrometer", "micrometer")


@pytest.mark.parametrize("order", ["TCZ", "TZC", "CTZ", "CZT", "ZTC", "ZCT"])
def test_ome_tiff_in_any_dimension_order(order):
    stack = noise((2, 3, 4, 10, 12))
    metadata = {
        "axes": order + "YX",
        "PhysicalSizeX": 100,
        "PhysicalSizeXUnit": "nm",
        "PhysicalSizeY": 100,
        "PhysicalSizeYUnit": "nm",
        "PhysicalSizeZ": 2,
        "Channel": {"Name": ["DAPI", "a<b & c", "µ"]},
    }
    stored = stack.transpose(["TCZYX".index(letter) for letter in order + "YX"])
    tifffile.imwrite("a.ome.tif", stored, metadata=metadata, **GREY)
    volume = vm.open("a.ome.tif")
    assert_same(volume[...], stack)
    assert volume.channel_names == ("DAPI", "a<b & c", "µ")
    assert volume.scale[2:] == (2, 100, 100)
    assert volume.units[2:] == ("micrometer", "nanometer", "nanometer")


def write_file_set(stack):
    parts = "".join(
        f'<TiffData FirstC="{c}" PlaneCount="5">'
        f'<UUID FileName="c{c}.ome.tif">urn:uuid:{c}</UUID></TiffData>'
        for c in range(2)
    )
    for c in range(2):
        xml = (
            f'<?xml version="1.0"?><OME UUID="urn:uuid:{c}"><Image><Pixels DimensionOrder="XYZCT" '
            f'Type="uint16" SizeX="12" SizeY="10" SizeZ="5" SizeC="2" SizeT="1">{parts}'
            "</Pixels></Image></OME>"
        )
        tifffile.imwrite(f"c{c}.ome.tif", stack[c], description=xml, metadata=None)


def test_ome_tiff_over_several_files():
    stack = noise((2, 5, 10, 12))
    write_file_set(stack)
    assert_same(vm.open("c1.ome.tif")[...], stack)
    Path("c0.ome.tif").unlink()
    assert "c0.ome.tif" in refusal("convert", "c1.ome.tif", "out.zarr")


def test_the_shape_that_tifffile_records():
    stack = noise((2, 5, 10, 12))
    tifffile.imwrite("a.tif", stack, metadata={"axes": "TZYX"})
    volume = vm.open("a.tif")
    assert volume.axes == "tzyx"
    assert_same(volume[...], stack)


def write_planes(numbers):
    Path("planes").mkdir()
    for n in numbers:
        tifffile.imwrite(f"planes/p{n}.tif", np.full((6, 8), n, "uint16"))


@pytest.mark.parametrize("name", ["planes", "planes/p*.tif"])
def test_planes_are_in_natural_order_and_a_gap_is_named(name):
    write_planes([1, 2, 4, 10])
    Path("planes/._p1.tif").write_bytes(b"\0\5\26\7")
    message = run("convert", name, "out.zarr").stderr
    assert levels("out.zarr")[0][:, 0, 0].tolist() == [1, 2, 4, 10]
    assert "3 (between p2.tif and p4.tif)" in message
    with warns("numbering_gap", match="5 to 9"):
        vm.open(name)


@pytest.mark.parametrize("odd", [np.zeros((6, 9), "uint16"), np.zeros((6, 8), "uint8")])
def test_a_plane_of_another_size_or_type_is_named(odd):
    write_planes([1, 2, 3])
    tifffile.imwrite("planes/p2.tif", odd)
    assert "p2.tif" in refusal("convert", "planes", "out.zarr")


def test_others_read_our_ome_tiff():
    stack = noise((2, 2, 5, 10, 12))
    metadata = {"axes": "TCZYX", "Channel": {"Name": ["<a>", 'ß & "b"']}}
    tifffile.imwrite("a.ome.tif", stack, metadata=metadata)
    run("convert", "a.ome.tif", "b.ome.tif", "--voxel-size", "2,0.5,0.25", "--unit", "nm")
    with tifffile.TiffFile("b.ome.tif") as tiff:
        assert tiff.is_bigtiff
        assert_same(tiff.asarray(), stack)
        pixels = ome_types.from_xml(tiff.ome_metadata).images[0].pixels
    assert (pixels.physical_size_z, pixels.physical_size_x) == (2, 0.25)
    assert pixels.physical_size_x_unit.value == "nm"
    assert [channel.name for channel in pixels.channels] == ["<a>", 'ß & "b"']


def test_geometry_survives_ome_tiff():
    save_zarr("a.zarr", noise((5, 10, 12)))
    part = vm.open("a.zarr", voxel_size=(2, 0.5, 0.25), unit="um").crop(
        z=slice(1, 4), x=slice(2, 9)
    )
    part.write("b.tif")
    found = vm.open("b.tif")
    assert (found.scale, found.translation) == (part.scale, (2, 0, 0.5))


def test_deflate_with_any_bit_flipped_is_refused():
    stack = np.random.default_rng(0).poisson(100, (2, 128, 128)).astype("uint16")
    tifffile.imwrite("a.tif", stack, compression="zlib")
    content = Path("a.tif").read_bytes()
    for at in range(1000, 15000, 200):
        Path("a.tif").write_bytes(content[:at] + bytes([content[at] ^ 16]) + content[at + 1 :])
        with pytest.raises(vm.Error, match="a.tif.*corrupt"):
            vm.open("a.tif")[...]


@pytest.mark.parametrize("dtype", ["uint16", "float32", "float64"])
@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_predictors_with_samples_and_a_short_last_strip(planar, dtype):
    image = noise((3, 20, 30), dtype)
    stored = np.moveaxis(image, 0, -1) if planar == "contig" else image
    tifffile.imwrite(
        "a.tif",
        stored,
        photometric="rgb",
        planarconfig=planar,
        compression="zlib",
        predictor=True,
        rowsperstrip=8,
    )
    assert_same(vm.open("a.tif")[...], image)


@pytest.mark.parametrize("lost", [1, 100, 500])
def test_an_ome_tiff_whose_xml_is_cut_off(lost):
    tifffile.imwrite("a.ome.tif", noise((2, 5, 10, 12)), metadata={"axes": "CZYX"})
    Path("a.ome.tif").write_bytes(Path("a.ome.tif").read_bytes()[:-lost])
    assert "truncated" in refusal("convert", "a.ome.tif", "out.zarr")


def test_planes_keep_their_spacing_and_another_pixel_size_is_noticed():
    Path("planes").mkdir()
    for n, resolution in enumerate([10, 10, 5]):
        metadata = {"unit": "um", "spacing": 0.5}
        tifffile.imwrite(
            f"planes/{n}.tif",
            noise((6, 8)),
            imagej=True,
            resolution=(resolution,) * 2,
            metadata=metadata,
        )
    assert vm.open("planes/[01].tif").scale == (0.5, 0.1, 0.1)
    assert "2.tif states another pixel size" in refusal("info", "planes")
    assert vm.open("planes", voxel_size=2).scale == (2, 2, 2)
    assert "input" in refusal("convert", "planes/[01].tif", "planes/0.tif", "--overwrite")


@pytest.mark.parametrize(("per_cm", "size"), [(1e5, 0.1), (1e4 / 65, 65), (72 / 2.54, 1), (1, 1)])
def test_resolutions_in_centimeters(per_cm, size):
    tifffile.imwrite(
        "a.tif", noise((5, 6, 8)), resolution=(per_cm, per_cm), resolutionunit="centimeter"
    )
    assert vm.open("a.tif").scale == pytest.approx((1, size, size))
    assert {"no_voxel_size", "no_voxel_size_for_axis"} & set(codes("convert", "a.tif", "b.zarr"))


@pytest.mark.parametrize("axes", ["ZYXC", "CXYZ", "YXCZ"])
def test_axes_that_do_not_end_in_y_and_x(axes):
    stack = noise((2, 5, 10, 12))
    tifffile.imwrite(
        "a.tif", stack.transpose(["CZYX".index(a) for a in axes]), metadata={"axes": axes}
    )
    assert_same(vm.open("a.tif")[...], stack)


def test_a_stack_written_in_batches():
    stack = noise((6, 10, 12))
    with tifffile.TiffWriter("a.tif") as writer:
        for batch in (stack[:2], stack[2:]):
            writer.write(batch, **GREY)
    with warns("appended_arrays"):
        assert_same(vm.open("a.tif")[...], stack)


def test_a_voxel_size_for_mixed_units_needs_its_unit():
    metadata = {"axes": "ZYX", "PhysicalSizeZ": 1, "PhysicalSizeX": 90, "PhysicalSizeXUnit": "nm"}
    tifffile.imwrite("a.ome.tif", noise((5, 6, 8)), metadata=metadata)
    assert "--unit" in refusal("convert", "a.ome.tif", "b.zarr", "--voxel-size", 0.1)


@pytest.mark.parametrize("lost", [1, 4])
def test_a_file_that_ends_within_the_link_to_its_next_page(lost):
    write_tiff(pages=2)
    Path("a.tif").write_bytes(Path("a.tif").read_bytes()[: -78 - lost])
    assert "ends within the tags of page 1" in refusal("info", "a.tif")


@pytest.mark.parametrize("tag", ["TileByteCounts", "StripByteCounts"])
def test_uncompressed_data_that_is_too_short_is_not_filled_from_what_follows(tag):
    layout = {"tile": (16, 16)} if "Tile" in tag else {"rowsperstrip": 8}
    tifffile.imwrite("a.tif", noise((2, 32, 32), "uint8"), **layout)
    with tifffile.TiffFile("a.tif", mode="r+") as tiff:
        tiff.pages[0].tags[tag].overwrite((256, 256, 100, 256))
    assert "256 bytes of pixels in a strip or tile of 100" in refusal("info", "a.tif")


def test_only_tiles_that_are_left_out_are_zeros():
    tile = noise((16, 16), "uint8")
    tifffile.imwrite("a.tif", iter([tile, None]), shape=(16, 32), dtype="uint8", tile=(16, 16))
    assert_same(vm.open("a.tif")[...], np.hstack([tile, 0 * tile]))
    for damage in ({256: 32}, {324: 0}):  # One lists too few tiles, one a tile at 0.
        write_tiff({256: 16, 257: 16, 322: 16, 323: 16} | damage, tile.tobytes())
        assert "lacks some of its data" in refusal("info", "a.tif")


def test_a_jpeg_may_lack_only_what_is_beyond_the_page():
    jpeg = bytes(imagecodecs.jpeg8_encode(np.full((8, 8), 100, "uint8")))
    tiled = {259: 7, 322: 16, 323: 16}
    write_tiff(tiled | {256: 8, 257: 8}, jpeg)
    assert_same(vm.open("a.tif")[...], np.full((8, 8), 100, "uint8"))
    write_tiff(tiled | {256: 16, 257: 8}, jpeg)
    assert "does not decode" in refusal("stats", "a.tif")


def test_a_fax_whose_rows_do_not_fit_is_refused():
    fax = {257: 2, 258: 1, 259: 2}
    white = bytes([0b10011000])  # This is the code for a run of 8.
    write_tiff(fax | {256: 8}, white * 2 + bytes(2))
    assert_same(vm.open("a.tif")[...], np.zeros((2, 8), bool))
    write_tiff(fax | {256: 5}, white * 2 + bytes(2))
    assert "does not decode" in refusal("stats", "a.tif")


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_packbits_with_a_predictor(dtype, order):
    stack = noise((2, 20, 30), dtype)
    tifffile.imwrite("a.tif", stack, compression="packbits", predictor=True, byteorder=order)
    assert_same(vm.open("a.tif")[...], stack)


@pytest.mark.parametrize("compression", [1, 8])
def test_bits_filled_from_the_low_end(compression):
    plane = noise((4, 4), "uint8")
    stored = imagecodecs.zlib_encode(plane) if compression == 8 else plane.tobytes()
    write_tiff({259: compression, 266: 2}, bytes(imagecodecs.bitorder_decode(stored)))
    assert_same(vm.open("a.tif")[...], plane)


@pytest.mark.parametrize("compression", ["zlib", "lzw", "zstd", "packbits"])
def test_a_constant_plane_is_within_the_limit_of_its_codec(compression):
    tifffile.imwrite(
        "a.tif", np.ones((9000, 8192), "uint8"), compression=compression, rowsperstrip=9000
    )
    assert vm.open("a.tif").shape == (9000, 8192)


def test_a_resolution_without_a_unit_is_in_inches():
    rational = (5, 1, 8)
    write_tiff({282: rational, 283: rational}, struct.pack("<II8x", 50800, 1))
    assert vm.open("a.tif").scale == (0.5, 0.5)


def test_ome_counts_thumbnails_among_the_pages():
    stack = noise((4, 4, 4), "uint8")
    xml = ome_xml('<TiffData IFD="2"/><TiffData IFD="0" FirstZ="1"/>', z=2)
    with tifffile.TiffWriter("a.tif") as writer:
        for i, plane in enumerate(stack):
            writer.write(plane, description=None if i else xml, metadata=None, subfiletype=i == 1)
    assert_same(vm.open("a.tif")[...], stack[[2, 0]])


def test_planes_of_a_file_that_has_only_a_uuid_are_not_taken_from_this_one():
    runs = [f'<TiffData FirstZ="{z}"><UUID>urn:uuid:{z}</UUID></TiffData>' for z in range(2)]
    write_tiff(description=ome_xml("".join(runs), z=2))
    assert "does not name the file" in refusal("info", "a.tif")


def test_a_file_in_a_folder_whose_xml_is_of_another_file():
    Path("planes").mkdir()
    for name in "01":
        write_tiff(
            description='<OME ><BinaryOnly MetadataFile="a.companion.ome"/></OME>',
            name=f"planes/{name}.tif",
        )
    own = '<TiffData><UUID FileName="0.tif">urn:uuid:1</UUID></TiffData>'
    Path("planes/a.companion.ome").write_text(ome_xml(own))
    assert "describes planes/0.tif alone" in refusal("info", "planes")


def test_the_time_of_the_first_plane_survives_ome_tiff():
    metadata = {"axes": "TYX", "TimeIncrement": 500, "TimeIncrementUnit": "ms"}
    metadata["Plane"] = {"DeltaT": [2, 2.5, 3, 3.5, 4]}  # Without a unit, these are seconds.
    tifffile.imwrite("a.ome.tif", noise((5, 6, 8)), metadata=metadata)
    vm.open("a.ome.tif").crop(t=slice(1, 4)).write("b.tif")
    assert vm.open("b.tif").translation[0] == 2500


def test_the_time_of_the_first_plane_in_picoseconds():
    metadata = {"axes": "TYX", "TimeIncrement": 1, "TimeIncrementUnit": "ns"}
    metadata["Plane"] = {"DeltaT": [500, 1500], "DeltaTUnit": ["ps", "ps"]}
    tifffile.imwrite("a.ome.tif", noise((2, 6, 8)), metadata=metadata)
    assert vm.open("a.ome.tif").translation[0] == pytest.approx(0.5)


def test_a_folder_of_planes_that_lie_along_z():
    stack = noise((2, 6, 8))
    Path("planes").mkdir()
    for t, plane in enumerate(stack):
        tifffile.imwrite(f"planes/{t}.tif", plane, metadata={"axes": "ZX"})
    volume = vm.open("planes")
    assert volume.axes == "tzx"
    assert_same(volume[...], stack)


def test_an_imagej_stack_in_one_directory_that_states_only_its_images():
    stack = noise((3, 4, 4), "uint8")
    write_tiff({279: 16}, stack.tobytes(), "ImageJ=1.54\nimages=3\n")
    assert_same(vm.open("a.tif")[...], stack)
