"""Inputs of several images or files, planes that are missing, and arrays of other libraries."""

from pathlib import Path

import fabio
import h5py
import numpy as np
import pytest
import tifffile
import voxmill as vm
from support import assert_same, codes, levels, noise, ome, refusal, run, warns

STACK = noise((3, 2, 4, 6, 8))
GREY = {"photometric": "minisblack", "metadata": None}


def ome_image(planes, t=1, c=1, z=4):
    sizes = f'SizeX="8" SizeY="6" SizeZ="{z}" SizeC="{c}" SizeT="{t}"'
    return f'<Image><Pixels DimensionOrder="XYZCT" {sizes}>{planes}</Pixels></Image>'


def write_positions(style):
    """Each file holds one position."""
    Path("set").mkdir()
    data = '<TiffData PlaneCount="4"><UUID FileName="p{0}.ome.tif">urn:uuid:{0}</UUID></TiffData>'
    images = "".join(ome_image(data.format(p)) for p in range(3))
    if style == "companion":
        Path("set/a.companion.ome").write_text(f"<OME >{images}</OME>")
        images = '<BinaryOnly MetadataFile="a.companion.ome"/>'
    for p in range(3):
        uuid = "" if style == "names" else f'UUID="urn:uuid:{p}"'
        xml = f"<OME {uuid}>{images}</OME>"
        tifffile.imwrite(f"set/p{p}.ome.tif", STACK[p, 0], description=xml, **GREY)


@pytest.mark.parametrize("style", ["uuids", "names", "companion"])
def test_a_file_gives_its_own_position_and_a_folder_all(style):
    write_positions(style)
    for p in range(3):
        assert_same(vm.open(f"set/p{p}.ome.tif")[...], STACK[p, 0])
    vm.convert("set", "all.zarr")
    assert_same(np.stack([levels(path)[0] for path in vm.list_images("all.zarr")]), STACK[:, 0])
    assert [path.name for path in vm.list_images("set/p[12]*")] == ["p[12]*::1", "p[12]*::2"]
    assert_same(vm.open("set::2")[...], STACK[2, 0])
    tifffile.imwrite("set/q.tif", STACK[0, 0], **GREY)
    assert "not of that set" in refusal("convert", "set", "out.zarr")


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_all_images_of_a_file_become_a_series(version):
    images = [STACK[0], noise((5, 9, 7), "float32"), STACK[1]]
    with tifffile.TiffWriter("a.ome.tif") as writer:
        for i, image in enumerate(images):
            about = {"axes": "CZYX"[-image.ndim :], "Name": f"well {i}"}
            writer.write(image, photometric="minisblack", metadata=about)
    flags = ("--crop", "z=1:3", "--ome-version", version, "--quiet")
    assert codes("convert", "a.ome.tif", "a.zarr", *flags) == {}
    run("validate", "a.zarr")
    assert len(vm.list_images("a.zarr")) == 3
    for i, image in enumerate(images):
        assert_same(levels(f"a.zarr/{i}")[0], image[..., 1:3, :, :])
        assert ome(f"a.zarr/{i}")["multiscales"][0]["name"] == f"well {i}"
    assert "a.ome.tif::0" in refusal("convert", "a.ome.tif", "b.tif")
    assert "a.zarr/0" in refusal("convert", "a.zarr", "b.tif")


@pytest.mark.parametrize("listed", [19, 24])
def test_an_ome_tiff_that_stopped_early(listed):
    planes = f'<TiffData PlaneCount="{listed}"/>'
    xml = f"<OME >{ome_image(planes, 3, 2)}</OME>"
    tifffile.imwrite("a.tif", STACK.reshape(24, 6, 8)[:19], description=xml, **GREY)
    assert "t=2,z=3 were never written" in refusal("convert", "a.tif", "a.zarr")
    run("convert", "a.tif", "a.zarr", "--crop", "t=0:2")
    assert_same(levels("a.zarr")[0], STACK[:2])
    wanted = STACK.copy()
    wanted.reshape(24, 6, 8)[19:] = 0
    said = run("convert", "a.tif", "b.zarr", "--skip-broken", "--quiet").stderr
    assert "t=2,z=3; t=2,c=1,z=0:3." in said
    assert_same(levels("b.zarr")[0], wanted)
    run("convert", "a.tif", "c.zarr", "--skip-broken", "--normalize", "0,1")
    np.testing.assert_allclose(levels("c.zarr")[0], wanted / wanted.max(), atol=1e-6)


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_channel_with_one_plane_for_each_stack(compression):
    data = '<TiffData FirstT="{}" IFD="{}" PlaneCount="5"/>'
    planes = "".join(data.format(t, 5 * t) for t in range(3))
    pages = STACK.reshape(3, 8, 6, 8)[:, :5].reshape(15, 6, 8)
    xml = f"<OME >{ome_image(planes, 3, 2)}</OME>"
    tifffile.imwrite("a.tif", pages, description=xml, compression=compression, **GREY)
    volume = vm.open("a.tif")
    assert_same(volume[:, 0], STACK[:, 0])
    assert_same(volume[:, 1, 0], STACK[:, 1, 0])
    with pytest.raises(vm.Error, match="c=1,z=1:4 were never written"):
        volume[...]
    with warns("gaps_filled", match="c=1,z=1:4"):
        vm.convert("a.tif", "a.zarr", skip_broken=True)
    wanted = STACK.copy()
    wanted[:, 1, 1:] = 0
    assert_same(levels("a.zarr")[0], wanted)


def write_files(name, planes):
    """`name` is formatted with the indices of all axes before y and x."""
    Path("in").mkdir()
    for index in np.ndindex(planes.shape[: name.count("{")]):
        tifffile.imwrite("in/" + name.format(*index), planes[index], **GREY)


@pytest.mark.parametrize(
    ("name", "voxels", "axes"),
    [
        ("t{:03}.tif", STACK[:, 0, 0], "tyx"),
        ("t{:03}.tif", STACK[:, 0], "tzyx"),
        ("Channel_{}.tif", STACK[0], "czyx"),
        ("tp_{}_ch_{}.tif", STACK, "tczyx"),
        ("a_t{}_w{}_z{}.tif", STACK, "tczyx"),
        ("shot{}.tif", STACK[0, 0], "zyx"),
    ],
)
def test_files_make_the_axes_that_their_names_label(name, voxels, axes):
    write_files(name, voxels)
    volume = vm.open("in")
    assert volume.axes == axes
    assert_same(volume[...], voxels)


def test_named_axes_overrule_a_label():
    write_files("t{}.tif", STACK[0, 0])
    assert vm.open("in", axes="zyx").axes == "zyx"


@pytest.mark.parametrize(
    ("name", "words"),
    [("pos{}.tif", "count positions"), ("a{}_{}.tif", "several numbers"), ("z{}.tif", "along z")],
)
def test_names_that_speak_against_one_stack(name, words):
    write_files(name, STACK[:, 0])
    assert words in refusal("convert", "in", "out.zarr")


def test_a_missing_or_a_stray_file_stops_a_stack():
    write_files("a{}.tif", STACK[0, 0])
    Path("in/a2.tif").rename("in/dark.tif")
    assert "'in/a*.tif'" in refusal("convert", "in", "out.zarr")
    assert "number 2 is missing" in refusal("convert", "in/a*.tif", "out.zarr")
    run("convert", "in/a*.tif", "out.zarr", "--axes", "zyx")
    assert_same(levels("out.zarr")[0], STACK[0, 0, [0, 1, 3]])


@pytest.mark.parametrize("cut", [0, 1, 2])
def test_an_edf_file_that_is_cut_between_two_frames(cut):
    for i, frames in enumerate(STACK[:, 0]):
        image = fabio.edfimage.EdfImage(frames[0])
        for frame in frames[1:]:
            image.append_frame(data=frame)
        image.write(f"a{i}.edf")
    assert_same(vm.open("a*.edf")[...], STACK[:, 0].reshape(12, 6, 8))
    content = Path(f"a{cut}.edf").read_bytes()
    Path(f"a{cut}.edf").write_bytes(content[: len(content) // 2])
    assert f"a{cut}.edf has 2 frames" in refusal("convert", "a*.edf", "out.zarr")
    assert vm.open("a*.edf", axes="zyx").shape == (10, 6, 8)


class Labelled:
    """Has the parts of xarray's DataArray that voxmill uses."""

    dims = ()
    _in_memory = True

    def __init__(self, voxels, *dims):
        self.voxels, self.dims = voxels, dims

    def __array__(self, dtype=None, copy=None):
        return self.voxels


def test_the_names_of_an_arrays_dimensions_are_its_axes():
    volume = vm.asvolume(Labelled(STACK[0], "time", "Y", "X", "channel"))
    assert volume.axes == "tcyx"
    assert_same(volume[...], STACK[0].transpose(0, 3, 1, 2))
    assert vm.asvolume(Labelled(STACK[0, 0], "dim_0", "dim_1", "dim_2")).axes == "zyx"
    with pytest.raises(vm.Error, match="axes="):
        vm.asvolume(Labelled(STACK[0, 0], "view", "y", "x"))


def write_planes(names):
    Path("in").mkdir()
    planes = noise((len(names), 6, 8))
    for name, plane in zip(names, planes):
        tifffile.imwrite(f"in/{name}.tif", plane)
    return planes


@pytest.mark.filterwarnings("ignore::voxmill.VoxmillWarning")
@pytest.mark.parametrize(
    "names",
    [
        [f"Sample_C_{i:04}" for i in range(20)],
        [f"slice_{i / 2:.1f}" for i in range(8)],
        [f"img_2024-01-01_12-{m:02}-{s:02}" for m in (0, 1) for s in (0, 20, 40)],
        [f"img_12{m:02}{s:02}" for m in (0, 1) for s in (0, 20, 40)],
    ],
)
def test_names_that_only_seem_to_speak_against_one_stack(names):
    planes = write_planes(names)
    assert vm.open("in").axes == "zyx"
    assert_same(vm.open("in")[...], planes)


def test_a_time_stamp_does_not_hide_that_names_count_channels():
    write_planes(
        [f"cell_ch{c}_stack{t:04}_{1234 * t + c:07}msec" for t in range(3) for c in (0, 1)]
    )
    assert "several numbers" in refusal("convert", "in", "out.zarr")


def test_into_takes_one_image_and_fills_gaps_on_request():
    vm.asvolume(STACK).write("out.zarr")
    planes = '<TiffData PlaneCount="19"/>'
    xml = f"<OME >{ome_image(planes, 3, 2)}</OME>"
    tifffile.imwrite("a.tif", STACK.reshape(24, 6, 8)[:19], description=xml, **GREY)
    assert "gaps_filled" in codes("convert", "a.tif", "out.zarr/0", "--into", "--skip-broken")
    wanted = STACK.copy()
    wanted.reshape(24, 6, 8)[19:] = 0
    assert_same(levels("out.zarr")[0], wanted)
    with tifffile.TiffWriter("b.ome.tif") as writer:
        for _ in range(2):
            writer.write(STACK, photometric="minisblack", metadata={"axes": "TCZYX"})
    assert "b.ome.tif::0" in refusal("convert", "b.ome.tif", "out.zarr/0", "--into")


def test_a_small_argument_need_not_be_in_memory():
    voxels = noise((5, 5, 5), "float32")
    with h5py.File("a.h5", "w") as file:
        stored = file.create_dataset("a", data=voxels)
        assert_same(vm.rigid_transform(stored, np.eye(3)), vm.rigid_transform(voxels, np.eye(3)))
