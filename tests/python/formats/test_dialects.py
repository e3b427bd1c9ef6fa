"""Microscopes' own kinds of TIFF, MRC and HDF5: each is read as its program reads it, or named."""

import gzip
import json
from pathlib import Path

import h5py
import mrcfile
import numpy as np
import pytest
import tifffile
import voxmill as vm
from dialects import write_deltavision, write_lsm, write_ndtiff, write_scanimage, write_stk
from oversized import write_tiff
from support import assert_same, noise, ome, refusal, run, warns

PLANES = noise((12, 6, 8))
GREY = {"photometric": "minisblack", "metadata": None}


def opened(path, axes, voxels, scale=None, **options):
    volume = vm.open(path, **options)
    assert volume.axes == axes
    assert_same(volume[...], voxels)
    assert scale is None or volume.scale == pytest.approx(scale)
    return volume


@pytest.mark.parametrize(
    ("options", "axes", "scale"),
    [
        ({"distance": (3, 2), "pixel": (1, 4)}, "zyx", (1.5, 0.25, 0.25)),
        ({"milliseconds": 250}, "tyx", (0.25, 1, 1)),
        ({"wavelengths": range(400, 520, 10)}, "cyx", (1, 1, 1)),
    ],
)
def test_a_metamorph_stack(options, axes, scale):
    write_stk("a.stk", PLANES, **options)
    assert_same(tifffile.imread("a.stk"), PLANES)
    opened("a.stk", axes, PLANES, scale)


def test_a_metamorph_stack_that_mixes_wavelengths():
    write_stk("a.stk", PLANES, (1, 1), wavelengths=[488, 561] * 6)
    assert "MetaMorph" in refusal("info", "a.stk")
    assert_same(vm.open("a.stk", axes="zyx")[...], PLANES)


def test_lsm_axes_sizes_channels_and_positions(without_readers):
    stack = noise((2, 2, 4, 3, 6, 8), "uint8")
    write_lsm("a.lsm", stack, names=["DAPI", "GFP", "T PMT"])
    assert_same(tifffile.imread("a.lsm"), stack)
    run("convert", "a.lsm", "a.zarr")
    for position, image in enumerate(vm.list_images("a.zarr")):
        wanted = stack[position].swapaxes(1, 2)
        volume = opened(image, "tczyx", wanted, (30, 1, 1.5, 0.25, 0.2))
        assert volume.channel_names == ("DAPI", "GFP", "T PMT")
        assert_same(vm.open(f"a.lsm::{position}")[...], wanted)
    assert ome("a.zarr/1")["omero"]["channels"][1]["color"] == "0A141F"
    write_lsm("line.lsm", stack[:1], scan_type=2)
    assert "Zeiss LSM" in refusal("info", "line.lsm")


def test_scanimage_frames_and_slow_stacks():
    both = {"hChannels_channelSave": "[1;2]", "hRoiManager_scanFramePeriod": 0.5}
    field = "[-8 -3;8 -3;8 3;-8 3]"
    write_scanimage("a.tif", PLANES, **both, hRoiManager_imagingFovUm=field)
    opened("a.tif", "tcyx", PLANES.reshape(6, 2, 6, 8), (0.5, 1, 1, 2))
    slow = {"hStackManager_numSlices": 3, "hStackManager_framesPerSlice": 2}
    write_scanimage("b.tif", PLANES, **both, **slow, hStackManager_zs="[0 5 10]")
    wanted = PLANES.reshape(3, 2, 2, 6, 8).transpose(1, 2, 0, 3, 4)
    opened("b.tif", "tczyx", wanted, (0.5, 1, 5, 1, 1))


def test_scanimage_fast_stacks_lose_their_flyback_and_go_on_in_the_next_file():
    fast = {"hChannels_channelSave": 1, "hFastZ_enable": "true", "hStackManager_numSlices": 2}
    fast["hFastZ_numFramesPerVolume"] = 3
    write_scanimage("a_1.tif", PLANES, **fast)
    write_scanimage("a_2.tif", PLANES[:6], 13, **fast)
    volumes = PLANES.reshape(4, 3, 6, 8)[:, :2]
    opened("a_*.tif", "tzyx", np.concatenate([volumes, volumes[:2]]))
    write_scanimage("b.tif", PLANES, 2, **fast)
    assert "ScanImage" in refusal("info", "b.tif")
    write_scanimage("c.tif", PLANES[:10], **fast)
    assert "t=3,z=1 were never written" in refusal("convert", "c.tif", "c.zarr")


def test_ndtiff_follows_its_index(without_readers):
    places = [
        {"position": p, "z": z, "channel": c} for z in (1, 0, -1) for p in (0, 1) for c in "GB"
    ]
    write_ndtiff("a", list(zip(places, PLANES)), per_file=7)
    wanted = PLANES.reshape(3, 2, 2, 6, 8)[::-1].transpose(1, 2, 0, 3, 4)
    run("convert", "a", "a.zarr")
    for p in range(2):
        assert opened(f"a.zarr/{p}", "czyx", wanted[p], (1, 2, 0.5, 0.5)).channel_names == (*"GB",)
    assert_same(vm.open("a/a_NDTiffStack_1.tif::1")[...], wanted[1])
    Path("a/NDTiff.index").unlink()
    assert "NDTiff.index" in refusal("info", "a/a_NDTiffStack.tif")


def test_qptiff_pages_are_channels():
    def about(c):
        tag = "PerkinElmer-QPI-ImageDescription"
        return f"<{tag}><Name>dye {c}</Name><Color>0,{c},255</Color></{tag}>"

    stack = noise((3, 32, 32))
    options = {"software": "PerkinElmer-QPI", "resolution": (2e4, 2e4), "resolutionunit": 3, **GREY}
    with tifffile.TiffWriter("a.qptiff") as writer:
        for level in (stack, stack[:, ::2, ::2]):
            for c, plane in enumerate(level):
                writer.write(plane, tile=(16, 16), description=about(c), **options)
            writer.write(np.zeros((4, 4, 3), "u1"), metadata=None)
    assert opened("a.qptiff", "cyx", stack, (1, 0.5, 0.5)).channel_names[2] == "dye 2"


@pytest.mark.parametrize("step", [1, 4])
def test_the_thumbnail_of_an_svs_is_no_plane(step):
    image = noise((32, 32, 3), "uint8")
    about = "Aperio Image Library v12\n32x32|AppMag = 20|MPP = 0.25"
    with tifffile.TiffWriter("a.svs") as writer:
        writer.write(image, tile=(16, 16), description=about, metadata=None)
        writer.write(image[::step, ::step], description=about, metadata=None)
        writer.write(image[::2, ::2], tile=(16, 16), metadata=None)
    opened("a.svs", "cyx", np.moveaxis(image, 2, 0), (1, 0.25, 0.25))


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("a.ndpi", {}, "Hamamatsu NDPI"),
        ("a.tif", {"extratags": [(65420, "I", 1, 1), (65421, "f", 1, 20.0)]}, "Hamamatsu NDPI"),
        ("a.tif", {"extratags": [(34362, "d", 8, [0.0] * 8)]}, "FluoView"),
        ("a.tif", {"description": "state.acq.numberOfChannelsSave=2"}, "ScanImage"),
    ],
)
def test_a_dialect_that_needs_the_extra_is_named(name, options, words, without_readers):
    tifffile.imwrite(name, PLANES, **GREY, **options)
    line = refusal("convert", name, "out.zarr")
    assert words in line
    assert "voxmill[microscopes]" in line


def test_the_thumbnails_of_a_vsi_file_are_not_taken_for_its_image():
    tifffile.imwrite("a.vsi", PLANES, **GREY)
    assert "Olympus VSI" in refusal("convert", "a.vsi", "out.zarr")


def metaseries(**properties):
    lines = (f'<prop id="{k.replace("_", "-")}" value="{v}"/>' for k, v in properties.items())
    return f"<MetaData><PlaneInfo>{''.join(lines)}</PlaneInfo></MetaData>"


CALIBRATION = {
    "spatial_calibration_x": 0.65,
    "spatial_calibration_y": 0.65,
    "spatial_calibration_units": "um",
}


@pytest.mark.parametrize(
    ("tag", "text", "size"),
    [
        (270, metaseries(spatial_calibration_state="on", **CALIBRATION), 0.65),
        (270, metaseries(spatial_calibration_state="off", **CALIBRATION), None),
        (34682, "[Scan]\r\nPixelWidth=2.5e-009\r\nPixelHeight=2.5e-009\r\n", 0.0025),
        (34118, "0\r\nAP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = 26.37 nm\r\n", 0.02637),
        (34118, "AP_PIXEL_SIZE\r\nPixel Size = 9 nm\r\nAP_WIDTH\r\nWidth = 4.0 \xb5m\r\n", 0.5),
    ],
)
def test_stated_pixel_sizes(tag, text, size):
    content = text.encode("latin-1") + b"\0"
    write_tiff({256: 8, 257: 2, 279: 16, tag: (2, len(content), 24)}, bytes(16) + content)
    volume = vm.open("a.tif")
    assert volume.scale == pytest.approx((size or 1,) * 2)
    assert volume.units == ("micrometer" if size else None,) * 2


@pytest.mark.parametrize(("step", "axes", "scale"), [(2, "zyx", 2), (0, "tyx", 1)])
def test_the_pages_of_metaseries(step, axes, scale):
    with tifffile.TiffWriter("a.tif") as writer:
        for i, plane in enumerate(PLANES):
            writer.write(plane, description=metaseries(z_position=7 + step * i), **GREY)
    opened("a.tif", axes, PLANES, (scale, 1, 1))


@pytest.mark.parametrize("slices", [1, 4])
def test_imagej_rgb_of_16_bits(slices):
    stack = noise((slices, 6, 8, 3))
    about = f"ImageJ=1.54\nimages={3 * slices}\nchannels=3\nslices={slices}\n"
    tifffile.imwrite("a.tif", stack, photometric="rgb", description=about, metadata=None)
    assert_same(vm.open("a.tif")[...], np.moveaxis(stack, 3, 0).squeeze())


def test_a_plane_that_kept_the_description_of_its_stack():
    about = "ImageJ=1.54\nimages=3500\nslices=3500\n"
    plane = noise((20, 30))
    write_tiff({256: 30, 257: 20, 258: 16}, plane.tobytes(), about)
    opened("a.tif", "yx", plane)
    for i in range(2):
        tifffile.imwrite(f"p{i}.tif", plane, description=about, metadata=None)
    with warns("split_off_plane", match="3500 planes"):
        opened("p0.tif", "yx", plane)
    opened("p?.tif", "zyx", np.stack([plane] * 2))
    with open("p0.tif", "ab") as file:
        file.write(bytes(600))
    assert "truncated" in refusal("info", "p0.tif")


@pytest.mark.parametrize(("sequence", "order"), [(0, "<"), (1, ">"), (2, "<")])
def test_deltavision(sequence, order):
    stack = noise((3, 2, 4, 6, 8), "uint8")
    write_deltavision("a.dv", stack, sequence, order)
    volume = opened("a.dv", "tczyx", stack, (1, 1, 0.3, 0.125, 0.1))
    assert volume.units[2:] == ("micrometer",) * 3
    assert volume.channel_names == ("525 nm", "632 nm")


def test_gzipped_volumes_are_not_run_together():
    with mrcfile.new("a.mrc", PLANES.reshape(3, 4, 6, 8)):
        pass
    Path("a.mrc.gz").write_bytes(gzip.compress(Path("a.mrc").read_bytes()))
    assert "unzip" in refusal("info", "a.mrc.gz")
    assert_same(vm.open("a.mrc.gz", axes="zyx")[...], PLANES)


def test_hdf5_attributes_that_name_axes_and_sizes():
    stack = noise((4, 6, 8, 2))
    with h5py.File("a.h5", "w") as file:
        for name in ("tags", "labels"):
            file[name] = stack
        file["tags"].attrs["axistags"] = json.dumps({"axes": [{"key": k} for k in "zyxc"]})
        file["tags"].attrs["element_size_um"] = [2, 0.5, 0.25]
        for dimension, label in zip(file["labels"].dims, ["time", "x", "y", "channel"]):
            dimension.label = label
    opened("a.h5::/tags", "czyx", stack.transpose(3, 0, 1, 2), (1, 2, 0.5, 0.25))
    opened("a.h5::/labels", "tcyx", stack.transpose(0, 3, 2, 1))


@pytest.mark.parametrize(
    ("name", "axes", "shape", "total", "scale"),
    [
        ("deltavision/toxo.dv", "czyx", (2, 17, 128, 128), 150923438, 0.13262),
        ("ndtiff/ndtiffv3.0_test", "tcyx", (5, 2, 32, 32), 33548160, 1),
        ("ilastik/probabilities-from-ilastik.h5", "cyx", (2, 250, 250), 15886522, 1),
        ("bdv/mri-stack.h5", "zyx", (27, 226, 186), 40784917, 1),
        ("svs/CMU-1-Small-Region.svs", "cyx", (3, 2967, 2220), 4062211366, 0.499),
    ],
)
def test_public_files_are_read(data, name, axes, shape, total, scale):
    volume = vm.open(data / "microscopes" / name)
    assert (volume.axes, volume.shape, volume.scale[-1]) == (axes, shape, scale)
    lossy = name.endswith(".svs")  # JPEG's decoders differ a little.
    assert volume[...].sum(dtype="i8") == pytest.approx(total, abs=total * 1e-3 * lossy)


@pytest.mark.parametrize(
    ("name", "words"),
    [("czi/tiles.czi", "CZI"), ("nd2/cluster.nd2", "ND2"), ("lif/xz-example.lif", "Leica LIF")],
)
@pytest.mark.readers
def test_public_files_are_named_by_their_content(data, name, words):
    Path("a").symlink_to(data / "microscopes" / name)
    assert words in run("info", "a").stdout
