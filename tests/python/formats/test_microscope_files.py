"""What microscopes' TIFF files say beside their voxels: units, colours, positions and names."""

from pathlib import Path

import numpy as np
import ome_types
import pytest
import tifffile
import voxmill as vm
from support import assert_same, codes, geometry, levels, noise, ome, refusal, run, warns

import zarr

STACK = noise((2, 3, 5, 6, 8))


def write_ome(path, array, axes, **metadata):
    tifffile.imwrite(path, array, photometric="minisblack", metadata={"axes": axes, **metadata})


def colours(path):
    return [channel["color"] for channel in ome(path)["omero"]["channels"]]


def test_a_unit_alone_says_which_sizes_it_changes():
    sizes = {f"PhysicalSize{axis}": 108 for axis in "XY"}
    units = {f"PhysicalSize{axis}Unit": "nm" for axis in "XY"}
    write_ome("a.ome.tif", STACK[0, 0], "ZYX", PhysicalSizeZ=0.5, **sizes, **units)
    said = codes("convert", "a.ome.tif", "a.zarr", "--unit", "um", "--quiet")
    assert said == {"unit_replaced": "voxel_size=0.5,0.108,0.108"}
    message = run("info", "a.ome.tif", "--unit", "um").stderr
    assert "so y goes from 108 nanometer to 108 micrometer, x goes from" in message
    assert run("info", "a.ome.tif", "--unit", "um", "--voxel-size", "0.5,0.108,0.108").stderr == ""
    assert run("info", "a.zarr", "--unit", "micron").stderr == ""


def test_a_voxel_size_that_gets_no_unit_is_noted():
    tifffile.imwrite("a.tif", STACK[0, 0])
    assert "no_unit" in codes("convert", "a.tif", "a.zarr", "--voxel-size", 2)
    assert codes("convert", "a.zarr", "b.zarr") == {}
    assert codes("convert", "a.tif", "c.zarr", "--voxel-size", 2, "--unit", "um") == {}


def test_four_sizes_set_the_time_step_of_an_image_and_its_labels():
    vm.asvolume(STACK[:, 0], "tzyx").write("a.zarr")
    vm.asvolume(STACK[:, 1], "tzyx", label=True).write("a.zarr/labels/cells")
    run("convert", "a.zarr", "b.zarr", "--voxel-size", "30,2,0.5,0.25", "--unit", "um")
    for path in ["b.zarr", "b.zarr/labels/cells"]:
        assert geometry(path)[0][0].tolist() == [30, 2, 0.5, 0.25]
        assert ome(path)["multiscales"][0]["axes"][0]["unit"] == "second"
    message = refusal("info", "a.zarr", "--voxel-size", "0,1,1,1", status=2)
    assert "time step must be positive" in message


def test_the_time_step_of_a_movie_of_planes():
    write_ome("a.ome.tif", STACK[:, 0, 0], "TYX")
    assert vm.open("a.ome.tif", voxel_size=(30, 1, 0.5, 0.25)).scale == (30, 0.5, 0.25)
    assert "T,Z,Y,X" in refusal("info", "a.ome.tif", "--voxel-size", "2,0.5,0.5")


@pytest.mark.parametrize("given", ["a.tif", Path("a.tif"), None])
def test_a_path_is_no_array(given):
    with pytest.raises(TypeError, match=r"is no array.*voxmill\.open"):
        vm.asvolume(given)


def test_the_other_name_of_the_voxel_size_is_pointed_out():
    with pytest.raises(TypeError, match="scale="):
        vm.asvolume(STACK, voxel_size=2)
    with pytest.raises(TypeError, match="scale="):
        vm.create_pyramid("a.zarr", (4, 4), voxel_size=2)
    with pytest.raises(TypeError, match="voxel_size="):
        vm.open("a.zarr", scale=2)


def test_ome_colours_go_to_zarr_and_back():
    wanted = [(0, 0, 255), (255, 128, 0), (255, 255, 255)]
    stated = [ome_types.model.Color(colour).as_int32() for colour in wanted]
    write_ome("a.ome.tif", STACK[0], "CZYX", Channel={"Color": stated})
    run("convert", "a.ome.tif", "a.zarr")
    assert colours("a.zarr") == ["0000FF", "FF8000", "FFFFFF"]
    run("convert", "a.zarr", "b.ome.tif", "--crop", "c=0:2")
    channels = ome_types.from_tiff("b.ome.tif").images[0].pixels.channels
    assert [channel.color.as_rgb_tuple() for channel in channels] == wanted[:2]


def test_channels_that_are_all_white_are_told_apart():
    write_ome("a.ome.tif", STACK[0], "CZYX", Channel={"Color": [-1, -1, -1]})
    run("convert", "a.ome.tif", "a.zarr")
    assert colours("a.zarr") == ["FF0000", "00FF00", "0000FF"]


@pytest.mark.parametrize(
    ("known", "wanted"),
    [
        ({"EmissionWavelength": [519, 461, 670]}, "00FF00 0000FF FF00FF"),
        ({"ExcitationWavelength": [488, 561, 405]}, "00FF00 FF0000 0000FF"),
        ({"EmissionWavelength": [570, 615, 475]}, "FFFF00 FF0000 00FFFF"),
        ({"EmissionWavelength": [510, 520, 670]}, "FF0000 00FF00 0000FF"),
    ],
)
def test_channels_without_colours_are_shown_by_their_wavelengths(known, wanted):
    write_ome("a.ome.tif", STACK[0], "CZYX", Channel=known)
    run("convert", "a.ome.tif", "a.zarr")
    assert colours("a.zarr") == wanted.split()


@pytest.mark.parametrize("order", "<>")
def test_imagej_luts_become_colours(order):
    tables = np.zeros((3, 3, 256), "uint8")
    tables[0, 2] = tables[1, 0] = tables[1, 2] = np.arange(256)
    tables[2] = np.arange(256)[::-1]
    metadata = {"axes": "CYX", "Labels": ["a", "b", "c"], "LUTs": list(tables)}
    tifffile.imwrite("a.tif", STACK[0, :, 0], imagej=True, byteorder=order, metadata=metadata)
    run("convert", "a.tif", "a.zarr")
    assert colours("a.zarr") == ["0000FF", "FF00FF", "FFFFFF"]
    assert vm.open("a.zarr").channel_names == ("a", "b", "c")


def write_planes(name, stack=STACK):
    Path("planes").mkdir()
    for t, c, z in np.ndindex(stack.shape[:3]):
        tifffile.imwrite("planes/" + name.format(t=t, c=c, z=z), stack[t, c, z])


@pytest.mark.parametrize(
    "name",
    [
        "Series001_t{t}_z{z:02}_ch{c:02}.tif",
        "img_channel{c:03}_position000_time{t:09}_z{z:03}.tif",
        "Z{z}C_4{c}5T{t}.tif",
    ],
)
def test_labelled_numbers_in_names_become_axes(name):
    write_planes(name)
    assert codes("convert", "planes", "a.zarr", "--quiet") == {}
    assert_same(levels("a.zarr")[0], STACK)


def test_names_of_stacks_and_numbers_without_padding():
    stack = noise((12, 2, 5, 6, 8))
    for t, c in np.ndindex(12, 2):
        tifffile.imwrite(f"a_c{c}_t{t}.tif", stack[t, c])
    assert_same(vm.open("a_*.tif", axes="ctzyx")[...], stack)


@pytest.mark.parametrize(
    "name", ["p{t}_z{z}_ch{c}.tif", "shot{t}_z{z}_ch{c}.tif", "c{t}_z{z}_ch{c}.tif"]
)
def test_other_names_make_one_axis_only_on_request(name):
    write_planes(name)
    assert codes("info", "planes", status=1) == {"names_not_one_stack": "pattern="}
    with warns("irregular_names"):
        assert vm.open("planes", axes="zyx").shape == (30, 6, 8)


def test_a_grid_with_a_gap_a_hole_or_named_axes():
    write_planes("z{z}_ch{c}.tif", STACK[:1])
    assert vm.open("planes", axes="zcyx").axes == "czyx"
    assert "the axes are 'zcyx'" in refusal("info", "planes", "--axes", "czyx", status=2)
    with warns("irregular_names"):
        assert vm.open("planes", axes="tyx").shape == (15, 6, 8)
    with warns("numbering_gap", match="Missing: 2"):
        assert_same(vm.open("planes/z[!2]*", axes="zcyx")[...], STACK[0][:, [0, 1, 3, 4]])
    Path("planes/z2_ch1.tif").unlink()
    assert "every combination" in refusal("info", "planes")
    with warns("irregular_names", "numbering_gap"):
        assert vm.open("planes", axes="zyx").shape == (14, 6, 8)


def test_a_mixed_folder_suggests_a_pattern():
    write_planes("scan_{z}.tif", STACK[:1, :1])
    tifffile.imwrite("planes/dark.tif", noise((6, 8), "float32"))
    message = refusal("info", "planes")
    assert "dark.tif" in message
    assert "'planes/scan_*.tif'" in message


def test_an_image_of_an_ome_tiff_is_chosen_by_number():
    images = [STACK[0], STACK[1], noise((5, 9, 7), "float32"), STACK[1, :2]]
    with tifffile.TiffWriter("a.ome.tif") as file:
        for i, image in enumerate(images):
            metadata = {"axes": "CZYX"[-image.ndim :], "PhysicalSizeX": i + 1}
            file.write(image, photometric="minisblack", metadata=metadata)
    assert codes("info", "a.ome.tif") == {"first_image_only": ""}
    assert "::0 to ::3" in run("info", "a.ome.tif").stderr
    for i, image in enumerate(images):
        assert codes("convert", f"a.ome.tif::{i}", f"{i}.zarr", "--quiet") == {}
        assert_same(levels(f"{i}.zarr")[0], image)
        assert vm.open(f"a.ome.tif::{i}").scale[-1] == i + 1
    assert "there is no image 4" in refusal("info", "a.ome.tif::4")
    assert "no_such_part" in codes("info", "a.ome.tif::first", status=1)
    tifffile.imwrite("plain.tif", STACK[0, 0])
    assert "no OME-XML" in refusal("info", "plain.tif::1")


def test_positions_in_a_file_each():
    images = "".join(
        f'<Image><Pixels SizeX="8" SizeY="6" SizeZ="5"><TiffData IFD="0" PlaneCount="5">'
        f'<UUID FileName="{i}.ome.tif">urn:uuid:{i}</UUID></TiffData></Pixels></Image>'
        for i in range(2)
    )
    for i in range(2):
        xml = f"<OME >{images}</OME>"
        tifffile.imwrite(f"{i}.ome.tif", STACK[i, 0], description=xml, metadata=None)
    for file, i in np.ndindex(2, 2):
        assert_same(vm.open(f"{file}.ome.tif::{i}")[...], STACK[i, 0])


def test_a_graph_of_tracks_is_named_as_one():
    zarr.create_group("a.geff", attributes={"geff": {"directed": True}}).create_group("edges")
    assert "voxmill tracks info" in refusal("info", "a.geff")
